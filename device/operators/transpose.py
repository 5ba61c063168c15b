"""Transpose: one move from a permuted view."""

from collections.abc import Sequence
from functools import partial

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Move
from padcheck.device.tensor import AnyArray
from padcheck.device.views import permuted
from padcheck.reference.layout import Layout
from padcheck.reference.validity.transpose import permutation, transpose_shapes


def _lower(x: Layout, out: Layout, axes: Sequence[int] | None) -> Moves:
    return Moves([Move.between(0, permuted(x, permutation(axes, len(x.shape))), out)])


TRANSPOSE = partial(Lowered, transpose_shapes, _lower)


def transpose(
    x: AnyArray, axes: Sequence[int] | None = None, *, out: AnyArray | None = None
) -> AnyArray:
    """Axis i of the result is axis `axes[i]` of `x`. By default the axes are reversed."""
    return apply(TRANSPOSE, [x], out, axes=axes)
