"""Tiles on a CPU: through a buffer that stays in the cache, with vector shuffles where they pay."""

from __future__ import annotations

import numpy as np

from padcheck.device.move import Job
from padcheck.device.opencl import rows
from padcheck.device.opencl.launch import Launch, Program, Variant
from padcheck.device.opencl.tile_rules import suits_cpu
from padcheck.device.opencl.tile_table import OFFSET_BIT, Table, TileKernel, entries, tile_launches
from padcheck.device.opencl.tiling import CONSTANT, PIECE, Kind, Places, Tiling
from padcheck.reference.dtypes import Array

_ROOM = (32 << 10) - PIECE
_WIDEST = 8
_TAKEN = 0x80
_DONE = 1 << 30


def _runs(starts: Array, lengths: Array) -> Array:
    return np.column_stack([starts, lengths])


def _load_runs(loads: Places) -> Array:
    pieces = entries(loads)
    follows = pieces[1:] - pieces[:-1] == PIECE << OFFSET_BIT
    firsts = np.flatnonzero(np.concatenate([[True], ~follows])[: len(pieces)])
    return _runs(pieces[firsts], (np.append(firsts[1:], len(pieces)) - firsts) * PIECE)


def _terms(kind: Kind, itemsize: int, most: int) -> tuple[Array, Array] | None:
    """For each piece of the output: where its loads start, and their masks. None if over `most`."""
    if kind.lengths.min() < PIECE:
        return None
    run, done = kind.output_pieces()
    starts = (kind.lengths.cumsum() - kind.lengths)[run] + np.minimum(
        done, kind.lengths[run] - PIECE
    )
    # A column for each piece, so that numpy's inner loops are long.
    lanes = np.arange(PIECE)[:, None]
    picks = kind.picks[(starts + lanes) // itemsize]
    left = np.where(picks == CONSTANT, _DONE, picks + lanes % itemsize)
    loads: list[Array] = []
    masks: list[Array] = []
    while (lowest := left.min(axis=0)).min() < _DONE or not loads:
        if len(loads) == most:
            return None
        lowest %= _DONE
        taken = left - lowest < PIECE
        loads.append(lowest)
        masks.append(np.where(taken, left - lowest + _TAKEN, 0).T)
        left[taken] = _DONE
    return np.stack(loads, 1).astype(np.uint16), np.stack(masks, 1).astype(np.uint8)


def _fields(tiling: Tiling, kind: Kind, table: Table, grid: Table) -> list[int]:
    width, picks = kind.widened(tiling.itemsize, _WIDEST)
    # A term costs about as much as two single picks.
    if terms := _terms(kind, tiling.itemsize, PIECE // width // 2):
        count, (picks, masks) = terms[0].shape[1], terms
    else:
        constant_at = len(kind.loads.offsets) * PIECE
        picks = np.where(picks == CONSTANT, constant_at, picks).astype(np.uint16)
        count, masks = 0, np.empty(0)
    loads, runs = _load_runs(kind.loads), _runs(entries(kind.runs), kind.lengths)
    return [len(loads), len(runs), count, width, *map(table.add, (loads, runs, picks, masks))]


def _launches(job: Job) -> list[Launch] | None:
    program = Program.of("cache_tiles", 1, ROOM=_ROOM)
    return tile_launches(TileKernel(program, rows.GROUP, _ROOM, _ROOM + PIECE, 1, _fields), job)


CACHE_TILES = Variant("cache_tiles", _launches, lambda job, on_gpu: not on_gpu and suits_cpu(job))
