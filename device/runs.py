"""A padded axis as straight runs of the source. It shares no arithmetic with the golden model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from padcheck.device.move import Axis, Move
from padcheck.reference.dtypes import Array


class Run(NamedTuple):
    """Outputs from `at` read the source from `first` by `step`, or take the constant if None."""

    at: int
    length: int
    first: int | None
    step: int


def lap_length(axis: Axis, mode: str) -> int:
    """How far one pass over the source goes before it turns or restarts; 0 if it never does."""
    if mode in ("constant", "edge") or axis.size == 1:
        return 0
    return axis.size - (mode == "reflect")


def runs(axis: Axis, mode: str) -> Iterator[Run]:
    at, lap = 0, lap_length(axis, mode)
    while at < axis.extent:
        place = at - axis.before
        first: int | None
        if 0 <= place < axis.size:
            length, first, step = axis.size - place, place, 1
        elif lap:
            laps, place = divmod(place, lap)
            backwards = mode != "wrap" and laps % 2 == 1
            length = lap - place
            first, step = (axis.size - 1 - place, -1) if backwards else (place, 1)
        else:
            length, edge = (-place, 0) if place < 0 else (axis.extent, axis.size - 1)
            first, step = None if mode == "constant" else edge, 0
        length = min(length, axis.extent - at)
        yield Run(at, length, first, step)
        at += length


def _source_indices(axis: Axis, mode: str) -> Array:
    """The source index of each output index, -1 for the constant."""
    listed = min(axis.extent, 2 * lap_length(axis, mode) or axis.extent)  # two laps repeat
    indices = np.empty(listed, np.int64)
    for at, length, first, step in runs(axis._replace(extent=listed), mode):
        indices[at : at + length] = -1 if first is None else first + step * np.arange(length)
    if listed == axis.extent:
        return indices
    return np.tile(indices, -(-axis.extent // listed))[: axis.extent]


def addresses(move: Move) -> tuple[Array, Array]:
    """For each output element: its source address, and whether it has one and not the constant."""
    address, inside = np.asarray(move.offset, np.int64), np.asarray(True)
    for axis in move.axes:
        indices = _source_indices(axis, move.mode)
        address = address[..., None] + indices * axis.stride
        inside = inside[..., None] & (indices >= 0)
    return address, inside
