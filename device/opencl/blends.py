"""Short rows on a CPU: each 32-byte piece of the output is blended from a few wide loads."""

import math

import numpy as np

from padcheck.device.move import Job
from padcheck.device.opencl import rows
from padcheck.device.opencl.cells import CONSTANT, Cells, cells_of
from padcheck.device.opencl.launch import (
    MAX_SOURCES,
    NARROW,
    Launch,
    Program,
    Variant,
    all_sources,
    as_long,
    ceil_div,
    longs,
    repeated,
)
from padcheck.device.opencl.row_form import row_bytes
from padcheck.device.opencl.tile_rules import suits_cpu
from padcheck.reference.dtypes import Array

_PIECE = 32
_BYTES_PER_ITEM = 32 << 10
_SHORT_ROW_BYTES = 256
_MAX_CELL_BYTES = 16 << 10
_TERM = np.dtype([("taken", "u1", _PIECE), ("source", "i4"), ("offset", "i4"), ("is_last", "i4")])


def _terms(line: Cells, cells: int) -> Array:
    """One load for each distance between a piece's bytes and their source bytes."""
    size = line.job.itemsize
    lanes = _PIECE // size
    origin, address = line.period(cells)
    piece, lane = np.divmod(np.arange(origin.size), lanes)
    start = (address - lane) * size
    has_source = origin != CONSTANT
    # The constant's elements join the first load of their piece, or of the period, taking nothing.
    by_piece = has_source.reshape(-1, lanes)
    donor = np.where(
        by_piece.any(axis=1), by_piece.argmax(axis=1) + piece[::lanes] * lanes, has_source.argmax()
    )
    load = np.where(has_source, np.arange(origin.size), donor[piece])
    key = ((piece * MAX_SOURCES + origin[load]) << 32) + start[load]
    _, firsts, term_of = np.unique(key, return_index=True, return_inverse=True)
    taken = np.zeros((len(firsts), lanes), f"u{size}")
    taken[term_of[has_source], lane[has_source]] = (1 << 8 * size) - 1
    terms = np.empty(len(firsts), _TERM)
    terms["taken"] = taken.view(np.uint8)
    terms["source"], terms["offset"] = origin[load[firsts]], start[load[firsts]]
    terms["is_last"] = np.diff(piece[firsts], append=-1) != 0
    return terms


def _launches(job: Job) -> list[Launch] | None:
    line = cells_of(job, _MAX_CELL_BYTES) if len(job.moves) <= MAX_SOURCES else None
    size = job.itemsize
    least_pitch = min(abs(move.axes[0].stride) for move in job.moves) * size
    if not (line and least_pitch and line.reach(_PIECE) * size < NARROW):
        return None
    # A load reaches up to a piece beyond the bytes it takes. Cells at both ends of the line are
    # left out, so that it stays inside the source.
    margin = ceil_div(_PIECE - size, least_pitch)
    cells = _PIECE // math.gcd(line.size * size, _PIECE)
    periods = (line.cells - 2 * margin) // cells
    if periods < 1:
        return None
    terms = _terms(line, cells)
    pieces = cells * line.size * size // _PIECE
    batch = ceil_div(_BYTES_PER_ITEM, pieces * _PIECE)
    out_offset = (line.out_offset + margin * line.size) * size
    value = as_long(repeated(job.moves[0].constant, size))
    lines = [field * size for field in line.lines(margin, cells)]
    plan = longs(periods, batch, pieces, len(terms), out_offset, value, len(job.moves), *lines)
    program, items = Program.of("blends", 1), ceil_div(periods, batch)
    launch = Launch(program, items, rows.GROUP, all_sources(job.moves), (terms,), plan)
    stop = margin + periods * cells
    return [launch, *line.leftovers(0, margin), *line.leftovers(stop, line.cells)]


def _suits(job: Job, on_gpu: bool) -> bool:
    """With very short rows a piece takes many loads, where tiles take a few shuffles.

    Tiles also write a large output past the cache.
    """
    if on_gpu or (row := row_bytes(job)) >= _SHORT_ROW_BYTES:
        return False
    return (row >= _PIECE // 2 and not rows.streams(job)) or not suits_cpu(job)


BLENDS = Variant("blends", _launches, _suits)
