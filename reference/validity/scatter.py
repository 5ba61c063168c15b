"""Valid calls of scatter."""

from collections.abc import Sequence

from padcheck.reference.rules import Rule
from padcheck.reference.tensor_info import RANK
from padcheck.reference.validity.shapes import (
    Shape,
    axis_number,
    checked_shape,
    replaced,
    require_count,
)

UPDATES_FIT = Rule("updates_fit", "The updates are one slice of the output for each index.")


def scatter_shapes(shapes: Sequence[Shape], axis: int = 0) -> list[Shape]:
    """`shapes` are those of the updates, the indices and the output."""
    require_count(shapes, 3)
    updates, indices, out = map(checked_shape, shapes)
    if len(indices) != 1:
        raise RANK.broken(f"a scatter's indices have rank 1, not {len(indices)}")
    wanted = replaced(out, axis_number(axis, len(out)), *indices)
    if updates != wanted:
        raise UPDATES_FIT.broken(f"the updates have shape {list(updates)}, not {list(wanted)}")
    return [out]
