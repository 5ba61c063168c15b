"""The output of a tile on a CPU, as short runs that are each picked or blended from its buffer.

Reading a table takes the same way into the first-level cache as the tensors do, and waits behind
them. So runs that are alike share their tables, which then stay there.
"""

import itertools
from typing import NamedTuple

import numpy as np

from padcheck.device.opencl.tile_table import Table, entries
from padcheck.device.opencl.tiling import CONSTANT, PIECE, Kind, Places
from padcheck.reference.dtypes import Array

CACHE_LINE = 64
# Longer runs are cut, so that the next tile is fetched a few lines at a time.
MAX_RUN_BYTES = 1152
_CUT_BYTES = np.arange(512, MAX_RUN_BYTES - CACHE_LINE + 1, PIECE)
_SAMPLES = 96
# By the width of a pick. With more terms than this, a piece is picked faster.
_MAX_TERMS = {1: 9, 2: 5, 4: 3, 8: 1}
_TAKEN = 0x80
_DONE = 1 << 30


class Runs(NamedTuple):
    """The kernel's Run records. With no `terms`, each element has a pick."""

    records: Array
    terms: int


def whole_runs(kind: Kind) -> Runs:
    """For a buffer that is in the output's order already."""
    starts = kind.lengths.cumsum() - kind.lengths
    return Runs(_records(entries(kind.runs), kind.lengths, starts, 0, 0), 0)


def picked_runs(kind: Kind, width: int, picks: Array, table: Table) -> Runs:
    """`picks` are those of `kind` at that `width`."""
    kind, continued = _cut(kind, _period(kind, width, picks))
    if terms := _terms(kind, width, picks):
        picks, masks = terms
        count, counts = picks.shape[1], -(-kind.lengths // PIECE)
        mask_tables: Array | int = _shared(masks, counts, table)
    else:
        constant_at = len(kind.loads.offsets) * PIECE
        picks = np.where(picks == CONSTANT, constant_at, picks)[:, None]
        count, counts, mask_tables = 0, kind.lengths // width, 0
    bases = np.minimum.reduceat(picks.min(axis=1), counts.cumsum() - counts)
    pick_tables = _shared((picks - bases.repeat(counts)[:, None]).astype(np.uint16), counts, table)
    starts = entries(kind.runs, continued)
    return Runs(_records(starts, kind.lengths, bases, pick_tables, mask_tables), count)


def _records(starts: Array, *fields: Array | int) -> Array:
    ints = np.column_stack(np.broadcast_arrays(*fields)).astype(np.int32)
    return np.column_stack([starts, ints.view(np.int64)])


def _period(kind: Kind, width: int, picks: Array) -> int:
    """The length to cut runs at: one after which the picks repeat, if there is any."""
    longest = kind.lengths.argmax()
    samples = kind.lengths[:longest].sum() // width + np.arange(_SAMPLES)
    steps = _CUT_BYTES[:, None] // width
    first, second, third = (picks.take(samples + n * steps, mode="clip") for n in range(3))
    return int(_CUT_BYTES[(third - second == second - first).sum(axis=1).argmax()])


def _cut(kind: Kind, length: int) -> tuple[Kind, Array]:
    """Also, which runs the next one continues. A rest of less than a line is not cut off."""
    counts = np.maximum((kind.lengths - CACHE_LINE) // length + 1, 1)
    run = np.repeat(np.arange(len(counts)), counts)
    done = (np.arange(len(run)) - (counts.cumsum() - counts)[run]) * length
    left = kind.lengths[run] - done
    continued = left >= length + CACHE_LINE
    starts = Places(kind.runs.operands[run], kind.runs.offsets[run] + done)
    return kind._replace(runs=starts, lengths=np.where(continued, length, left)), continued


def _terms(kind: Kind, width: int, picks: Array) -> tuple[Array, Array] | None:
    """For each piece of the output: where its loads start, and their masks. None if too many."""
    run, done = kind.output_pieces()
    # A column for each piece, so that numpy's inner loops are long.
    lanes = np.arange(PIECE)[:, None]
    starts = (kind.lengths.cumsum() - kind.lengths)[run] + done
    picks = picks.take((starts + lanes) // width, mode="clip")
    is_wanted = (picks != CONSTANT) & (done + lanes < kind.lengths[run])
    left = np.where(is_wanted, picks + lanes % width, _DONE).astype(np.int32)
    loads: list[Array] = []
    masks: list[Array] = []
    while (lowest := left.min(axis=0)).min() < _DONE or not loads:
        if len(loads) == _MAX_TERMS[width]:
            return None
        # A term that takes nothing loads near the others, so that runs stay alike.
        lowest = np.where(lowest < _DONE, lowest, loads[0] if loads else 0)
        taken = left - lowest < PIECE
        loads.append(lowest)
        masks.append(np.where(taken, left - lowest + _TAKEN, 0).astype(np.uint8).T)
        left[taken] = _DONE
    return np.stack(loads, 1), np.stack(masks, 1)


def _shared(rows: Array, counts: Array, table: Table) -> Array:
    """Adds the `counts` rows of each run to the table, equal ones only once, and says where."""
    content, bounds = rows.tobytes(), np.append(0, counts.cumsum()) * rows[0].nbytes
    parts = [content[start:stop] for start, stop in itertools.pairwise(bounds.tolist())]
    distinct = dict.fromkeys(parts)
    first = table.add(np.frombuffer(b"".join(distinct), np.uint8))
    places = dict(
        zip(distinct, itertools.accumulate(map(len, distinct), initial=first), strict=False)
    )
    return np.array([places[part] for part in parts])
