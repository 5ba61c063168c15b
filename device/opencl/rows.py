"""Long rows on a CPU: each work-item copies whole rows, or a long span of one, in wide moves."""

from functools import partial

from padcheck.device.move import Job, Move
from padcheck.device.opencl.elements import each_move
from padcheck.device.opencl.launch import Launch, Variant, ceil_div, divider, longs, move_launch
from padcheck.device.opencl.row_form import Rows, rows_of

_BYTES_PER_ITEM = 32 << 10
_MAX_ROWS_PER_ITEM = 64
_BYTES_AHEAD = 2048
# One size for all launches, because PoCL compiles a kernel again for each.
GROUP = 1
_MIN_STREAMED_BYTES = 8 << 20


def streams(job: Job) -> bool:
    """Whether the output is written past the cache, since it would not stay there anyway."""
    return job.size * job.itemsize >= _MIN_STREAMED_BYTES


def _ahead(form: Rows, itemsize: int) -> int:
    """How many rows early one is fetched."""
    if not form.outer or not form.axis.is_contiguous:
        return 0
    return ceil_div(_BYTES_AHEAD, form.length * itemsize)


def _launch(streams: bool, move: Move, itemsize: int) -> Launch | None:
    form = rows_of(move, itemsize)
    if form is None:
        return None
    span = _BYTES_PER_ITEM // itemsize
    spans = ceil_div(form.length, span)
    batch = min(max(span // form.length, 1), _MAX_ROWS_PER_ITEM)
    items = ceil_div(form.rows, batch) * spans
    steps = form.axis.out_stride, form.axis.stride
    plan = longs(
        streams, form.rows, batch, _ahead(form, itemsize), *steps, *divider(spans), *form.fields()
    )
    return move_launch("rows", move, itemsize, items, GROUP, plan, SPAN=span)


def _launches(job: Job) -> list[Launch] | None:
    return each_move(partial(_launch, streams(job)), job)


def _suits(job: Job, on_gpu: bool) -> bool:
    return not on_gpu


ROWS = Variant("rows", _launches, _suits)
