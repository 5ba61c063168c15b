"""Gather and scatter: by the element for any strides, in pieces on a GPU and by rows on a CPU."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from padcheck.device.move import Indexed, Job
from padcheck.device.opencl import pieces, rows
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div, divider, longs
from padcheck.reference.tensor_info import MAX_RANK

_GROUP = 128
# Elements for each work-item, so that several loads are under way at once.
_BATCH = 8
_CPU_BYTES_PER_ITEM = 32 << 10
_AXIS_FIELDS = 6


class _Axis(NamedTuple):
    """An extent of the picked view, and what a step on it is in each of the three tensors."""

    extent: int
    picked: int
    table: int
    indices: int

    @property
    def is_row(self) -> bool:
        return self[1:] == (1, 1, 0)

    def times(self, count: int) -> _Axis:
        """The axis whose step is `count` of this one's."""
        return _Axis(ceil_div(self.extent, count), *(count * stride for stride in self[1:]))


_UNIT = _Axis(1, 0, 0, 0)


def _axes(indexed: Indexed) -> list[_Axis]:
    """As few as possible, and the innermost of the picked view first."""
    table, picked, indices, axis, _, _ = indexed
    outer, inner = table.strides[:axis], table.strides[axis + 1 :]
    table_strides = [*outer, *[0] * len(indices.shape), *inner]
    index_strides = [*[0] * len(outer), *indices.strides, *[0] * len(inner)]
    axes = map(_Axis, picked.shape, picked.strides, table_strides, index_strides)
    merged: list[_Axis] = []
    for each in sorted((x for x in axes if x.extent > 1), key=lambda x: abs(x.picked)):
        if merged and merged[-1].times(merged[-1].extent)[1:] == each[1:]:
            merged[-1] = merged[-1]._replace(extent=merged[-1].extent * each.extent)
        else:
            merged.append(each)
    return merged or [_UNIT]


def _walk(indexed: Indexed, axes: Sequence[_Axis]) -> list[int]:
    """The fields of an IndexWalk."""
    table, picked, indices, axis, index_type, scatters = indexed
    fields = [scatters, index_type.itemsize, table.shape[axis], table.strides[axis]]
    fields += picked.offset, table.offset, indices.offset, len(axes)
    for extent, *strides in axes:
        fields += *divider(extent), *strides
    return fields + [0] * (_AXIS_FIELDS * (MAX_RANK - len(axes)))


def _count(axes: Sequence[_Axis]) -> int:
    return math.prod(axis.extent for axis in axes)


def _by_element(job: Job) -> list[Launch] | None:
    if job.indexed is None:
        return None
    axes = _axes(job.indexed)
    # A batch lies along the outermost axis that is long enough, so neighbours stay neighbours.
    long_enough = [number for number, axis in enumerate(axes) if axis.extent >= 4 * _BATCH]
    number = long_enough[-1] if long_enough else len(axes) - 1
    whole = axes[number]
    steps = ceil_div(whole.extent, _BATCH)
    axes[number] = whole._replace(extent=steps)
    batch = number, whole.extent, steps, *whole.times(steps)[1:]
    plan = longs(_count(axes), *batch, *_walk(job.indexed, axes))
    program = Program.of("indexed", job.itemsize, BATCH=_BATCH)
    return [Launch(program, _count(axes), _GROUP, (0, 1), (), plan)]


def _in_pieces(job: Job) -> list[Launch] | None:
    if job.indexed is None:
        return None
    row, *outer = _axes(job.indexed)
    if not row.is_row or row.extent * job.itemsize < pieces.PIECE_BYTES:
        return None
    slots = pieces.slot_count(row.extent, 0, job.itemsize)
    items = _count(outer) * slots
    plan = longs(items, *divider(slots), row.extent, *_walk(job.indexed, outer))
    program = Program.of("indexed_pieces", job.itemsize, BATCH=pieces.BATCH)
    return [Launch(program, items, pieces.GROUP, (0, 1), (), plan)]


def _by_rows(job: Job) -> list[Launch] | None:
    if job.indexed is None:
        return None
    row, *outer = _axes(job.indexed)
    span = _CPU_BYTES_PER_ITEM // job.itemsize
    spans, batch = ceil_div(row.extent, span), max(span // row.extent, 1)
    items = ceil_div(_count(outer), batch) * spans
    shares = rows.streams(job), _count(outer), batch, span, *divider(spans)
    plan = longs(*shares, *row, *_walk(job.indexed, outer or [_UNIT]))
    return [Launch(Program.of("indexed_rows", job.itemsize), items, rows.GROUP, (0, 1), (), plan)]


INDEXED_PIECES = Variant("indexed_pieces", _in_pieces, lambda job, on_gpu: on_gpu)
INDEXED_ROWS = Variant("indexed_rows", _by_rows, lambda job, on_gpu: not on_gpu)
INDEXED = Variant("indexed", _by_element, lambda job, on_gpu: True)
