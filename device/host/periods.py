"""Axes that fold many times: one period comes from the source, and the rest is doubled from it."""

from collections.abc import Sequence

from padcheck.device.move import Axis, Move
from padcheck.device.runs import lap_length
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout

# Up to this many laps are as quickly copied one by one.
_FEW_LAPS = 4


def _first_period(axis: Axis, mode: str) -> Axis:
    lap = lap_length(axis, mode)
    if not lap or axis.extent <= _FEW_LAPS * lap:
        return axis
    return axis._replace(extent=lap if mode == "wrap" else 2 * lap)


def first_periods(move: Move) -> Move:
    """The corner of `move` that the rest of it repeats."""
    if move.mode in ("constant", "edge"):
        return move
    return move._replace(axes=tuple(_first_period(axis, move.mode) for axis in move.axes))


def repeat_periods(whole: Layout, corner: Move, memories: Sequence[Array]) -> None:
    """Fill `whole` from its `corner`, which has been written."""
    out = whole.view(memories[corner.destination])
    filled = [slice(axis.extent) for axis in corner.axes]
    for axis in reversed(range(out.ndim)):
        lines = out[tuple(filled[:axis])].swapaxes(0, axis)
        done = corner.axes[axis].extent
        while done < len(lines):
            count = min(done, len(lines) - done)
            lines[done : done + count] = lines[:count]
            done += count
