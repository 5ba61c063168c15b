"""A job's tilings as launches, each with the table that kernels/tile_grid.cl reads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from padcheck.device.move import Job
from padcheck.device.opencl.elements import element_launch
from padcheck.device.opencl.launch import (
    Launch,
    Program,
    as_long,
    ceil_div,
    divider,
    longs,
    repeated,
)
from padcheck.device.opencl.tile_groups import MAX_TENSORS, Group, groups_of
from padcheck.device.opencl.tile_rules import MIN_ELEMENTS, fits
from padcheck.device.opencl.tile_zones import Cut
from padcheck.device.opencl.tiling import PIECE, Kind, Places, Tiling, tiling_of
from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import MAX_RANK

# Where the offset starts in an Entry.
OFFSET_BIT = 16
_CUT_FIELDS = 7
_CACHE_LINE = 128
# A larger group has at least three tiles, so that a small case also meets their edges.
_MAX_IN_ONE_TILE = 192
# Among cuts that waste no more, blocks lie along the first, whose tiles are neighbours in memory.
_SMALL_IDLE_SHARE = 1 / 16


class Table:
    """Arrays one after another in one buffer, each on a multiple of `alignment`."""

    def __init__(self, alignment: int) -> None:
        self._alignment = alignment
        self.content = bytearray()

    def add(self, part: Array | Sequence[int]) -> int:
        """Returns the part's byte offset. A list is of longs."""
        self.content += bytes(-len(self.content) % self._alignment)
        offset = len(self.content)
        self.content += part.tobytes() if isinstance(part, np.ndarray) else longs(*part)
        return offset


class TileKernel(NamedTuple):
    """A tile has `room` bytes. Each `sector` of the output is best written by one tile.

    `fields` adds a kind's arrays to the table and the grid, and gives the kernel's own Kind.
    A work-group moves a block of up to `most_tiles`.
    """

    program: Program
    group: int
    room: int
    local_bytes: int
    sector: int
    fields: Callable[[Tiling, Kind, Table, Table], list[int]]
    most_tiles: int = 1


def entries(places: Places, extra: Array | int = 0) -> Array:
    """An Entry for each place."""
    return np.asarray(places.offsets << OFFSET_BIT | extra << 8 | places.operands)


def tile_launches(kernel_for: Callable[[Group, int], TileKernel], job: Job) -> list[Launch] | None:
    """Moves that cannot be tiled go to the general kernel. None if that is all of them."""
    if not fits(job):
        return None
    launches: list[Launch] = []
    for group in groups_of(job):
        launch, size = None, sum(move.size for move in group.moves)
        if size >= MIN_ELEMENTS:
            kernel = kernel_for(group, job.itemsize)
            elements = min(kernel.room // job.itemsize, max(size * 2 // 5, _MAX_IN_ONE_TILE))
            tiling = tiling_of(group, job.itemsize, elements, kernel.room, kernel.sector)
            launch = tiling and _launch(kernel, tiling)
        if launch:
            launches.append(launch)
        else:
            launches += (element_launch(x.simplified(), job.itemsize) for x in group.moves)
    return launches if any(launch.local_bytes for launch in launches) else None


def _zones(cut: Cut, in_block: int) -> tuple[int, list[int]]:
    """The count of blocks, and each Zone's fields. No block has tiles of two zones."""
    blocks, first, fields = 0, 0, list[int]()
    for zone in cut.zones:
        shift = first - blocks * in_block
        blocks += ceil_div(zone.stop - first, in_block)
        fields += blocks, shift, *zone
        first = zone.stop
    return blocks, fields


def _idle_share(in_block: int, cut: Cut) -> float:
    """Of the room in blocks along this cut."""
    return max(1 - cut.tiles / (_zones(cut, in_block)[0] * in_block), _SMALL_IDLE_SHARE)


def _launch(kernel: TileKernel, tiling: Tiling) -> Launch | None:
    """None if the grid is larger than a block."""
    table, grid = Table(_CACHE_LINE), Table(PIECE)
    operands: list[int] = []
    for _, is_source, low, high, strides in tiling.operands:
        operands += is_source, low, high - low, *strides, *[0] * (MAX_RANK - len(strides))
    records = [len(tiling.operands), grid.add(operands)]
    kinds = [kernel.fields(tiling, kind, table, grid) for kind in tiling.kinds]
    records += grid.add(np.array(kinds, np.int32)), len(tiling.cuts)
    in_blocks = min(tiling.cuts, key=partial(_idle_share, kernel.most_tiles), default=None)
    items = kernel.group
    for cut in tiling.cuts:
        in_block = kernel.most_tiles if cut is in_blocks else 1
        blocks, zones = _zones(cut, in_block)
        at = 0 if cut.is_plain and in_block == 1 else grid.add(zones)
        records += *divider(blocks), in_block, cut.extent, len(cut.samples), at
        items *= blocks
    records += [0] * (_CUT_FIELDS * (MAX_RANK - len(tiling.cuts)))
    if len(grid.content) > kernel.room * kernel.most_tiles:
        return None

    pieces = ceil_div(len(grid.content), PIECE)
    at = table.add(np.frombuffer(grid.content.ljust(pieces * PIECE, b"\0"), np.uint8))
    plan = longs(as_long(repeated(tiling.constant, tiling.itemsize)), at, pieces, *records)
    first, *others = (operand.tensor for operand in tiling.operands)
    sources = *others, *[None] * (MAX_TENSORS - len(tiling.operands))
    program, group = kernel.program, kernel.group
    tables = (np.frombuffer(table.content, np.uint8),)
    return Launch(program, items, group, sources, tables, plan, first, kernel.local_bytes)
