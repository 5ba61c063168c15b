"""Tiles on a GPU: through local memory, in aligned 16-byte pieces on both sides."""

from __future__ import annotations

from functools import partial

import numpy as np

from padcheck.device.move import Job
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div
from padcheck.device.opencl.tile_groups import groups_of
from padcheck.device.opencl.tile_table import Table, entries, tile_launch
from padcheck.device.opencl.tiling import CONSTANT, PIECE, Kind, Places, tiling_of
from padcheck.reference.dtypes import Array

_GROUP = 256
# Pieces for each work-item.
_BATCH = 4
_J = 8
_S = 0
_P = 1
_BANKS = 32

_SKEWS = np.arange(1, 11)
_USUAL_SKEW = 3
_SAMPLED_WARPS = 16


def _spread(picks: Array, skew: Array | int) -> Array:
    """Where bytes lie in local memory, which has a spare word after every 2^`skew` pieces."""
    return np.where(
        picks == CONSTANT, _GROUP * _BATCH * PIECE * 9 // 8, picks + (picks // PIECE >> skew) * 4
    )


def _best_skew(picks: Array, lanes: int) -> int:
    """The one with which neighbouring work-items meet least in a bank."""
    warps = picks.reshape(-1, _BANKS, lanes)[:, :, 0]
    if len(warps) < _SAMPLED_WARPS:
        return _USUAL_SKEW
    sample = warps[np.linspace(0, len(warps) - 1, _SAMPLED_WARPS).astype(int)]
    words = np.sort(_spread(sample, _SKEWS[:, None, None]) // 4)
    is_new = np.diff(words, prepend=-1) != 0  # those that read one word are served together
    in_bank = (words[..., None] % _BANKS == np.arange(_BANKS)) & is_new[..., None]
    turns = in_bank.sum(axis=2).max(axis=2).mean(axis=1)
    # The loaded pieces are written in one turn only with the usual skew.
    writing = 2 ** np.minimum(abs(_SKEWS - _USUAL_SKEW), 2)
    return int(_SKEWS[(lanes * turns + writing).argmin()])


def _fields(itemsize: int, kind: Kind, table: Table) -> list[int]:
    counts = -(-kind.lengths // PIECE)
    firsts = counts.cumsum() - counts
    run = np.repeat(np.arange(len(counts)), counts)
    done = (np.arange(len(run)) - firsts[run]) * PIECE
    left = np.minimum(kind.lengths[run] - done, 2 * PIECE)
    stores = entries(Places(kind.runs.operands[run], kind.runs.offsets[run] + done), left)
    runs = np.column_stack([entries(kind.runs), firsts * PIECE | kind.lengths << 32])

    picks = np.full((ceil_div(len(run), _BANKS) * _BANKS, PIECE // itemsize), CONSTANT)
    picks[: len(run)][np.arange(0, PIECE, itemsize) < left[:, None]] = kind.picks
    # An 8-byte element moves as two words.
    halves = np.arange(0, itemsize, 4)
    words = np.where(picks[..., None] == CONSTANT, CONSTANT, picks[..., None] + halves)
    skew = _best_skew(words, max(4 // itemsize, 1))
    placed = _spread(picks, skew)[..., None] + halves
    placed = placed.astype(np.uint16 if itemsize < 4 else np.uint32).reshape(
        -1, 4, _BANKS, max(4 // itemsize, 1)
    )
    # A work-item finds the places for its four words together, in one vector or two.
    vectors = placed.swapaxes(1, 2).reshape(len(picks), -1, PIECE // placed.itemsize).swapaxes(0, 1)

    arrays = map(table.add, (entries(kind.loads), vectors, stores, runs))
    return [len(kind.loads.offsets), len(stores), len(runs), skew, *arrays]


def _launches(job: Job) -> list[Launch] | None:
    size, launches = job.itemsize, []
    if any(move.requantization for move in job.moves):
        return None
    for group in groups_of(job):
        elements = min(
            _GROUP * _BATCH * PIECE // size,
            max(sum(m.size for m in group.moves) // 3, group.uncut_size),
        )
        tiling = tiling_of(group, size, elements, _GROUP * _BATCH * PIECE)
        if tiling is None:
            return None
        launches.append(
            tile_launch(
                Program.of(
                    "tiles", 1, GROUP=_GROUP, BATCH=_BATCH, P=_P, ITEMSIZE=_S * min(size, 4)
                ),
                tiling,
                _GROUP,
                _J,
                partial(_fields, size),
            )
        )
    return launches


TILES = Variant("tiles", _launches, lambda job, on_gpu: on_gpu)
