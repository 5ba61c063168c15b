"""Axes that fold many times: one period comes from the source, and the rest is doubled from it.

Where a period still has too many blocks, its elements are gathered by their addresses.
"""

import math
from collections.abc import Sequence

from padcheck.device.move import Axis, Move
from padcheck.device.runs import addresses, lap_length
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout

# Up to this many laps are as quickly copied one by one.
_FEW_LAPS = 4
# Copying a block costs about as much Python time as gathering this many elements.
_ELEMENTS_PER_BLOCK = 1024


def has_few_blocks(move: Move) -> bool:
    laps = [(axis.extent, lap_length(axis, move.mode)) for axis in move.axes if not axis.is_plain]
    blocks = math.prod(extent // lap + 2 if lap else 3 for extent, lap in laps)
    return move.mode == "constant" or blocks <= 27 + move.size // _ELEMENTS_PER_BLOCK


def gather_folds(move: Move, memories: Sequence[Array]) -> None:
    """For the modes that repeat the source."""
    move.written.view(memories[move.destination])[...] = memories[move.source][addresses(move)[0]]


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
