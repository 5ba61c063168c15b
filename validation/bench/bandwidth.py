"""Times one workload: padcheck, targets, peers and the roof. Each output is checked first."""

from __future__ import annotations

import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.validation.bench.contestant import Contestant, Timing, median_seconds
from padcheck.validation.bench.peers import Peer, peer_view
from padcheck.validation.bench.roof import roof_copies
from padcheck.validation.bench.subjects import entered, plain_runtime
from padcheck.validation.bench.traffic import moved_bytes
from padcheck.validation.bench.workloads import RANDOM, Workload
from padcheck.validation.checking.pieces import Excuses
from padcheck.validation.checking.scene import Scene
from padcheck.validation.runtimes import OWN_ARRAYS
from padcheck.validation.runtimes.runtime import Runtime
from padcheck.validation.targets.own import OWN, own_target
from padcheck.validation.targets.target import Target


class Measurement(msgspec.Struct):
    """`roof` is in bytes a second. The standard rings have none, and are shown as times."""

    name: str
    case: dict[str, Any]
    variant: str
    moved_bytes: int
    roof: float | None
    subjects: dict[str, Timing]
    peers: dict[str, Timing]
    group: str

    def roof_share(self, subject: str) -> float | None:
        seconds = self.subjects[subject].seconds
        return self.moved_bytes / seconds / self.roof if seconds and self.roof else None

    def speedup(self, subject: str, peer: str | None = None) -> float | None:
        """Over one peer, or over the best."""
        times = [t.seconds for name, t in self.peers.items() if t.seconds and peer in (None, name)]
        seconds = self.subjects[subject].seconds
        return min(times) / seconds if times and seconds else None


def _is_close(actual: Array, expected: Array, scene: Scene) -> bool:
    """Libraries may quiet a NaN, or round a tie the other way; that does not void their time."""
    if (actual.size, actual.dtype) != (expected.size, scene.dtype.storage):
        return False
    actual = actual.reshape(expected.shape)
    differs = actual.view(expected.dtype) != expected
    if not differs.any():
        return True
    got, wanted = actual[differs], expected[differs].view(actual.dtype)
    if scene.problem.requantizes:
        return bool((abs(got.astype(int) - wanted) <= 1).all())
    with np.errstate(invalid="ignore"):
        return bool(((got != got) & (wanted != wanted)).all())


def _peer_entered(scene: Scene, peer: Peer) -> tuple[Contestant | None, Timing]:
    try:
        with warnings.catch_warnings(action="ignore"):
            contestant = peer(peer_view(scene.problem), scene.arrays)
            began = time.perf_counter()
            results = contestant.call()
            contestant.wait(results)
            seconds = time.perf_counter() - began
            pairs = list(zip(contestant.fetch(results), scene.expected, strict=True))
    except Exception as error:  # whatever a library cannot do leaves a gap in the table
        return None, Timing(note=f"{type(error).__name__}: {error}".splitlines()[0][:200])
    if all(_is_close(actual, expected, scene) for actual, expected in pairs):
        return contestant, Timing(first_call=seconds)
    return None, Timing(note="wrong output", is_wrong=True)


class Bench:
    """Each subject has a runtime of its own, since all of them hold their blocks at once."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self.runtime = plain_runtime(OWN_ARRAYS, device)
        self._others: dict[Target, Runtime] = {}

    def _target_entered(self, scene: Scene, target: Target) -> tuple[Contestant, Timing]:
        if target not in self._others:
            self._others[target] = plain_runtime(target.arrays, self._device)
        tolerant = Scene(scene.problem, Excuses(*target.tolerance))
        return entered(tolerant, target, self._others[target], is_own=False)

    def measure(
        self, workload: Workload, targets: Sequence[Target], peers: Mapping[str, Peer]
    ) -> Measurement:
        own = own_target(workload.case.op)
        problem = own.operator.problem(workload.case)
        scene = Scene(problem, Excuses())
        subjects = {OWN: entered(scene, own, self.runtime, is_own=True)}
        subjects |= {target.name: self._target_entered(scene, target) for target in targets}
        others = {name: _peer_entered(scene, peer) for name, peer in peers.items()}

        operator = own.operator_for(problem, self.runtime)
        job = operator._jobs(operator.window)
        moved = moved_bytes(problem, job)
        has_roof = job.ring is None or workload.group == RANDOM
        copies, copied = roof_copies(self.runtime.queue, moved) if has_roof else ([], 0)
        entries = [*subjects.values(), *others.values()]
        timed = [(each, timing) for each, timing in entries if each and not timing.note]
        medians = median_seconds([*(each for each, _ in timed), *copies])
        for (_, timing), seconds in zip(timed, medians, strict=False):
            timing.seconds = seconds
        return Measurement(
            workload.name,
            workload.case.to_json(),
            operator.variant,
            moved,
            max((copied / seconds for seconds in medians[len(timed) :]), default=None),
            {name: timing for name, (_, timing) in subjects.items()},
            {name: timing for name, (_, timing) in others.items()},
            workload.group,
        )
