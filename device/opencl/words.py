"""Transposes of matrices on a GPU, in aligned words however their rows are aligned."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from padcheck.device.move import Axis, Job
from padcheck.device.opencl.gaps import SECTOR
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div, divider, longs
from padcheck.device.opencl.tile_rules import MIN_BYTES
from padcheck.device.opencl.tiling import PIECE
from padcheck.reference.tensor_info import MAX_RANK

# These are also in kernels/words.cl.
_GROUP, _MAX_ROWS, _MAX_AXES, _AXIS_FIELDS = 256, 512, MAX_RANK - 2, 5
_RECORD_BYTES = 4 * _MAX_ROWS + 8 * _GROUP
_MAX_REACH = (1 << 31) - (1 << 16)
# A tile's bytes, and the rows that a work-item loads at once. Rows that must be shifted take two
# loads for a word, and as their elements are narrow, many of them overlap.
_ALIGNED, _SHIFTED = (16 << 10, 16), (32 << 10, 8)
# The ends of a tile's row and of its column each cost as much as so many bytes.
_ROW_END_BYTES, _COLUMN_END_BYTES = 48, 16
# The output's runs should be this many times as long as the source's.
_HEIGHT_FOR_WIDTH = 4
# Neighbours in the output gain more from being close in time than those in the source. So tiles
# run down first, unless there are this many times as many that way.
_MAX_DOWN_FOR_ACROSS = 4
_MIN_TILE_BYTES = 6500


class _Matrices(NamedTuple):
    """The source is dense along `columns` and the output along `rows`. Innermost first."""

    columns: list[Axis]
    rows: list[Axis]
    others: list[Axis]


class _Tile(NamedTuple):
    width: int
    height: int
    loaded_rows: int


def _count(axes: Sequence[Axis]) -> int:
    return math.prod(axis.extent for axis in axes)


def _matrices(job: Job) -> _Matrices | None:
    move, *more = job.moves
    is_plain = all(x.is_plain and x.stride > 0 and x.out_stride > 0 for x in move.axes)
    if more or move.requantization or not is_plain:
        return None
    columns: list[Axis] = []
    rows: list[Axis] = []
    others = list(reversed(move.axes))

    def grows(run: list[Axis], stride: Callable[[Axis], int]) -> bool:
        following = next((axis for axis in others if stride(axis) == _count(run)), None)
        if following is None or len(run) == _MAX_AXES:
            return False
        run.append(following)
        others.remove(following)
        return True

    sides = [(columns, lambda axis: axis.stride), (rows, lambda axis: axis.out_stride)]
    # The shorter of the two runs takes its next axis, unless the other has it.
    has_grown = True
    while has_grown:
        is_narrow = _count(columns) * _HEIGHT_FOR_WIDTH <= _count(rows)
        has_grown = any(grows(*side) for side in (sides if is_narrow else sides[::-1]))
    reach = sum(axis.extent * max(axis.stride, axis.out_stride) for axis in columns + rows)
    return _Matrices(columns, rows, others) if columns and rows and reach < _MAX_REACH else None


def _tile(width: int, height: int, overlap: int, size: int, room: int, batch: int) -> _Tile:
    """The shape with which few tiles of `room` elements, in long runs, cover a matrix."""
    lanes, sector = max(4 // size, 1), SECTOR // size
    turns, options = room // (_GROUP * batch * lanes), []
    for most in range(lanes, min(_GROUP, width + lanes - 1) + 1, lanes):
        across = ceil_div(width, most)
        columns = ceil_div(width, across * lanes) * lanes
        # A column has a spare word, and no work-item loads more often than in a full tile.
        batches = min((room // columns - lanes) // batch, _GROUP * lanes // columns * turns)
        sectors = min(min(batches * batch, _MAX_ROWS) - overlap, (_GROUP - 1) * lanes) // sector
        if sectors > 0:
            down = ceil_div(height + overlap, sectors * sector)
            rows = ceil_div(height + overlap, down * sector) * sector
            ends = (_ROW_END_BYTES / columns + _COLUMN_END_BYTES / rows) / size
            loaded = ceil_div(min(rows, height) + overlap, batch) * batch
            options.append((across * down * (1 + ends), _Tile(columns, rows, loaded)))
    return min(options)[1]


def _side(axes: Sequence[Axis]) -> list[int]:
    fields = [x for axis in axes for x in (*divider(axis.extent), axis.stride, axis.out_stride)]
    return [len(axes), *fields, *[0] * (_AXIS_FIELDS * (_MAX_AXES - len(axes)))]


def _launches(job: Job) -> list[Launch] | None:
    if not (matrices := _matrices(job)):
        return None
    (move,), (columns, rows, others), size = job.moves, matrices, job.itemsize
    width, height, lanes, sector = _count(columns), _count(rows), max(4 // size, 1), SECTOR // size
    overlap = sector - math.gcd(sector, move.out_offset, *(x.out_stride for x in columns + others))
    joins = overlap > 0 and sector <= height == columns[0].out_stride
    shifts = math.gcd(lanes, move.offset, overlap > 0, *(x.stride for x in rows + others)) < lanes
    tile_bytes, batch = _SHIFTED if shifts else _ALIGNED
    batch //= ceil_div(size, 4)
    room = tile_bytes * 17 // 16 // size
    tile = _tile(width, height, overlap, size, room, batch)

    across, down = ceil_div(width, tile.width), ceil_div(height + overlap, tile.height)
    runs_down = down < _MAX_DOWN_FOR_ACROSS * across
    fields = [move.offset, move.out_offset, move.read.reach[1], width, height, joins]
    fields += overlap > 0 or height % tile.height > 0, tile.width, tile.height, overlap
    fields += tile.loaded_rows, tile.loaded_rows // lanes | 1, runs_down
    fast, slow = (down, across) if runs_down else (across, down)
    for by in fast, slow, tile.width // lanes, tile.height // lanes:
        fields += divider(by)
    plan = longs(*fields, *_side(columns), *_side(rows), *_side(others))
    # The last column is read up to a sector beyond its end.
    words, word = (room + 2 * sector) // lanes, "ulong" if size == 8 else "uint"
    program = Program.of("words", size, WORD=word, TILE_WORDS=words, BATCH=batch, SHIFTS=+shifts)
    items, local = across * down * _count(others) * _GROUP, words * lanes * size + _RECORD_BYTES
    return [Launch(program, items, _GROUP, (move.source,), (), plan, move.destination, local)]


def _suits(job: Job, on_gpu: bool) -> bool:
    """`tiles` is faster for small matrices, above all if their rows are aligned."""
    is_large = on_gpu and job.size * job.itemsize >= MIN_BYTES
    if not (is_large and (matrices := _matrices(job)) and (launches := _launches(job))):
        return False
    is_aligned = all(axis.stride * job.itemsize % PIECE == 0 for axis in matrices.rows)
    least = launches[0].local_bytes / 2 if is_aligned else _MIN_TILE_BYTES
    return job.size * job.itemsize * _GROUP / launches[0].work_items > least


WORDS = Variant("words", _launches, _suits, is_rare=True)
