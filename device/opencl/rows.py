"""Long rows on a CPU: each work-item copies whole rows, or a long span of one, in wide moves."""

from __future__ import annotations

from functools import partial

from padcheck.device.move import Job, Move
from padcheck.device.opencl.elements import each_move
from padcheck.device.opencl.launch import Launch, Variant, ceil_div, divider, longs, move_launch
from padcheck.device.opencl.row_form import rows_of

_BYTES_PER_ITEM = 32 << 10
_MOST_ROWS_PER_ITEM = 64
# One size for all launches, because PoCL compiles a kernel again for each.
GROUP = 1


def _launch(move: Move, itemsize: int) -> Launch | None:
    form = rows_of(move, itemsize)
    if form is None:
        return None
    span = _BYTES_PER_ITEM // itemsize
    spans = ceil_div(form.length, span)
    batch = min(max(span // form.length, 1), _MOST_ROWS_PER_ITEM)
    items = ceil_div(form.rows, batch) * spans
    steps = form.axis.out_stride, form.axis.stride
    plan = longs(form.rows, batch, span, *steps, *divider(spans), *form.fields())
    return move_launch("rows", move, itemsize, items, GROUP, plan)


def _suits(job: Job, on_gpu: bool) -> bool:
    return not on_gpu


ROWS = Variant("rows", partial(each_move, _launch), _suits)
