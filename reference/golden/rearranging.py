"""The golden models of transpose, strided_slice, flip, roll, tile and reshape."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.rearranging import (
    Bounds,
    flip_shapes,
    flipped_axes,
    least_shifts,
    reshape_shapes,
    roll_shapes,
    slices,
    strided_slice_shapes,
    tile_shapes,
    transpose_shapes,
)


def transpose(x: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Axis i of the result is axis `axes[i]` of `x`. By default the axes are reversed."""
    x = np.asarray(x)
    return moved(x, transpose_shapes([x.shape], axes), lambda bits: bits.transpose(axes))


def strided_slice(x: ArrayLike, start: Bounds, stop: Bounds, step: Bounds | None = None) -> Array:
    """`x[start[0]:stop[0]:step[0], ...]`, with one entry for each axis."""
    x = np.asarray(x)
    shapes = strided_slice_shapes([x.shape], start, stop, step)
    return moved(x, shapes, lambda bits: bits[slices(bits.ndim, start, stop, step)])


def flip(x: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """`x` reversed along each of `axes`, by default all."""
    x = np.asarray(x)
    shapes = flip_shapes([x.shape], axes)
    return moved(x, shapes, lambda bits: np.flip(bits, flipped_axes(axes, bits.ndim)))


def roll(x: ArrayLike, shifts: Sequence[int]) -> Array:
    """On each axis, element i goes to (i + shift) modulo the extent."""

    def rolled(bits: Array) -> Array:
        for axis, shift in enumerate(least_shifts(shifts, bits.shape)):
            bits = bits.take(np.arange(bits.shape[axis]) - shift, axis)
        return bits

    x = np.asarray(x)
    return moved(x, roll_shapes([x.shape], shifts), rolled)


def tile(x: ArrayLike, repeats: Sequence[int]) -> Array:
    """`x` laid side by side `repeats[i]` times along each axis i."""
    x = np.asarray(x)
    return moved(x, tile_shapes([x.shape], repeats), lambda bits: np.tile(bits, repeats))


def reshape(x: ArrayLike, shape: Sequence[int]) -> Array:
    """The elements of `x`, in C order, in a new array of `shape`. One extent may be -1."""
    x = np.asarray(x)
    return moved(x, reshape_shapes([x.shape], shape), lambda bits: bits)
