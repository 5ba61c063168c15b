"""The extents of a tile, and the order in which tiles run.

A tile should be a long run of memory in every tensor. So it grows along the axis that lengthens
the shortest run, until it is full. Short axes fit whole, and the run goes on along the next.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from padcheck.device.opencl.launch import ceil_div
from padcheck.device.opencl.tile_groups import Group
from padcheck.reference.layout import dense_strides

# Runs end on multiples of this where they can, which keeps aligned tensors aligned.
_GRAIN_BYTES = 32
# The two ends of a run this long cost little.
_LONG_RUN_BYTES = 512


class _Side(NamedTuple):
    """The axes of one tensor from its smallest stride to its largest."""

    axes: tuple[int, ...]
    is_written: bool


class _RunEnd(NamedTuple):
    """A side's run has `before` elements for each step of `axis`, which the tile cuts."""

    axis: int
    before: int


def _sides(group: Group) -> list[_Side]:
    sides: dict[_Side, None] = {}
    for move in group.moves:
        written = sorted((abs(axis.out_stride), a) for a, axis in enumerate(move.axes))
        read = sorted(
            (abs(x.stride), a) for a, x in enumerate(move.axes) if x.stride and x.size > 1
        )
        sides[_Side(tuple(a for _, a in written), True)] = None
        sides[_Side(tuple(a for _, a in read), False)] = None
    return list(sides)


def _run_end(side: _Side, tile: Sequence[int], whole: Sequence[int]) -> _RunEnd | None:
    before = 1
    for axis in side.axes:
        if tile[axis] < whole[axis]:
            return _RunEnd(axis, before)
        before *= whole[axis]
    return None


def _whole(group: Group) -> list[int]:
    columns = zip(*(move.axes for move in group.moves), strict=True)
    return [max(axis.extent for axis in axes) for axes in columns]


def tile_shape(group: Group, elements: int, itemsize: int) -> list[int]:
    """At most `elements` in all, unless the uncut axes alone have more."""
    whole, sides = _whole(group), _sides(group)
    tile = [1 if axis in group.shared else extent for axis, extent in enumerate(whole)]
    room = max(elements // group.uncut_size, 1)
    # Runs of narrow elements have few sectors, and a part of one costs more to write than to read.
    written_weight = 1 / 2 if itemsize <= 2 else 1

    def most(axis: int) -> int:
        others = math.prod(tile[other] for other in group.shared if other != axis)
        return min(room // others, whole[axis])

    def ends() -> list[_RunEnd]:
        """The shortest run first, and of equal ones the written."""
        lengths = [
            (end.before * tile[end.axis] * (written_weight if side.is_written else 1), end)
            for side in sides
            if (end := _run_end(side, tile, whole))
        ]
        return [end for _, end in sorted(lengths, key=lambda pair: pair[0])]

    while growing := [end.axis for end in ends() if most(end.axis) > tile[end.axis]]:
        axis = growing[0]
        # An axis that nearly fits is taken whole, or its last tile would be nearly empty. So is
        # a longer one that ends the written runs, whose ends cost most.
        written = _run_end(sides[0], tile, whole)
        is_near = whole[axis] < (5 if written and written.axis == axis else 3) * tile[axis]
        tile[axis] = min(whole[axis] if is_near else 2 * tile[axis], most(axis))

    # Tiles of nearly equal size, so that the last on each axis is not a sliver. What that frees on
    # one axis goes to the next.
    for axis, before in sorted(dict(ends()).items(), key=lambda end: whole[end[0]] / tile[end[0]]):
        grain = _GRAIN_BYTES // math.gcd(_GRAIN_BYTES, before * itemsize)
        limit = most(axis)
        while grain > 1 and limit % grain > limit // 8:
            grain //= 2
        if limit < whole[axis]:
            count = ceil_div(whole[axis], limit - limit % grain)
            limit = ceil_div(whole[axis], count * grain) * grain
        tile[axis] = limit
    return tile


def _run_ends(group: Group, tile: Sequence[int]) -> list[_RunEnd]:
    whole = _whole(group)
    return [end for side in _sides(group) if (end := _run_end(side, tile, whole))]


def shortest_run(group: Group, tile: Sequence[int]) -> float:
    """In elements, of the runs that the tile cuts short."""
    return min((end.before * tile[end.axis] for end in _run_ends(group, tile)), default=math.inf)


def tile_overlaps(group: Group, tile: Sequence[int], itemsize: int, sector: int) -> list[int]:
    """For each axis, how far a tile must reach into the next to finish its runs' last sectors."""
    overlaps, whole = [0] * len(tile), _whole(group)
    move, written = group.moves[0], _sides(group)[0]
    if len(group.moves) > 1 or not (end := _run_end(written, tile, whole)):
        return overlaps
    strides = [axis.out_stride for axis in move.axes]
    is_dense = strides[end.axis :] == list(dense_strides(whole[end.axis :]))
    run = tile[end.axis] * end.before
    starts = move.out_offset, run, *strides[: end.axis]
    is_aligned = all(start * itemsize % sector == 0 for start in starts)
    overlap = ceil_div(sector - itemsize, end.before * itemsize)
    is_worth_it = run * itemsize < _LONG_RUN_BYTES and 2 * overlap <= tile[end.axis]
    if is_dense and not is_aligned and is_worth_it and tile[end.axis] + overlap < whole[end.axis]:
        overlaps[end.axis] = overlap
    return overlaps


def tile_order(group: Group, tile: Sequence[int]) -> list[int]:
    """The cut axes, the fastest first. Tiles that share cache lines run close in time."""
    whole, first = _whole(group), group.moves[0]
    ends = {end.axis for end in _run_ends(group, tile)}

    def place(axis: int) -> tuple[int, int]:
        if first.axes[axis].stride == 0:
            return 0, 0
        if axis in ends:
            return 1, ceil_div(whole[axis], tile[axis])
        return 2, abs(first.axes[axis].out_stride)

    return sorted((axis for axis in group.shared if tile[axis] < whole[axis]), key=place)
