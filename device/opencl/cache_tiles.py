"""Tiles on a CPU: through a buffer that stays in the cache, with vector shuffles where they pay."""

from __future__ import annotations

from functools import partial

import numpy as np

from padcheck.device.opencl import rows
from padcheck.device.opencl.launch import Program, Variant
from padcheck.device.opencl.tile_groups import Group
from padcheck.device.opencl.tile_rules import suits_cpu
from padcheck.device.opencl.tile_table import OFFSET_BIT, Table, TileKernel, entries, tile_launches
from padcheck.device.opencl.tiling import CONSTANT, PIECE, Kind, Places, Tiling
from padcheck.reference.dtypes import Array

_ROOM = (32 << 10) - PIECE
_WIDEST = 8
_MOST_TERMS = 4
_CACHE_LINE = 64
# Longer runs are cut, so that the next tile is fetched a few lines at a time.
_RUN_BYTES = 1024
_TAKEN = 0x80
_DONE = 1 << 30


def _runs(starts: Array, lengths: Array) -> Array:
    return np.column_stack([starts, lengths])


def _load_runs(loads: Places) -> Array:
    pieces = entries(loads)
    follows = pieces[1:] - pieces[:-1] == PIECE << OFFSET_BIT
    firsts = np.flatnonzero(np.concatenate([[True], ~follows])[: len(pieces)])
    return _runs(pieces[firsts], (np.append(firsts[1:], len(pieces)) - firsts) * PIECE)


def _in_short_runs(kind: Kind) -> Kind:
    """The last part of a run takes its rest, so no part is shorter than it need be."""
    counts = np.maximum(kind.lengths // _RUN_BYTES, 1)
    run = np.repeat(np.arange(len(counts)), counts)
    done = (np.arange(len(run)) - (counts.cumsum() - counts)[run]) * _RUN_BYTES
    left = kind.lengths[run] - done
    starts = Places(kind.runs.operands[run], kind.runs.offsets[run] + done)
    return kind._replace(runs=starts, lengths=np.where(left < 2 * _RUN_BYTES, left, _RUN_BYTES))


def _lines(kind: Kind) -> Array:
    """An entry for each cache line that the tile touches: as many for each of its runs."""
    run, done = kind.output_pieces()
    written = Places(kind.runs.operands[run], kind.runs.offsets[run] + done)
    pieces = np.concatenate([entries(kind.loads), entries(written)])
    lines = pieces & ~(_CACHE_LINE - 1 << OFFSET_BIT)
    wanted = pieces[np.concatenate([[True], lines[1:] != lines[:-1]])]
    return np.append(wanted, wanted[:1].repeat(-len(wanted) % len(kind.lengths)))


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
    kind = _in_short_runs(kind)
    width, picks = kind.widened(tiling.itemsize, _WIDEST)
    # A term costs a little more than a single pick.
    if terms := _terms(kind, tiling.itemsize, min(PIECE // width - 1, _MOST_TERMS)):
        count, (picks, masks) = terms[0].shape[1], terms
    else:
        constant_at = len(kind.loads.offsets) * PIECE
        picks = np.where(picks == CONSTANT, constant_at, picks).astype(np.uint16)
        count, masks = 0, np.empty(0)
    loads, runs = _load_runs(kind.loads), _runs(entries(kind.runs), kind.lengths)
    lines = _lines(kind)
    arrays = map(table.add, (loads, runs, picks, masks, lines))
    return [len(loads), len(runs), count, width, len(lines) // len(runs), *arrays]


def _kernel_for(group: Group, itemsize: int) -> TileKernel:
    """Making a table takes a hundred bytes for each element, so tiles of bytes are smaller."""
    room = _ROOM if itemsize > 1 else _ROOM // 4
    program = Program.of("cache_tiles", 1, ROOM=_ROOM)
    return TileKernel(program, rows.GROUP, room, _ROOM + PIECE, 1, _fields)


CACHE_TILES = Variant(
    "cache_tiles",
    partial(tile_launches, _kernel_for),
    lambda job, on_gpu: not on_gpu and suits_cpu(job),
    is_costly=True,
)
