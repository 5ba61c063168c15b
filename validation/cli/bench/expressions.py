"""Each operator as the users of an array library write it: a table from its name to a function.

A function takes the library, a target's view of the case, and what the operator reads. It gives the
output's elements in C order, in any shape and perhaps as a view; split gives a list.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np


def _in_place(x: Any, index: Any, value: Any) -> Any:
    x[index] = value
    return x


class Library(NamedTuple):
    """A module like numpy, and the steps that such modules spell differently."""

    module: Any
    pad: Callable[[Any, Sequence[Sequence[int]], str, Any], Any]
    cast: Callable[[Any, Any], Any] = lambda x, dtype: x.astype(dtype)
    assign: Callable[[Any, Any, Any], Any] = _in_place

    @classmethod
    def like_numpy(cls, module: Any) -> Library:
        def pad(x: Any, padding: Sequence[Sequence[int]], mode: str, constant: Any) -> Any:
            keys = {"constant_values": constant} if mode == "constant" else {}
            return module.pad(x, padding, mode, **keys)

        return cls(module, pad)

    def permuted(self, x: Any, axes: Sequence[int]) -> Any:
        return self.module.moveaxis(x, tuple(axes), tuple(range(len(axes))))


Expression: TypeAlias = Callable[[Library, Any, Sequence[Any]], Any]


def along(axis: int, index: Any) -> tuple[Any, ...]:
    return *[slice(None)] * axis, index


def _fill_border(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    x, (top, _, _, left) = xs[0], case.border
    bottom, right = top + case.output.shape[-2], left + case.output.shape[-1]
    rows = slice(top, bottom)
    for ring, edge in (
        (np.s_[..., rows, :left], np.s_[..., rows, left : left + 1]),
        (np.s_[..., rows, right:], np.s_[..., rows, right - 1 : right]),
        (np.s_[..., :top, :], np.s_[..., top : top + 1, :]),
        (np.s_[..., bottom:, :], np.s_[..., bottom - 1 : bottom, :]),
    ):
        if case.mode != "undefined":
            x = library.assign(x, ring, x[edge] if case.mode == "replicate" else case.number)
    return x


def _concatenate(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    """Requantized in float32, as GPU libraries do it."""
    module, new, parts = library.module, case.output.quantization, []
    for x, (_, old) in zip(xs, case.inputs, strict=True):
        if old != new:
            steps = (library.cast(x, module.float32) - old.zero_point) * (old.scale / new.scale)
            x = library.cast(
                module.clip(module.round(steps) + new.zero_point, *case.limits), x.dtype
            )
        parts.append(x)
    return module.concatenate(parts, case.axis)


def _split(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    bounds = itertools.pairwise(itertools.accumulate(case.sizes, initial=0))
    return [xs[0][along(case.axis, slice(start, stop))] for start, stop in bounds]


def _roll(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    axes = tuple(axis for axis, shift in enumerate(case.shifts) if shift) or (0,)
    return library.module.roll(xs[0], tuple(case.shifts[axis] for axis in axes), axes)


# The axes of each tensor: batch, channel, row, column, and the block's row and column.
_SPACE = {"nchw": "nchiwj", "nhwc": "nhiwjc"}
_DEPTH = {
    ("nchw", "dcr"): "nijchw",
    ("nchw", "crd"): "ncijhw",
    ("nhwc", "dcr"): "nhwijc",
    ("nhwc", "crd"): "nhwcij",
}


def _rearranged(
    library: Library, case: Any, x: Any, deep: Sequence[int], old: str, new: str
) -> Any:
    extents = dict(zip(case.layout, deep, strict=True), i=case.block, j=case.block)
    extents["c"] //= case.block**2
    return library.permuted(x.reshape([extents[a] for a in old]), [old.index(a) for a in new])


def _space_to_depth(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    space, depth = _SPACE[case.layout], _DEPTH[case.layout, case.order]
    return _rearranged(library, case, xs[0], case.output.shape, space, depth)


def _depth_to_space(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    space, depth = _SPACE[case.layout], _DEPTH[case.layout, case.order]
    return _rearranged(library, case, xs[0], xs[0].shape, depth, space)


def padded_image(library: Library, case: Any, x: Any) -> Any:
    padding = [(0, 0), (0, 0)]
    padding[case.layout.index("h") : case.layout.index("h")] = case.padding
    return library.pad(x, padding, "constant", case.number) if any(map(any, padding)) else x


def _im2col(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    x, height = padded_image(library, case, xs[0]), case.layout.index("h")
    slices = []
    for extent, taps, stride, dilation in zip(
        x.shape[height:], case.kernel, case.stride, case.dilation, strict=False
    ):
        room = extent - (taps - 1) * dilation
        slices.append([slice(t * dilation, t * dilation + room, stride) for t in range(taps)])
    parts = [x[(*along(height, rows), columns)] for rows, columns in itertools.product(*slices)]
    return library.module.stack(parts, 2 if case.layout == "nchw" else 3)


def _pack_channels(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    x, axis = xs[0], case.axis
    if spare := -x.shape[axis] % case.block:
        padding = [(0, spare if each == axis else 0) for each in range(x.ndim)]
        x = library.pad(x, padding, "constant", case.number)
    blocks = x.reshape((*x.shape[:axis], -1, case.block, *x.shape[axis + 1 :]))
    return library.module.moveaxis(blocks, axis + 1, -1)


def _unpack_channels(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    x, axis = library.module.moveaxis(xs[0], -1, case.axis + 1), case.axis
    if x.shape[axis] * x.shape[axis + 1] == case.channels:
        return x
    x = x.reshape((*x.shape[:axis], -1, *x.shape[axis + 2 :]))
    return x[along(axis, slice(case.channels))]


EXPRESSIONS: dict[str, Expression] = {
    "concatenate": _concatenate,
    "copy": lambda library, case, xs: xs[0],
    "depth_to_space": _depth_to_space,
    "fill_border": _fill_border,
    "flip": lambda library, case, xs: library.module.flip(xs[0], tuple(case.axes)),
    "gather": lambda library, case, xs: library.module.take(xs[0], xs[1], case.axis),
    "im2col": _im2col,
    "pack_channels": _pack_channels,
    "pad": lambda library, case, xs: library.pad(xs[0], case.padding, case.mode, case.number),
    "reshape": lambda library, case, xs: xs[0],
    "roll": _roll,
    "scatter": lambda library, case, xs: library.assign(xs[2], along(case.axis, xs[1]), xs[0]),
    "space_to_depth": _space_to_depth,
    "split": _split,
    "stack": lambda library, case, xs: library.module.stack(list(xs), case.axis),
    "strided_slice": lambda library, case, xs: xs[0][
        tuple(map(slice, case.start, case.stop, case.step))
    ],
    "tile": lambda library, case, xs: library.module.tile(xs[0], tuple(case.repeats)),
    "transpose": lambda library, case, xs: library.permuted(xs[0], case.axes),
    "unpack_channels": _unpack_channels,
}
