"""Valid calls of space_to_depth and depth_to_space."""

from collections.abc import Sequence

from padcheck.reference.rules import Rule, known_mode
from padcheck.reference.validity.shapes import (
    LAYOUTS,
    Shape,
    checked_shape,
    image_shape,
    positive_block,
)

ORDERS = ("dcr", "crd")

BLOCK_DIVIDES = Rule(
    "block_divides", "The block divides height and width, or its square the channels."
)


def depth_arguments(block: int, layout: str, order: str) -> tuple[int, str, str]:
    layout, order = known_mode(layout, LAYOUTS, "layout"), known_mode(order, ORDERS, "order")
    return positive_block(block), layout, order


def _image(layout: str, n: int, c: int, h: int, w: int) -> list[Shape]:
    return [checked_shape((n, c, h, w) if layout == "nchw" else (n, h, w, c))]


def space_to_depth_shapes(
    shapes: Sequence[Shape], block: int, layout: str = "nchw", order: str = "dcr"
) -> list[Shape]:
    block, layout, _ = depth_arguments(block, layout, order)
    n, c, h, w = image_shape(shapes, layout)
    if h % block or w % block:
        raise BLOCK_DIVIDES.broken(f"block {block} does not divide a plane of {h} by {w}")
    return _image(layout, n, c * block**2, h // block, w // block)


def depth_to_space_shapes(
    shapes: Sequence[Shape], block: int, layout: str = "nchw", order: str = "dcr"
) -> list[Shape]:
    block, layout, _ = depth_arguments(block, layout, order)
    n, c, h, w = image_shape(shapes, layout)
    if c % block**2:
        raise BLOCK_DIVIDES.broken(f"block {block}, squared, does not divide {c} channels")
    return _image(layout, n, c // block**2, h * block, w * block)
