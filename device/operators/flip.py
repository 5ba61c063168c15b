"""Flip: one move from a view with negative strides."""

from collections.abc import Sequence
from functools import partial

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Move
from padcheck.device.tensor import AnyArray
from padcheck.device.views import sliced
from padcheck.reference.layout import Layout
from padcheck.reference.validity.flip import flip_shapes, flipped_axes


def _lower(x: Layout, out: Layout, axes: Sequence[int] | None) -> Moves:
    for axis in flipped_axes(axes, len(x.shape)):
        x = sliced(x, axis, slice(None, None, -1))
    return Moves([Move.between(0, x, out)])


FLIP = partial(Lowered, flip_shapes, _lower)


def flip(
    x: AnyArray, axes: Sequence[int] | None = None, *, out: AnyArray | None = None
) -> AnyArray:
    """`x` reversed along each of `axes`, by default all."""
    return apply(FLIP, [x], out, axes=axes)
