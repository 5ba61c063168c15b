"""Valid calls of tile."""

from collections.abc import Sequence

from padcheck.reference.rules import Rule
from padcheck.reference.validity.shapes import Shape, checked_shape, only_shape, per_axis

REPEAT_COUNT = Rule("repeat_count", "No repeat is negative.")


def tile_shapes(shapes: Sequence[Shape], repeats: Sequence[int]) -> list[Shape]:
    shape = only_shape(shapes)
    repeats = per_axis(repeats, len(shape), "repeats")
    if min(repeats) < 0:
        raise REPEAT_COUNT.broken(f"repeats {list(repeats)} has a negative one")
    return [checked_shape([n * repeat for n, repeat in zip(shape, repeats, strict=True)])]
