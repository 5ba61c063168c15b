"""The golden models of the depth and channel operators, and of im2col."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.constants import constant_bits
from padcheck.reference.dtypes import Array, data_type
from padcheck.reference.golden.bits import moved
from padcheck.reference.golden.borders import CONSTANT, take_on_every_axis
from padcheck.reference.validity.borders import PaddingLike
from padcheck.reference.validity.images import (
    Slide,
    depth_arguments,
    depth_to_space_shapes,
    im2col_shapes,
    pack_channels_shapes,
    slides,
    space_to_depth_shapes,
    unpack_channels_shapes,
)
from padcheck.reference.validity.shapes import axis_number, image_shape, replaced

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


def _source_index(slide: Slide) -> Array:
    """For each tap and then each place, the index that is read, or CONSTANT."""
    tap, place = np.divmod(np.arange(slide.taps * slide.places), slide.places)
    index = place * slide.stride + tap * slide.dilation - slide.before
    return np.where((index >= 0) & (index < slide.extent), index, CONSTANT)


def im2col(
    x: ArrayLike,
    kernel: Sequence[int],
    stride: Sequence[int] = (1, 1),
    dilation: Sequence[int] = (1, 1),
    padding: PaddingLike = ((0, 0), (0, 0)),
    layout: str = "nchw",
    constant: Any = None,
) -> Array:
    """The patch under each place of the kernel: (N, C*kh*kw, OH*OW), or (N, OH*OW, kh*kw*C)."""
    x = np.asarray(x)
    shapes = im2col_shapes([x.shape], kernel, stride, dilation, padding, layout)
    fill, channels_last = constant_bits(constant, data_type(x.dtype)), layout.lower() == "nhwc"

    def patches(bits: Array) -> Array:
        image = bits.transpose(0, 3, 1, 2) if channels_last else bits
        n, c, h, w = image.shape
        down, across = slides((h, w), kernel, stride, dilation, padding)
        indices = np.arange(n), np.arange(c), _source_index(down), _source_index(across)
        taken = take_on_every_axis(image, indices, fill)
        taken = taken.reshape(n, c, down.taps, down.places, across.taps, across.places)
        return taken.transpose((0, 3, 5, 2, 4, 1) if channels_last else (0, 1, 2, 4, 3, 5))

    return moved(x, shapes, patches)


def pack_channels(x: ArrayLike, block: int, axis: int = 1, constant: Any = None) -> Array:
    """Channel c goes to c // block on `axis`, and to lane c % block of a new last axis."""
    x = np.asarray(x)
    shapes = pack_channels_shapes([x.shape], block, axis)
    fill, axis = constant_bits(constant, data_type(x.dtype)), axis_number(axis, x.ndim)
    blocks, lanes = shapes[0][axis], shapes[0][-1]

    def packed(bits: Array) -> Array:
        spare = np.full(replaced(bits.shape, axis, -bits.shape[axis] % lanes), fill, bits.dtype)
        whole = np.concatenate([bits, spare], axis)
        return np.moveaxis(whole.reshape(replaced(bits.shape, axis, blocks, lanes)), axis + 1, -1)

    return moved(x, shapes, packed)


def unpack_channels(x: ArrayLike, channels: int, axis: int = 1) -> Array:
    """The inverse of `pack_channels` on the same `axis`. The spare lanes are dropped."""
    x = np.asarray(x)
    shapes = unpack_channels_shapes([x.shape], channels, axis)
    axis = axis_number(axis, x.ndim - 1)

    def unpacked(bits: Array) -> Array:
        whole = np.moveaxis(bits, -1, axis + 1).reshape(replaced(shapes[0], axis, -1))
        return whole.take(np.arange(shapes[0][axis]), axis)

    return moved(x, shapes, unpacked)
