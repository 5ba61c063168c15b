"""Something to be timed, and how it is timed."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from padcheck.reference.dtypes import Array

_ROUNDS = 9
_SAMPLE_SECONDS = 0.01
_MOST_CALLS = 100


class Contestant(NamedTuple):
    """`call` may only enqueue; `wait` gets its last result. `fetch` brings a result to the host."""

    call: Callable[[], Any]
    wait: Callable[[Any], object] = lambda result: None
    fetch: Callable[[Any], Array] = lambda result: result

    def seconds(self, calls: int) -> float:
        began = time.perf_counter()
        for _ in range(calls):
            result = self.call()
        self.wait(result)
        return (time.perf_counter() - began) / calls


def median_seconds(contestants: Mapping[str, Contestant]) -> dict[str, float]:
    """They take turns, so that a slow spell of the machine falls on all of them alike."""
    samples: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(_ROUNDS):
        for name, contestant in contestants.items():
            once = contestant.seconds(1)  # not counted: it pays for the previous one's leftovers
            calls = min(int(_SAMPLE_SECONDS / once) + 1, _MOST_CALLS)
            samples[name].append(contestant.seconds(calls))
    return {name: statistics.median(times) for name, times in samples.items()}
