"""Which of a job's moves share their tiles, and those moves on common axes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from padcheck.device.move import Axis, Job, Move

# A launch takes this many tensors: 32 inputs and their output, or a source and its 32 parts.
MAX_TENSORS = 33
# Moves that start this close to each other share cache lines, or read the same elements.
_NEAR_BYTES = 4096
# Axes on which the moves differ are never cut. They may take this much of a tile if they are rows,
_MAX_UNCUT_ROW_BYTES = 4096
# and otherwise they must leave room for a long run on another axis.
_MAX_UNCUT_ELEMENTS = 128


class Group(NamedTuple):
    """Moves whose axes correspond. Tiles are cut on the `shared` axes, where extents are equal."""

    moves: tuple[Move, ...]
    shared: tuple[int, ...]

    @classmethod
    def of(cls, moves: Sequence[Move]) -> Group:
        columns = enumerate(zip(*(move.axes for move in moves), strict=True))
        shared = [number for number, axes in columns if len({x.extent for x in axes}) == 1]
        return cls(tuple(moves), tuple(shared))

    @property
    def uncut_size(self) -> int:
        """The elements of the smallest tile."""
        size = sum(move.size for move in self.moves)
        for number in self.shared:
            size //= self.moves[0].axes[number].extent
        return size


def groups_of(job: Job) -> Iterator[Group]:
    """Moves that interleave go together, so that no cache line is fetched twice."""
    if len(job.moves) == 1:
        yield Group.of(job.moves)
        return
    has_two_tensors = len({(move.source, move.destination) for move in job.moves}) == 1
    most = len(job.moves) if has_two_tensors else MAX_TENSORS - 1
    for start in range(0, len(job.moves), most):
        boxes = job.boxes[start : start + most]
        if _interleave(boxes, job.itemsize):
            group = Group.of(_on_common_axes(boxes))
            if _leaves_room(group, job.itemsize):
                yield group
                continue
        yield from (Group.of([move]) for move in job.moves[start : start + most])


def _interleave(moves: Sequence[Move], itemsize: int) -> bool:
    near = _NEAR_BYTES // itemsize
    return any(
        (a.source == b.source and abs(a.offset - b.offset) < near)
        or (a.destination == b.destination and abs(a.out_offset - b.out_offset) < near)
        for a, b in itertools.pairwise(moves)
    )


def _leaves_room(group: Group, itemsize: int) -> bool:
    if all(move.axes[-1].is_contiguous for move in group.moves):
        return group.uncut_size * itemsize <= _MAX_UNCUT_ROW_BYTES
    return group.uncut_size <= _MAX_UNCUT_ELEMENTS


def _step(axes: Sequence[Axis]) -> int:
    """An axis's stride in the outputs. Where its extent is 1, a stride says nothing."""
    return max(abs(axis.out_stride) for axis in [x for x in axes if x.extent > 1] or axes)


def _on_common_axes(moves: Sequence[Move]) -> list[Move]:
    """As `Move.simplified`, but an axis goes or merges only where it does so in every move."""
    columns = list(zip(*(move.axes for move in moves), strict=True))
    kept = [axes for axes in columns if any(x.extent > 1 or not x.is_plain for x in axes)]
    kept.sort(key=_step)
    merged: list[Sequence[Axis]] = [*(kept[:1] or columns[:1])]
    for axes in kept[1:]:
        pairs = list(zip(axes, merged[-1], strict=True))
        extents = {(outer.extent, inner.extent) for outer, inner in pairs}
        if len(extents) == 1 and all(outer.holds(inner) for outer, inner in pairs):
            merged[-1] = [outer.merged(inner) for outer, inner in pairs]
        else:
            merged.append(axes)
    rows = zip(*reversed(merged), strict=True)
    return [move._replace(axes=axes) for move, axes in zip(moves, rows, strict=True)]
