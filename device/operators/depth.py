"""Space to depth, and back: one move between two views of six axes."""

from functools import partial

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Move
from padcheck.device.tensor import AnyArray
from padcheck.device.views import divided, permuted
from padcheck.reference.layout import Layout
from padcheck.reference.validity.depth import (
    depth_arguments,
    depth_to_space_shapes,
    space_to_depth_shapes,
)


def _views(space: Layout, depth: Layout, block: int, layout: str, order: str) -> list[Layout]:
    """Both tensors as (batch, row, row in the block, column, column in the block, channel)."""
    block, layout, order = depth_arguments(block, layout, order)
    if layout == "nchw":
        space, depth = permuted(space, (0, 2, 3, 1)), permuted(depth, (0, 2, 3, 1))
    rows, columns, channels = depth.shape[1], depth.shape[2], space.shape[3]
    space = divided(divided(space, 2, columns, block), 1, rows, block)
    if order == "dcr":
        return [space, permuted(divided(depth, 3, block, block, channels), (0, 1, 3, 2, 4, 5))]
    return [space, permuted(divided(depth, 3, channels, block, block), (0, 1, 4, 2, 5, 3))]


def _to_depth(x: Layout, out: Layout, block: int, layout: str, order: str) -> Moves:
    space, depth = _views(x, out, block, layout, order)
    return Moves([Move.between(0, space, depth).simplified()])


def _to_space(x: Layout, out: Layout, block: int, layout: str, order: str) -> Moves:
    space, depth = _views(out, x, block, layout, order)
    return Moves([Move.between(0, depth, space).simplified()])


SPACE_TO_DEPTH = partial(Lowered, space_to_depth_shapes, _to_depth)
DEPTH_TO_SPACE = partial(Lowered, depth_to_space_shapes, _to_space)


def space_to_depth(
    x: AnyArray,
    block: int,
    layout: str = "nchw",
    order: str = "dcr",
    *,
    out: AnyArray | None = None,
) -> AnyArray:
    """Each `block` by `block` square of pixels becomes the channels of one pixel."""
    return apply(SPACE_TO_DEPTH, [x], out, block=block, layout=layout, order=order)


def depth_to_space(
    x: AnyArray,
    block: int,
    layout: str = "nchw",
    order: str = "dcr",
    *,
    out: AnyArray | None = None,
) -> AnyArray:
    """The inverse of `space_to_depth`."""
    return apply(DEPTH_TO_SPACE, [x], out, block=block, layout=layout, order=order)
