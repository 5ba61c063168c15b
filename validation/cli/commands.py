"""The commands that check cases: run, fuzz and replay, and what qualify shares with them."""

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

from padcheck.validation.case.case import Case
from padcheck.validation.case.errors import BadInput, Exit, Unavailable
from padcheck.validation.case.json_files import write_file
from padcheck.validation.cli import options as o
from padcheck.validation.cli.console import Meter, say, show_results
from padcheck.validation.cli.outputs import Outputs, require_writable
from padcheck.validation.generate.plan import Level
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import CaseFile, Operators, case_path, write_case
from padcheck.validation.report.baseline import BaselineFile, write_baseline
from padcheck.validation.report.results import Failure, Results
from padcheck.validation.run import journal as journals
from padcheck.validation.run.scheduler import Scheduler, replay_scheduler
from padcheck.validation.run.session import (
    DEFAULT_MAX_FAILURES,
    DEFAULT_TIMEOUT,
    DEFAULT_TRIGGER_SECONDS,
    Session,
    Settings,
    blank_results,
)
from padcheck.validation.runtimes.opencl.drivers import SIMULATOR
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.targets.scripts.script import SUFFIXES, Wanted

_MAX_REPLAY_SCREENS = 10
_MAX_SAVED_REPLAYED = 200


class Command:
    """What the checking commands share: a session, the console and the output files."""

    def __init__(self, name: str, settings: Settings, outputs: Outputs, verbose: bool) -> None:
        self._name, self._settings, self.outputs = name, settings, outputs
        self._verbose, self.meter = verbose, Meter()
        self.session: Session | None = None

    def conduct(
        self,
        work: Callable[[Session], None],
        prepare: Callable[[Session], None] = lambda session: None,
    ) -> Results:
        """A missing device gives incomplete results, like a lost one."""
        with contextlib.ExitStack() as stack:
            stack.callback(self.meter.stop)
            try:
                session = stack.enter_context(Session(self._name, self._settings, self.meter))
            except Unavailable as error:
                device = DeviceInfo("no device", "")
                results = blank_results(self._name, device, self._settings.seed)
                results.unfinished.append(str(error))
                results.judge()
                return results
            self.session = session
            prepare(session)
            say(f"device:  {session.loaded.device.label}")
            say(f"memory:  {session.results.memory_check}")
            if unmatched := session.baseline.unmatched:
                say(
                    f"warning: {unmatched:,} baseline entries match no selected target and operator"
                )
            work(session)
            return session.finish()

    def check(
        self,
        session: Session,
        scheduler: Scheduler,
        out: Path,
        journal: journals.Journal | None = None,
    ) -> None:
        if (plan := session.results.plan) and self._verbose:
            say(f"plan:    {plan.level}, seed {plan.seed}, hash {plan.hash}")
        self.outputs.remove_earlier()
        session.check(scheduler, journal, shows_at_once=True)
        session.triage()
        _save_failures(session, out)

    def end(
        self,
        results: Results,
        baseline: Callable[[Path], None] | None = None,
        every_failure: bool = False,
    ) -> int:
        show_results(results, every_failure, self._verbose, self.meter.shown)
        is_misused = self.session and self.session.misuse
        return self.outputs.write(
            Exit.BAD_INPUT if is_misused else results.exit, [results], baseline
        )


def relative(path: str | Path) -> str:
    """A path as a word of a command. It is relative, since it goes into files for others."""
    word = os.path.relpath(path) if os.path.isabs(path) else str(path)
    return os.path.join(".", word) if word.startswith("-") else word


def _replay_command(session: Session, failure: Failure, path: Path) -> str:
    settings = session.settings
    words = ["padcheck", "replay", relative(path)]
    device = SIMULATOR if failure.simulated else settings.setup.device
    target = next(
        each
        for each in session.targets
        if (each.name, each.domain.op) == (failure.target, failure.op)
    )
    words += ["--target", relative(target.spec)] if target.spec else []
    words += ["--device", device] if device else []
    words += ["--timeout", f"{settings.timeout:g}"] if settings.timeout != DEFAULT_TIMEOUT else []
    return shlex.join(words)


def saved_as(folder: Path, failure: Failure) -> Path:
    return case_path(folder, f"{failure.target}-{failure.op}-{failure.kind}", failure.id)


def _saved_in(folder: Path, session: Session) -> list[Case]:
    """The failures of earlier runs, the latest first. Other files there are passed over."""
    cases = []
    paths = sorted(folder.glob(f"*-{'?' * 16}.json"), key=lambda path: -path.lstat().st_mtime)
    for path in paths[:_MAX_SAVED_REPLAYED]:
        with contextlib.suppress(BadInput):
            cases += CaseFile(path).cases(session.loaded.operators_by_name)
    return cases


def _save_failures(session: Session, folder: Path) -> None:
    for failure, _ in session.results.distinct_failures():
        if not failure.known:
            try:
                write_case(path := saved_as(folder, failure), json.loads(bytes(failure.case)))
            except Unavailable as error:
                say(f"warning: {error}")
            else:
                failure.replay = _replay_command(session, failure, path)
                _save_model(session, failure, path)


def _save_model(session: Session, failure: Failure, path: Path) -> None:
    if (
        any(x.family and x.name == failure.target for x in session.targets)
        and not session.results.interrupted
    ):
        try:
            for suffix, content in session.exported(failure, Wanted()).items():
                write_file(path.with_suffix(suffix), content)
        except Unavailable as error:
            say(f"warning: {error}")


def _write_script(session: Session, path: Path) -> None:
    """Writes the script for the first failure."""
    if not session.results.failures:
        say("no script was written, since no case failed")
        return
    failure = session.results.failures[0]
    wanted = Wanted(path.stem, failure.kind, failure.message.partition("\n")[0])
    for suffix, content in session.exported(failure, wanted).items():
        write_file(path.with_suffix(suffix), content)
        say(f"wrote {path.with_suffix(suffix)}")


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
    cases: o.Cases = None,
    time: o.Seconds = None,
    out: o.FailuresDir = o.DEFAULT_OUT,
    json_file: o.JsonFile = None,
    junit: o.JunitFile = None,
    no_simulator: o.NoSimulator = False,
    verbose: o.Verbose = False,
) -> int:
    """The deterministic gate: run a level's plan, and shrink what fails."""
    limit = 0 if save_baseline else max_failures
    settings = o.settings(
        device, target, op, seed, jobs, timeout, limit, baseline, trigger_time, no_simulator
    )
    part, budget = o.parse_shard(shard), o.budget(cases, time)
    outputs = Outputs({"results": json_file, "junit": junit, "baseline": save_baseline}, [baseline])
    replaced = BaselineFile(path) if (path := outputs.earlier("baseline")) else None
    settings = dataclasses.replace(
        settings, finds_every_kind=bool(save_baseline), replaced=replaced
    )
    command = Command("run", settings, outputs, verbose)

    def work(session: Session) -> None:
        scheduler = session.plan_scheduler(level, part, budget)
        command.meter.start(total=scheduler.total)
        command.check(session, scheduler, out)

    def save(path: Path) -> None:
        earlier = list(filter(None, (settings.baseline, replaced)))
        session = command.session
        checked = session.tally.checked if session else ()
        operators = session.loaded.operators_by_name if session else OPERATORS
        write_baseline(path, results, earlier, checked, operators)

    results = command.conduct(work)
    return command.end(results, None if results.interrupted else save)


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
    no_simulator: o.NoSimulator = False,
    verbose: o.Verbose = False,
) -> int:
    """Search for failing cases, and save the smallest of each cause. Ctrl-C keeps them."""
    seed = secrets.randbelow(1 << 31) if seed is None else seed
    settings = o.settings(
        device, target, op, seed, jobs, timeout, max_failures, baseline, trigger_time, no_simulator
    )
    o.require_seconds("--time", time)
    outputs = Outputs({"results": json_file, "junit": junit}, [baseline])
    if out != o.DEFAULT_OUT:
        require_writable(out, is_folder=True)
    command = Command("fuzz", settings, outputs, verbose)

    def work(session: Session) -> None:
        say(f"search:  {time:g} s, seed {seed}")
        if out != o.DEFAULT_OUT:
            out.mkdir(parents=True, exist_ok=True)
        command.meter.start(seconds=time)
        command.check(session, session.fuzz_scheduler(time, _saved_in(out, session)), out)

    return command.end(command.conduct(work))


def replay(
    files: Annotated[list[Path], typer.Argument(metavar="CASE.json...", help="Case files.")],
    device: o.Device = None,
    target: o.Targets = None,
    op: o.Ops = None,
    jobs: o.Jobs = None,
    timeout: o.Timeout = DEFAULT_TIMEOUT,
    json_file: o.JsonFile = None,
    junit: o.JunitFile = None,
    no_simulator: o.NoSimulator = False,
    script: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.py", help="Write the failure as a program that needs no padcheck."
        ),
    ] = None,
    verbose: o.Verbose = False,
) -> int:
    """Run exactly these cases, against every guard and kernel variant."""
    if script:
        require_writable(script)
        taken = [x for suffix in SUFFIXES if os.path.lexists(x := script.with_suffix(suffix))]
        if script.suffix != ".py" or taken:
            raise BadInput(f"{(*taken, script)[0]}: --script takes a new name that ends in .py")
    settings = o.settings(device, target, op, 0, jobs, timeout, 0, no_simulator=no_simulator)
    settings = dataclasses.replace(settings, finds_every_kind=True)
    outputs = Outputs({"results": json_file, "junit": junit}, files)
    command = Command("replay", settings, outputs, verbose)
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
        cases[:] = cases or chosen(session.loaded.operators_by_name)
        session.select_operators({case.op for case in cases})

    def work(session: Session) -> None:
        outputs.remove_earlier()
        command.meter.start(total=len(cases))
        session.check(replay_scheduler(session.tally, cases))
        if script:
            _write_script(session, script)

    results = command.conduct(work, prepare)
    return command.end(results, every_failure=len(results.failures) <= _MAX_REPLAY_SCREENS)
