"""The general variant: by the element, with any strides and 64-bit folds."""

from collections.abc import Callable

from padcheck.device.move import Job, Move
from padcheck.device.opencl.batch import BATCH, Batch, batch_of
from padcheck.device.opencl.gaps import gap_fields
from padcheck.device.opencl.launch import Launch, Variant, longs, move_launch, walk

_GROUP = 128


def in_batches(move: Move, size: int = BATCH) -> tuple[Batch, Move]:
    """A batch along an axis that does not fold, and the move of each batch's first element."""
    plain = [number for number, axis in enumerate(move.axes) if axis.is_plain]
    batch = batch_of([axis.extent for axis in move.axes], plain, size)
    axes = list(move.axes)
    axes[batch.axis] = axes[batch.axis]._replace(extent=batch.steps)
    return batch, move._replace(axes=tuple(axes))


def element_launch(move: Move, itemsize: int) -> Launch:
    batch, firsts = in_batches(move)
    along = move.axes[batch.axis]
    steps = batch.steps * along.out_stride, batch.steps * along.stride
    gaps = gap_fields([axis[:2] for axis in reversed(move.axes)], itemsize)
    plan = longs(firsts.size, *batch.fields(), *steps, *gaps, *walk(firsts, firsts.axes))
    return move_launch(
        "elements", move, itemsize, firsts.size, _GROUP, plan, INDEX="long", BATCH=BATCH
    )


def each_move(launch: Callable[[Move, int], Launch | None], job: Job) -> list[Launch] | None:
    """`launch` for the moves it can run and this variant for the rest; None if it can run none."""
    special = [launch(move, job.itemsize) for move in job.moves]
    if not any(special):
        return None
    return [x or element_launch(m, job.itemsize) for x, m in zip(special, job.moves, strict=True)]


ELEMENTS = Variant("elements", lambda job: each_move(element_launch, job), lambda job, on_gpu: True)
