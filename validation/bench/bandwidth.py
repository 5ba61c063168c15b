"""Times one workload: padcheck, targets, peers and the roof. Each output is checked first."""

from __future__ import annotations

import time
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import resources
from typing import Any

import msgspec
import numpy as np
import pyopencl as cl
from msgspec.structs import replace

from padcheck import device
from padcheck.device.opencl.context import default_context
from padcheck.reference.dtypes import Array
from padcheck.validation.bench.contestant import Contestant, median_seconds
from padcheck.validation.bench.peers import Peer
from padcheck.validation.bench.roof import roof_copies
from padcheck.validation.cases.case import Case
from padcheck.validation.cases.files import read_cases
from padcheck.validation.checking.memory import ExactMemory, Image, Memory, Placement
from padcheck.validation.checking.runs import function_call, target_call
from padcheck.validation.checking.scene import Scene
from padcheck.validation.targets.target import OWN, Target


class Timing(msgspec.Struct, omit_defaults=True):
    """`first_call` includes any build. With a `note` there is no time, and it says why."""

    seconds: float | None = None
    first_call: float | None = None
    note: str = ""
    is_wrong: bool = False


class Measurement(msgspec.Struct):
    """`roof` is in bytes a second. An operator that works in place has none."""

    name: str
    case: dict[str, Any]
    variant: str
    moved_bytes: int
    roof: float | None
    subjects: dict[str, Timing]
    peers: dict[str, Timing]

    def roof_share(self, subject: str) -> float | None:
        seconds = self.subjects[subject].seconds
        return self.moved_bytes / seconds / self.roof if seconds and self.roof else None

    def speedup(self, subject: str, peer: str | None = None) -> float | None:
        """Over one peer, or over the best."""
        times = [t.seconds for name, t in self.peers.items() if t.seconds and peer in (None, name)]
        seconds = self.subjects[subject].seconds
        return min(times) / seconds if times and seconds else None


def standard_workloads(scale: float) -> list[Case]:
    """`scale` multiplies the first axis."""
    with resources.as_file(resources.files(__package__) / "workloads.json") as path:
        cases = read_cases(path)
    return [
        case.changed(
            inputs=tuple(
                replace(spec, shape=(max(round(shape[0] * scale), 1), *shape[1:]))
                for spec, shape in zip(case.inputs, case.shapes, strict=True)
            )
        )
        for case in cases
    ]


class _PlainMemory:
    """Ordinary numpy arrays, as the host's peers have."""

    has_guards = False

    def margins(self, size: int, placement: Placement) -> tuple[int, int]:
        return 0, 0

    def load(self, images: Sequence[Image]) -> list[Any]:
        self._arrays = [image.content.copy() for image in images]
        return self._arrays

    def read(self) -> list[Array]:
        return self._arrays


def _first_call(contestant: Contestant) -> tuple[Any, float]:
    began = time.perf_counter()
    result = contestant.call()
    contestant.wait(result)
    return result, time.perf_counter() - began


def _subject(
    scene: Scene, target: Target | None, queue: cl.CommandQueue | None
) -> tuple[Contestant, Timing]:
    problem = scene.problem
    if target and target.style == "array":
        arrays = _handed(scene)
        contestant = Contestant(partial(target, problem.for_target(), arrays), fetch=np.asarray)
        return contestant, _checked_by_value(scene, contestant)
    memory: Memory = ExactMemory(queue) if queue else _PlainMemory()
    stage = scene.stage(memory, Placement.CANARIES, inverted=False)
    allocations = memory.load(stage.images)
    tensors = [device.Tensor(*each, queue) for each in zip(problem.infos, allocations, strict=True)]
    call = target_call(target, problem, tensors) if target else function_call(problem, tensors)
    contestant = Contestant(call, lambda result: queue.finish() if queue else None)
    _, seconds = _first_call(contestant)
    scene.tolerant = target is not None
    if not scene.matches(stage, memory.read()):
        return contestant, Timing(note="wrong output", is_wrong=True)
    return contestant, Timing(first_call=seconds)


def _handed(scene: Scene) -> list[Array]:
    """The inputs; for an operator that works in place, a copy with room for what it writes."""
    problem = scene.problem
    if not problem.handed:
        return scene.arrays
    allocation = scene.allocations[0].copy().view(scene.dtype.storage)
    return [problem.handed.view(allocation)]


def _checked_by_value(scene: Scene, contestant: Contestant) -> Timing:
    """Libraries may quiet a NaN, or round a tie the other way; that does not void their time."""
    result, seconds = _first_call(contestant)
    actual, expected = contestant.fetch(result), scene.expected.view(scene.dtype.storage)
    if scene.problem.handed and scene.problem.handed.shape != expected.shape:
        return Timing(first_call=seconds)  # nothing is to be written
    if (actual.shape, actual.dtype) == (expected.shape, expected.dtype):
        differs = actual.view(scene.dtype.bits) != scene.expected
        got, wanted = actual[differs], expected[differs]
        slack = scene.problem.case.has_tolerance
        with np.errstate(invalid="ignore"):
            excused = (
                abs(got.astype(int) - wanted) <= 1 if slack else (got != got) & (wanted != wanted)
            )
        if excused.all():
            return Timing(first_call=seconds)
    return Timing(note="wrong output", is_wrong=True)


def measure(
    case: Case, queue: cl.CommandQueue | None, targets: Sequence[Target], peers: Mapping[str, Peer]
) -> Measurement:
    problem = case.problem()
    scene, view = Scene(problem, tolerant=False), problem.for_target()
    contestants: dict[str, Contestant] = {}
    subjects: dict[str, Timing] = {}
    for target in (None, *targets):
        name = target.name if target else OWN
        contestants[name], subjects[name] = _subject(scene, target, queue)

    view.number = None if view.constant is None else view.constant.item()
    others: dict[str, Timing] = {}
    for name, peer in peers.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                contestants[f"peer {name}"] = contestant = peer(view, _handed(scene))
                others[name] = _checked_by_value(scene, contestant)
        except Exception as error:  # whatever a library cannot do leaves a gap in the table
            others[name] = Timing(note=f"{type(error).__name__}: {error}".splitlines()[0][:200])
    timings = subjects | {f"peer {name}": timing for name, timing in others.items()}
    timed = {name: contestants[name] for name, timing in timings.items() if not timing.note}

    moved = sum(info.size for info in problem.sources) + problem.region.size
    moved = (moved - problem.output.size * case.IN_PLACE) * scene.dtype.itemsize
    copies, copied = ({}, 0) if case.IN_PLACE else roof_copies(queue, moved)
    medians = median_seconds(timed | {f"roof {name}": copy for name, copy in copies.items()})
    for name in timed:
        timings[name].seconds = medians[name]
    roof = max((copied / medians[f"roof {name}"] for name in copies), default=None)
    context = default_context(queue) if queue else device.Scheduler()
    variant = case.configured(problem.infos, context).variant
    return Measurement(case.name or case.id, case.to_json(), variant, moved, roof, subjects, others)
