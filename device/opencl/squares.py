"""Transposes on a GPU that tiles cannot do: with indices, or with a gap after each short run."""

from __future__ import annotations

import math
from collections.abc import Sequence

from padcheck.device.move import Job
from padcheck.device.opencl.gaps import leave_gaps
from padcheck.device.opencl.index_walk import IndexAxis, IndexWalk
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div, divider, longs

_GROUP = 256
_SIDES = {1: 128, 2: 64, 4: 64, 8: 32}
_LOCAL_BYTES = 21 << 10
# A run this long fills the squares well, so further axes are left to the other side.
_LONG_RUN = 512
# Below this share of a square's side, most work-items would idle.
_MIN_SHARE = 1 / 8
# Where the source's innermost axis comes this soon in the output, a warp's loads are close anyway.
_NEAR_ELEMENTS = 8


def _walk(job: Job) -> IndexWalk | None:
    """A plain move is a gather that reads no index."""
    if job.indexed:
        return IndexWalk.of(job.indexed)
    move, *others = job.moves
    is_plain = all(axis.is_plain for axis in move.axes) and not move.requantization
    if others or not is_plain or not leave_gaps([move]):
        return None
    axes = [IndexAxis(x.extent, x.out_stride, x.stride, 0) for x in reversed(move.axes)]
    return IndexWalk(False, 0, 0, 0, (move.out_offset, move.offset, 0), axes)


def _sides(walk: IndexWalk) -> tuple[IndexWalk, IndexWalk] | None:
    """The walks over the columns and the rows. None if one axis is the innermost of both."""
    read, written = walk.strides()
    by_read = sorted((a for a, step in enumerate(read) if step), key=lambda a: abs(read[a]))
    by_written = sorted(range(len(written)), key=lambda a: abs(written[a]))
    if not by_read or by_read[0] == by_written[0]:
        return None

    def count(axes: Sequence[int]) -> int:
        return math.prod(walk.axes[axis].extent for axis in axes)

    # The shorter of the two runs takes its next axis, unless the other has it.
    across, down = by_read[:1], by_written[:1]
    while growing := [
        (count(run), run, order[len(run)])
        for run, order in ((across, by_read), (down, by_written))
        if len(run) < len(order) and count(run) < _LONG_RUN
        if order[len(run)] not in across + down
    ]:
        _, run, axis = min(growing)
        run.append(axis)
    columns = walk.over([walk.axes[a] for a in across])
    rows = walk.over([walk.axes[a] for a in by_written if a not in across])
    # Only one of them may read the indices, and it also has the offsets.
    if not any(axis.indices for axis in columns.axes):
        return columns._replace(index_size=0, offsets=(0, 0, 0)), rows
    if not any(axis.indices for axis in rows.axes):
        return columns, rows._replace(index_size=0, offsets=(0, 0, 0))
    return None


def _launches(job: Job) -> list[Launch] | None:
    if not (walk := _walk(job)) or not (sides := _sides(walk)):
        return None
    (columns, rows), side = sides, _SIDES[job.itemsize]
    across, down = ceil_div(columns.size, side), ceil_div(rows.size, side)
    fields = [columns.size, rows.size, down < across, *divider(min(across, down))]
    gaps = (rows if walk.scatters else walk).gaps(job.itemsize)
    plan = longs(*fields, *gaps, *columns.fields(), *rows.fields())
    program, items = Program.of("squares", job.itemsize, SIDE=side), across * down * _GROUP
    if job.indexed:
        return [Launch(program, items, _GROUP, (0, 1), (), plan, -1, _LOCAL_BYTES)]
    (move,) = job.moves
    sources = move.source, None
    return [Launch(program, items, _GROUP, sources, (), plan, move.destination, _LOCAL_BYTES)]


def _suits(job: Job, on_gpu: bool) -> bool:
    if not on_gpu or not (walk := _walk(job)) or not (sides := _sides(walk)):
        return False
    columns, rows = sides
    if min(columns.size, rows.size) < _MIN_SHARE * _SIDES[job.itemsize]:
        return False
    before = walk.axes[: walk.axes.index(columns.axes[0])]
    return bool(job.indexed) or walk.over(before).size > _NEAR_ELEMENTS


SQUARES = Variant("squares", _launches, _suits, is_rare=True)
