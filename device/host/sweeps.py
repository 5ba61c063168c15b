"""Blocks in tiles that fit the cache, so that many blocks pass over memory only once."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from padcheck.device.host.blocks import Block
from padcheck.device.host.copies import Copy, copy_of
from padcheck.device.move import Axis
from padcheck.reference.dtypes import Array

# A tile and its source stay in the second-level cache, unless that makes each copy too short.
_TILE_BYTES = 256 << 10
_BYTES_PER_BLOCK = 96 << 10
_MAX_TILE_BYTES = 2 << 20
# A block with runs this long shares too few cache lines with others to wait for them.
_LONG_RUN_BYTES = 8 << 10


class Sweep(NamedTuple):
    """The same copies for each tile of a `grid`. Together they write `size` elements."""

    grid: tuple[int, ...]
    copies: Sequence[Copy]
    size: int

    @property
    def tiles(self) -> int:
        return math.prod(self.grid)

    def run(self, start: int, stop: int, memories: Sequence[Array]) -> None:
        bound = [(copy.write, *copy.views(memories)) for copy in self.copies]
        for tile in itertools.islice(itertools.product(*map(range, self.grid)), start, stop):
            for write, out, values in bound:
                write(out[tile], values[tile])


def sweeps_of(blocks: Sequence[Block], itemsize: int, most: int) -> Iterator[Sweep]:
    """`blocks` have corresponding axes. No tile has much over `most` elements."""
    together = []
    for block in blocks:
        if _has_long_runs(block, itemsize):
            yield from _in_tiles([block], _tile([block], most), itemsize)
        else:
            together.append(block)
    if together:
        yield from _in_groups(together, itemsize, most)


def _has_long_runs(block: Block, itemsize: int) -> bool:
    if block.move.size * itemsize < _LONG_RUN_BYTES or block.move.requantization or block.may_spill:
        return False
    row = block.move.simplified().axes[-1]
    return row.out_stride == 1 and abs(row.stride) <= 1 and row.extent * itemsize >= _LONG_RUN_BYTES


def _in_groups(blocks: Sequence[Block], itemsize: int, most: int) -> Iterator[Sweep]:
    """Blocks share their tiles if they are alike on the axes that the tiles cut."""
    room = min(max(_TILE_BYTES, len(blocks) * _BYTES_PER_BLOCK), _MAX_TILE_BYTES)
    tile = _tile(blocks, min(room // itemsize, most))
    cut = [axis for axis, extent in enumerate(_whole(blocks)) if tile[axis] < extent]
    if len(tile) - 1 in cut:  # then a row and its ends may be written by different threads
        blocks = [block._replace(may_spill=False) for block in blocks]
    groups: dict[tuple[int, ...], list[Block]] = {}
    for block in blocks:
        groups.setdefault(tuple(block.move.axes[axis].extent for axis in cut), []).append(block)
    if len(groups) == 1:
        yield from _in_tiles(blocks, tile, itemsize)
        return
    for group in groups.values():
        yield from _in_groups(group, itemsize, most)


def _whole(blocks: Sequence[Block]) -> list[int]:
    return [max(extents) for extents in zip(*(block.shape for block in blocks), strict=True)]


def _tile(blocks: Sequence[Block], most: int) -> list[int]:
    """It grows along the axis that lengthens its shortest run in any tensor, until it is full."""
    whole, shapes = _whole(blocks), [block.shape for block in blocks]
    if sum(map(math.prod, shapes)) <= most:
        return whole
    orders = {_order([axis.out_stride for axis in block.move.axes]): None for block in blocks}
    largest = max(map(math.prod, shapes))
    for block in blocks:
        # The reads of a thin border do not shape the tile, and a fill has none.
        if 8 * block.move.size >= largest and not block.fills:
            orders[_order([axis.stride for axis in block.move.axes])] = None
    tile = [1] * len(whole)
    while (size := sum(math.prod(map(min, shape, tile)) for shape in shapes)) * 3 < most * 2:
        _, axis = min(end for order in orders if (end := _run_end(order, tile, whole)))
        tile[axis] = min(math.ceil(tile[axis] * min(most / size, 2)), whole[axis])
    # Equal parts, so that the last is no sliver.
    return [math.ceil(n / round(n / extent)) for n, extent in zip(whole, tile, strict=True)]


def _order(strides: Sequence[int]) -> tuple[int, ...]:
    """The axes from the smallest stride up. Those of stride 0 read nothing new, and come first."""
    return tuple(sorted(range(len(strides)), key=lambda axis: abs(strides[axis])))


def _run_end(
    order: Sequence[int], tile: Sequence[int], whole: Sequence[int]
) -> tuple[int, int] | None:
    """The length of the tile's run in one tensor, and the axis that cuts it short."""
    length = 1
    for axis in order:
        length *= tile[axis]
        if tile[axis] < whole[axis]:
            return length, axis
    return None


class _Stretch(NamedTuple):
    """Some `tiles` of one `extent`, along an axis that is cut."""

    axis: int
    start: int
    extent: int
    tiles: int


def _stretches(axis: int, whole: int, extent: int) -> list[_Stretch]:
    count, rest = divmod(whole, extent)
    full = _Stretch(axis, 0, extent, count)
    return [full, _Stretch(axis, whole - rest, rest, 1)] if rest else [full]


def _in_tiles(blocks: Sequence[Block], tile: Sequence[int], itemsize: int) -> Iterator[Sweep]:
    """One sweep for the full tiles, and one for each kind of last tile."""
    cuts = [_stretches(a, n, tile[a]) for a, n in enumerate(blocks[0].shape) if tile[a] < n]
    for stretches in itertools.product(*cuts):
        copies, size = [], 0
        for block in blocks:
            start, shape, steps = [0] * len(tile), block.shape, []
            for axis, first, extent, count in stretches:
                start[axis], shape[axis] = first, extent
                _, out_stride, _, stride, _ = block.move.axes[axis]
                steps.append(Axis(count, out_stride * extent, count, stride * extent))
            copies.append(copy_of(block.part(start, shape) if cuts else block, steps, itemsize))
            size += math.prod(shape)
        grid = tuple(stretch.tiles for stretch in stretches)
        yield Sweep(grid, copies, size * math.prod(grid))
