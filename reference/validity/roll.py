"""Valid calls of roll."""

from collections.abc import Sequence

from padcheck.reference.validity.shapes import Shape, only_shape, per_axis


def least_shifts(shifts: Sequence[int], shape: Shape) -> list[int]:
    """The same roll, with each shift in 0..extent-1."""
    numbers = per_axis(shifts, len(shape), "shifts")
    return [shift % max(extent, 1) for shift, extent in zip(numbers, shape, strict=True)]


def roll_shapes(shapes: Sequence[Shape], shifts: Sequence[int]) -> list[Shape]:
    shape = only_shape(shapes)
    least_shifts(shifts, shape)
    return [shape]
