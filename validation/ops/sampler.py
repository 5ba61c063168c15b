"""Draws the parts of a case that all operators share: types, shapes, layouts and data."""

import bisect
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeAlias, TypeVar

from msgspec.structs import replace

from padcheck.reference.dtypes import DataType
from padcheck.reference.layout import Layout, dense_strides
from padcheck.validation.case.case import DERIVED, DataKind, QuantizationSpec, Shape, TensorSpec
from padcheck.validation.case.domain import RESULTS, Domain
from padcheck.validation.ops.partial_case import DENSE, PartialCase

_T = TypeVar("_T")

# The source of all randomness: gives a number from 0 up to, but not including, its argument.
# 0 is always the simplest choice, so that Hypothesis can shrink.
Below: TypeAlias = Callable[[int], int]
# Hypothesis mixes integers of 100 and more from the loaded source code into its draws. Staying
# under that keeps a plan the same however padcheck is installed or started.
MAX_CHOICES = 100

PITCHED_LAYOUTS = ("dense", "offset", "rows", "planes")
ANY_LAYOUTS = (*PITCHED_LAYOUTS, "outer", "gapped", "reversed", "permuted", "mixed")
SOURCE_LAYOUTS = (*ANY_LAYOUTS, "broadcast", "overlapping")
# A source must be a multiple of this many bytes to end exactly at a guard page.
GUARD_ALIGNMENT = 128
# A fixed pitch gives way where it would spread a tensor over more elements than this.
MAX_SPREAD = (1 << 24) + 3

_SCALES = (1.0, 0.5, 2.0, 0.25, 0.1, 0.3, 1.5, 3.0, 1 / 255, 0.0235, 1.0000001, 7.0, 1e-6, 1e6)
_DATA: tuple[DataKind, ...] = ("position", "position", "position", "random", "special")

Sweep: TypeAlias = Callable[["Sampler"], Iterable[PartialCase]]


class Sampler:
    """Makes random choices inside a domain. `most` bounds the elements of a freely drawn tensor."""

    def __init__(self, domain: Domain, below: Below, most: int = 20_000) -> None:
        self.domain, self.below, self.most = domain, below, most

    def allows(self, option: str) -> bool:
        return option in self.domain.options

    def integer(self, low: int, high: int) -> int:
        count = high - low + 1
        if count <= MAX_CHOICES:
            return low + self.below(count) if count > 1 else low
        hundreds = self.integer(0, (count - 1) // MAX_CHOICES)
        return low + (hundreds * MAX_CHOICES + self.below(MAX_CHOICES)) % count

    def pick(self, options: Sequence[_T]) -> _T:
        return options[self.integer(0, len(options) - 1)]

    def one_in(self, count: int) -> bool:
        return self.below(count) == count - 1

    def shuffled(self, items: Iterable[_T]) -> list[_T]:
        left = list(items)
        return [left.pop(self.integer(0, len(left) - 1)) for _ in range(len(left))]

    def extents_of(self, dimension: str) -> Sequence[int]:
        """Those that the domain allows, in order."""
        every = range(not self.allows("empty"), (self.domain.max_extent or 1 << 40) + 1)
        return self.domain.dims.get(dimension, every)

    def allowed(self, dimension: str, extent: int, is_exact: bool = False) -> int:
        """The nearest extent that the domain allows. Unless that `is_exact`, any of a few will do,
        and a small extent counts the steps of a range, or it would mostly be the first."""
        extents = self.extents_of(dimension)
        if not is_exact and len(extents) <= 8:
            return self.pick(extents)
        if not is_exact and 0 < extent < 9 < extents[8] - 1:
            return extents[extent - 1]
        return extents[min(bisect.bisect_left(extents, extent), len(extents) - 1)]

    def free_axes(self, fixed: PartialCase, rank: int) -> Sequence[int]:
        """Those that an argument is to touch."""
        axes = self.domain.axes(rank)
        return [axis for axis in axes if axis >= rank - (fixed.inner_axes or rank)] or axes

    def for_each(self, fixed: PartialCase, count: int) -> list[PartialCase]:
        """What is fixed for each of several operands. A fast path may test only one's layout."""
        if count < 2 or not fixed.is_regular or self.one_in(2):
            return [fixed] * count
        dense, odd_one = fixed._replace(layouts=DENSE, offsets=None), self.below(count)
        return [fixed if at == odd_one else dense for at in range(count)]

    def dtype(self, fixed: PartialCase) -> DataType:
        # First the size, then the type: there are few wide types, and kernels differ by size.
        return fixed.dtype or self.pick(self.pick(_by_size(self.domain.dtypes)))

    def one_type_of_each_size(self) -> list[DataType]:
        return [self.pick(types) for types in _by_size(self.domain.dtypes)]

    def narrowest_type(self) -> DataType:
        return min(self.domain.dtypes, key=lambda dtype: (dtype is DataType.BOOL, dtype.itemsize))

    def rank(self, least: int = 1) -> int:
        """Mostly a low one, and at least `least` if the domain has such a rank."""
        ranks = [rank for rank in self.domain.ranks if rank >= least] or self.domain.ranks[-1:]
        return self.pick(ranks if self.one_in(4) else ranks[:4])

    def extent(self, most: int) -> int:
        """From 1 to `most`: mostly small, or beside a multiple of a power of two."""
        style = self.below(10)
        if style < 5 or most < 8:
            return self.integer(1, max(min(most, 8), 1))
        if style < 7:
            return self.integer(1, min(most, 70))
        if style < 9:
            step = 4 << self.integer(0, min(most.bit_length() - 3, 10))
            return min(step * self.integer(1, min(most // step, 5)) + self.pick((0, 1, -1)), most)
        return self.integer(1, most)

    def shape(self, fixed: PartialCase) -> Shape:
        if fixed.shape is not None:
            return fixed.shape
        rank = self.rank()
        room = min(self.pick((64, 256, 1024, 1024, 4096, self.most)), self.most)
        shape = [1] * rank
        for done, axis in enumerate(self.shuffled(range(rank))):
            shape[axis] = self.extent(max(room >> (rank - 1 - done), min(room, 2)))
            room //= shape[axis]
        if rank > 1 and shape[-2] < shape[-1] <= 32 and self.one_in(12):
            shape[-2] = shape[-1]
        if self.allows("empty") and self.one_in(25):
            shape[self.below(rank)] = 0
        return tuple(shape)

    def ending_in(self, *tail: int, rank: int | None = None) -> Shape:
        """A shape of the domain that ends in as much of `tail` as its rank has room for."""
        rank = rank or self.rank(len(tail))
        lead, room = [], max(min(2048, self.most) // max(math.prod(tail[-rank:]), 1), 2)
        for _ in range(rank - len(tail)):
            lead.append(self.integer(1, min(room, 3)))
            room //= lead[-1]
        return (*self.shuffled(lead), *tail[-rank:])

    def distinct_extents(self, rank: int) -> Shape:
        """A small shape in which a mistaken axis shows."""
        return tuple(self.shuffled([2, 3, 4, 5][:rank] if rank < 5 else [2] * (rank - 1) + [3]))

    def with_extent(self, extent: int) -> tuple[Shape, int]:
        """A small shape that has this extent on some axis, and that axis."""
        shape = list(self.ending_in(self.integer(2, 3)))
        axis = len(shape) - 1 - self.below(len(shape))
        shape[axis] = extent
        return tuple(shape), axis

    def room(self, shape: Sequence[int]) -> int:
        """How many elements an operator's arguments may grow a tensor of this shape to."""
        size = math.prod(filter(None, shape))
        return max(min(self.most, max(size * 16, 2048)), size * 5 // 2 if size < 1 << 18 else size)

    def quantization(self, dtype: DataType) -> QuantizationSpec | None:
        if not dtype.is_quantized:
            return None
        low, high = dtype.limits
        zero_point = 0
        if not dtype.is_symmetric:
            middle = (low + high + 1) // 2
            usual = (middle + 3, 0, 1, low, high, middle, middle - 5)
            zero_point = self.integer(low, high) if self.one_in(3) else self.pick(usual)
        scale = self.integer(1, 9999) / 1000 if self.one_in(4) else self.pick(_SCALES)
        return QuantizationSpec(scale, zero_point)

    def contents(self, fixed: PartialCase) -> tuple[DataKind, int]:
        """The `data` and `seed` keys of a case."""
        data = fixed.data or self.pick(_DATA)
        if self.domain.ulps and data == "position":  # in which neighbours are one step apart
            data = "scattered"
        seed = fixed.seed
        if seed is None:
            seed = 0 if data == "position" and not self.one_in(4) else self.below(MAX_CHOICES)
        return data, seed

    def layout_names(self, is_output: bool, operand: str = "") -> Sequence[str]:
        strided = self.domain.strides_of(operand)
        if not strided:
            return ("dense",)
        if strided == "pitched":
            return PITCHED_LAYOUTS
        names = ANY_LAYOUTS if is_output else SOURCE_LAYOUTS
        return names if strided is True else [name for name in names if name != "reversed"]

    def result(self, fixed: PartialCase) -> TensorSpec:
        """A layout for results whose shapes are not known."""
        names = self.layout_names(True, RESULTS)
        name = fixed.layouts[1] if fixed.layouts else self.pick(("dense", self.pick(names)))
        if name == "dense" or name not in names:
            return DERIVED
        slack = [0, self.integer(1, 5), self.integer(1, 17)]
        gaps = {"rows": slack[:2], "planes": slack, "outer": [0, 0, *slack[1:]], "gapped": [1]}
        dense = self.domain.dense_axes.get(RESULTS, 0)
        kept = [0 if depth < dense else gap for depth, gap in enumerate(gaps.get(name, ()))]
        if name in ("permuted", "reversed", "mixed") and not dense:
            backwards = name == "reversed"
            return TensorSpec(column_major=not backwards, backwards=backwards)
        offset = fixed.offsets[1] if fixed.offsets else self.integer(0, 17)
        return TensorSpec(element_offset=offset or None, gaps=tuple(kept) if any(kept) else ())

    def tensor(
        self,
        spec: TensorSpec,
        dtype: DataType,
        fixed: PartialCase,
        operand: str = "",
        is_output: bool = False,
    ) -> TensorSpec:
        """`spec` in a layout of the domain. That of an output never overlaps itself."""
        shape, names = spec.shape or (), self.layout_names(is_output, operand)
        side = 1 if is_output else 0
        name = fixed.layouts[side] if fixed.layouts else "dense"
        if not fixed.layouts and len(names) > 1 and self.one_in(2):
            name = self.pick(names)
        is_plain = name not in names or (name == "dense" and not fixed.offsets)
        if len(names) == 1 or is_plain or not shape:
            return spec
        strides = self._strides(shape, name, fixed.pitch, operand)
        low, high = Layout(shape, strides, 0).reach
        if fixed.offsets:
            gap = fixed.offsets[side]
        elif self.one_in(3):
            gap = (low - high) % (GUARD_ALIGNMENT // dtype.itemsize)
        elif name == "offset":
            gap = self.integer(1, 17)
        else:
            gap = self.integer(0, 17) if self.one_in(2) else 0
        return replace(spec, element_strides=strides, element_offset=gap - low)

    def _strides(self, shape: Shape, name: str, pitch: int, operand: str) -> Shape:
        if dense := min(self.domain.dense_axes.get(operand, 0), len(shape)):
            # The dense axes count as one row, whose elements stay as they lie.
            row = math.prod(filter(None, shape[-dense:]))
            name = "rows" if name in ("gapped", "mixed") else name
            name = "rows" if name == "planes" and dense > 1 else name
            outer = self._strides((*shape[:-dense], row), name, pitch, "")
            if outer[-1] != 1 or (dense > 2 and self.domain.strides_of(operand) == "pitched"):
                return dense_strides(shape)
            return *outer[:-1], *dense_strides(shape[-dense:])
        rank = len(shape)
        mixed = name == "mixed"
        order = list(range(rank - 1, -1, -1))
        if name == "permuted" or (mixed and self.one_in(2)):
            channels_last = [*order[-2:-1], *order[:-2], *order[-1:]]
            order = self.pick((order[::-1], channels_last, self.shuffled(order)))
        slack_depths = {
            "rows": [1],
            "planes": self.pick(([1, 2], [2])),
            "outer": [self.integer(1, max(rank - 1, 1))],
            "mixed": [1, self.integer(1, max(rank - 1, 1))],
        }.get(name, [])
        step = self.integer(2, 3) if name == "gapped" or (mixed and self.one_in(2)) else 1
        strides = [0] * rank
        for depth, axis in enumerate(order):
            if depth in slack_depths:
                # Odd slack, or a pitch rounded up as allocators do.
                step += -step % 16 or 16 if self.one_in(4) else self.integer(1, 5)
                if (
                    depth == slack_depths[-1]
                    and (math.prod(shape[: axis + 1]) - 1) * pitch <= MAX_SPREAD
                ):
                    step = max(step, pitch)
            strides[axis] = step
            step *= shape[axis] or 1
        chosen = self.below(rank)
        turns = name in ("reversed", "broadcast") or (
            mixed and self.domain.strides_of(operand) is True
        )
        for axis in range(rank):
            if turns and (axis == chosen or self.one_in(3)):
                strides[axis] = 0 if name == "broadcast" else -strides[axis]
        if name == "overlapping":
            strides[chosen] = max(strides[chosen] // 2, 1)
        return tuple(strides)

    def may_be_window(self, axis: int, rank: int) -> bool:
        """Whether the output may be larger on this axis than what is written."""
        strided, dense = self.domain.strides_of(RESULTS), self.domain.dense_axes.get(RESULTS, 0)
        is_pitch = axis == 0 or axis >= rank - 2
        return bool(strided) and axis <= rank - dense and (strided != "pitched" or is_pitch)


@cache
def _by_size(dtypes: tuple[DataType, ...]) -> list[list[DataType]]:
    sizes = sorted({dtype.itemsize for dtype in dtypes})
    # Bool goes last: its two values hide the most.
    ordered = sorted(dtypes, key=lambda dtype: dtype is DataType.BOOL)
    return [[dtype for dtype in ordered if dtype.itemsize == size] for size in sizes]
