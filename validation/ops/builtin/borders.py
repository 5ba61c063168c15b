"""What pad and fill_border have in common."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.borders import CONSTANT, source_index
from padcheck.validation.case.case import Shape
from padcheck.validation.ops.operator import Read

Pairs = Sequence[tuple[int, int]]
_SIDES = {1: ("left", "right"), 2: ("top", "bottom")}


def border_zone(index: Sequence[int], shape: Shape, padding: Pairs) -> str:
    """The side or corner of a padded tensor that an output index lies in."""
    sides = []
    for axis, (i, extent, (before, _)) in enumerate(zip(index, shape, padding, strict=True)):
        if not 0 <= i - before < extent:
            names = _SIDES.get(len(shape) - axis)
            if names is None:
                return f"the border {'before' if i < before else 'after'} axis {axis}"
            sides.append(names[i >= before])
    if not sides:
        return "the interior"
    return f"the {' '.join(sides)} {'side' if len(sides) == 1 else 'corner'}"


def padded_read(index: Sequence[Array], shape: Shape, padding: Pairs, mode: str) -> Iterator[Read]:
    positions, inside = [], []
    for i, extent, (before, after) in zip(index, shape, padding, strict=True):
        if i.flat[0] >= before and i.flat[-1] - before < extent + min(after, 0):
            positions.append(i - before)
        else:
            positions.append(source_index(i, extent, before, after, mode))
            inside.append(positions[-1] != CONSTANT)
    yield Read(0, positions, reduce(np.logical_and, inside) if inside else None)
