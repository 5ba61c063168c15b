"""A strided view of an allocation, counted in elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from padcheck.reference.dtypes import Array

# Interleaved strides are told from overlapping ones by listing the addresses, up to this many.
_MAX_ADDRESSES_LISTED = 1 << 22


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides = []
    step = 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent or 1
    return tuple(reversed(strides))


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def reach(self) -> tuple[int, int]:
        """The lowest address, and one past the highest."""
        low = high = self.offset
        for extent, stride in zip(self.shape, self.strides, strict=True):
            if extent == 0:
                return self.offset, self.offset
            if stride < 0:
                low += (extent - 1) * stride
            else:
                high += (extent - 1) * stride
        return low, high + 1

    def window(self, start: Sequence[int], shape: Sequence[int]) -> Layout:
        step = sum(index * stride for index, stride in zip(start, self.strides, strict=True))
        return Layout(tuple(shape), self.strides, self.offset + step)

    def view(self, memory: Array) -> Array:
        """This view of a contiguous one-dimensional array."""
        size = memory.itemsize
        strides = [stride * size for stride in self.strides]
        if 0 in self.shape:
            return np.ndarray(self.shape, memory.dtype, memory[:0], 0, [0] * len(strides))
        return np.ndarray(self.shape, memory.dtype, memory, self.offset * size, strides)

    def addresses(self) -> Array:
        """The address of every element, in the view's shape."""
        total = np.asarray(self.offset, np.int64)
        for extent, stride in zip(self.shape, self.strides, strict=True):
            total = total[..., None] + np.arange(extent, dtype=np.int64) * stride
        return total

    def overlaps_itself(self) -> bool:
        if 0 in self.shape:
            return False
        span = 1
        for stride, extent in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if extent > 1 and stride < span:
                size = self.size
                return size > _MAX_ADDRESSES_LISTED or np.unique(self.addresses()).size < size
            span += (extent - 1) * stride
        return False
