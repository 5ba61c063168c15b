"""What the operators' `_shapes` functions share: checks of shapes, axes and lists of numbers."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from padcheck.reference.rules import WHOLE_NUMBERS, Rule, whole_number, whole_numbers
from padcheck.reference.tensor_info import EXTENTS, MAX_BYTES, MAX_RANK, RANK, SIZE_LIMIT
from padcheck.reference.validity.output import INPUT_COUNT

Shape: TypeAlias = tuple[int, ...]

LAYOUTS = ("nchw", "nhwc")

AXIS_RANGE = Rule("axis_range", "The axis is in -rank..rank-1.")
DISTINCT_AXES = Rule("distinct_axes", "A list of axes names none twice.")
ONE_PER_AXIS = Rule("one_per_axis", "A list has one entry for each axis that it applies to.")
INPUTS_AGREE = Rule("inputs_agree", "The inputs have one rank, and equal extents off the axis.")
POSITIVE_BLOCK = Rule("positive_block", "A block is 1 or more.")


def checked_shape(
    shape: Sequence[int], itemsize: int = 1, least_rank: int = 1, whose: str = ""
) -> Shape:
    """`shape`, if a tensor can have it."""
    if not least_rank <= len(shape) <= MAX_RANK:
        raise RANK.broken(f"{whose}rank {len(shape)} is outside {least_rank}..{MAX_RANK}")
    if shape and min(shape) < 0:
        raise EXTENTS.broken(f"shape {list(shape)} has a negative extent")
    if math.prod(filter(None, shape)) * itemsize > MAX_BYTES:
        raise SIZE_LIMIT.broken(f"shape {list(shape)} spans over 2^40 bytes")
    return tuple(shape)


def require_count(shapes: Sequence[Shape], count: int) -> None:
    if len(shapes) != count:
        raise INPUT_COUNT.broken(f"there are {len(shapes)} tensors, not {count}")


def only_shape(shapes: Sequence[Shape], least_rank: int = 1) -> Shape:
    require_count(shapes, 1)
    return checked_shape(shapes[0], least_rank=least_rank)


def image_shape(shapes: Sequence[Shape], layout: str) -> Shape:
    """The one input's extents as (N, C, H, W)."""
    shape = only_shape(shapes)
    if len(shape) != 4:
        raise RANK.broken(f"an image has rank 4, not {len(shape)}")
    return shape if layout == "nchw" else (shape[0], shape[3], shape[1], shape[2])


def replaced(shape: Shape, axis: int, *extents: int) -> Shape:
    """`shape` with `extents` in the place of one axis."""
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def axis_number(axis: int, rank: int) -> int:
    """The axis, counted from the first."""
    axis = whole_number(axis, "the axis")
    if not -rank <= axis < rank:
        raise AXIS_RANGE.broken(f"axis {axis} is outside rank {rank}")
    return axis % rank


def as_list(values: Any, what: str) -> Sequence[Any]:
    """Arguments are read more than once, and in order, so an iterator or a set will not do."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, list | tuple | Sequence):
        raise WHOLE_NUMBERS.broken(f"{what} must be a list of integers, not {values!r}")
    return values


def number_list(values: Sequence[int], what: str) -> tuple[int, ...]:
    return whole_numbers(as_list(values, what), what)


def require_one_per_axis(values: Sequence[object], rank: int, what: str) -> None:
    if len(values) != rank:
        raise ONE_PER_AXIS.broken(f"{what} {list(values)} is not one entry for each of {rank} axes")


def per_axis(values: Sequence[int], rank: int, what: str) -> tuple[int, ...]:
    numbers = number_list(values, what)
    require_one_per_axis(numbers, rank, what)
    return numbers


def distinct_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    numbers = tuple(axis_number(axis, rank) for axis in as_list(axes, "axes"))
    if len(set(numbers)) < len(numbers):
        raise DISTINCT_AXES.broken(f"axes {list(axes)} name an axis twice at rank {rank}")
    return numbers


def positive_block(block: int) -> int:
    block = whole_number(block, "the block")
    if block < 1:
        raise POSITIVE_BLOCK.broken(f"block {block} is less than 1")
    return block
