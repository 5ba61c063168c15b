"""Tiles on a GPU: through local memory, in aligned 16-byte pieces on both sides."""

from functools import partial
from typing import NamedTuple

import numpy as np

from padcheck.device.opencl.gaps import SECTOR, leave_gaps, written_run
from padcheck.device.opencl.launch import Program, Variant
from padcheck.device.opencl.tile_groups import Group
from padcheck.device.opencl.tile_rules import suits_gpu
from padcheck.device.opencl.tile_shape import shortest_run, tile_shape
from padcheck.device.opencl.tile_table import Table, TileKernel, entries, tile_launches
from padcheck.device.opencl.tiling import CONSTANT, PIECE, Kind, Places, Tiling
from padcheck.reference.dtypes import Array


class _Size(NamedTuple):
    """GROUP, BATCH and TILES of kernels/tiles.cl."""

    items: int
    batch: int
    tiles: int

    @property
    def room(self) -> int:
        return self.items * self.batch * PIECE


# Small tiles have small tables, but a transpose needs a large tile for long runs.
_SMALL, _LARGE = _Size(128, 1, 8), _Size(256, 3, 2)
_LONG_RUN_BYTES = 128
# The ends of longer runs between gaps are too few to be worth a fetch.
_MAX_FETCHED_RUN_BYTES = 1024
_RECORD_BYTES = 3 << 10

# These are also in kernels/tiles.cl.
_WORD, _WORDS = 4, 4
_SECOND_HALF = 128
_RUN = np.dtype(
    [("start", "i8"), ("staged", "u2"), ("length", "u2"), ("owned", "u2"), ("has_head", "u2")]
)

_BANKS = 32
_BANK_PIECES = _BANKS * _WORD // PIECE
# The last changes nothing.
_SKEWS = np.arange(3, 11)
_SAMPLED_READS = 16


def _skewed(picks: Array, skew: Array | int) -> Array:
    """Where the bytes of the loaded pieces lie in local memory."""
    return np.asarray(picks ^ (picks // PIECE >> skew) % _BANK_PIECES * PIECE)


def _bank_turns(picks: Array) -> Array:
    """For each skew, how many turns a warp needs for a pick. A row of `picks` is a work-item's."""
    warps, turn = len(picks) // _BANKS, np.arange(_SAMPLED_READS)
    if not warps:
        return np.zeros(len(_SKEWS))
    by_warp = picks[: warps * _BANKS].reshape(warps, _BANKS, -1)
    sample = by_warp[turn * warps // _SAMPLED_READS, :, turn % by_warp.shape[2]]
    words = np.sort(_skewed(sample, _SKEWS[:, None, None]) // _WORD)
    is_new = np.diff(words, prepend=-1) != 0  # those that read one word are served together
    in_bank = (words[..., None] % _BANKS == np.arange(_BANKS)) & is_new[..., None]
    return np.asarray(in_bank.sum(axis=2).max(axis=2).mean(axis=1))


def _picks(kind: Kind, itemsize: int, left: Array, constant_at: int) -> tuple[list[int], Array]:
    """The width, skew and swaps, and the table. `left` has each piece's bytes to its run's end."""
    width, wide = kind.widened(itemsize, _WORD)
    picks = np.full((len(left), PIECE // width), constant_at)
    picks[np.arange(0, PIECE, width) < left[:, None]] = wide
    picks[picks == CONSTANT] = constant_at
    # An 8-byte element is picked as two words.
    words = (picks[..., None] + np.arange(0, width, _WORD)).reshape(len(left), _WORDS, -1)
    items = np.arange(len(left))[:, None]
    orders = words, words[items, np.arange(_WORDS) ^ items // _BANK_PIECES % _WORDS]
    swaps, skew = divmod(int(np.argmin([_bank_turns(order) for order in orders])), len(_SKEWS))
    places = _skewed(orders[swaps], _SKEWS[skew])
    # The places of a piece fill one vector, or for bytes two.
    places = places.astype(np.uint16 if width < _WORD else np.uint32)
    table = places.reshape(len(left), -1, PIECE // places.itemsize).swapaxes(0, 1)
    return [width, _SKEWS[skew], swaps], table


def _reach(kind: Kind, operand: int) -> tuple[int, int, int]:
    read = kind.loads.offsets[kind.loads.operands == operand]
    if len(read):
        return read[0], read[-1], 0
    is_written = kind.runs.operands == operand
    starts = kind.runs.offsets[is_written]
    if not len(starts):
        return 0, 0, 0
    odd = np.bitwise_or.reduce(starts - starts[0] | kind.lengths[is_written])
    # Tiles that overlap must all divide their runs by the sector.
    return starts[0], starts[-1], 1 if kind.shared or kind.follows_overlap else odd


def _fields(
    constant_at: int, fetches: bool, tiling: Tiling, kind: Kind, table: Table, grid: Table
) -> list[int]:
    run, done = kind.output_pieces()
    left, half = kind.lengths[run] - done, done % SECTOR
    limit = left + half - max(SECTOR - 1, kind.shared)
    extra = np.minimum(np.maximum(limit, 0), SECTOR) | half // PIECE * _SECOND_HALF
    stores = entries(Places(kind.runs.operands[run], kind.runs.offsets[run] + done), extra)

    runs = np.empty(len(kind.lengths), _RUN)
    runs["start"], runs["staged"] = entries(kind.runs), np.flatnonzero(done == 0) * PIECE
    runs["length"], runs["owned"] = kind.lengths, kind.lengths - kind.shared
    runs["has_head"] = not kind.follows_overlap
    has_ends = not kind.follows_overlap or kind.shared < SECTOR - tiling.itemsize

    way, picks = _picks(kind, tiling.itemsize, left, constant_at)
    reaches = [field for operand in range(len(tiling.operands)) for field in _reach(kind, operand)]
    counts = [len(kind.loads.offsets), len(stores)]
    counts += len(runs) if has_ends else 0, len(runs) if fetches else 0
    arrays = map(table.add, (entries(kind.loads), picks, stores, runs))
    return [*counts, *way, grid.add(reaches), *arrays]


def _kernel_for(group: Group, itemsize: int) -> TileKernel:
    elements = _SMALL.room // itemsize
    run = shortest_run(group, tile_shape(group, elements, itemsize))
    is_long = run * itemsize >= _LONG_RUN_BYTES and 2 * group.uncut_size <= elements
    size = _SMALL if is_long else _LARGE
    program = Program.of("tiles", 1, GROUP=size.items, BATCH=size.batch, TILES=size.tiles)
    is_short = written_run(group.moves[0]) * itemsize < _MAX_FETCHED_RUN_BYTES
    fields = partial(_fields, size.room, is_short and leave_gaps(group.moves))
    local_bytes = size.room * size.tiles + _RECORD_BYTES
    return TileKernel(program, size.items, size.room, local_bytes, SECTOR, fields, size.tiles)


TILES = Variant(
    "tiles",
    partial(tile_launches, _kernel_for),
    lambda job, on_gpu: on_gpu and suits_gpu(job),
    is_costly=True,
)
