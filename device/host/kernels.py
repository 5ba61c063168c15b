"""Host kernels for a move: a few strided block copies, or one indexed gather."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from padcheck.device.lookup import lookup_table
from padcheck.device.move import Axis, Move
from padcheck.device.runs import Run, addresses, lap_length, runs
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout

# Takes the flat memories of the sources and the outputs.
Step: TypeAlias = Callable[[Sequence[Array]], None]

# numpy pays for every pass of its innermost loop. A row this short is copied column by column,
_FEW_COLUMNS = 4
# and one of up to this many bytes as a single opaque element.
_SHORT_ROW_BYTES = 256
_MANY_ROWS = 16
_CACHE_LINE = 64
_CACHED_BYTES = 512 << 10
# Copying a block costs about as much Python time as gathering this many elements.
_ELEMENTS_PER_BLOCK = 1024


def has_few_blocks(move: Move) -> bool:
    laps = [(axis.extent, lap_length(axis, move.mode)) for axis in move.axes if not axis.is_plain]
    blocks = math.prod(extent // lap + 2 if lap else 3 for extent, lap in laps)
    return move.mode == "constant" or blocks <= 27 + move.size // _ELEMENTS_PER_BLOCK


def _run_boxes(move: Move) -> Iterator[Sequence[Run]]:
    per_axis = [list(runs(axis, move.mode)) for axis in move.axes]
    if move.mode != "constant":
        yield from itertools.product(*per_axis)
        return
    # The constant goes in slabs: two for each axis, not one for each corner.
    whole = [Run(0, axis.extent, None, 0) for axis in move.axes]
    inside: list[Run] = []
    for index, options in enumerate(per_axis):
        yield from ([*inside, run, *whole[index + 1 :]] for run in options if run.first is None)
        inside += [run for run in options if run.first is not None]
        if len(inside) <= index:
            return
    yield inside


def _block(move: Move, box: Sequence[Run], fills: bool) -> Move:
    out_offset, offset, axes = move.out_offset, move.offset, []
    for run, axis in zip(box, move.axes, strict=True):
        out_offset += run.at * axis.out_stride
        offset += (run.first or 0) * axis.stride
        stride = 0 if fills else run.step * axis.stride
        axes.append(Axis(run.length, axis.out_stride, run.length, stride))
    return Move(move.source, tuple(axes), out_offset, 0 if fills else offset, *move[4:])


def _through_the_gaps(block: Move, width: int) -> Move:
    """Rows that are `width` apart in both tensors, as one run. So it is for a tap of im2col."""
    if len(block.axes) < 2:
        return block
    *outer, rows, columns = block.axes
    if not (columns.is_contiguous and rows.out_stride == rows.stride == width):
        return block
    length = (rows.extent - 1) * width + columns.extent
    return block._replace(axes=(*outer, Axis(length, 1, length, 1)))


def block_steps(move: Move, itemsize: int) -> Iterator[Step]:
    # The constant comes last, since it also covers what a run has copied into the gaps.
    for box in reversed(list(_run_boxes(move))):
        fills = any(run.first is None for run in box)
        block = _block(move, box, fills)
        if move.mode == "constant" and not fills:
            block = _through_the_gaps(block, move.axes[-1].extent)
        yield partial(_copy_block, block.simplified(), fills, itemsize)


def _copy_block(block: Move, fills: bool, itemsize: int, memories: Sequence[Array]) -> None:
    shape, out_strides, _, strides, _ = zip(*block.axes, strict=True)
    out = Layout(shape, out_strides, block.out_offset).view(memories[block.destination])
    columns = shape[-1]
    has_short_rows = out.size >= _MANY_ROWS * columns and columns * itemsize <= _SHORT_ROW_BYTES
    if fills:
        values = np.full(columns if has_short_rows else 1, block.constant, out.dtype)
    else:
        values = Layout(shape, strides, block.offset).view(memories[block.source])
    is_dense = out.strides[-1] == values.strides[-1] == itemsize
    has_far_rows = out.ndim > 1 and abs(out.strides[-2]) > _CACHE_LINE
    if block.requantization:
        lookup_table(block.requantization).take(values, out=out, mode="clip")
    elif not has_short_rows or out.ndim == 1:
        out[...] = values
    elif is_dense and (columns > _FEW_COLUMNS or has_far_rows or shape[-2] < _MANY_ROWS):
        row = np.dtype((np.void, columns * itemsize))
        out.view(row)[...] = values.view(row)
    elif columns <= _FEW_COLUMNS and shape[-2] >= _MANY_ROWS:
        _copy_columns(out, np.broadcast_to(values, shape))
    else:
        out[...] = values


def _copy_columns(out: Array, values: Array) -> None:
    """A few rows at a time, so that only the first column waits for memory."""
    row_bytes = min(abs(out.strides[-2]), _CACHE_LINE) + min(abs(values.strides[-2]), _CACHE_LINE)
    rows_in_each = math.prod(out.shape[1:-1])
    count = max(_CACHED_BYTES // (rows_in_each * row_bytes), 1)
    for start in range(0, len(out), count):
        part, source = out[start : start + count], values[start : start + count]
        if part.ndim > 2 and rows_in_each * row_bytes > 2 * _CACHED_BYTES:
            _copy_columns(part[0], source[0])
        else:
            for column in range(out.shape[-1]):
                part[..., column] = source[..., column]


def gather_step(move: Move) -> Step:
    """For the modes that repeat the source, where many folds would make too many blocks."""
    written = move.written

    def gather(memories: Sequence[Array]) -> None:
        written.view(memories[move.destination])[...] = memories[move.source][addresses(move)[0]]

    return gather
