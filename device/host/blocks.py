"""A job as blocks: boxes that are each one strided copy, or one fill with the constant."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from padcheck.device.move import Axis, Job, Move
from padcheck.device.runs import Run, runs


class Block(NamedTuple):
    """A move with only plain axes. If it `fills`, it reads the constant and has strides of 0.

    With `may_spill`, later blocks write all that lies between its rows.
    """

    move: Move
    fills: bool
    may_spill: bool

    @property
    def shape(self) -> list[int]:
        return [axis.extent for axis in self.move.axes]

    def part(self, start: Sequence[int], shape: Sequence[int]) -> Block:
        move = self.move
        out_offset, offset, axes = move.out_offset, move.offset, []
        for axis, first, extent in zip(move.axes, start, shape, strict=True):
            out_offset += first * axis.out_stride
            offset += first * axis.stride
            axes.append(Axis(extent, axis.out_stride, extent, axis.stride))
        return self._replace(move=Move(move.source, tuple(axes), out_offset, offset, *move[4:]))


def corresponding_moves(job: Job) -> Sequence[Move]:
    """The job's moves on axes that correspond, in the memory order of the largest one's output."""
    if len(job.moves) < 2:
        return job.moves
    largest = max(job.boxes, key=lambda box: box.size)
    order = sorted(range(len(largest.axes)), key=lambda a: -abs(largest.axes[a].out_stride))
    return [box._replace(axes=tuple(box.axes[a] for a in order)) for box in job.boxes]


def blocks_of(move: Move) -> list[Block]:
    """The largest first: it draws in the cache lines that the others touch."""
    blocks = [_block(move, box) for box in _boxes(move)]
    return sorted(blocks, key=lambda block: (block.fills, -block.move.size))


def _boxes(move: Move) -> Iterator[Sequence[Run]]:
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


def _block(move: Move, box: Sequence[Run]) -> Block:
    fills = any(run.first is None for run in box)
    out_offset, offset, axes = move.out_offset, move.offset, []
    for run, axis in zip(box, move.axes, strict=True):
        out_offset += run.at * axis.out_stride
        offset += (run.first or 0) * axis.stride
        stride = 0 if fills else run.step * axis.stride
        axes.append(Axis(run.length, axis.out_stride, run.length, stride))
    width = move.axes[-1].extent
    may_spill = (
        width < 2 * axes[-1].extent < 2 * width
        and len(axes) > 1
        and axes[-1].is_contiguous
        and axes[-2].out_stride == axes[-2].stride == width
    )
    plain = Move(move.source, tuple(axes), out_offset, 0 if fills else offset, *move[4:])
    return Block(plain, fills, may_spill)
