"""Valid calls of stack."""

from collections.abc import Sequence

from padcheck.reference.validity.output import INPUT_COUNT
from padcheck.reference.validity.shapes import INPUTS_AGREE, Shape, axis_number, checked_shape


def stack_shapes(shapes: Sequence[Shape], axis: int = 0) -> list[Shape]:
    if not shapes:
        raise INPUT_COUNT.broken("there are 0 inputs to stack")
    first = checked_shape(shapes[0])
    axis = axis_number(axis, len(first) + 1)
    for index, shape in enumerate(shapes):
        if tuple(shape) != first:
            raise INPUTS_AGREE.broken(f"input {index}, {list(shape)}, differs from {list(first)}")
    return [checked_shape((*first[:axis], len(shapes), *first[axis:]))]
