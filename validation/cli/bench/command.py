"""The bench command."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from padcheck.validation.case.errors import BadInput, Exit, Unavailable
from padcheck.validation.case.json_files import write_file
from padcheck.validation.cli import options as o
from padcheck.validation.cli.bench import tables
from padcheck.validation.cli.bench.bandwidth import Bench
from padcheck.validation.cli.bench.contestant import Timing
from padcheck.validation.cli.bench.peers import installed_peers
from padcheck.validation.cli.bench.preparation import each_ready
from padcheck.validation.cli.bench.workloads import (
    GIVEN,
    RANDOM,
    SIMILAR,
    Workload,
    drawn_workloads,
    standard_workloads,
)
from padcheck.validation.cli.console import say
from padcheck.validation.cli.outputs import Outputs
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import CaseFile
from padcheck.validation.run.messages import Task
from padcheck.validation.run.pool import Pool
from padcheck.validation.run.session import DEFAULT_TIMEOUT, Settings
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.targets.loading import Spec, load_targets
from padcheck.validation.targets.own import OWN
from padcheck.validation.targets.target import Target

_CPU_SCALE = 1 / 8
_MAX_BENCH_BYTES = 8 << 30


def _screen(settings: Settings, workloads: Sequence[Workload]) -> list[dict[str, Timing | None]]:
    """Try each target in a worker first, where it may crash or hang. None lets it be timed."""
    verdicts: list[dict[str, Timing | None]] = [{} for _ in workloads]
    with Pool(settings.setup, 1, settings.timeout) as pool:
        for (_, case), verdict in zip(workloads, verdicts, strict=True):
            for index, target in enumerate(pool.start().targets):
                if target.domain.op == case.op and target.name != OWN:
                    outcome = pool.one(Task(index, case.id, case))
                    note = f"{outcome.kind or outcome.status}: {outcome.message}"
                    unfit = Timing(note=note, is_wrong=outcome.kind is not None)
                    verdict[target.name] = None if outcome.status == "passed" else unfit
    return verdicts


def _loaded(specs: Sequence[str]) -> list[Target]:
    return [loaded.target for spec in specs for loaded in load_targets(Spec.parse(spec))]


def _require_timeable(workload: Workload, device: DeviceInfo) -> None:
    case, name = workload.case, workload.name
    if case.expect == "reject" or (resolved := OPERATORS[case.op].resolve(case)).is_empty:
        raise BadInput(f"workload {name} moves nothing, so it cannot be timed")
    largest = max(block.nbytes for block in resolved.blocks)
    if max(resolved.nbytes, case.elements) > _MAX_BENCH_BYTES or largest > device.largest_buffer:
        raise BadInput(f"workload {name} is over 8 GiB, or over the device's largest buffer")


def bench(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[CASE.json...]", help="Workloads to time in place of the standard ones."
        ),
    ] = None,
    device: o.Device = None,
    target: Annotated[
        list[str] | None, typer.Option(help="Time this target beside padcheck.")
    ] = None,
    op: o.Ops = None,
    scale: Annotated[
        float, typer.Option(min=1e-6, max=100, help="Multiply the workloads' size.")
    ] = 1.0,
    random: Annotated[
        int | None,
        typer.Option(min=1, max=100_000, metavar="N", help="Time N random workloads instead."),
    ] = None,
    similar: Annotated[
        int | None,
        typer.Option(
            min=1, max=100_000, metavar="N", help="Time N layouts in other shapes instead."
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0, max=2**63 - 1, help="Seed of drawn workloads. Default: a new one each time."
        ),
    ] = None,
    peers: Annotated[
        bool, typer.Option(help="Time the other libraries that are installed.")
    ] = True,
    json_file: o.JsonFile = None,
) -> int:
    """Bandwidth beside the roof and the installed peers, with every output checked."""
    settings = o.settings(device, target, op, 0, None, DEFAULT_TIMEOUT, 0)
    outputs = Outputs({"benchmark": json_file}, files or ())
    count = random or similar
    if sum(map(bool, (files, random, similar))) > 1 or (seed is not None and not count):
        raise BadInput("give case files, --random or --similar; --seed needs one of the last two")
    workloads = [Workload(GIVEN, case) for path in files or () for case in CaseFile(path).cases()]
    timer = Bench(device)
    info = timer.runtime.info
    say(f"device: {info.label}")
    scale *= 1 if info.type == "gpu" else _CPU_SCALE
    if count:
        seed = secrets.randbelow(1 << 31) if seed is None else seed
        say(f"seed:   {seed}")
        workloads = drawn_workloads(
            RANDOM if random else SIMILAR, count, seed, scale, o.operator_names(op)
        )
    elif not files:
        workloads = standard_workloads(scale)
    workloads = [each for each in workloads if not settings.ops or each.case.op in settings.ops]
    if not workloads:
        raise Unavailable("there is no workload to time")
    for workload in workloads:
        _require_timeable(workload, info)

    verdicts = _screen(settings, workloads) if target else [{} for _ in workloads]
    targets = _loaded(target or ())
    libraries = installed_peers(info.type == "gpu") if peers else {}
    measurements, prepared = [], each_ready(workloads)
    outputs.remove_earlier()
    try:
        for number, (workload, verdict) in enumerate(zip(workloads, verdicts, strict=True), 1):
            say(f"{number}/{len(workloads)} {workload.name}")
            passed = [name for name, unfit in verdict.items() if not unfit]
            fit = [x for x in targets if x.name in passed and x.domain.op == workload.case.op]
            measurements.append(timer.measure(next(prepared), fit, libraries))
            measurements[-1].subjects |= {name: unfit for name, unfit in verdict.items() if unfit}
    finally:  # minutes of timings are worth keeping, whatever ends the run
        if measurements:
            say("\n" + tables.text(measurements))
        if measurements and json_file:
            document = tables.document(info, measurements) | {
                "seed": seed,
                "planned": len(workloads),
            }
            write_file(json_file, msgspec.json.format(msgspec.json.encode(document)))
    timings = [(name, timing) for each in measurements for name, timing in each.subjects.items()]
    if any(timing.is_wrong for _, timing in timings):
        return Exit.FAILS
    if targets and not any(
        timing.seconds for name, timing in timings if name in {t.name for t in targets}
    ):
        raise Unavailable("no workload is inside the target's domain; give case files of your own")
    return Exit.CONFORMS
