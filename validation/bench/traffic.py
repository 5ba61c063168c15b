"""The fewest bytes that a workload must move: each 32-byte sector that it reads or writes, once."""

from __future__ import annotations

import numpy as np

from padcheck.device.move import Job
from padcheck.reference.dtypes import Array
from padcheck.validation.problems.problem import Operand, Problem

_SECTOR = 32


class _Marks:
    """One flag for each element of an operand's allocation."""

    def __init__(self, operand: Operand) -> None:
        self._lanes = _SECTOR // operand.info.dtype.itemsize
        self.flags = np.zeros(-(-operand.info.allocation // self._lanes) * self._lanes, bool)

    def sectors(self) -> int:
        words = self.flags.view(f"u{min(self._lanes, 8)}")
        while len(words) > len(self.flags) // self._lanes:
            words = words[::2] | words[1::2]
        return int(np.count_nonzero(words))


def moved_bytes(problem: Problem, job: Job) -> int:
    """`job` is padcheck's own for the whole window, which says what is touched."""
    operands = [*problem.inputs, *problem.outputs]
    # In place, a sector that is both read and written counts twice.
    read, written = ([_Marks(operand) for operand in operands] for _ in range(2))
    for move in job.moves:
        move.read.view(read[move.source].flags)[...] = True
        move.written.view(written[move.destination].flags)[...] = True
    if job.flat and not job.moves:
        job.flat.read.view(read[0].flags)[...] = True
        job.flat.written.view(written[-1].flags)[...] = True
    if indexed := job.indexed:
        table, picked = (written[-1], read[0]) if indexed.scatters else (read[0], written[-1])
        indexed.indices.view(read[1].flags)[...] = True
        indexed.picked.view(picked.flags)[...] = True
        chosen: Array = np.zeros(indexed.extent, bool)
        chosen[operands[1].indices] = True
        np.moveaxis(indexed.table.view(table.flags), indexed.axis, -1)[...] = chosen
    return _SECTOR * sum(marks.sectors() for marks in (*read, *written))
