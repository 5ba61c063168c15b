"""Tiles on a CPU: through a buffer that stays in the cache, with vector shuffles where they pay."""

from functools import partial

import numpy as np

from padcheck.device.move import Job
from padcheck.device.opencl import rows
from padcheck.device.opencl.cache_runs import CACHE_LINE, MAX_RUN_BYTES, picked_runs, whole_runs
from padcheck.device.opencl.cache_squares import squares_of
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div
from padcheck.device.opencl.tile_groups import Group
from padcheck.device.opencl.tile_rules import suits_cpu
from padcheck.device.opencl.tile_table import OFFSET_BIT, Table, TileKernel, entries, tile_launches
from padcheck.device.opencl.tiling import PIECE, Kind, Places, Tiling
from padcheck.reference.dtypes import Array

# Half of a first-level cache.
_ROOM = 16 << 10
# A run, the start of a line before it, and the rest of a line after it.
_STAGE = MAX_RUN_BYTES + 2 * CACHE_LINE
_LOCAL_BYTES = _ROOM + CACHE_LINE + _STAGE
_WIDEST = 8


def _joined(places: Places) -> Array:
    """The Entry and the length of each run of pieces."""
    pieces = entries(places)
    follows = pieces[1:] - pieces[:-1] == PIECE << OFFSET_BIT
    firsts = np.flatnonzero(np.concatenate([[True], ~follows])[: len(pieces)])
    return np.column_stack([pieces[firsts], (np.append(firsts[1:], len(pieces)) - firsts) * PIECE])


def _lines(kind: Kind, streams: bool) -> Array:
    """An Entry in each cache line that a tile reads, and that it writes unless it `streams`."""
    runs = _joined(kind.loads)
    if not streams:
        runs = np.concatenate([runs, np.column_stack([entries(kind.runs), kind.lengths])])
    starts, lengths = runs.T
    # Tiles lie differently in their lines, so the last byte of a run may be in one more.
    counts = -(-lengths // CACHE_LINE) + (lengths > CACHE_LINE // 2)
    run = np.repeat(np.arange(len(counts)), counts)
    done = (np.arange(len(run)) - (counts.cumsum() - counts)[run]) * CACHE_LINE
    return np.asarray(starts[run] + (np.minimum(done, lengths[run] - 1) << OFFSET_BIT))


def _fields(streams: bool, tiling: Tiling, kind: Kind, table: Table, grid: Table) -> list[int]:
    width, picks = kind.widened(tiling.itemsize, _WIDEST)
    if squares := squares_of(kind, width, picks):
        (loads, bands), runs, steps = squares, whole_runs(kind), squares.turns
    else:
        loads, bands, steps = _joined(kind.loads), np.empty(0), 0
        runs = picked_runs(kind, width, picks, table)
    lines, steps = _lines(kind, streams), steps + len(runs.records)
    ahead = ceil_div(len(lines), steps)
    lines = np.append(lines, lines[-1:].repeat(ahead * steps - len(lines)))
    counts = len(loads), len(bands), len(runs.records), runs.terms
    return [streams, *counts, width, ahead, *map(table.add, (loads, bands, runs.records, lines))]


def _kernel_for(streams: bool, group: Group, itemsize: int) -> TileKernel:
    program = Program.of("cache_tiles", 1, ROOM=_ROOM, STAGE=_STAGE)
    return TileKernel(program, rows.GROUP, _ROOM, _LOCAL_BYTES, 1, partial(_fields, streams))


def _launches(job: Job) -> list[Launch] | None:
    return tile_launches(partial(_kernel_for, rows.streams(job)), job)


CACHE_TILES = Variant(
    "cache_tiles", _launches, lambda job, on_gpu: not on_gpu and suits_cpu(job), is_costly=True
)
