"""A case's measures, the features that they fall into, and sets of pairs of features."""

import bisect
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

# A string or a boolean is a feature as it is. A plain integer serves only triggers.
Measure: TypeAlias = int | str | bool
Measures: TypeAlias = dict[str, Measure]


class Detail(str):
    """A word that only triggers use, since other measures cover it."""


class Count(int):
    """A small number, or the size of a step or an amount."""


class Size(int):
    """A number of elements."""


class Extent(int):
    """A length that is set against vectors, tiles and launch limits."""


_STEPS: dict[type, tuple[int, ...]] = {
    Count: (0, 1, 2, 3, 5, 9),
    Size: (0, 64, 1024, 16384, 1 << 18, 1 << 21),
    Extent: (0, 1, 2, 8, 32, 256, 65535),
}


@lru_cache(maxsize=1 << 14, typed=True)
def _features(name: str, value: Measure) -> tuple[str, ...]:
    if type(value) in (int, Detail):
        return ()
    if isinstance(value, str | bool):
        return (f"{name}: {value}",)
    steps = _STEPS[type(value)]
    size = (
        f"{name}: from {steps[bisect.bisect(steps, value) - 1]}" if value >= 0 else f"{name}: < 0"
    )
    if not isinstance(value, Extent) or value < 2:
        return (size,)
    remainder = {0: "16k", 4: "4k", 8: "4k", 12: "4k", 15: "16k - 1", 1: "16k + 1"}
    return size, f"{name}: {remainder.get(value % 16, 'other')}"


def features(measures: Measures) -> list[str]:
    return [feature for item in measures.items() for feature in _features(*item)]


def part_measures(extents: Sequence[int]) -> Measures:
    """The measures of the parts that an axis is cut into, or joined from."""
    return {
        "first part": extents[0],
        "last part": Count(extents[-1]),
        "least part": min(extents),
        "greatest part": max(extents),
        "divisor of the parts": math.gcd(*extents),
        "with equal parts": len(set(extents)) == 1,
        "with parts of 4k": math.gcd(*extents) % 4 == 0,
    }


class Pairs:
    """A set of pairs of features. Each feature has a bit, and a mask of those it has met."""

    def __init__(self) -> None:
        self._bits: dict[str, int] = {}
        self._met: dict[str, int] = {}

    def _mask(self, together: Iterable[str]) -> int:
        bits = self._bits
        return sum(bits.get(name) or bits.setdefault(name, 1 << len(bits)) for name in together)

    def add(self, together: list[str]) -> None:
        mask = self._mask(together)
        for name in together:
            self._met[name] = self._met.get(name, 0) | mask

    def gain(self, together: list[str]) -> int:
        """About how many pairs these features would add, twice over."""
        mask, met = self._mask(together), self._met
        return sum((mask & ~met.get(name, 0)).bit_count() for name in together)

    def __contains__(self, pair: tuple[str, str]) -> bool:
        return bool(self._met.get(pair[0], 0) & self._bits.get(pair[1], 0))

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """The pairs, in an order that does not depend on how they came."""
        names = sorted(self._met)
        pairs = ((first, second) for at, first in enumerate(names) for second in names[at + 1 :])
        return filter(self.__contains__, pairs)
