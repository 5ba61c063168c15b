"""Valid calls of transpose, strided_slice, flip, roll, tile and reshape."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from padcheck.reference.rules import Rule, whole_number
from padcheck.reference.validity.shapes import (
    Shape,
    as_list,
    checked_shape,
    distinct_axes,
    number_list,
    only_shape,
    per_axis,
    require_one_per_axis,
)


def permutation(axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(reversed(range(rank)))
    return distinct_axes(per_axis(axes, rank, "axes"), rank)


def transpose_shapes(shapes: Sequence[Shape], axes: Sequence[int] | None = None) -> list[Shape]:
    shape = only_shape(shapes)
    return [tuple(shape[axis] for axis in permutation(axes, len(shape)))]


NONZERO_STEP = Rule("nonzero_step", "No step of a slice is 0.")

Bounds: TypeAlias = Sequence[int | None]


def _bounds(values: Bounds, rank: int, what: str) -> Bounds:
    values = as_list(values, what)
    require_one_per_axis(values, rank, what)
    return [None if value is None else whole_number(value, f"a {what}") for value in values]


def slices(rank: int, start: Bounds, stop: Bounds, step: Bounds | None) -> tuple[slice, ...]:
    steps = [1] * rank if step is None else _bounds(step, rank, "step")
    if 0 in steps:
        raise NONZERO_STEP.broken(f"step {steps} has a 0")
    return tuple(map(slice, _bounds(start, rank, "start"), _bounds(stop, rank, "stop"), steps))


def strided_slice_shapes(
    shapes: Sequence[Shape], start: Bounds, stop: Bounds, step: Bounds | None = None
) -> list[Shape]:
    shape = only_shape(shapes)
    parts = slices(len(shape), start, stop, step)
    return [tuple(len(range(extent)[part]) for extent, part in zip(shape, parts, strict=True))]


def flipped_axes(axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    return tuple(range(rank)) if axes is None else distinct_axes(axes, rank)


def flip_shapes(shapes: Sequence[Shape], axes: Sequence[int] | None = None) -> list[Shape]:
    shape = only_shape(shapes)
    flipped_axes(axes, len(shape))
    return [shape]


def least_shifts(shifts: Sequence[int], shape: Shape) -> list[int]:
    """The same roll, with each shift in 0..extent-1."""
    numbers = per_axis(shifts, len(shape), "shifts")
    return [shift % max(extent, 1) for shift, extent in zip(numbers, shape, strict=True)]


def roll_shapes(shapes: Sequence[Shape], shifts: Sequence[int]) -> list[Shape]:
    shape = only_shape(shapes)
    least_shifts(shifts, shape)
    return [shape]


REPEAT_COUNT = Rule("repeat_count", "No repeat is negative.")


def tile_shapes(shapes: Sequence[Shape], repeats: Sequence[int]) -> list[Shape]:
    shape = only_shape(shapes)
    repeats = per_axis(repeats, len(shape), "repeats")
    if min(repeats) < 0:
        raise REPEAT_COUNT.broken(f"repeats {list(repeats)} has a negative one")
    return [checked_shape([n * repeat for n, repeat in zip(shape, repeats, strict=True)])]


SAME_SIZE = Rule("same_size", "A reshape keeps the number of elements.")
INFERRED_EXTENT = Rule("inferred_extent", "At most one extent is -1, and then none is 0.")


def reshape_shapes(shapes: Sequence[Shape], shape: Sequence[int]) -> list[Shape]:
    size = math.prod(only_shape(shapes))
    asked = number_list(shape, "the shape")
    known = math.prod(checked_shape([1 if extent == -1 else extent for extent in asked]))
    if asked.count(-1) > 1 or (-1 in asked and known == 0):
        raise INFERRED_EXTENT.broken(f"shape {list(asked)} does not tell what -1 stands for")
    result = tuple(size // known if extent == -1 else extent for extent in asked)
    if math.prod(result) != size:
        raise SAME_SIZE.broken(f"{size} elements do not make shape {list(asked)}")
    return [result]
