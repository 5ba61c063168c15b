"""Arguments that name axes."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from padcheck.reference.validity.rearranging import permutation
from padcheck.reference.validity.shapes import axis_number, distinct_axes
from padcheck.validation.case.features import Count, Detail, Measures
from padcheck.validation.ops.arguments.argument import Argument, Call, touched_axes, without
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.sampler import Sampler

AxisList = tuple[int, ...] | None


def _respelled(axes: Sequence[int], rank: int, sampler: Sampler) -> tuple[int, ...]:
    """Mostly as they are; else all, or some, counted from the end."""
    style = sampler.below(6)
    return tuple(a - rank if style == 5 or (style == 4 and sampler.one_in(2)) else a for a in axes)


def _renumbered(axis: int, dropped: int, rank: int) -> int:
    if axis >= 0:
        return axis - (axis > dropped)
    return axis + (axis + rank < dropped)


@dataclass(frozen=True, kw_only=True)
class Axis(Argument):
    """One axis, which a case may count from the end. It is of a tensor that has `extra`
    more axes than the first input."""

    FORM: ClassVar[Any] = int

    extra: int = 0

    def resolved(self, value: int, call: Call) -> int:
        return axis_number(value, call.rank + self.extra)

    def measures(self, value: int, call: Call) -> Measures:
        axis, rank = self.resolved(value, call), call.rank + self.extra
        place = {0: "first", rank - 2: "last but one", rank - 1: "last"}.get(axis, "inner")
        size = call.dtype.itemsize
        return {
            f"{self.name} place": place,
            self.name: axis,
            f"{self.name} from the end": rank - 1 - axis,
            f"{self.name} written negative": value < 0,
            f"extent on {self.name}": Count(math.prod(call.shape[axis : axis + 1])),
            f"elements before {self.name}": math.prod(call.shape[:axis]),
            f"elements after {self.name}": math.prod(call.shape[axis + (self.extra < 1) :]),
            f"bytes after {self.name}": math.prod(call.shape[axis + (self.extra < 1) :]) * size,
            f"bytes from {self.name} on": math.prod(call.shape[axis:]) * size,
        }

    def touched(self, value: int, call: Call) -> Collection[int]:
        return [self.resolved(value, call)]

    def confined(self, value: int, call: Call, axes: Sequence[int]) -> int:
        axis = self.resolved(value, call)
        return value if axis in axes or not axes else axes[axis % len(axes)]

    def fitted(self, value: int, call: Call, options: Sequence[str]) -> int:
        self.resolved(value, call)  # other arguments are about to index by it
        return value

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> int:
        rank = call.rank + self.extra
        axis = sampler.pick(sampler.free_axes(fixed, rank)[::-1] or [0])
        if fixed.is_regular and rank and sampler.one_in(2):
            axis = sampler.pick((rank - 1, self.default if self.default in (0, 1) else 1)) % rank
        return axis - rank if sampler.one_in(4) else axis

    def sweep(self, sampler: Sampler) -> Iterator[PartialCase]:
        for rank in sampler.domain.ranks:
            for axis, _ in itertools.product(
                range(-rank - self.extra, rank + self.extra), range(2)
            ):
                yield PartialCase(shape=sampler.distinct_extents(rank), arguments={self.name: axis})

    def broken(self, value: int, call: Call) -> Iterator[tuple[str, Any]]:
        yield "axis_range", call.rank + self.extra
        yield "axis_range", -call.rank - self.extra - 1

    def smaller(self, value: int) -> list[list[Any]]:
        return [[*range(value if value >= 0 else 8), *range(-1, value, -1)]]

    def without_axis(self, value: int, axis: int, rank: int) -> int:
        return _renumbered(value, axis, rank + self.extra)

    def mistakes(self, value: int, call: Call) -> Iterator[tuple[str, Any]]:
        mirrored = call.rank + self.extra - 1 - self.resolved(value, call)
        yield f"{self.name} is counted from the other end", mirrored


@dataclass(frozen=True, kw_only=True)
class Axes(Argument):
    """A list of distinct axes, in any order. A default of None means all of them."""

    FORM: ClassVar[Any] = AxisList

    def resolved(self, value: AxisList, call: Call) -> tuple[int, ...]:
        return tuple(range(call.rank)) if value is None else distinct_axes(value, call.rank)

    def touched(self, value: AxisList, call: Call) -> Collection[int]:
        return self.resolved(value, call)

    def confined(self, value: AxisList, call: Call, axes: Sequence[int]) -> AxisList:
        return tuple(axes if value is None else (a for a in value if a % call.rank in axes))

    def measures(self, value: AxisList, call: Call) -> Measures:
        axes = self.resolved(value, call)
        untouched = [axis for axis, n in enumerate(call.shape) if n > 1 and axis not in axes]
        run = math.prod(call.shape[max(untouched, default=-1) + 1 :])
        return touched_axes(self.name, call, axes) | {
            f"bytes in the run of last {self.name}": run * call.dtype.itemsize,
            f"{self.name} written negative": min(value or (0,)) < 0,
            f"{self.name} in order": list(axes) == sorted(axes),
        }

    def along(self, value: AxisList, call: Call, axis: int) -> Measures:
        axes = self.resolved(value, call)
        return {
            f"in {self.name}": axis in axes,
            "written negative": axis - call.rank in (value or ()),
            f"between two of {self.name}": min(axes, default=0) < axis < max(axes, default=0),
        }

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> AxisList:
        if self.default is None and not fixed.is_aimed and sampler.one_in(10):
            return None
        free = sampler.shuffled(sampler.free_axes(fixed, call.rank)[::-1])
        count = sampler.pick((1, 1, 2, 2, sampler.integer(int(fixed.is_aimed), call.rank)))
        axes = free[:count] if sampler.one_in(3) else sorted(free[:count])
        return _respelled(axes, call.rank, sampler)

    def sweep(self, sampler: Sampler) -> Iterator[PartialCase]:
        for rank in sampler.domain.ranks:
            subsets = sampler.shuffled(itertools.product((False, True), repeat=rank))
            for subset in subsets[:32]:
                axes = _respelled(list(itertools.compress(range(rank), subset)), rank, sampler)
                yield PartialCase(shape=sampler.distinct_extents(rank), arguments={self.name: axes})

    def broken(self, value: AxisList, call: Call) -> Iterator[tuple[str, Any]]:
        yield "axis_range", (call.rank,)
        yield "distinct_axes", (0, -call.rank)

    def smaller(self, value: AxisList) -> list[list[Any]]:
        axes = value or ()
        fewer = [without(axes, at) for at in range(len(axes))]
        return [fewer, [tuple(sorted(axes))], *super().smaller(value)]

    def without_axis(self, value: AxisList, axis: int, rank: int) -> AxisList:
        return value and tuple(_renumbered(a, axis, rank) for a in value if a % rank != axis)

    def mistakes(self, value: AxisList, call: Call) -> Iterator[tuple[str, Any]]:
        axes = self.resolved(value, call)
        if len(axes) > 1:
            yield f"only the first of {self.name} is used", axes[:1]
            yield f"only the last of {self.name} is used", axes[-1:]
        yield f"{self.name} are counted from the other end", tuple(call.rank - 1 - a for a in axes)


@dataclass(frozen=True, kw_only=True)
class Permutation(Axes):
    """All the axes in some order. A default of None means reversed."""

    def resolved(self, value: AxisList, call: Call) -> tuple[int, ...]:
        return permutation(value, call.rank)

    def touched(self, value: AxisList, call: Call) -> Collection[int]:
        return [axis for at, axis in enumerate(self.resolved(value, call)) if axis != at]

    def confined(self, value: AxisList, call: Call, axes: Sequence[int]) -> AxisList:
        moved = (axis for axis in self.resolved(value, call) if axis in axes)
        return tuple(next(moved) if axis in axes else axis for axis in range(call.rank))

    def measures(self, value: AxisList, call: Call) -> Measures:
        axes = self.resolved(value, call)
        real = [axis for axis in axes if call.shape[axis] > 1]
        return touched_axes(self.name, call, self.touched(value, call)) | {
            self.name: Detail(list(axes)),
            f"{self.name} written negative": min(value or (0,)) < 0,
            "its own inverse": all(axes[axis] == at for at, axis in enumerate(axes)),
            "reordering elements": real != sorted(real),
            "with a unit axis": len(real) < len(axes),
        }

    def along(self, value: AxisList, call: Call, axis: int) -> Measures:
        place = self.resolved(value, call).index(axis)
        return {"moved": place != axis, "new number": place, "made last": place == call.rank - 1}

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> AxisList:
        if self.default is None and not fixed.is_aimed and sampler.one_in(10):
            return None
        free = list(sampler.free_axes(fixed, call.rank))
        if fixed.is_regular and len(free) > 2 and not sampler.one_in(4):
            free = free[1:]  # the batch stays in front
        style = 0 if fixed.is_huge else sampler.below(3 if fixed.is_regular else 5)
        if style == 0:
            free[-2:] = free[-2:][::-1]
        elif style == 1 and len(free) > 1:  # the others can merge, as from NCHW to NHWC
            source, place = sampler.shuffled(range(len(free)))[:2]
            free.insert(place, free.pop(source))
        elif fixed.is_regular:  # as heads and positions are swapped
            free[:2] = free[:2][::-1]
        else:
            free = sampler.shuffled(free)
        moved = iter(free)
        order = [next(moved) if axis in free else axis for axis in range(call.rank)]
        return _respelled(order, call.rank, sampler)

    def sweep(self, sampler: Sampler) -> Iterator[PartialCase]:
        """Extents that all differ, that are all equal, and with unit axes among them."""
        for rank in sampler.domain.ranks:
            orders: list[Sequence[int]] = [sampler.shuffled(range(rank)) for _ in range(12)]
            for order in itertools.permutations(range(rank)) if rank < 5 else orders:
                distinct = sampler.distinct_extents(rank)
                with_units = tuple(sampler.pick((extent, 1)) for extent in distinct)
                for shape in distinct, with_units, (3 if rank < 6 else 2,) * rank:
                    yield PartialCase(
                        shape=shape, arguments={self.name: _respelled(order, rank, sampler)}
                    )

    def broken(self, value: AxisList, call: Call) -> Iterator[tuple[str, Any]]:
        yield "axis_range", tuple(range(1, call.rank + 1))
        yield "one_per_axis", tuple(range(call.rank - 1))

    def smaller(self, value: AxisList) -> list[list[Any]]:
        axes = value or ()
        return [[tuple(axis % len(axes) for axis in axes)]]

    def mistakes(self, value: AxisList, call: Call) -> Iterator[tuple[str, Any]]:
        axes = self.resolved(value, call)
        yield f"{self.name} is ignored", tuple(range(call.rank))
        yield f"the inverse of {self.name} is applied", tuple(map(axes.index, range(call.rank)))
