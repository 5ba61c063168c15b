"""The golden models of pad and fill_border."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.border import BorderLike
from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.borders import (
    PaddingLike,
    check_fill_border,
    check_pad,
    inside_ring,
)

CONSTANT = -1


def source_index(i: Array, extent: int, before: int, after: int, mode: str) -> Array:
    """The source index that each output index `i` of one axis reads, or CONSTANT."""
    first = max(-before, 0)
    n = extent - first - max(-after, 0)  # what the crop leaves
    if n <= 0:
        return np.full_like(i, CONSTANT)
    j = i - max(before, 0)
    if mode == "constant":
        return np.where((j >= 0) & (j < n), first + j, CONSTANT)
    if mode == "edge":
        j = np.minimum(np.maximum(j, 0), n - 1)
    elif mode == "wrap":
        j = j % n
    elif mode == "reflect":
        j = j % max(2 * n - 2, 1)
        j = np.where(j < n, j, 2 * n - 2 - j)
    else:  # symmetric
        j = j % (2 * n)
        j = np.where(j < n, j, 2 * n - 1 - j)
    return np.asarray(first + j)


def take_on_every_axis(bits: Array, indices: Sequence[Array], constant: int) -> Array:
    """result[i, k, ...] = bits[indices[0][i], indices[1][k], ...], or the constant."""
    if bits.size == 0:
        return np.full([len(index) for index in indices], constant, bits.dtype)
    # Axes that shrink go first, so that no step is larger than both the source and the result.
    for axis in sorted(range(bits.ndim), key=lambda axis: len(indices[axis]) > bits.shape[axis]):
        bits = bits.take(indices[axis], axis)
        bits[(slice(None),) * axis + (indices[axis] == CONSTANT,)] = constant
    return bits


def pad(x: ArrayLike, padding: PaddingLike, mode: str = "constant", constant: Any = None) -> Array:
    """A new array: `x` with (before, after) elements added to each axis. Negative amounts crop."""
    x = np.asarray(x)
    call = check_pad(TensorInfo(x.shape, x.dtype), None, padding, mode, constant)
    if call.output.size == 0:
        return np.empty(call.output.shape, x.dtype)
    indices = [
        source_index(np.arange(length), extent, before, after, call.mode)
        for length, extent, (before, after) in zip(
            call.output.shape, x.shape, call.padding, strict=True
        )
    ]
    return take_on_every_axis(x.view(call.output.dtype.bits), indices, call.constant).view(x.dtype)


def fill_border(
    x: ArrayLike, border: BorderLike, mode: str = "constant", constant: Any = None
) -> Array:
    """A copy of `x` with the outermost ring (top, right, bottom, left) of each plane filled."""
    x = np.asarray(x)
    valid = inside_ring(TensorInfo(x.shape, x.dtype), border)
    call = check_fill_border(valid, border, mode, constant)
    bits = x.view(valid.dtype.bits).copy()
    if call.mode == "undefined" or bits.size == 0:
        return bits.view(x.dtype)
    top, _, _, left = call.border
    height, width = valid.shape[-2:]
    rows, columns = np.arange(x.shape[-2])[:, None], np.arange(x.shape[-1])
    if call.mode == "constant":
        ring = (rows < top) | (rows >= top + height) | (columns < left) | (columns >= left + width)
        np.copyto(bits, bits.dtype.type(call.constant), where=ring)
    else:  # replicate
        bits = bits.take(rows[:, 0].clip(top, top + height - 1), axis=-2)
        bits = bits.take(columns.clip(left, left + width - 1), axis=-1)
    return bits.view(x.dtype)
