"""Roll: one move that wraps."""

from collections.abc import Sequence
from functools import partial

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Axis, Move
from padcheck.device.tensor import AnyArray
from padcheck.reference.layout import Layout
from padcheck.reference.validity.roll import least_shifts, roll_shapes


def _lower(x: Layout, out: Layout, shifts: Sequence[int]) -> Moves:
    axes = map(Axis, out.shape, out.strides, x.shape, x.strides, least_shifts(shifts, x.shape))
    return Moves([Move(0, tuple(axes), out.offset, x.offset, "wrap")])


ROLL = partial(Lowered, roll_shapes, _lower, folds=True)


def roll(x: AnyArray, shifts: Sequence[int], *, out: AnyArray | None = None) -> AnyArray:
    """On each axis, element i goes to (i + shift) modulo the extent."""
    return apply(ROLL, [x], out, shifts=shifts)
