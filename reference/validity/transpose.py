"""Valid calls of transpose."""

from collections.abc import Sequence

from padcheck.reference.validity.shapes import Shape, distinct_axes, only_shape, per_axis


def permutation(axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(reversed(range(rank)))
    return distinct_axes(per_axis(axes, rank, "axes"), rank)


def transpose_shapes(shapes: Sequence[Shape], axes: Sequence[int] | None = None) -> list[Shape]:
    shape = only_shape(shapes)
    return [tuple(shape[axis] for axis in permutation(axes, len(shape)))]
