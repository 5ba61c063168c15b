"""Tile: one move in which each repeat is an axis of stride 0. With too many axes, it wraps."""

from collections.abc import Sequence
from functools import partial

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Axis, Move
from padcheck.device.tensor import AnyArray
from padcheck.reference.layout import Layout
from padcheck.reference.tensor_info import MAX_RANK
from padcheck.reference.validity.tile import tile_shapes


def _lower(x: Layout, out: Layout, repeats: Sequence[int]) -> Moves:
    wrapping = Move.between(0, x, out)._replace(mode="wrap")
    axes: list[Axis] = []
    for extent, out_stride, size, stride, _ in wrapping.axes:
        axes += (
            Axis(extent // size, out_stride * size, extent // size, 0),
            Axis(size, out_stride, size, stride),
        )
    plain = Move(0, tuple(axes), out.offset, x.offset, "wrap").simplified()
    return Moves([plain if len(plain.axes) <= MAX_RANK else wrapping])


TILE = partial(Lowered, tile_shapes, _lower, folds=True)


def tile(x: AnyArray, repeats: Sequence[int], *, out: AnyArray | None = None) -> AnyArray:
    """`x` laid side by side `repeats[i]` times along each axis i."""
    return apply(TILE, [x], out, repeats=repeats)
