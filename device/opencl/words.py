"""Large transposes of bytes on a GPU, in whole words however the rows are aligned."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from padcheck.device.move import Axis, Job
from padcheck.device.opencl.gaps import SECTOR
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div, divider, longs
from padcheck.device.opencl.tiling import PIECE
from padcheck.reference.tensor_info import MAX_RANK

_GROUP = 256
_LOCAL_BYTES = 36 << 10
# As in kernels/words.cl: a work-group's columns, and the rows that it writes of each.
_COLUMNS, _OWNED = 128, 224
_STEP_FIELDS = 5
# With fewer, a column's ends are too much of it.
_MIN_ROWS = 300
_MAX_IDLE_SHARE = 1 / 4


class _Matrices(NamedTuple):
    """The source is dense along `columns` and the output along `rows`. Innermost first."""

    columns: list[Axis]
    rows: list[Axis]
    others: list[Axis]


def _count(axes: Sequence[Axis]) -> int:
    return math.prod(axis.extent for axis in axes)


def _matrices(job: Job) -> _Matrices | None:
    move, *more = job.moves
    is_plain = all(axis.is_plain and axis.stride >= 0 for axis in move.axes)
    if more or move.requantization or job.itemsize > 1 or not is_plain:
        return None
    columns: list[Axis] = []
    rows: list[Axis] = []
    others = list(reversed(move.axes))

    def grows(run: list[Axis], stride: Callable[[Axis], int]) -> bool:
        following = [axis for axis in others if stride(axis) == _count(run)]
        if following:
            run.append(following[0])
            others.remove(following[0])
        return bool(following)

    sides = [(columns, lambda axis: axis.stride), (rows, lambda axis: axis.out_stride)]
    # The shorter of the two runs takes its next axis, unless the other has it.
    while any(grows(*side) for side in sorted(sides, key=lambda side: _count(side[0]))):
        pass
    return _Matrices(columns, rows, others) if columns and rows else None


def _launches(job: Job) -> list[Launch] | None:
    if not (matrices := _matrices(job)):
        return None
    (move,), (columns, rows, others) = job.moves, matrices
    across, down = ceil_div(_count(columns), _COLUMNS), ceil_div(_count(rows), _OWNED)
    low, high = move.read.reach
    fields = [low, move.out_offset, high - low, _count(columns), _count(rows)]
    fields += len(columns), len(columns + rows), len(move.axes), down < across
    fields += *divider(min(down, across)), *divider(max(down, across))
    for axis in columns + rows + others:
        fields += *divider(axis.extent), axis.stride, axis.out_stride
    plan = longs(*fields, *[0] * (_STEP_FIELDS * (MAX_RANK - len(move.axes))))
    program, items = Program.of("words", 1), across * down * _count(others) * _GROUP
    sources = (move.source,)
    return [Launch(program, items, _GROUP, sources, (), plan, move.destination, _LOCAL_BYTES)]


def _suits(job: Job, on_gpu: bool) -> bool:
    """Tiles are faster where the output's runs start on a sector and the source's on a piece."""
    if not on_gpu or not (matrices := _matrices(job)):
        return False
    columns, rows, _ = matrices
    fills_groups = -_count(columns) % _COLUMNS <= _MAX_IDLE_SHARE * max(_count(columns), _COLUMNS)
    is_unaligned = any(axis.out_stride % SECTOR for axis in columns)
    is_unaligned |= any(axis.stride % PIECE for axis in rows)
    return fills_groups and is_unaligned and _count(rows) >= _MIN_ROWS


WORDS = Variant("words", _launches, _suits, is_rare=True)
