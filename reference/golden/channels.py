"""The golden model of pack_channels and unpack_channels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.constants import constant_bits
from padcheck.reference.dtypes import Array, data_type
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.channels import pack_channels_shapes, unpack_channels_shapes
from padcheck.reference.validity.shapes import axis_number, replaced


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
