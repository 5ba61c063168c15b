"""Valid calls of flip."""

from collections.abc import Sequence

from padcheck.reference.validity.shapes import Shape, distinct_axes, only_shape


def flipped_axes(axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    return tuple(range(rank)) if axes is None else distinct_axes(axes, rank)


def flip_shapes(shapes: Sequence[Shape], axes: Sequence[int] | None = None) -> list[Shape]:
    shape = only_shape(shapes)
    flipped_axes(axes, len(shape))
    return [shape]
