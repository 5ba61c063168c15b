"""A move seen as rows along its innermost axis, with a border at each end."""

import math
from typing import NamedTuple

from padcheck.device.move import Axis, Job, Move
from padcheck.device.opencl.launch import divider, is_narrow, walk

# An unpadded innermost axis shorter than this (a pixel's channels) is merged into the row.
_LONG_UNIT_BYTES = 512


class Rows(NamedTuple):
    """The row is `axis`, in steps of `unit` elements. Its elements from `start` to `stop` are a
    straight run of the source."""

    move: Move
    outer: tuple[Axis, ...]
    axis: Axis
    unit: int
    start: int
    stop: int

    @property
    def rows(self) -> int:
        return math.prod(axis.extent for axis in self.outer)

    @property
    def length(self) -> int:
        return self.axis.extent * self.unit

    def fields(self) -> list[int]:
        """A Row, then the Walk over the outer axes."""
        row = [self.length, self.start, self.stop, self.axis.size, self.axis.before]
        return [*row, *divider(self.unit), *walk(self.move, self.outer)]


def rows_of(move: Move, itemsize: int) -> Rows | None:
    *outer, axis = move.axes
    unit = 1
    if (
        axis.is_contiguous
        and outer
        and outer[-1].holds(axis)
        and axis.extent * itemsize < _LONG_UNIT_BYTES
    ):
        unit, axis = axis.extent, outer.pop()._replace(out_stride=1, stride=1)
    scaled = axis._replace(size=axis.size * unit, before=axis.before * unit)
    if not is_narrow(move._replace(axes=(*outer, axis, scaled) if unit > 1 else move.axes)):
        return None
    start = min(max(axis.before, 0), axis.extent)
    stop = min(max(axis.before + axis.size, 0), axis.extent)
    return Rows(move, tuple(outer), axis, unit, start * unit, stop * unit)


def row_bytes(job: Job) -> int:
    """The mean length of the job's contiguous output rows; a strided element is a row of one."""
    rows = 0
    for move in job.moves:
        form = rows_of(move, job.itemsize)
        rows += form.rows if form and form.axis.is_contiguous else move.size
    return sum(move.size for move in job.moves) * job.itemsize // rows
