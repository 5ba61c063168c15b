"""Long rows on a GPU: aligned 16-byte pieces, with the row's loose ends shared among them."""

from functools import partial

from padcheck.device.move import Job, Move
from padcheck.device.opencl.elements import each_move
from padcheck.device.opencl.gaps import leave_gaps
from padcheck.device.opencl.launch import Launch, Variant, ceil_div, divider, longs, move_launch
from padcheck.device.opencl.row_form import row_bytes, rows_of

PIECE_BYTES = 16
GROUP = 128
# Pieces for each work-item: two loads in flight hide the latency, and share one row look-up. With a
# few more registers, NVIDIA's GPUs would keep a sixth fewer work-items in flight.
DEFINES = {"BATCH": 2, "REGISTERS": 40}
# A shorter run gets one piece for each work-item, or its halves would not fill their cache lines.
_LONG_RUN_BYTES = 256
_MIN_ROW_BYTES = 16


def batch_for(run_bytes: int) -> int:
    return DEFINES["BATCH"] if run_bytes >= _LONG_RUN_BYTES else 1


def slot_count(run: int, border: int, itemsize: int) -> int:
    """Work-items for a row with `run` elements to copy straight and `border` others."""
    lanes = PIECE_BYTES // itemsize
    loose = border + run % lanes
    # Two loose elements for each work-item of a narrow border, and up to eight of a wide one.
    for_loose = min(ceil_div(loose, 2), 4 + loose // 8)
    return max(ceil_div(run // lanes, batch_for(run * itemsize)), for_loose)


def _launch(move: Move, itemsize: int) -> Launch | None:
    form = rows_of(move, itemsize)
    if form is None or not form.axis.is_contiguous:
        return None
    run = form.stop - form.start
    slots = slot_count(run, form.length - run, itemsize)
    items = form.rows * slots
    plan = longs(items, *divider(slots), leave_gaps([move]), *form.fields())
    return move_launch("pieces", move, itemsize, items, GROUP, plan, **DEFINES)


def _suits(job: Job, on_gpu: bool) -> bool:
    return on_gpu and row_bytes(job) >= _MIN_ROW_BYTES


PIECES = Variant("pieces", partial(each_move, _launch), _suits)
