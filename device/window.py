"""Boxes of an operator's iteration space."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Window(NamedTuple):
    """The indices from `start` up to, but not including, `stop` on each axis."""

    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def of(cls, shape: Sequence[int]) -> Window:
        return cls((0,) * len(shape), tuple(shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(stop - start for start, stop in zip(self.start, self.stop, strict=True))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def along(self, axis: int, start: int, stop: int) -> Window:
        """This window with other bounds on one axis."""
        starts, stops = list(self.start), list(self.stop)
        starts[axis], stops[axis] = start, stop
        return Window(tuple(starts), tuple(stops))

    def split(self, count: int, axis: int | None = None) -> list[Window]:
        """At most `count` nearly equal parts along `axis`, by default the longest."""
        if count < 1:
            raise ValueError(f"a window cannot be split into {count} parts")
        shape = self.shape
        axis = shape.index(max(shape)) if axis is None else axis
        count = max(1, min(count, shape[axis]))
        cuts = [self.start[axis] + shape[axis] * part // count for part in range(count + 1)]
        return [self.along(axis, start, stop) for start, stop in itertools.pairwise(cuts)]

    def parts(self, most: int) -> Iterator[Window]:
        """Parts of at most `most` elements in memory order, cut on the outermost axes."""
        size = self.size
        if size <= most:
            yield self
            return
        axis, extent = next((a, n) for a, n in enumerate(self.shape) if n > 1)
        at_once = max(1, most // (size // extent))
        for part in self.split(-(-extent // at_once), axis):
            yield from part.parts(most)
