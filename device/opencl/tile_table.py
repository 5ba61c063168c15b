"""A tiling as the table that kernels/tile_grid.cl reads, and as a launch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from padcheck.device.opencl.launch import (
    Launch,
    Program,
    as_long,
    ceil_div,
    divider,
    longs,
    repeated,
)
from padcheck.device.opencl.tile_groups import MOST_TENSORS
from padcheck.device.opencl.tile_zones import Cut
from padcheck.device.opencl.tiling import Kind, Places, Tiling
from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import MAX_RANK

_ALIGNMENT = 128
_ENOUGH_GROUPS = 512


class Table:
    """Arrays one after another in one buffer, each at the start of a cache line."""

    def __init__(self) -> None:
        self.content = bytearray()

    def add(self, part: Array | Sequence[int]) -> int:
        """Returns the part's byte offset. A list is of longs."""
        self.content += bytes(-len(self.content) % _ALIGNMENT)
        offset = len(self.content)
        self.content += part.tobytes() if isinstance(part, np.ndarray) else longs(*part)
        return offset


def entries(places: Places, extra: Array | int = 0) -> Array:
    """An Entry for each place."""
    packed: Array = places.offsets << 16 | extra << 8 | places.operands
    return packed


def _batches(cuts: Sequence[Cut], most: int) -> list[int]:
    """A series runs along the slowest axis that is long enough, so neighbours still run together."""
    tiles = math.prod(cut.tiles for cut in cuts)
    batch = min(max(tiles // _ENOUGH_GROUPS, 2), most)
    longest = [min(max(zone.tiles for zone in cut.zones), batch) for cut in cuts]
    batches = [1] * len(cuts)
    if cuts:
        chosen = max(range(len(cuts)), key=lambda number: (longest[number], number))
        # Series of nearly equal length.
        count = max(zone.tiles for zone in cuts[chosen].zones)
        batches[chosen] = ceil_div(count, ceil_div(count, batch))
    return batches


def tile_launch(
    program: Program,
    tiling: Tiling,
    group: int,
    most_tiles: int,
    fields: Callable[[Kind, Table], list[int]],
) -> Launch:
    """A work-group for each series. `fields` adds a kind's arrays, and gives the kernel's Kind."""
    table, grid = Table(), Table()
    kinds = grid.add([field for kind in tiling.kinds for field in fields(kind, table)])
    cuts: list[int] = []
    groups = 1
    for cut, batch in zip(tiling.cuts, _batches(tiling.cuts, most_tiles), strict=True):
        zones: list[int] = []
        series = 0
        for zone in cut.zones:
            first, series = series, series + ceil_div(zone.tiles, batch)
            zones += first, series, *zone
        cuts += *divider(series), batch, cut.extent, len(cut.samples), grid.add(zones)
        groups *= series
    operands: list[int] = []
    for _, is_source, low, high, strides in tiling.operands:
        operands += is_source, low, high - low, *strides, *[0] * (MAX_RANK - len(strides))
    value = as_long(repeated(tiling.constant, tiling.itemsize))
    counts = len(tiling.cuts), len(tiling.operands)
    plan = longs(tiling.itemsize, value, *counts, grid.add(cuts), grid.add(operands), kinds)
    first, *others = (operand.tensor for operand in tiling.operands)
    others += [first] * (MOST_TENSORS - len(tiling.operands))
    tables = tuple(np.frombuffer(each.content, np.uint8) for each in (table, grid))
    return Launch(program, groups * group, group, tuple(others), tables, plan, first)
