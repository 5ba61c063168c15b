"""A gather or a scatter on as few axes as possible, and the structs of kernels/index_walk.cl."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from padcheck.device.move import Indexed
from padcheck.device.opencl.gaps import SECTOR, dense_run, gap_fields, is_worth_fetching
from padcheck.device.opencl.launch import ceil_div, divider
from padcheck.reference.tensor_info import MAX_RANK

# Rows that are scattered within this much memory meet in the cache.
_NEAR_BYTES = 1 << 20
_AXIS_FIELDS = 6


class IndexAxis(NamedTuple):
    """An extent of the picked view, and what a step on it is in each of the three tensors."""

    extent: int
    picked: int
    table: int
    indices: int

    @property
    def is_row(self) -> bool:
        return self[1:] == (1, 1, 0)

    def times(self, count: int) -> IndexAxis:
        """The axis whose step is `count` of this one's."""
        return IndexAxis(ceil_div(self.extent, count), *(count * stride for stride in self[1:]))


UNIT = IndexAxis(1, 0, 0, 0)


class IndexWalk(NamedTuple):
    """`extent` and `step` are those of the table's indexed axis. With an `index_size` of 0 the
    indices are not read. `offsets` are the three tensors', and `axes` run innermost first."""

    scatters: bool
    index_size: int
    extent: int
    step: int
    offsets: tuple[int, int, int]
    axes: Sequence[IndexAxis]

    @classmethod
    def of(cls, indexed: Indexed) -> IndexWalk:
        table, picked, indices, axis, index_type, scatters = indexed
        offsets = picked.offset, table.offset, indices.offset
        extent, step = table.shape[axis], table.strides[axis]
        return cls(scatters, index_type.itemsize, extent, step, offsets, _axes(indexed))

    @property
    def size(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    def over(self, axes: Sequence[IndexAxis]) -> IndexWalk:
        return self._replace(axes=axes)

    def fields(self) -> list[int]:
        fields = [*self[:4], *self.offsets, len(self.axes)]
        for extent, *strides in self.axes:
            fields += *divider(extent), *strides
        return fields + [0] * (_AXIS_FIELDS * (MAX_RANK - len(self.axes)))

    def strides(self) -> tuple[list[int], list[int]]:
        """The source's and the output's. Any index counts as one step of the table."""
        picked = [axis.picked for axis in self.axes]
        table = [self.step if axis.indices else axis.table for axis in self.axes]
        return (picked, table) if self.scatters else (table, picked)

    def gaps(self, itemsize: int) -> list[int]:
        """The Gaps of the output. A scatter leaves one after each of its rows."""
        if not self.scatters:
            return gap_fields([axis[:2] for axis in self.axes], itemsize)
        run = dense_run((axis.extent, axis.table) for axis in self.axes)
        span = abs(self.step) * self.extent * itemsize
        pitch = span // math.prod(axis.extent for axis in self.axes if axis.indices)
        is_near = span <= _NEAR_BYTES
        fetches = is_worth_fetching(run * itemsize, pitch) if is_near else run * itemsize > SECTOR
        return [fetches, *divider(run)]


def _axes(indexed: Indexed) -> list[IndexAxis]:
    """The innermost of the picked view first."""
    table, picked, indices, axis, _, _ = indexed
    outer, inner = table.strides[:axis], table.strides[axis + 1 :]
    table_strides = [*outer, *[0] * len(indices.shape), *inner]
    index_strides = [*[0] * len(outer), *indices.strides, *[0] * len(inner)]
    axes = map(IndexAxis, picked.shape, picked.strides, table_strides, index_strides)
    merged: list[IndexAxis] = []
    for each in sorted((x for x in axes if x.extent > 1), key=lambda x: abs(x.picked)):
        if merged and merged[-1].times(merged[-1].extent)[1:] == each[1:]:
            merged[-1] = merged[-1]._replace(extent=merged[-1].extent * each.extent)
        else:
            merged.append(each)
    return merged or [UNIT]
