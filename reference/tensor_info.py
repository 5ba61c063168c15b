"""TensorInfo: everything about a tensor but its memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from padcheck.reference.border import NO_BORDER, BorderLike, BorderSize
from padcheck.reference.dtypes import (
    DataType,
    Quantization,
    QuantizationLike,
    as_quantization,
    check_quantization,
    data_type,
)
from padcheck.reference.layout import Layout, dense_strides
from padcheck.reference.rules import Rule, whole_number, whole_numbers

MAX_RANK = 8
MAX_BYTES = 1 << 40

RANK = Rule("rank", "A tensor has 1 to 8 axes, and as many as its operator, halo or ring needs.")
EXTENTS = Rule("extents", "No extent is negative.")
STRIDES = Rule(
    "strides", "There is one stride for each axis; strides and offset are whole elements."
)
SIZE_LIMIT = Rule("size_limit", "A tensor spans at most 2^40 bytes.")
INSIDE_ALLOCATION = Rule("inside_allocation", "A view, with its halo, lies in its allocation.")
WINDOW_FITS = Rule("window_fits", "A window lies inside its tensor.")
RESIZABLE = Rule("resizable", "A halo grows only before the strides or the memory are fixed.")
AXIS_NAME = Rule("axis_name", "An axis name is a letter of the tensor's NCHW or NHWC label.")


class Region(NamedTuple):
    start: tuple[int, ...]
    shape: tuple[int, ...]


def region_inside(start: Sequence[int], shape: Sequence[int], outer: Sequence[int]) -> Region:
    start, shape = whole_numbers(start, "a start"), whole_numbers(shape, "a shape")
    if not len(start) == len(shape) == len(outer) or any(
        first < 0 or extent < 0 or first + extent > room
        for first, extent, room in zip(start, shape, outer, strict=True)
    ):
        raise WINDOW_FITS.broken(
            f"a window of shape {list(shape)} at {list(start)} is not inside {list(outer)}"
        )
    return Region(start, shape)


@dataclass(init=False)
class TensorInfo:
    """A view of an allocation. `strides`, `offset` and `allocation` count elements.

    Left out, the strides are dense around the halo, the offset is the least that keeps the view
    in the allocation, and the allocation ends with the view. `TensorInfo()` is empty: an
    operator's `configure` fills it in. Validity is for `check`, and so for `validate`, to judge.
    """

    shape: tuple[int, ...]
    dtype: DataType
    strides: tuple[int, ...]
    offset: int
    allocation: int
    quantization: Quantization | None
    halo: BorderSize
    valid_region: Region
    data_layout: str | None

    def __init__(
        self,
        shape: Sequence[int] | None = None,
        dtype: Any = DataType.FLOAT32,
        *,
        strides: Sequence[int] | None = None,
        offset: int | None = None,
        allocation: int | None = None,
        quantization: QuantizationLike = None,
        halo: BorderLike = NO_BORDER,
        data_layout: str | None = None,
    ) -> None:
        self.is_empty = shape is None
        self.shape = () if shape is None else whole_numbers(shape, "extents")
        self.quantization = as_quantization(quantization)
        self.dtype = dtype if isinstance(dtype, DataType) else data_type(dtype, bool(quantization))
        self.halo = halo if isinstance(halo, BorderSize) else BorderSize(halo)
        self.valid_region = Region((0,) * len(self.shape), self.shape)
        self.data_layout = data_layout.upper() if data_layout else None
        self.is_resizable = strides is None and offset is None and allocation is None
        self._place(strides, offset, allocation)

    def _place(
        self, strides: Sequence[int] | None, offset: int | None, allocation: int | None
    ) -> None:
        if strides is None:
            planar = self.halo is not NO_BORDER and self.rank >= 2
            self.strides = dense_strides(self.halo.around(self.shape) if planar else self.shape)
        else:
            self.strides = whole_numbers(strides, "strides")
        self.offset = 0
        low, high = self.footprint.reach if len(self.strides) == self.rank else (0, 0)
        self.offset = -low if offset is None else whole_number(offset, "an offset")
        self.allocation = (
            self.offset + high if allocation is None else whole_number(allocation, "an allocation")
        )

    @classmethod
    def of(cls, array: Any, quantization: QuantizationLike = None) -> Self:
        """The info of a numpy or pyopencl array, with the least allocation that holds it."""
        if not hasattr(array, "strides"):
            raise STRIDES.broken(f"a {type(array).__name__} is not an array")
        size = data_type(array.dtype).itemsize
        if any(s % size for s, n in zip(array.strides, array.shape, strict=True) if n > 1):
            raise STRIDES.broken(f"byte strides {array.strides} are not multiples of {size}")
        strides = [stride // size for stride in array.strides]
        return cls(array.shape, array.dtype, strides=strides, quantization=quantization)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def layout(self) -> Layout:
        return Layout(self.shape, self.strides, self.offset)

    @property
    def footprint(self) -> Layout:
        """The view together with its halo."""
        if self.halo is NO_BORDER or self.rank < 2:
            return self.layout
        corner = (0,) * (self.rank - 2) + (-self.halo.top, -self.halo.left)
        return self.layout.window(corner, self.halo.around(self.shape))

    def check(self) -> None:
        """Raise InvalidArgument unless this describes a tensor."""
        least_rank = 2 if any(self.halo) else 1
        if not least_rank <= self.rank <= MAX_RANK:
            raise RANK.broken(f"rank {self.rank} is outside {least_rank}..{MAX_RANK}")
        if min(self.shape) < 0:
            raise EXTENTS.broken(f"shape {list(self.shape)} has a negative extent")
        if len(self.strides) != self.rank:
            raise STRIDES.broken(f"strides {list(self.strides)} do not fit {list(self.shape)}")
        check_quantization(self.dtype, self.quantization)
        footprint = self.footprint
        low, high = footprint.reach
        dense = math.prod(filter(None, footprint.shape))
        span = max(dense, high, high - low, *map(abs, self.strides)) * self.dtype.itemsize
        if span > MAX_BYTES:
            raise SIZE_LIMIT.broken(f"shape {list(self.shape)} spans {span} bytes, over 2^40")
        if (low < high and (low < 0 or high > self.allocation)) or self.allocation < 0:
            raise INSIDE_ALLOCATION.broken(
                f"the view covers elements {low}..{high - 1} of an allocation of {self.allocation}"
            )

    def extend_padding(self, halo: BorderLike) -> bool:
        """Grow each side of the halo to at least `halo`, and say whether any side grew."""
        wider = BorderSize(*map(max, self.halo, BorderSize(halo)))
        if wider == self.halo:
            return False
        if not self.is_resizable:
            raise RESIZABLE.broken(f"halo {list(self.halo)} is fixed, so not {list(wider)}")
        self.halo = wider
        self._place(None, None, None)
        return True

    def set_valid_region(self, start: Sequence[int], shape: Sequence[int]) -> None:
        self.valid_region = region_inside(start, shape, self.shape)

    def room_around(self, region: Region) -> BorderSize:
        """How much of each plane, halo included, lies on each side of `region`."""
        (y, x), (height, width) = region.start[-2:], region.shape[-2:]
        return BorderSize(
            self.halo.top + y,
            self.halo.right + self.shape[-1] - x - width,
            self.halo.bottom + self.shape[-2] - y - height,
            self.halo.left + x,
        )

    def sub_tensor(self, start: Sequence[int], shape: Sequence[int]) -> TensorInfo:
        """A window of this tensor, in the same allocation. The rest of each plane is its halo."""
        region = region_inside(start, shape, self.shape)
        return TensorInfo(
            region.shape,
            self.dtype,
            strides=self.strides,
            offset=self.layout.window(*region).offset,
            allocation=self.allocation,
            quantization=self.quantization,
            halo=self.room_around(region) if self.rank >= 2 else NO_BORDER,
            data_layout=self.data_layout,
        )

    def axis(self, name: str) -> int:
        """The index of axis N, C, H or W. The label is aligned with the last axes."""
        label = self.data_layout if self.data_layout in ("NCHW", "NHWC") else ""
        letters = list(label[-self.rank :])
        if name.upper() not in letters:
            raise AXIS_NAME.broken(f"no axis {name!r} at rank {self.rank} in {self.data_layout}")
        return self.rank - len(letters) + letters.index(name.upper())

    def fill_in(self, derived: TensorInfo) -> None:
        """Become `derived`, if still empty. A halo asked for earlier is kept."""
        if self.is_empty:
            halo = self.halo
            vars(self).update(vars(derived))
            self.extend_padding(halo)
