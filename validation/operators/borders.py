"""What the cases of pad and of fill_border have in common."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from padcheck.device.window import Window
from padcheck.reference.dtypes import Array
from padcheck.reference.golden.pad import source_index
from padcheck.validation.cases.case import Shape

Pairs = Sequence[tuple[int, int]]


def border_zone(index: Sequence[int], shape: Shape, padding: Pairs) -> str:
    """The side or corner of a padded tensor that an output index lies in."""
    sides = []
    for axis, (i, extent, (before, _)) in enumerate(zip(index, shape, padding, strict=True)):
        if not 0 <= i - before < extent:
            names = {1: ("left", "right"), 2: ("top", "bottom")}.get(len(shape) - axis)
            if names is None:
                return f"the border {('before', 'after')[i >= before]} axis {axis}"
            sides.append(names[i >= before])
    return (
        f"the {' '.join(sides)} {('side', 'corner')[len(sides) - 1]}" if sides else "the interior"
    )


def padded_indices(window: Window, shape: Shape, padding: Pairs, mode: str) -> list[range | Array]:
    """The source indices that a window of a padded tensor reads on each axis."""
    indices: list[range | Array] = []
    for start, stop, extent, (before, after) in zip(*window, shape, padding, strict=True):
        if start >= before and stop - before <= extent + min(after, 0):
            indices.append(range(start - before, stop - before))
        else:
            indices.append(source_index(np.arange(start, stop), extent, before, after, mode))
    return indices
