"""A tile of a transpose as squares of 16 by 16 bytes, which a CPU turns in its registers."""

from typing import NamedTuple

import numpy as np

from padcheck.device.opencl.launch import ceil_div
from padcheck.device.opencl.tile_table import OFFSET_BIT, entries
from padcheck.device.opencl.tiling import CONSTANT, PIECE, Kind
from padcheck.reference.dtypes import Array


class Squares(NamedTuple):
    """The tile's output as a matrix. Each of its `columns` starts at an Entry of a source.

    A band is as many rows as a piece has elements, which lie side by side in every column. `bands`
    has, for each, its offset in a column and then the byte of the output at which each row starts.
    """

    columns: Array
    bands: Array

    @property
    def turns(self) -> int:
        return len(self.bands) * ceil_div(len(self.columns), len(self.bands[0]) - 1)


def squares_of(kind: Kind, width: int, picks: Array) -> Squares | None:
    """`picks` are those of `kind` at that `width`. None unless the whole tile is such a matrix."""
    if (picks == CONSTANT).any():
        return None
    side, step = PIECE // width, width << OFFSET_BIT
    places = entries(kind.loads)[picks // PIECE] + (picks % PIECE << OFFSET_BIT)
    # A row ends with the first run, or where that comes back beside its first element.
    first_run = places[: kind.lengths[0] // width]
    length = int(np.append(abs(first_run - places[0]) == step, True).argmax())
    if length < side or len(places) % length:
        return None
    matrix = places.reshape(-1, length)
    offsets = matrix[:, 0] - matrix[0, 0] >> OFFSET_BIT
    if (matrix != matrix[0] + (offsets[:, None] << OFFSET_BIT)).any():
        return None

    rows = offsets.argsort()
    breaks = np.flatnonzero(np.diff(offsets[rows]) != width) + 1
    starts, stops = np.append(0, breaks), np.append(breaks, len(rows))
    if (stops - starts).min() < side:
        return None
    # The last band of rows that are neighbours overlaps the one before.
    tops = [
        min(top, stop - side)
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
        for top in range(start, stop, side)
    ]
    bands = rows[np.add.outer(tops, np.arange(side))]
    return Squares(matrix[0], np.column_stack([offsets[bands[:, 0]], bands * length * width]))
