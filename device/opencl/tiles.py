"""Tiles on a GPU: through local memory, in aligned 16-byte pieces on both sides."""

from functools import partial

import numpy as np

from padcheck.device.opencl.gaps import SECTOR, leave_gaps, written_run
from padcheck.device.opencl.launch import Program, Variant
from padcheck.device.opencl.tile_groups import Group
from padcheck.device.opencl.tile_rules import suits_gpu
from padcheck.device.opencl.tile_shape import shortest_run, tile_shape
from padcheck.device.opencl.tile_table import Table, TileKernel, entries, tile_launches
from padcheck.device.opencl.tiling import CONSTANT, PIECE, Kind, Places, Tiling
from padcheck.reference.dtypes import Array

# Pieces for each work-item.
_BATCH = 4
# Tiles for each work-group. More pay only where a tile has little to load.
_TILES, _TILES_THAT_REPEAT = 2, 4
# The ends of longer runs between gaps are too few to be worth a fetch.
_MAX_FETCHED_RUN_BYTES = 1024
_SMALL_GROUP, _LARGE_GROUP = 128, 256
_LONG_RUN_BYTES = 512
_RECORD_BYTES = 2 << 10

# These are also in kernels/tiles.cl.
_WORD = 4
_SECOND_HALF = 128
_RUN = np.dtype(
    [("start", "i8"), ("staged", "u2"), ("length", "u2"), ("owned", "u2"), ("has_head", "u2")]
)

_BANKS = 32
_SKEWS = np.arange(1, 11)
_USUAL_SKEW = 3
_MIN_WARPS, _SAMPLED_READS = 4, 16


def _spread(picks: Array, skew: Array | int) -> Array:
    """Where bytes lie in local memory, which has a spare word after every 2^`skew` pieces."""
    return np.asarray(picks + (picks // PIECE >> skew) * _WORD)


def _best_skew(picks: Array) -> int:
    """The one with which the work-items of a warp meet least in a bank.

    `picks` has, for each work-item's piece, the places that it reads in turn.
    """
    warps, reads = len(picks) // _BANKS, picks.shape[1]
    if warps < _MIN_WARPS:
        return _USUAL_SKEW
    turn = np.arange(_SAMPLED_READS)
    by_warp = picks[: warps * _BANKS].reshape(warps, _BANKS, reads)
    sample = by_warp[turn * warps // _SAMPLED_READS, :, turn % reads]
    words = np.sort(_spread(sample, _SKEWS[:, None, None]) // _WORD)
    is_new = np.diff(words, prepend=-1) != 0  # those that read one word are served together
    in_bank = (words[..., None] % _BANKS == np.arange(_BANKS)) & is_new[..., None]
    turns = in_bank.sum(axis=2).max(axis=2).mean(axis=1)
    # The four words of a loaded piece are put there in one turn each only with the usual skew.
    putting = 4 * 2 ** np.minimum(abs(_SKEWS - _USUAL_SKEW), 2)
    return int(_SKEWS[(reads * turns + putting).argmin()])


def _picks(kind: Kind, itemsize: int, left: Array, constant_at: int) -> tuple[int, int, Array]:
    """The width, the skew and the table. `left` has the bytes from each piece to its run's end."""
    width, wide = kind.widened(itemsize, _WORD)
    picks = np.full((len(left), PIECE // width), CONSTANT)
    picks[np.arange(0, PIECE, width) < left[:, None]] = wide
    # An 8-byte element is picked as two words.
    halves = np.arange(0, width, _WORD)
    skew = _best_skew((picks[..., None] + halves).reshape(len(left), -1))
    places = np.where(picks == CONSTANT, constant_at, _spread(picks, skew))[..., None] + halves
    # The places of a piece fill one vector, or for bytes two.
    places = places.astype(np.uint16 if width < _WORD else np.uint32)
    return width, skew, places.reshape(len(left), -1, PIECE // places.itemsize).swapaxes(0, 1)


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

    width, skew, picks = _picks(kind, tiling.itemsize, left, constant_at)
    reaches = [field for operand in range(len(tiling.operands)) for field in _reach(kind, operand)]
    counts = [len(kind.loads.offsets), len(stores)]
    counts += len(runs) if has_ends else 0, len(runs) if fetches else 0
    arrays = map(table.add, (entries(kind.loads), picks, stores, runs))
    return [*counts, width, skew, grid.add(reaches), *arrays]


def _group_size(group: Group, itemsize: int) -> int:
    """Small groups wait less at barriers, but a transpose needs a large tile for long runs."""
    elements = _SMALL_GROUP * _BATCH * PIECE // itemsize
    run = shortest_run(group, tile_shape(group, elements, itemsize))
    is_long = run * itemsize >= _LONG_RUN_BYTES
    return _SMALL_GROUP if is_long and 4 * group.uncut_size <= elements else _LARGE_GROUP


def _repeats_its_source(group: Group) -> bool:
    """Whether it writes at least twice as much as it can read."""
    reaches = {move.source: move.read.reach for move in group.moves}.values()
    return sum(move.size for move in group.moves) >= 2 * sum(high - low for low, high in reaches)


def _kernel_for(group: Group, itemsize: int) -> TileKernel:
    items = _group_size(group, itemsize)
    program, room = Program.of("tiles", 1, GROUP=items, BATCH=_BATCH), items * _BATCH * PIECE
    spread = room * 9 // 8
    is_short = written_run(group.moves[0]) * itemsize < _MAX_FETCHED_RUN_BYTES
    fields = partial(_fields, spread, is_short and leave_gaps(group.moves))
    tiles = _TILES_THAT_REPEAT if _repeats_its_source(group) else _TILES
    return TileKernel(program, items, room, spread + _RECORD_BYTES, SECTOR, fields, tiles)


TILES = Variant(
    "tiles",
    partial(tile_launches, _kernel_for),
    lambda job, on_gpu: on_gpu and suits_gpu(job),
    is_costly=True,
)
