"""Gather and scatter on a GPU, where the indices reorder the elements of short dense lines."""

from collections.abc import Sequence
from typing import NamedTuple

from padcheck.device.move import Job
from padcheck.device.opencl.index_walk import UNIT, IndexAxis, IndexWalk
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div, divider, longs

_GROUP, _WARP = 256, 32
# The larger leaves room for fewer work-groups, so it is only for lines that need it.
_SMALL_ROOM, _LARGE_ROOM = 32 << 10, 46 << 10
_MAP_ENTRY_BYTES = 2
# What a work-item loads at once, for each element size.
_BATCHES = {1: 16, 2: 16, 4: 8, 8: 4}
# A work-group moves at least this much, which pays for its map.
_BLOCK_BYTES, _MIN_BLOCK_LINES = 48 << 10, 4
# What a scatter has fetched must stay in the cache until it is written.
_SCATTERED_AT_ONCE_BYTES = 12 << 10
# In bytes, the most for one index and the least for a line of the table. Outside these, a warp's
# elements share their sectors anyway.
_GATHERED, _SCATTERED = (8, 2048), (16, 256)
# Whole lines are read or passed over, so the indices must use this share of one.
_MIN_USED_SHARE = 1 / 4


class _Lines(NamedTuple):
    """Each index stands for `unit` elements. Lines follow each other `down`."""

    walk: IndexWalk
    unit: int
    indexed: IndexAxis
    down: IndexAxis
    others: Sequence[IndexAxis]

    def sides(self, picked: int, table: int) -> tuple[int, int]:
        """The source's and then the output's."""
        return (picked, table) if self.walk.scatters else (table, picked)

    @property
    def widths(self) -> tuple[int, int]:
        return self.sides(self.indexed.extent * self.unit, self.walk.extent * self.unit)

    def fitting(self, room: int, itemsize: int) -> int:
        """How many lines of the source fit beside the map."""
        source, out = self.widths
        return (room - out * _MAP_ENTRY_BYTES) // (source * itemsize)


def _lines(job: Job) -> _Lines | None:
    if job.indexed is None:
        return None
    walk = IndexWalk.of(job.indexed)
    axes = [*walk.axes, UNIT, UNIT]
    unit = axes.pop(0).extent if axes[0].is_row else 1
    indexed, down, *others = axes
    is_dense = indexed.indices != 0 and indexed.picked == walk.step == unit
    if not is_dense or any(axis.indices for axis in axes[1:]) or not walk.extent:
        return None
    lines = _Lines(walk, unit, indexed, down, [axis for axis in others if axis != UNIT])
    return lines if lines.fitting(_LARGE_ROOM, job.itemsize) > 0 else None


def _launches(job: Job) -> list[Launch] | None:
    if not (lines := _lines(job)):
        return None
    walk, unit, indexed, down, others = lines
    source, out = lines.widths
    line_bytes, batch = (source + out) * job.itemsize, _BATCHES[job.itemsize]
    room = _SMALL_ROOM if lines.fitting(_SMALL_ROOM, job.itemsize) > 0 else _LARGE_ROOM
    block = max(_BLOCK_BYTES // line_bytes, _MIN_BLOCK_LINES)
    most = lines.fitting(room, job.itemsize)
    if walk.scatters:
        most = min(most, ceil_div(_SCATTERED_AT_ONCE_BYTES, line_bytes))
    at_once, blocks = (
        ceil_div(block, ceil_div(block, most)),
        walk.over([down.times(block), *others]),
    )
    fields = [*divider(unit)]
    for width, pitch in zip(lines.widths, lines.sides(down.picked, down.table), strict=True):
        fields += width, pitch, *divider(ceil_div(width, batch * _WARP))
    fields += indexed.indices, down.extent, block, at_once, walk.scatters and source < out
    plan = longs(*fields, *blocks.fields())
    program = Program.of("indexed_lines", job.itemsize, BATCH=batch, ROOM=room)
    return [Launch(program, blocks.size * _GROUP, _GROUP, (0, 1), (), plan, -1, room)]


def _suits(job: Job, on_gpu: bool) -> bool:
    if not on_gpu or not (lines := _lines(job)):
        return False
    has_blocks = lines.down.extent * sum(lines.widths) * job.itemsize >= _BLOCK_BYTES
    is_used = lines.indexed.extent >= _MIN_USED_SHARE * lines.walk.extent
    unit = lines.unit * job.itemsize
    most_unit, least_line = _SCATTERED if lines.walk.scatters else _GATHERED
    return has_blocks and is_used and unit <= most_unit and unit * lines.walk.extent > least_line


INDEXED_LINES = Variant("indexed_lines", _launches, _suits)
