"""Short rows on a CPU: each 16-byte piece of the output is a few byte shuffles of wide loads."""

from __future__ import annotations

import math

import numpy as np

from padcheck.device.move import Job
from padcheck.device.opencl import rows
from padcheck.device.opencl.cells import cells_of
from padcheck.device.opencl.launch import (
    MOST_SOURCES,
    Launch,
    Program,
    Variant,
    all_sources,
    as_long,
    ceil_div,
    longs,
)
from padcheck.device.opencl.row_form import row_bytes
from padcheck.reference.dtypes import Array

_PIECE = 16
_BYTES_PER_ITEM = 32 << 10
_SHORT_ROW_BYTES = 128
_TERM = np.dtype(
    {
        "names": ["order", "taken", "source", "offset"],
        "formats": [("u1", _PIECE), ("u1", _PIECE), "i4", "i4"],
        "itemsize": 48,
    }
)


def _terms(origin: Array, address: Array, sources: int) -> Array | None:
    """The loads that make each piece. Both arguments have a row for each piece, in bytes."""
    terms = []
    for source in range(sources):
        missing = origin == source
        if not missing.any():
            continue
        # A load stays between the first and the last byte that the period reads anyway.
        last_start = address[missing].max() + 1 - _PIECE
        if last_start < address[missing].min():
            return None
        while missing.any():
            start = np.where(missing, address, last_start).min(axis=1).clip(max=last_start)
            order = address - start[:, None]
            taken = missing & (order < _PIECE)
            term = np.zeros(len(origin), _TERM)
            term["order"], term["taken"] = order * taken, taken * 0xFF
            term["source"], term["offset"] = source, start
            terms.append(term)
            missing &= ~taken
    if not terms:
        return None
    table = np.zeros((len(origin), len(terms)), _TERM)
    for column, term in enumerate(terms):
        table[:, column] = term
    return table


def _launches(job: Job) -> list[Launch] | None:
    line, size = cells_of(job, 2 * _PIECE), job.itemsize
    if line is None:
        return None
    least = _PIECE // math.gcd(line.size * size, _PIECE)
    narrowest = min(move.size for move in job.moves) // line.cells * size
    narrowest = min(narrowest, *(abs(move.axes[0].stride) * size or 1 for move in job.moves))
    cells = ceil_div(ceil_div(_PIECE, narrowest), least) * least
    if line.cells < cells:
        return None
    origin, address = line.period(cells)
    table = _terms(
        origin.repeat(size).reshape(-1, _PIECE),
        (address[:, None] * size + np.arange(size)).reshape(-1, _PIECE),
        len(job.moves),
    )
    if table is None:
        return None
    pieces, terms = table.shape
    periods, batch = line.cells // cells, ceil_div(_BYTES_PER_ITEM, pieces * _PIECE)
    lines = [n * size for m in job.moves for n in (m.offset, m.axes[0].stride * cells)]
    lines += [0, 0] * (MOST_SOURCES - len(job.moves))
    constant = as_long(job.moves[0].constant * ((1 << 64) // ((1 << 8 * size) - 1) if size < 8 else 1))
    plan = longs(periods, batch, pieces, terms, line.out_offset * size, constant, len(job.moves), *lines)
    program = Program.of("shuffles", 1)
    items = ceil_div(periods, batch)
    launch = Launch(program, items, rows.GROUP, all_sources(job.moves), table.view(np.uint8), plan)
    return [launch, *line.leftovers(periods * cells)]


def _suits(job: Job, on_gpu: bool) -> bool:
    return not on_gpu and row_bytes(job) < _SHORT_ROW_BYTES


SHUFFLES = Variant("shuffles", _launches, _suits)
