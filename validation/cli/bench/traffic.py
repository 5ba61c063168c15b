"""The fewest bytes that a workload must move: each 32-byte sector that it reads or writes, once."""

import math

import numpy as np

from padcheck.device.move import Job, Move
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout, dense_strides
from padcheck.validation.ops.resolved import Placed, ResolvedCase

_SECTOR = 32


class _Marks:
    """Which elements of an operand's allocation are touched."""

    def __init__(self, operand: Placed) -> None:
        self._per_sector = _SECTOR // operand.info.dtype.itemsize
        self._size = operand.info.allocation
        self._all_sectors = -(-self._size // self._per_sector)
        self._flags: Array | None = None
        self._is_whole = False

    def view(self, layout: Layout) -> Array:
        if self._flags is None:
            self._flags = np.zeros(self._all_sectors * self._per_sector, bool)
        return layout.view(self._flags)

    def mark(self, layout: Layout) -> None:
        """The usual view covers its allocation, and needs no flags."""
        axes = sorted(zip(map(abs, layout.strides), layout.shape, strict=True), reverse=True)
        steps = [(stride, extent) for stride, extent in axes if stride and extent > 1]
        strides, shape = tuple(x for x, _ in steps), [n for _, n in steps]
        if layout.size and strides == dense_strides(shape) and math.prod(shape) == self._size:
            self._is_whole = True
        else:
            self.view(layout)[...] = True

    def sectors(self) -> int:
        if self._is_whole:
            return self._all_sectors
        if self._flags is None:
            return 0
        words = self._flags.view(f"u{min(self._per_sector, 8)}")
        while len(words) > self._all_sectors:
            words = words[::2] | words[1::2]
        return int(np.count_nonzero(words))


def _read_by(move: Move) -> Layout:
    """A strip of a replicated ring has the whole plane as its source, but reads only an edge."""
    if move.mode != "edge":
        return move.read
    start = [min(max(-axis.before, 0), axis.size - 1) for axis in move.axes]
    stop = [min(max(axis.extent - axis.before, 1), axis.size) for axis in move.axes]
    return move.read.window(start, [high - low for low, high in zip(start, stop, strict=True)])


def moved_bytes(resolved: ResolvedCase, job: Job) -> int:
    """`job` is padcheck's own for the whole window, which says what is touched."""
    operands = [*resolved.inputs, *resolved.outputs]
    # In place, a sector that is both read and written counts twice.
    read, written = ([_Marks(operand) for operand in operands] for _ in range(2))
    for move in job.moves:
        read[move.source].mark(_read_by(move))
        written[move.destination].mark(move.written)
    if job.flat and not job.moves:
        read[0].mark(job.flat.read)
        written[-1].mark(job.flat.written)
    if indexed := job.indexed:
        table, picked = (written[-1], read[0]) if indexed.scatters else (read[0], written[-1])
        read[1].mark(indexed.indices)
        picked.mark(indexed.picked)
        chosen: Array = np.zeros(indexed.extent, bool)
        chosen[operands[1].values] = True
        np.moveaxis(table.view(indexed.table), indexed.axis, -1)[...] = chosen
    return _SECTOR * sum(marks.sectors() for marks in (*read, *written))
