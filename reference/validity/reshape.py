"""Valid calls of reshape."""

import math
from collections.abc import Sequence

from padcheck.reference.rules import Rule
from padcheck.reference.validity.shapes import Shape, checked_shape, number_list, only_shape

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
