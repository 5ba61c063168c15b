"""The bench command."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from padcheck.device import CompileContext
from padcheck.validation.bench import tables
from padcheck.validation.bench.bandwidth import Timing, measure, standard_workloads
from padcheck.validation.bench.harness import Rate, plain_loop
from padcheck.validation.bench.peers import installed_peers
from padcheck.validation.cases.case import Case
from padcheck.validation.cases.files import read_cases
from padcheck.validation.checking.devices import open_device
from padcheck.validation.cli import options as o
from padcheck.validation.cli.console import Meter, say
from padcheck.validation.errors import BadInput, Exit, Unavailable
from padcheck.validation.json_files import write_file
from padcheck.validation.running.feeds import fuzz_feed
from padcheck.validation.running.messages import Task
from padcheck.validation.running.pool import Pool
from padcheck.validation.running.session import DEFAULT_TIMEOUT, Session, Settings
from padcheck.validation.targets.loading import load_targets

_CPU_SCALE = 1 / 8
_MOST_BENCH_BYTES = 8 << 30
_HARNESS_SECONDS = 15.0


def _harness(settings: Settings) -> int:
    """Both sides first run for a while untimed, so that neither is charged for builds."""
    with Session("fuzz", settings, Meter()) as session:
        say(f"device: {session.ready.device.label}")
        session.check(fuzz_feed(session, _HARNESS_SECONDS))
        sizes: list[int] = []

        def noted() -> Iterator[Task]:
            for task in fuzz_feed(session, _HARNESS_SECONDS):
                sizes.append(task.case.elements)
                yield task

        before, began = session.tally.done, time.monotonic()
        session.check(noted())
        fuzzer = Rate(
            session.tally.done - before,
            time.monotonic() - began,
            int(statistics.median(sizes or [0])),
        )
        if (results := session.finish()).exit:
            raise Unavailable(f"the fuzzer did not pass: {'; '.join(results.reasons)}")
    queue = open_device(settings.setup.device).queue
    if queue is None:
        raise BadInput("--harness needs an OpenCL device")
    context = CompileContext(queue)
    plain_loop(queue, context, _HARNESS_SECONDS / 2)
    plain = plain_loop(queue, context, _HARNESS_SECONDS)
    for name, rate in ("padcheck fuzz", fuzzer), ("plain Hypothesis loop", plain):
        say(f"{name:22}{rate.per_second:7,.0f} cases/s, median {rate.median_elements} elements")
    say(f"ratio {fuzzer.per_second / plain.per_second:.2f}")
    return Exit.CONFORMS


def _screen(settings: Settings, cases: Sequence[Case]) -> list[dict[str, Timing | None]]:
    """Try each target in a worker first, where it may crash or hang. None lets it be timed."""
    verdicts: list[dict[str, Timing | None]] = [{} for _ in cases]
    if settings.setup.targets:
        with Pool(settings.setup, 1, settings.timeout) as pool:
            for case, verdict in zip(cases, verdicts, strict=True):
                for index, target in enumerate(pool.start().targets):
                    if target.domain.op == case.op and target.style != "own":
                        outcome = pool.one(Task(index, case.id, case), thorough=False)
                        note = f"{outcome.kind or outcome.status}: {outcome.message}"
                        unfit = Timing(note=note, is_wrong=outcome.kind is not None)
                        verdict[target.name] = None if outcome.status == "passed" else unfit
    return verdicts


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
        float, typer.Option(min=1e-6, max=100, help="Multiply the standard workloads' first axis.")
    ] = 1.0,
    peers: Annotated[
        bool, typer.Option(help="Time the other libraries that are installed.")
    ] = True,
    harness: Annotated[
        bool,
        typer.Option("--harness", help="Time the fuzzer beside a plain Hypothesis loop instead."),
    ] = False,
    json_file: o.JsonFile = None,
) -> int:
    """Bandwidth beside the roof and the installed peers, with every output checked."""
    settings = o.settings(device, target, op, 0, None, DEFAULT_TIMEOUT, 0)
    o.require_writable([json_file])
    if harness:
        if files or target or op or json_file:
            raise BadInput("--harness takes only --device")
        return _harness(settings)
    given = [case for path in files or () for case in read_cases(path)]
    info, queue = open_device(device)
    say(f"device: {info.label}")
    cases = (
        given if files else standard_workloads(scale * (1 if info.type == "gpu" else _CPU_SCALE))
    )
    cases = [case for case in cases if not settings.ops or case.op in settings.ops]
    if not cases:
        raise Unavailable("there is no workload to time")
    for case in cases:
        name = case.name or case.id
        if case.expect == "reject" or not case.problem().region.size:
            raise BadInput(f"workload {name} moves nothing, so it cannot be timed")
        if max(case.problem().nbytes, case.elements) > min(_MOST_BENCH_BYTES, info.largest_buffer):
            raise BadInput(f"workload {name} is over 8 GiB, or over the device's largest buffer")
    verdicts = _screen(settings, cases)
    targets = [each for each, _ in load_targets(target)] if target else []
    libraries = installed_peers(info.type == "gpu") if peers else {}
    measurements = []
    for number, (case, verdict) in enumerate(zip(cases, verdicts, strict=True), 1):
        say(f"{number}/{len(cases)} {case.name or case.id}")
        fit = [each for each in targets if each.name in verdict and not verdict[each.name]]
        measurements.append(measure(case, queue, fit, libraries))
        measurements[-1].subjects |= {name: unfit for name, unfit in verdict.items() if unfit}
    say("\n" + tables.text(measurements))
    if json_file:
        write_file(
            json_file, msgspec.json.format(msgspec.json.encode(tables.document(info, measurements)))
        )
    timings = [(name, timing) for each in measurements for name, timing in each.subjects.items()]
    if any(timing.is_wrong for _, timing in timings):
        return Exit.FAILS
    if targets and not any(
        timing.seconds for name, timing in timings if name in {t.name for t in targets}
    ):
        raise Unavailable("no workload is inside the target's domain; give case files of your own")
    return Exit.CONFORMS
