"""The commands that check cases: run, fuzz, replay and qualify."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import secrets
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from padcheck.validation.cases.files import parse_case, read_cases, write_case
from padcheck.validation.checking.devices import DeviceInfo
from padcheck.validation.cli import options as o
from padcheck.validation.cli.console import Meter, say, show_results
from padcheck.validation.errors import BadInput, Unavailable
from padcheck.validation.generation.plan import Level
from padcheck.validation.reports.html_page import write_html
from padcheck.validation.reports.junit import write_junit
from padcheck.validation.reports.results import Failure, Results, write_results
from padcheck.validation.running import journal as journals
from padcheck.validation.running.baseline import write_baseline
from padcheck.validation.running.feeds import PlanFeed, Shard, fuzz_feed, replay_feed
from padcheck.validation.running.session import (
    DEFAULT_MAX_FAILURES,
    DEFAULT_TIMEOUT,
    Session,
    Settings,
    blank_results,
)

_MOST_REPLAY_SCREENS = 10
_QUALIFY_FILES = ("journal.log", "results.json", "junit.xml", "report.html")


def _conduct(command: str, settings: Settings, work: Callable[[Session, Meter], None]) -> Results:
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
        names = dict.fromkeys(session.ready.targets[index].name for index in session.selected)
        say(f"device:  {session.ready.device.label}")
        say(f"memory:  {session.ready.memory_check}")
        say(f"targets: {', '.join(names) or 'none has the chosen operators'}")
        work(session, meter)
        return session.finish()


def _check_plan(
    session: Session, meter: Meter, feed: PlanFeed, journal: journals.Journal | None = None
) -> None:
    record = feed.record
    shard = f", shard {record.shard}/{record.shards}" * (record.shards > 1)
    say(f"plan:    {record.level}, seed {record.seed}, hash {record.hash}{shard}")
    if feed.unmatched:
        say(f"warning: {feed.unmatched:,} baseline entries match no selected target and operator")
    meter.start(total=feed.total)
    session.check(feed, journal=journal)
    session.triage()


def _replay_command(session: Session, failure: Failure, path: Path) -> str:
    settings = session.settings
    words = [
        "padcheck",
        "replay",
        os.path.join(".", path) if str(path).startswith("-") else str(path),
    ]
    target = next(each for each in session.ready.targets if each.name == failure.target)
    words += ["--target", target.spec] if target.spec else []
    words += ["--device", settings.setup.device] if settings.setup.device else []
    words += ["--timeout", f"{settings.timeout:g}"] if settings.timeout != DEFAULT_TIMEOUT else []
    return shlex.join(words)


def _save_failures(session: Session, folder: Path) -> None:
    for failure, _ in session.results.distinct_failures():
        if not failure.known:
            case = parse_case(json.loads(bytes(failure.case)))
            try:
                path = write_case(folder, f"{failure.target}-{failure.op}-{failure.kind}", case)
            except Unavailable as error:
                say(f"warning: {error}")
            else:
                failure.replay = _replay_command(session, failure, path)


def _end(
    results: Results, json_file: Path | None, junit: Path | None, every_failure: bool = False
) -> int:
    show_results(results, every_failure)
    if json_file:
        write_results(json_file, results)
    if junit:
        write_junit(junit, [results])
    return results.exit


def run(
    level: o.LevelName = Level.QUICK,
    device: o.Device = None,
    target: o.Targets = None,
    op: o.Ops = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    timeout: o.Timeout = DEFAULT_TIMEOUT,
    max_failures: o.MaxFailures = DEFAULT_MAX_FAILURES,
    baseline: o.BaselineFile = None,
    save_baseline: Annotated[
        Path | None, typer.Option(help="Run to the end, and write every failure to this baseline.")
    ] = None,
    shard: o.ShardText = "1/1",
    out: o.FailuresDir = o.DEFAULT_OUT,
    json_file: o.JsonFile = None,
    junit: o.JunitFile = None,
) -> int:
    """The deterministic gate: run a level's plan, and shrink what fails."""
    limit = 0 if save_baseline else max_failures
    settings = o.settings(device, target, op, seed, jobs, timeout, limit, baseline)
    part = o.parse_shard(shard)
    o.require_writable([json_file, junit, save_baseline])

    def work(session: Session, meter: Meter) -> None:
        _check_plan(session, meter, PlanFeed(session, level, part))
        _save_failures(session, out)

    results = _conduct("run", settings, work)
    status = _end(results, json_file, junit)
    if save_baseline and not results.interrupted:
        write_baseline(save_baseline, results)
    return status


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
    json_file: o.JsonFile = None,
    junit: o.JunitFile = None,
) -> int:
    """Search for failing cases, and save the smallest of each kind. Ctrl-C keeps what was found."""
    seed = secrets.randbelow(1 << 31) if seed is None else seed
    settings = o.settings(device, target, op, seed, jobs, timeout, max_failures)
    o.require_seconds("--time", time)
    o.require_writable([json_file, junit], None if out == o.DEFAULT_OUT else out)

    def work(session: Session, meter: Meter) -> None:
        say(f"search:  {time:g} s, seed {seed}")
        if out != o.DEFAULT_OUT:
            out.mkdir(parents=True, exist_ok=True)
        meter.start(seconds=time)
        session.check(fuzz_feed(session, time))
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
    cases = [case for path in files for case in read_cases(path)]
    present = [case.op for case in cases if not settings.ops or case.op in settings.ops]
    if not present:
        raise Unavailable("there is no case to replay, and an empty run is not a pass")

    def work(session: Session, meter: Meter) -> None:
        tasks = replay_feed(session, cases)
        meter.start(total=len(tasks))
        session.check(tasks, thorough=True)

    results = _conduct("replay", dataclasses.replace(settings, ops=set(present)), work)
    return _end(results, json_file, junit, len(results.failures) <= _MOST_REPLAY_SCREENS)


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
    baseline: o.BaselineFile = None,
    shard: o.ShardText = "1/1",
) -> int:
    """Qualify a device: a long run that survives being killed, and a report to sign off on."""
    settings = o.settings(device, target, op, seed, jobs, timeout, max_failures, baseline)
    part = o.parse_shard(shard)
    o.require_writable(folder=out)
    log, results_file, junit, page = paths = [out / name for name in _QUALIFY_FILES]
    if resume and overwrite:
        raise BadInput("--resume keeps the earlier run and --overwrite drops it; choose one")
    if any(path.exists() for path in paths) and not overwrite and not (resume and log.exists()):
        advice = "--resume to go on with it, " * log.exists()
        raise BadInput(f"{out} holds an earlier run; use {advice}--overwrite or another --out")

    def work(session: Session, meter: Meter) -> None:
        feed = PlanFeed(session, level, part)
        with contextlib.closing(journals.Journal(log)) as journal:
            journal.begin(_header(session, feed, part), resume)
            for stale in paths[1:] if overwrite else ():
                stale.unlink(missing_ok=True)
            _check_plan(session, meter, feed, journal)
        _save_failures(session, out / "failures")

    results = _conduct("qualify", settings, work)
    if results.plan is None:  # nothing ran, so whatever is in --out stays
        return _end(results, None, None)
    status = _end(results, results_file, junit)
    write_html(page, [results])
    say(f"report: {page}")
    if results.interrupted:
        say("to go on, give the same command with --resume")
    return status


def _header(session: Session, feed: PlanFeed, shard: Shard) -> journals.Header:
    targets = [session.ready.targets[index] for index in session.selected]
    return journals.Header(
        journals.VERSION,
        session.ready.device.label,
        [f"{each.name} {each.domain.op} {each.digest}".strip() for each in targets],
        feed.record.level,
        feed.record.seed,
        f"{shard.number}/{shard.of}",
        feed.record.hash,
    )
