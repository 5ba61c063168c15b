"""Each operator as the users of numpy write it. Given their arrays, these call CuPy and JAX.

The parameters are those of padcheck.reference. A result may be a view of its source.
"""

import itertools
from typing import Any

import numpy as np


def _library(x: Any) -> Any:
    """numpy hands its calls on to CuPy, but not to JAX."""
    return x.__array_namespace__() if hasattr(x, "at") else np


def _assigned(x: Any, index: Any, value: Any) -> Any:
    if hasattr(x, "at"):
        return x.at[index].set(value)
    x[index] = value
    return x


def _along(axis: int, rank: int, index: Any) -> tuple[Any, ...]:
    return *[slice(None)] * (axis % rank), index


def pad(x: Any, padding: Any, mode: str, constant: Any) -> Any:
    if mode == "constant":
        return _library(x).pad(x, padding, constant_values=constant)
    return _library(x).pad(x, padding, mode)


def fill_border(x: Any, border: Any, mode: str, constant: Any) -> Any:
    top, left = border[0], border[3]
    bottom, right = x.shape[-2] - border[2], x.shape[-1] - border[1]
    for ring, edge in (
        (np.s_[..., top:bottom, :left], np.s_[..., top:bottom, left : left + 1]),
        (np.s_[..., top:bottom, right:], np.s_[..., top:bottom, right - 1 : right]),
        (np.s_[..., :top, :], np.s_[..., top : top + 1, :]),
        (np.s_[..., bottom:, :], np.s_[..., bottom - 1 : bottom, :]),
    ):
        if mode != "undefined":
            x = _assigned(x, ring, x[edge] if mode == "replicate" else constant)
    return x


def concatenate(arrays: Any, axis: int, **out: Any) -> Any:
    return _library(arrays[0]).concatenate(arrays, axis, **out)


def copy(x: Any) -> Any:
    return x


def transpose(x: Any, axes: Any) -> Any:
    return _library(x).transpose(x, axes)


def strided_slice(x: Any, start: Any, stop: Any, step: Any) -> Any:
    return x[tuple(map(slice, start, stop, step or [1] * x.ndim))]


def flip(x: Any, axes: Any) -> Any:
    return _library(x).flip(x, axes)


def roll(x: Any, shifts: Any) -> Any:
    axes = tuple(axis for axis, shift in enumerate(shifts) if shift) or (0,)
    return _library(x).roll(x, tuple(shifts[axis] for axis in axes), axes)


def tile(x: Any, repeats: Any) -> Any:
    return _library(x).tile(x, repeats)


def reshape(x: Any, shape: Any) -> Any:
    return x.reshape(shape)


def split(x: Any, sizes: Any, axis: int) -> Any:
    return _library(x).split(x, list(itertools.accumulate(sizes[:-1])), axis)


def stack(arrays: Any, axis: int, **out: Any) -> Any:
    return _library(arrays[0]).stack(arrays, axis, **out)


def space_to_depth(x: Any, block: int, layout: str, order: str) -> Any:
    x = x if layout == "nchw" else x.transpose(0, 3, 1, 2)
    n, c, h, w = x.shape
    x = x.reshape(n, c, h // block, block, w // block, block)
    depth = (3, 5, 1) if order == "dcr" else (1, 3, 5)
    if layout == "nchw":
        return x.transpose(0, *depth, 2, 4).reshape(n, c * block**2, h // block, w // block)
    return x.transpose(0, 2, 4, *depth).reshape(n, h // block, w // block, c * block**2)


def depth_to_space(x: Any, block: int, layout: str, order: str) -> Any:
    x = x if layout == "nchw" else x.transpose(0, 3, 1, 2)
    (n, _, h, w), c = x.shape, x.shape[1] // block**2
    if order == "dcr":
        x = x.reshape(n, block, block, c, h, w).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(n, c, block, block, h, w).transpose(0, 1, 4, 2, 5, 3)
    if layout == "nchw":
        return x.reshape(n, c, h * block, w * block)
    return x.transpose(0, 2, 3, 4, 5, 1).reshape(n, h * block, w * block, c)


def im2col(
    x: Any, kernel: Any, stride: Any, dilation: Any, padding: Any, layout: str, constant: Any
) -> Any:
    height = layout.index("h")
    if any(map(any, padding)):
        x = pad(x, [*[(0, 0)] * height, *padding, (0, 0)][:4], "constant", constant)
    taps = []
    for extent, count, step, gap in zip(x.shape[height:], kernel, stride, dilation, strict=False):
        room = extent - (count - 1) * gap
        taps.append([slice(tap * gap, tap * gap + room, step) for tap in range(count)])
    parts = [x[(*_along(height, 4, rows), columns)] for rows, columns in itertools.product(*taps)]
    n, a, b, c, d = (x := stack(parts, 2 if layout == "nchw" else 3)).shape
    return x.reshape(n, a * b, c * d)


def pack_channels(x: Any, block: int, axis: int, constant: Any) -> Any:
    axis %= x.ndim
    if spare := -x.shape[axis] % block:
        x = pad(x, [(0, spare * (each == axis)) for each in range(x.ndim)], "constant", constant)
    blocks = x.reshape((*x.shape[:axis], x.shape[axis] // block, block, *x.shape[axis + 1 :]))
    return _library(x).moveaxis(blocks, axis + 1, -1)


def unpack_channels(x: Any, channels: int, axis: int) -> Any:
    axis %= x.ndim - 1
    shape = (*x.shape[:axis], x.shape[axis] * x.shape[-1], *x.shape[axis + 1 : -1])
    x = _library(x).moveaxis(x, -1, axis + 1).reshape(shape)
    return x[_along(axis, x.ndim, slice(channels))]


def gather(x: Any, indices: Any, axis: int, **out: Any) -> Any:
    # In its default mode, numpy fills a buffer before it fills `out`.
    return _library(x).take(x, indices, axis, **(out and {**out, "mode": "wrap"}))


def scatter(updates: Any, indices: Any, out: Any, axis: int) -> Any:
    return _assigned(out, _along(axis, out.ndim, indices), updates)
