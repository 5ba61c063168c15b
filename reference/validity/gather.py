"""Valid calls of gather."""

from collections.abc import Sequence

from padcheck.reference.validity.shapes import (
    Shape,
    axis_number,
    checked_shape,
    replaced,
    require_count,
)


def gather_shapes(shapes: Sequence[Shape], axis: int = 0) -> list[Shape]:
    """`shapes` are those of the source and the indices."""
    require_count(shapes, 2)
    source, indices = checked_shape(shapes[0]), checked_shape(shapes[1], least_rank=0)
    result = replaced(source, axis_number(axis, len(source)), *indices)
    return [checked_shape(result, whose="the result's ")]
