"""Valid calls of strided_slice."""

from collections.abc import Sequence
from typing import TypeAlias

from padcheck.reference.rules import Rule, whole_number
from padcheck.reference.validity.shapes import Shape, as_list, only_shape, require_one_per_axis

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
