"""A job seen as a line of dense output cells that all gather in the same way.

A cell is a padded plane, one row of narrow concatenated inputs, or a plane's taps in im2col. Its
index arithmetic is done once, here, and the kernel repeats it from a table.
"""

from typing import NamedTuple

import numpy as np

from padcheck.device.move import Job
from padcheck.device.opencl.elements import element_launch
from padcheck.device.opencl.launch import MAX_SOURCES, Launch, is_narrow
from padcheck.device.runs import addresses
from padcheck.device.window import Window
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout

CONSTANT = -1


class Cells(NamedTuple):
    job: Job
    cells: int
    size: int
    out_offset: int

    def period(self, cells: int) -> tuple[Array, Array]:
        """For each output element of the first `cells` cells: its move's number or CONSTANT, and
        its address relative to that move's offset."""
        origin = np.empty(cells * self.size, np.int32)
        address = np.empty_like(origin)
        for number, move in enumerate(self.job.moves):
            line = move.axes[0]._replace(extent=cells, size=cells)
            axes = (line, *move.axes[1:])
            shape, strides = zip(*(axis[:2] for axis in axes), strict=True)
            written = Layout(shape, strides, move.out_offset - self.out_offset)
            read, inside = addresses(move._replace(axes=axes, offset=0))
            written.view(origin)[...] = np.where(inside, number, CONSTANT)
            written.view(address)[...] = read
        return origin, address

    def reach(self, cells: int) -> int:
        """How far from its offset a move may read for so many cells."""
        return max(
            abs(line.stride) * cells + sum(axis.size * abs(axis.stride) for axis in inner)
            for line, *inner in (move.axes for move in self.job.moves)
        )

    def lines(self, first: int, cells: int) -> list[int]:
        """A Line for each source, for periods of `cells` cells from cell `first` on."""
        fields: list[int] = []
        for move in self.job.moves:
            fields += move.offset + first * move.axes[0].stride, cells * move.axes[0].stride
        return fields + [0, 0] * (MAX_SOURCES - len(self.job.moves))

    def leftovers(self, start: int, stop: int) -> list[Launch]:
        """Cells outside the whole periods go to the general kernel."""
        launches = []
        for move in self.job.moves if start < stop else ():
            rest = Window.of([axis.extent for axis in move.axes]).along(0, start, stop)
            launches.append(element_launch(move.within(rest).simplified(), self.job.itemsize))
        return launches


def cells_of(job: Job, most_bytes: int) -> Cells | None:
    count, size = job.moves[0].axes[0][:2]
    if not 0 < size * job.itemsize <= most_bytes or job.size != count * size:
        return None
    out_offset = min(move.out_offset for move in job.moves)
    for move in job.moves:
        line, *inner = move.axes
        last = move.out_offset + sum((axis.extent - 1) * axis.out_stride for axis in inner)
        if (
            move.requantization
            or not line.is_plain
            or not is_narrow(move)
            or line[:2] != (count, size)
            or any(axis.out_stride < 0 or axis.size == 0 for axis in inner)
            or last >= out_offset + size
        ):
            return None
    return Cells(job, count, size, out_offset)
