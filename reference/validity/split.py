"""Valid calls of split."""

from collections.abc import Sequence

from padcheck.reference.rules import Rule
from padcheck.reference.validity.shapes import Shape, axis_number, number_list, only_shape, replaced

SIZES_ADD_UP = Rule(
    "sizes_add_up", "A split has one size or more, none negative, that add up to the extent."
)


def split_shapes(shapes: Sequence[Shape], sizes: Sequence[int], axis: int = 0) -> list[Shape]:
    shape = only_shape(shapes)
    axis = axis_number(axis, len(shape))
    sizes = number_list(sizes, "sizes")
    if not sizes or min(sizes) < 0 or sum(sizes) != shape[axis]:
        raise SIZES_ADD_UP.broken(f"sizes {list(sizes)} do not split an extent of {shape[axis]}")
    return [replaced(shape, axis, size) for size in sizes]
