"""The general variant: one work-item for each element, with any strides and 64-bit folds."""

from __future__ import annotations

from collections.abc import Callable

from padcheck.device.move import Job, Move
from padcheck.device.opencl.launch import Launch, Variant, longs, move_launch, walk

_GROUP = 128


def element_launch(move: Move, itemsize: int) -> Launch:
    plan = longs(move.size, *walk(move, move.axes))
    return move_launch("elements", move, itemsize, move.size, _GROUP, plan, INDEX="long")


def each_move(launch: Callable[[Move, int], Launch | None], job: Job) -> list[Launch] | None:
    """`launch` for the moves it can run and this variant for the rest; None if it can run none."""
    special = [launch(move, job.itemsize) for move in job.moves]
    if not any(special):
        return None
    return [x or element_launch(m, job.itemsize) for x, m in zip(special, job.moves, strict=True)]


ELEMENTS = Variant("elements", lambda job: each_move(element_launch, job), lambda job, on_gpu: True)
