"""The commands that check cases: run, fuzz, replay and qualify."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from padcheck.validation.case_files import CaseFile, Operators, write_case
from padcheck.validation.cases.case import Case
from padcheck.validation.cli import options as o
from padcheck.validation.cli.console import Meter, say, show_results
from padcheck.validation.cli.outputs import Output, write_all
from padcheck.validation.errors import BadInput, Unavailable
from padcheck.validation.generation.plan import Level
from padcheck.validation.operators import OPERATORS
from padcheck.validation.reports.baseline import write_baseline
from padcheck.validation.reports.html_page import write_html
from padcheck.validation.reports.junit import write_junit
from padcheck.validation.reports.results import Failure, Results, write_results
from padcheck.validation.running import journal as journals
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.sessions.feeds import Budget, PlanFeed, replay_feed
from padcheck.validation.sessions.session import (
    DEFAULT_MAX_FAILURES,
    DEFAULT_TIMEOUT,
    DEFAULT_TRIGGER_SECONDS,
    Session,
    Settings,
    blank_results,
)

_MOST_REPLAY_SCREENS = 10
_QUALIFY_FILES = ("journal.log", "results.json", "junit.xml", "report.html")


def _conduct(
    command: str,
    settings: Settings,
    work: Callable[[Session, Meter], None],
    prepare: Callable[[Session], None] = lambda session: None,
) -> Results:
    """Do the work in a session. A missing device gives incomplete results, like a lost one."""
    meter = Meter()
    with contextlib.ExitStack() as stack:
        stack.callback(meter.stop)
        try:
            session = stack.enter_context(Session(command, settings, meter))
        except Unavailable as error:
            results = blank_results(command, DeviceInfo("no device", ""), settings.seed)
            results.unfinished.append(str(error))
            results.judge()
            return results
        prepare(session)
        names = dict.fromkeys(info.name for info in session.targets)
        say(f"device:  {session.roster.device.label}")
        say(f"memory:  {session.results.memory_check}")
        say(f"targets: {', '.join(names) or 'none has the chosen operators'}")
        if unmatched := session.baseline.unmatched:
            say(f"warning: {unmatched:,} baseline entries match no selected target and operator")
        work(session, meter)
        return session.finish()


def _check_plan(
    session: Session, meter: Meter, feed: PlanFeed, journal: journals.Journal | None = None
) -> None:
    record = session.results.plan
    assert record is not None
    shard = f", shard {record.shard}/{record.shards}" if record.shards > 1 else ""
    say(f"plan:    {record.level}, seed {record.seed}, hash {record.hash}{shard}")
    meter.start(total=feed.total)
    session.check(feed, journal)
    session.triage()


def _replay_command(session: Session, failure: Failure, path: Path) -> str:
    settings = session.settings
    words = [
        "padcheck",
        "replay",
        os.path.join(".", path) if str(path).startswith("-") else str(path),
    ]
    target = next(
        each
        for each in session.targets
        if (each.name, each.domain.op) == (failure.target, failure.op)
    )
    words += ["--target", target.spec] if target.spec else []
    words += ["--device", settings.setup.device] if settings.setup.device else []
    words += ["--timeout", f"{settings.timeout:g}"] if settings.timeout != DEFAULT_TIMEOUT else []
    return shlex.join(words)


def _save_failures(session: Session, folder: Path) -> None:
    for failure, _ in session.results.distinct_failures():
        if not failure.known:
            label = f"{failure.target}-{failure.op}-{failure.kind}"
            try:
                path = write_case(folder, label, json.loads(bytes(failure.case)), failure.id)
            except Unavailable as error:
                say(f"warning: {error}")
            else:
                failure.replay = _replay_command(session, failure, path)


def _end(
    results: Results,
    json_file: Path | None,
    junit: Path | None,
    *more: Output,
    every_failure: bool = False,
) -> int:
    show_results(results, every_failure)
    return write_all(
        results.exit,
        (json_file, partial(write_results, results=results)),
        (junit, partial(write_junit, runs=[results])),
        *more,
    )


def run(
    level: o.LevelName = Level.QUICK,
    device: o.Device = None,
    target: o.Targets = None,
    op: o.Ops = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    timeout: o.Timeout = DEFAULT_TIMEOUT,
    max_failures: o.MaxFailures = DEFAULT_MAX_FAILURES,
    trigger_time: o.TriggerTime = DEFAULT_TRIGGER_SECONDS,
    baseline: o.BaselineFile = None,
    save_baseline: Annotated[
        Path | None, typer.Option(help="Run to the end, and write every failure to this baseline.")
    ] = None,
    shard: o.ShardText = "1/1",
    cases: Annotated[
        int | None, typer.Option(min=1, help="Only the first cases of each target's plan.")
    ] = None,
    time: Annotated[
        float | None, typer.Option(help="Stop after these seconds, shared between the targets.")
    ] = None,
    out: o.FailuresDir = o.DEFAULT_OUT,
    json_file: o.JsonFile = None,
    junit: o.JunitFile = None,
) -> int:
    """The deterministic gate: run a level's plan, and shrink what fails."""
    limit = 0 if save_baseline else max_failures
    settings = o.settings(device, target, op, seed, jobs, timeout, limit, baseline, trigger_time)
    part, budget = o.parse_shard(shard), o.budget(cases, time)
    o.require_writable([json_file, junit, save_baseline])

    def work(session: Session, meter: Meter) -> None:
        _check_plan(session, meter, session.plan_feed(level, part, budget))
        _save_failures(session, out)

    results = _conduct("run", settings, work)
    saved = None if results.interrupted else save_baseline
    return _end(results, json_file, junit, (saved, partial(write_baseline, results=results)))


def fuzz(
    time: Annotated[float, typer.Option(help="Seconds to search for.")] = 60.0,
    out: o.FailuresDir = o.DEFAULT_OUT,
    device: o.Device = None,
    target: o.Targets = None,
    op: o.Ops = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**63 - 1, help="Default: a new one each time.")
    ] = None,
    jobs: o.Jobs = None,
    timeout: o.Timeout = DEFAULT_TIMEOUT,
    max_failures: o.MaxFailures = DEFAULT_MAX_FAILURES,
    trigger_time: o.TriggerTime = DEFAULT_TRIGGER_SECONDS,
    baseline: o.BaselineFile = None,
    json_file: o.JsonFile = None,
    junit: o.JunitFile = None,
) -> int:
    """Search for failing cases, and save the smallest of each cause. Ctrl-C keeps them."""
    seed = secrets.randbelow(1 << 31) if seed is None else seed
    settings = o.settings(
        device, target, op, seed, jobs, timeout, max_failures, baseline, trigger_time
    )
    o.require_seconds("--time", time)
    o.require_writable([json_file, junit], None if out == o.DEFAULT_OUT else out)

    def work(session: Session, meter: Meter) -> None:
        say(f"search:  {time:g} s, seed {seed}")
        if out != o.DEFAULT_OUT:
            out.mkdir(parents=True, exist_ok=True)
        meter.start(seconds=time)
        session.check(session.fuzz_feed(time))
        session.triage()
        _save_failures(session, out)

    return _end(_conduct("fuzz", settings, work), json_file, junit)


def replay(
    files: Annotated[list[Path], typer.Argument(metavar="CASE.json...", help="Case files.")],
    device: o.Device = None,
    target: o.Targets = None,
    op: o.Ops = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**63 - 1, help="No effect: cases have their own.")
    ] = 0,
    jobs: o.Jobs = None,
    timeout: o.Timeout = DEFAULT_TIMEOUT,
    json_file: o.JsonFile = None,
    junit: o.JunitFile = None,
) -> int:
    """Run exactly these cases, against every guard and kernel variant."""
    settings = o.settings(device, target, op, seed, jobs, timeout, 0)
    o.require_writable([json_file, junit])
    stored, cases = list(map(CaseFile, files)), list[Case]()

    def chosen(operators: Operators) -> list[Case]:
        every = [case for file in stored for case in file.cases(operators)]
        present = [case for case in every if not settings.ops or case.op.lower() in settings.ops]
        if not present:
            raise Unavailable("there is no case to replay, and an empty run is not a pass")
        return present

    # A target's file may declare operators. Without one, a bad case needs no device to be told.
    if not any(source.path for source in settings.setup.sources):
        cases += chosen(OPERATORS)

    def prepare(session: Session) -> None:
        cases[:] = cases or chosen(session.roster.operators_by_name)
        session.select_operators({case.op for case in cases})

    def work(session: Session, meter: Meter) -> None:
        meter.start(total=len(cases))
        session.check(replay_feed(session.tally, cases))

    results = _conduct("replay", settings, work, prepare)
    return _end(
        results, json_file, junit, every_failure=len(results.failures) <= _MOST_REPLAY_SCREENS
    )


def qualify(
    out: Annotated[Path, typer.Option(help="Gets results.json, junit.xml and report.html.")],
    level: o.LevelName = Level.FULL,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the run in --out.")
    ] = False,
    device: o.Device = None,
    target: o.Targets = None,
    op: o.Ops = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    timeout: o.Timeout = DEFAULT_TIMEOUT,
    max_failures: o.MaxFailures = 0,
    trigger_time: o.TriggerTime = DEFAULT_TRIGGER_SECONDS,
    baseline: o.BaselineFile = None,
    shard: o.ShardText = "1/1",
) -> int:
    """Qualify a device: a long run that survives being killed, and a report to sign off on."""
    settings = o.settings(
        device, target, op, seed, jobs, timeout, max_failures, baseline, trigger_time
    )
    part = o.parse_shard(shard)
    o.require_writable(folder=out)
    log, results_file, junit, page = paths = [out / name for name in _QUALIFY_FILES]
    if resume and overwrite:
        raise BadInput("--resume keeps the earlier run and --overwrite drops it; choose one")
    if any(path.exists() for path in paths) and not overwrite and not (resume and log.exists()):
        advice = "--resume to go on with it, " if log.exists() else ""
        raise BadInput(f"{out} holds an earlier run; use {advice}--overwrite or another --out")

    def work(session: Session, meter: Meter) -> None:
        feed = session.plan_feed(level, part, Budget())
        with contextlib.closing(journals.Journal(log, session.pool.ledger)) as journal:
            journal.begin(_header(session), resume)
            for stale in *paths[1:], *(out / "failures").glob(f"*-{'[0-9a-f]' * 16}.json"):
                stale.unlink(missing_ok=True)
            _check_plan(session, meter, feed, journal)
        _save_failures(session, out / "failures")

    results = _conduct("qualify", settings, work)
    if results.plan is None:  # nothing ran, so whatever is in --out stays
        return _end(results, None, None)
    status = _end(results, results_file, junit, (page, partial(write_html, runs=[results])))
    if page.exists():
        say(f"report: {page}")
    if results.interrupted:
        say("to go on, give the same command with --resume")
    return status


def _header(session: Session) -> journals.Header:
    plan = session.results.plan
    assert plan is not None
    return journals.Header(
        journals.VERSION,
        session.roster.device.label,
        [f"{info.name} {info.domain.op}" for info in session.targets],
        plan.level,
        plan.seed,
        f"{plan.shard}/{plan.shards}",
        plan.hash,
    )
