"""Times one workload: padcheck, targets, peers and the roof. Each output is checked first."""

import dataclasses
import time
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.validation.check.expected import ExpectedMemory
from padcheck.validation.check.pieces import same_bytes
from padcheck.validation.cli.bench.contestant import Contestant, Timing, median_seconds
from padcheck.validation.cli.bench.peers import Peer
from padcheck.validation.cli.bench.preparation import Ready
from padcheck.validation.cli.bench.roof import roof_copies
from padcheck.validation.cli.bench.subjects import entered, plain_runtime
from padcheck.validation.runtimes import OWN_ARRAYS
from padcheck.validation.runtimes.runtime import Runtime
from padcheck.validation.targets.own import OWN, own_target
from padcheck.validation.targets.target import Target

INDEXED = ("gather", "scatter")
_Entry: TypeAlias = tuple[Contestant | None, Timing]


class Measurement(msgspec.Struct):
    """All timings of one workload. `roof` is in bytes a second, and a ring has none."""

    name: str
    case: dict[str, Any]
    variant: str
    moved_bytes: int
    roof: float | None
    subjects: dict[str, Timing]
    peers: dict[str, Timing]
    group: str
    keywords: dict[str, Any]

    def roof_share(self, subject: str) -> float | None:
        seconds = self.subjects[subject].seconds
        return self.moved_bytes / seconds / self.roof if seconds and self.roof else None

    def speedup(self, subject: str, peer: str | None = None) -> float | None:
        """Over one peer, or over the best."""
        times = [t.seconds for name, t in self.peers.items() if t.seconds and peer in (None, name)]
        seconds = self.subjects[subject].seconds
        return min(times) / seconds if times and seconds else None


def _is_close(actual: Array, expected: Array, memory: ExpectedMemory) -> bool:
    """Libraries may quiet a NaN, or round a tie the other way; that does not void their time."""
    if (actual.size, actual.dtype) != (expected.size, memory.dtype.storage):
        return False
    actual = actual.reshape(expected.shape)
    if same_bytes(np.ascontiguousarray(actual), np.ascontiguousarray(expected)):
        return True
    differs = actual.view(expected.dtype) != expected
    got, wanted = actual[differs], expected[differs].view(actual.dtype)
    if memory.resolved.requantizes:
        return bool((abs(got.astype(int) - wanted) <= 1).all())
    with np.errstate(invalid="ignore"):
        return bool(((got != got) & (wanted != wanted)).all())


class _Called(NamedTuple):
    """A peer after its first call. Without a contestant, the timing says why."""

    contestant: Contestant | None
    timing: Timing
    results: Any = None


def _gap(error: Exception) -> Timing:
    """Whatever a library cannot do leaves a gap in the table."""
    return Timing(note=f"{type(error).__name__}: {error}".splitlines()[0][:200])


def _called(memory: ExpectedMemory, peer: Peer) -> _Called:
    try:
        contestant = peer(memory.resolved.for_target({}), memory.arrays)
        began = time.perf_counter()
        results = contestant.call()
        contestant.wait(results)
    except Exception as error:
        return _Called(None, _gap(error))
    return _Called(contestant, Timing(first_call=time.perf_counter() - began), results)


def _checked(memory: ExpectedMemory, called: _Called) -> _Entry:
    contestant, timing, results = called
    if contestant is None:
        return None, timing
    try:
        pairs = list(zip(contestant.fetch(results), memory.expected, strict=True))
    except Exception as error:
        return None, _gap(error)
    if all(_is_close(actual, expected, memory) for actual, expected in pairs):
        return contestant, timing
    return None, Timing(note="wrong output", is_wrong=True)


def _peers_entered(memory: ExpectedMemory, peers: Mapping[str, Peer]) -> dict[str, _Entry]:
    """Fetching gigabytes takes longer than timing them, so the peers are checked side by side."""
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor() as threads:
        called = [_called(memory, peer) for peer in peers.values()]
        return dict(zip(peers, threads.map(partial(_checked, memory), called), strict=True))


class Bench:
    """Each subject has a runtime of its own, since all of them hold their blocks at once."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self.runtime = plain_runtime(OWN_ARRAYS, device)
        self._others: dict[Target, Runtime] = {}

    def _target_entered(self, memory: ExpectedMemory, target: Target) -> tuple[Contestant, Timing]:
        if target not in self._others:
            self._others[target] = plain_runtime(target.arrays, self._device)
        tolerant = ExpectedMemory(memory.evaluation, target.tolerance)
        return entered(tolerant, target, self._others[target], is_own=False)

    def measure(
        self, ready: Ready, targets: Sequence[Target], peers: Mapping[str, Peer]
    ) -> Measurement:
        workload, memory, moved, has_roof = ready
        own = own_target(workload.case.op)
        if self.runtime.queue and workload.case.op in INDEXED:  # no peer on a GPU waits either
            own = dataclasses.replace(own, keywords={"check_indices": False})
        subjects = {OWN: entered(memory, own, self.runtime, is_own=True)}
        subjects |= {target.name: self._target_entered(memory, target) for target in targets}
        others = _peers_entered(memory, peers)

        copies, copied = roof_copies(self.runtime.queue, moved) if has_roof else ([], 0)
        entries = [*subjects.values(), *others.values()]
        timed = [(each, timing) for each, timing in entries if each and not timing.note]
        medians = median_seconds([*(each for each, _ in timed), *copies])
        for (_, timing), seconds in zip(timed, medians, strict=False):
            timing.seconds = seconds
        return Measurement(
            workload.name,
            workload.case.to_json(),
            own.operator_for(memory.resolved, self.runtime).variant,
            moved,
            max((copied / seconds for seconds in medians[len(timed) :]), default=None),
            {name: timing for name, (_, timing) in subjects.items()},
            {name: timing for name, (_, timing) in others.items()},
            workload.group,
            dict(own.keywords),
        )
