"""Host kernels: a move as a few strided block copies, or as one indexed gather."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from padcheck.device.lookup import lookup_table
from padcheck.device.move import Move
from padcheck.device.runs import Run, addresses, lap_length, runs
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout

# Takes the flat memories of the sources and the output.
Step: TypeAlias = Callable[[Sequence[Array]], None]

# numpy pays for every pass of its innermost loop. A row this short is copied column by column,
_FEW_COLUMNS = 4
# and one of up to this many bytes as a single opaque element.
_SHORT_ROW_BYTES = 256
_MANY_ROWS = 16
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


def block_steps(move: Move, itemsize: int) -> Iterator[Step]:
    out = Layout((), tuple(axis.out_stride for axis in move.axes), move.out_offset)
    source = Layout((), tuple(axis.stride for axis in move.axes), move.offset)
    for box in _run_boxes(move):
        shape = [run.length for run in box]
        written = out.window([run.at for run in box], shape)
        firsts = [run.first for run in box if run.first is not None]
        read = None
        if len(firsts) == len(box):
            steps = tuple(run.step * s for run, s in zip(box, source.strides, strict=True))
            read = source.window(firsts, shape)._replace(strides=steps)
        yield partial(_block, move, written, read, itemsize)


def _block(
    move: Move, written: Layout, read: Layout | None, itemsize: int, memories: Sequence[Array]
) -> None:
    out = written.view(memories[-1])
    columns = written.shape[-1]
    many_rows = out.size >= _MANY_ROWS * columns
    if read is None:
        values = np.broadcast_to(out.dtype.type(move.constant), out.shape)
    else:
        values = read.view(memories[move.source])
    if move.requantization:
        lookup_table(move.requantization).take(values, out=out, mode="clip")
    elif many_rows and columns <= _FEW_COLUMNS:
        for column in range(columns):
            out[..., column] = values[..., column]
    elif (
        many_rows
        and columns * itemsize <= _SHORT_ROW_BYTES
        and out.strides[-1] == values.strides[-1] == itemsize
    ):
        row = np.dtype((np.void, columns * itemsize))
        out.view(row)[...] = values.view(row)
    else:
        out[...] = values


def gather_step(move: Move) -> Step:
    """For the modes that repeat the source, where many folds would make too many blocks."""
    shape, strides = zip(*(axis[:2] for axis in move.axes), strict=True)
    written = Layout(shape, strides, move.out_offset)

    def gather(memories: Sequence[Array]) -> None:
        written.view(memories[-1])[...] = memories[move.source][addresses(move)[0]]

    return gather
