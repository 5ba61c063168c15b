"""Gather and scatter: by the element for any strides, in pieces on a GPU and by rows on a CPU."""

import math

from padcheck.device.move import Job
from padcheck.device.opencl import pieces, rows
from padcheck.device.opencl.batch import BATCH, batch_of
from padcheck.device.opencl.index_walk import UNIT, IndexWalk
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div, divider, longs

_GROUP = 128
_CPU_BYTES_PER_ITEM = 32 << 10


def _by_element(job: Job) -> list[Launch] | None:
    if job.indexed is None:
        return None
    walk = IndexWalk.of(job.indexed)
    axes = list(reversed(walk.axes))
    batch = batch_of([axis.extent for axis in axes], range(len(axes)))
    whole = axes[batch.axis]
    axes[batch.axis] = whole._replace(extent=batch.steps)
    firsts, strides = walk.over(axes[::-1]), whole.times(batch.steps)[1:]
    gaps = walk.gaps(job.itemsize)
    plan = longs(firsts.size, *batch.fields(), *strides, *gaps, *firsts.fields())
    program = Program.of("indexed", job.itemsize, BATCH=BATCH)
    return [Launch(program, firsts.size, _GROUP, (0, 1), (), plan)]


def _in_pieces(job: Job) -> list[Launch] | None:
    if job.indexed is None:
        return None
    walk = IndexWalk.of(job.indexed)
    row, outer = walk.axes[0], walk.over(walk.axes[1:])
    if not row.is_row or row.extent * job.itemsize < pieces.PIECE_BYTES:
        return None
    slots = pieces.slot_count(row.extent, 0, job.itemsize)
    items = outer.size * slots
    fetches, *_ = walk.gaps(job.itemsize)
    plan = longs(items, *divider(slots), row.extent, fetches, *outer.fields())
    defines = pieces.DEFINES | {"BATCH": pieces.batch_for(row.extent * job.itemsize)}
    program = Program.of("indexed_pieces", job.itemsize, **defines)
    return [Launch(program, items, pieces.GROUP, (0, 1), (), plan)]


def _by_rows(job: Job) -> list[Launch] | None:
    if job.indexed is None:
        return None
    walk = IndexWalk.of(job.indexed)
    row, outer = walk.axes[0], walk.over(walk.axes[1:] or [UNIT])
    span = _CPU_BYTES_PER_ITEM // job.itemsize
    spans, batch = ceil_div(row.extent, span), max(span // row.extent, 1)
    items = ceil_div(outer.size, batch) * spans
    plan = longs(rows.streams(job), outer.size, batch, span, *divider(spans), *row, *outer.fields())
    return [Launch(Program.of("indexed_rows", job.itemsize), items, rows.GROUP, (0, 1), (), plan)]


def _suits_pieces(job: Job, on_gpu: bool) -> bool:
    """A row of up to two pieces has mostly loose ends, unless it is aligned."""
    if not on_gpu or job.indexed is None:
        return False
    walk, lanes = IndexWalk.of(job.indexed), pieces.PIECE_BYTES // job.itemsize
    row, *outer = walk.axes
    steps = [step for axis in outer for step in (axis.picked, axis.table)]
    is_aligned = math.gcd(row.extent, walk.step, *walk.offsets[:2], *steps) % lanes == 0
    return is_aligned or row.extent > 2 * lanes


INDEXED_PIECES = Variant("indexed_pieces", _in_pieces, _suits_pieces)
INDEXED_ROWS = Variant("indexed_rows", _by_rows, lambda job, on_gpu: not on_gpu)
INDEXED = Variant("indexed", _by_element, lambda job, on_gpu: True)
