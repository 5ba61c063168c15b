"""Long rows on a CPU: each work-item copies whole rows, or a long span of one, in wide moves."""

from __future__ import annotations

from functools import partial

from padcheck.device.move import Job, Move
from padcheck.device.opencl.elements import each_move
from padcheck.device.opencl.launch import Launch, Variant, ceil_div, divider, longs, move_launch
from padcheck.device.opencl.row_form import Rows, rows_of

_BYTES_PER_ITEM = 32 << 10
_MOST_ROWS_PER_ITEM = 64
_NEAR_BYTES = 256
_MOST_BYTES_AHEAD = 2048
# One size for all launches, because PoCL compiles a kernel again for each.
GROUP = 1


def _ahead(form: Rows, itemsize: int) -> int:
    """The processor foresees the next row only if it follows closely."""
    if not form.outer or not form.axis.is_contiguous:
        return 0
    gap = max(abs(form.outer[-1].out_stride), abs(form.outer[-1].stride)) - form.length
    return min(form.length, _MOST_BYTES_AHEAD // itemsize) if gap * itemsize > _NEAR_BYTES else 0


def _launch(move: Move, itemsize: int) -> Launch | None:
    form = rows_of(move, itemsize)
    if form is None:
        return None
    span = _BYTES_PER_ITEM // itemsize
    spans = ceil_div(form.length, span)
    batch = min(max(span // form.length, 1), _MOST_ROWS_PER_ITEM)
    items = ceil_div(form.rows, batch) * spans
    steps = form.axis.out_stride, form.axis.stride
    plan = longs(form.rows, batch, _ahead(form, itemsize), *steps, *divider(spans), *form.fields())
    return move_launch("rows", move, itemsize, items, GROUP, plan, SPAN=span)


def _suits(job: Job, on_gpu: bool) -> bool:
    return not on_gpu


ROWS = Variant("rows", partial(each_move, _launch), _suits)
