"""Rows of several tensors on a GPU, eight to a launch, so that cache lines are moved whole."""

from collections.abc import Sequence

from padcheck.device.move import Axis, Job, Move
from padcheck.device.opencl import pieces
from padcheck.device.opencl.launch import MAX_SOURCES, Launch, Program, Variant, divider, longs

_PART_FIELDS = 7


def as_matrix(move: Move) -> tuple[Axis, int] | None:
    """The axis of the rows and the width of a row, if the move is a plain copy of a matrix."""
    *outer, last = move.axes
    width = 1
    if last.is_contiguous:
        width = last.extent
    else:
        outer.append(last)
    if len(outer) > 1 or move.requantization:
        return None
    return (outer[0] if outer else Axis(1, 0, 1, 0)), width


def _launch(moves: Sequence[Move], itemsize: int) -> Launch | None:
    matrices = [matrix for matrix in map(as_matrix, moves) if matrix]
    if len(matrices) < len(moves) or len({rows.extent for rows, _ in matrices}) > 1:
        return None
    parts: list[int] = []
    total = 0
    for move, (rows, width) in zip(moves, matrices, strict=True):
        slots = pieces.slot_count(width, 0, itemsize)
        parts += total, slots, width, move.out_offset, rows.out_stride, move.offset, rows.stride
        total += slots
    parts += [0] * (_PART_FIELDS * (MAX_SOURCES - len(moves)))
    items = rows.extent * total
    splits = moves[0].destination != moves[-1].destination
    whole = moves[0].source if splits else moves[0].destination
    tensors = [move.destination if splits else move.source for move in moves]
    unused = [None] * (MAX_SOURCES - len(moves))
    plan = longs(items, *divider(total), splits, len(moves), *parts)
    program = Program.of("joined", itemsize, **pieces.DEFINES)
    return Launch(program, items, pieces.GROUP, (*tensors, *unused), (), plan, whole)


def _launches(job: Job) -> list[Launch] | None:
    starts = range(0, len(job.moves), MAX_SOURCES)
    launches = [_launch(job.moves[at : at + MAX_SOURCES], job.itemsize) for at in starts]
    return [launch for launch in launches if launch] if all(launches) else None


JOINED = Variant("joined", _launches, lambda job, on_gpu: on_gpu and len(job.moves) > 1)
