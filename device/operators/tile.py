"""Tile: one move that wraps."""

from collections.abc import Sequence
from functools import partial

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Move
from padcheck.device.tensor import AnyArray
from padcheck.reference.layout import Layout
from padcheck.reference.validity.tile import tile_shapes


def _lower(x: Layout, out: Layout, repeats: Sequence[int]) -> Moves:
    return Moves([Move.between(0, x, out)._replace(mode="wrap")])


TILE = partial(Lowered, tile_shapes, _lower, folds=True)


def tile(x: AnyArray, repeats: Sequence[int], *, out: AnyArray | None = None) -> AnyArray:
    """`x` laid side by side `repeats[i]` times along each axis i."""
    return apply(TILE, [x], out, repeats=repeats)
