"""The qualify command: a run with a journal, and the files for a customer."""

from __future__ import annotations

import contextlib
import shlex
import subprocess
from pathlib import Path
from typing import Annotated, Any

import typer

from padcheck.validation.case.errors import BadInput
from padcheck.validation.cli import options as o
from padcheck.validation.cli.commands import Command, relative, saved_as
from padcheck.validation.cli.console import say
from padcheck.validation.cli.outputs import OutputKind, Outputs, require_writable
from padcheck.validation.generate.plan import Level
from padcheck.validation.report.redaction import encodable
from padcheck.validation.report.results import read_results
from padcheck.validation.run import journal as journals
from padcheck.validation.run.session import (
    DEFAULT_TIMEOUT,
    DEFAULT_TRIGGER_SECONDS,
    Session,
    Settings,
)

_QUALIFY_FILES: dict[OutputKind, str] = {
    "journal": "journal.log",
    "results": "results.json",
    "junit": "junit.xml",
    "report": "report.html",
}


def _repeat_command(name: str, options: dict[str, Any]) -> str:
    words = ["padcheck", name]
    for option, given in options.items():
        for value in given if isinstance(given, list) else [given] * (given not in (None, False)):
            words += [f"--{option}", *[relative(str(value))] * (value is not True)]
    return shlex.join(words)


def _revisions(settings: Settings) -> list[str]:
    """The revision of each git repository that holds a target's file."""
    found: dict[str, None] = {}
    for path in filter(None, (source.path for source in settings.setup.sources)):
        command = "git", "-C", path.parent, "describe", "--always", "--dirty", "--tags"
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            told = subprocess.run(command, capture_output=True, check=True, timeout=10)
            found[encodable(f"{path.name}: {told.stdout.decode(errors='replace').strip()}")] = None
    return list(found)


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
    cases: o.Cases = None,
    time: o.Seconds = None,
    title: o.Title = "",
    meta: o.Meta = None,
    no_simulator: o.NoSimulator = False,
    verbose: o.Verbose = False,
) -> int:
    """Qualify a device: a long run that survives being killed, and a report to sign off on."""
    settings = o.settings(
        device, target, op, seed, jobs, timeout, max_failures, baseline, trigger_time, no_simulator
    )
    part, budget, fields = o.parse_shard(shard), o.budget(cases, time), o.meta_fields(meta)
    repeated: dict[str, Any] = {
        "level": level.value,
        "target": target,
        "op": op,
        "device": device,
        "seed": seed,
    }
    repeated |= {"cases": cases, "time": time, "baseline": baseline, "no-simulator": no_simulator}
    repeat = _repeat_command(
        "qualify", repeated | {"shard": shard if part.of > 1 else None, "out": "DIR"}
    )
    require_writable(out, is_folder=True)
    log, _, _, page = paths = [out / name for name in _QUALIFY_FILES.values()]
    if resume and overwrite:
        raise BadInput("--resume keeps the earlier run and --overwrite drops it; choose one")
    if any(path.exists() for path in paths) and not overwrite and not (resume and log.exists()):
        advice = "--resume to go on with it, " if log.exists() else ""
        raise BadInput(f"{out} holds an earlier run; use {advice}--overwrite or another --out")

    outputs = Outputs(dict(zip(_QUALIFY_FILES, paths, strict=True)), [baseline])
    earlier = read_results(path).failures if (path := outputs.earlier("results")) else []
    command = Command("qualify", settings, outputs, verbose)

    def work(session: Session) -> None:
        scheduler = session.plan_scheduler(level, part, budget)
        results = session.results
        results.title, results.meta, results.repeat = encodable(title), fields, repeat
        results.revisions = _revisions(settings)
        with contextlib.closing(journals.Journal(log, session.pool.ledger)) as journal:
            journal.begin(_header(session), resume)
            for failure in earlier:
                if failure.replay:
                    for suffix in ".json", ".onnx", ".tflite":
                        saved_as(out / "failures", failure).with_suffix(suffix).unlink(
                            missing_ok=True
                        )
            command.meter.start(total=scheduler.total)
            command.check(session, scheduler, out / "failures", journal)

    results = command.conduct(work)
    if results.plan is None:  # nothing ran, so whatever is in --out stays
        command.outputs = Outputs({})
        return command.end(results)
    status = command.end(results)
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
        session.loaded.device.label,
        [f"{info.name} {info.domain.op}" for info in session.targets],
        plan.level,
        plan.seed,
        f"{plan.shard}/{plan.shards}",
        plan.hash,
    )
