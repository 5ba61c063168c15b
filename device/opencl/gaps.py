"""Outputs with gaps between their runs, and when a kernel fetches the sectors at a run's ends."""

from collections.abc import Iterable, Sequence

from padcheck.device.move import Move
from padcheck.device.opencl.launch import divider

SECTOR = 32
# A fetch brings two sectors. For short runs this far apart, the second would be wasted.
_FAR_BYTES = 60


def dense_run(axes: Iterable[tuple[int, int]]) -> int:
    """How many elements lie side by side. `axes` are extents and strides, the innermost first."""
    run = 1
    for extent, stride in axes:
        if abs(stride) != run:
            break
        run *= extent
    return run


def written_run(move: Move) -> int:
    return dense_run(axis[:2] for axis in reversed(move.axes))


def is_worth_fetching(run_bytes: int, pitch_bytes: int) -> bool:
    """For runs that start `pitch_bytes` apart."""
    return run_bytes < pitch_bytes and (run_bytes >= SECTOR or pitch_bytes < _FAR_BYTES)


def leave_gaps(moves: Sequence[Move]) -> bool:
    """Whether these moves, of one launch, leave holes in what they write of the first's output."""
    views = [move.written for move in moves if move.destination == moves[0].destination]
    lows, highs = zip(*(view.reach for view in views), strict=True)
    span: int = max(highs) - min(lows)
    return sum(view.size for view in views) < span


def gap_fields(axes: Sequence[tuple[int, int]], itemsize: int) -> list[int]:
    """The Gaps of kernels/gaps.cl, for an output's extents and strides, the innermost first."""
    run = dense_run(axes)
    pitch = min((abs(stride) for _, stride in axes if abs(stride) > run), default=run)
    return [is_worth_fetching(run * itemsize, pitch * itemsize), *divider(run)]
