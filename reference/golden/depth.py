"""The golden model of space_to_depth and depth_to_space."""

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.depth import (
    depth_arguments,
    depth_to_space_shapes,
    space_to_depth_shapes,
)
from padcheck.reference.validity.shapes import image_shape

# Each tensor's axes, with the blocks taken apart: y and x count inside a block.
_SPACE = {"nchw": "nchywx", "nhwc": "nhywxc"}
_DEPTH = {
    ("nchw", "dcr"): "nyxchw",
    ("nchw", "crd"): "ncyxhw",
    ("nhwc", "dcr"): "nhwyxc",
    ("nhwc", "crd"): "nhwcyx",
}


def _rearranged(bits: Array, old: str, new: str, **extents: int) -> Array:
    return bits.reshape([extents[name] for name in old]).transpose([*map(old.index, new)])


def space_to_depth(x: ArrayLike, block: int, layout: str = "nchw", order: str = "dcr") -> Array:
    """Each `block` by `block` square of pixels becomes the channels of one pixel."""
    x = np.asarray(x)
    shapes = space_to_depth_shapes([x.shape], block, layout, order)
    block, layout, order = depth_arguments(block, layout, order)
    n, _, h, w = image_shape(shapes, layout)
    old, new = _SPACE[layout], _DEPTH[layout, order]
    return moved(
        x, shapes, lambda bits: _rearranged(bits, old, new, n=n, c=-1, h=h, w=w, y=block, x=block)
    )


def depth_to_space(x: ArrayLike, block: int, layout: str = "nchw", order: str = "dcr") -> Array:
    """The inverse of `space_to_depth`."""
    x = np.asarray(x)
    shapes = depth_to_space_shapes([x.shape], block, layout, order)
    block, layout, order = depth_arguments(block, layout, order)
    n, _, h, w = image_shape([x.shape], layout)
    old, new = _DEPTH[layout, order], _SPACE[layout]
    return moved(
        x, shapes, lambda bits: _rearranged(bits, old, new, n=n, c=-1, h=h, w=w, y=block, x=block)
    )
