"""Something to be timed, and how it is timed."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from padcheck.reference.dtypes import Array

_ROUNDS = 9
_SAMPLE_SECONDS = 0.01
_MAX_CALLS = 100


class Timing(msgspec.Struct, omit_defaults=True):
    """`first_call` includes any build. With a `note` there is no time, and it says why."""

    seconds: float | None = None
    first_call: float | None = None
    note: str = ""
    is_wrong: bool = False


class Contestant(NamedTuple):
    """`call` may only enqueue. `wait` gets its last result, and `fetch` gives a peer's outputs."""

    call: Callable[[], Any]
    wait: Callable[[Any], object] = lambda result: None
    fetch: Callable[[Any], Sequence[Array]] = lambda result: result

    def seconds(self, calls: int) -> float:
        began = time.perf_counter()
        for _ in range(calls):
            result = self.call()
        self.wait(result)
        return (time.perf_counter() - began) / calls


def median_seconds(contestants: Sequence[Contestant]) -> list[float]:
    """They take turns, so that a slow spell of the machine falls on all of them alike."""
    samples: list[list[float]] = [[] for _ in contestants]
    for _ in range(_ROUNDS):
        for contestant, times in zip(contestants, samples, strict=True):
            once = contestant.seconds(1)  # not counted: it pays for the previous one's leftovers
            calls = min(int(_SAMPLE_SECONDS / once) + 1, _MAX_CALLS)
            times.append(contestant.seconds(calls))
    return [statistics.median(times) for times in samples]
