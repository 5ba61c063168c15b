"""Planted faults of the other operators, as numpy code on guarded host memory."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from padcheck import reference
from padcheck.reference.dtypes import Array

# Takes the fault's name, the case, and the inputs and outputs as bits.
Mover = Callable[[str, Any, Sequence[Array], Sequence[Array]], None]


def _as_if_dense(x: Array) -> Array:
    """Only where that stays inside the view's own span."""
    is_forward = x.size > 0 and all(stride > 0 for stride in x.strides)
    span = 1 + sum((n - 1) * s for n, s in zip(x.shape, x.strides, strict=True)) // x.itemsize
    return (
        as_strided(x, strides=np.empty_like(x, order="C").strides)
        if is_forward and span >= x.size
        else x
    )


def _transpose(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    result = xs[0].transpose(case.axes)
    inverse = xs[0].transpose(np.argsort(case.axes))
    if fault == "inverse_permutation_applied" and inverse.shape == result.shape:
        result = inverse
    is_tiled = result.ndim > 1 and case.axes[-1] != result.ndim - 1 and min(result.shape[-2:]) > 32
    if fault == "corner_tile_missed" and is_tiled:
        rows, columns = (n - n % 32 for n in result.shape[-2:])
        outs[0][..., :rows, :], outs[0][..., :columns] = (
            result[..., :rows, :],
            result[..., :columns],
        )
    else:
        outs[0][...] = result


def _strided_slice(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    parts = list(map(slice, case.start, case.stop, case.step))
    if fault == "outermost_start_ignored" and xs[0].ndim == 4 and case.step[0] == 1:
        parts[0] = slice(0, outs[0].shape[0])
    result = xs[0][tuple(parts)]
    if fault == "backward_steps_rounded_down" and case.step[-1] < -1:
        outs[0][..., :-1] = result[..., :-1]
    else:
        outs[0][...] = result


def _flip(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    axes = sorted(case.axes)
    if fault == "axes_between_flipped_too" and axes:
        axes = list(range(axes[0], axes[-1] + 1))
    if fault == "negative_axes_skipped" and case.written.axes is not None:
        axes = [axis for axis in case.written.axes if axis >= 0]
    outs[0][...] = np.flip(xs[0], tuple(axes))


def _roll(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    shifts, x = list(case.shifts), xs[0]
    if fault == "shift_past_extent_clamped":
        shifts = [min(shift, n) for shift, n in zip(shifts, x.shape, strict=True)]
    if fault == "negative_outer_shift_made_positive" and x.ndim > 1:
        shifts[0] = abs(shifts[0])
    outs[0][...] = reference.roll(x, shifts)


def _tile(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    result = np.tile(xs[0], case.repeats)
    if fault == "elements_repeated_in_place" and xs[0].ndim > 2:
        result = np.tile(xs[0], (1, *case.repeats[1:])).repeat(case.repeats[0], 0)
    if fault == "one_element_tiled_on_one_axis" and xs[0].size == 1 and result.ndim > 1:
        outs[0][..., :1, :] = result[..., :1, :]
    else:
        outs[0][...] = result


def _reshape(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    x = xs[0]
    if fault == "memory_order_taken_for_c_order" and x.flags.f_contiguous:
        x = x.T
    out = _as_if_dense(outs[0]) if fault == "output_taken_for_dense" else outs[0]
    out[...] = x.reshape(case.shape)


def _split(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    start, x = 0, xs[0].swapaxes(0, case.axis)
    for number, (size, out) in enumerate(zip(case.sizes, outs, strict=True)):
        if fault == "parts_taken_for_equal" and case.axis == x.ndim - 1:
            start = min(number * case.sizes[0], len(x) - size)
        if not (fault == "at_most_8_outputs" and number >= 8):
            out.swapaxes(0, case.axis)[...] = x[start : start + size]
        start += size


def _stack(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    sources = list(xs)
    if fault == "inputs_told_apart_by_buffer":
        buffers = [
            x.ctypes.data - view.offset * x.itemsize
            for x, view in zip(xs, case.inputs, strict=True)
        ]
        sources = [xs[buffers.index(buffer)] for buffer in buffers]
    stacked = np.stack(sources, case.axis)
    if fault == "minus_one_is_the_old_last_axis" and case.written.axis == -1:
        stacked = np.stack(sources, -2).reshape(stacked.shape)
    outs[0][...] = stacked


def _depth(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    order, x = case.order, xs[0]
    if (fault, case.layout) == ("crd_only_in_nchw", "nhwc") or (fault, case.block) == (
        "block_of_4_is_always_dcr",
        4,
    ):
        order = "dcr"
    if fault == "source_taken_for_dense":
        x = _as_if_dense(x)
    result = vars(reference)[case.op](x, case.block, case.layout, order)
    batches = 1 if fault == "odd_blocks_do_one_batch" and case.block % 2 else None
    outs[0][:batches] = result[:batches]


def _im2col(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    (top, bottom), sides = case.padding
    if fault == "padding_above_taken_from_below" and max(case.dilation) > 1 < max(case.stride):
        top, bottom = bottom, top
    fill = 0 if fault == "padding_is_always_zero" else case.constant.view(xs[0].dtype)
    geometry = case.kernel, case.stride, case.dilation, ((top, bottom), sides)
    outs[0][...] = reference.im2col(xs[0], *geometry, case.layout, fill)


def _pack_channels(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    result = reference.pack_channels(xs[0], case.block, case.axis, case.constant.view(xs[0].dtype))
    used = xs[0].shape[case.axis] % case.block
    out, result = outs[0].swapaxes(0, case.axis), result.swapaxes(0, case.axis)
    if fault == "last_lane_of_3_lost" and (case.block, used) == (4, 3):
        result[-1, ..., 2] = result[-1, ..., 3]
    if fault == "spare_lanes_not_filled" and used:
        out[:-1], out[-1, ..., :used] = result[:-1], result[-1, ..., :used]
    else:
        out[...] = result


def _unpack_channels(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    x, block = xs[0], xs[0].shape[-1]
    if fault == "lanes_of_16_read_as_two_of_8" and block == 16:
        x = np.roll(x, 8, -1)
    result = reference.unpack_channels(x, case.channels, case.axis).swapaxes(0, case.axis)
    whole = case.channels // block * block if fault == "partial_block_dropped" else None
    outs[0].swapaxes(0, case.axis)[:whole] = result[:whole]


def _indices(fault: str, indices: Array) -> Array:
    indices = indices.view(f"i{indices.itemsize}")
    if fault == "index_strides_ignored":
        return _as_if_dense(indices)
    if fault == "negative_indices_clamped":
        return np.asarray(np.maximum(indices, 0))
    return (
        np.asarray(indices % 256)
        if fault == "indices_have_8_bits" and indices.min(initial=0) >= 0
        else indices
    )


def _gather(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    if outs[0].size:
        outs[0][...] = xs[0].take(_indices(fault, xs[1]), case.axis)


def _scatter(fault: str, case: Any, xs: Sequence[Array], outs: Sequence[Array]) -> None:
    out, updates = outs[0].swapaxes(0, case.axis), xs[0].swapaxes(0, case.axis)
    if fault == "lone_row_clears_the_rest" and len(updates) == 1 and math.prod(out.shape[1:]) > 1:
        out[...] = 0
    count = 1024 if fault == "at_most_1024_indices" else None
    out[_indices(fault, xs[1])[:count]] = updates[:count]


MOVERS: dict[str, Mover] = {
    "transpose": _transpose,
    "strided_slice": _strided_slice,
    "flip": _flip,
    "roll": _roll,
    "tile": _tile,
    "reshape": _reshape,
    "split": _split,
    "stack": _stack,
    "space_to_depth": _depth,
    "depth_to_space": _depth,
    "im2col": _im2col,
    "pack_channels": _pack_channels,
    "unpack_channels": _unpack_channels,
    "gather": _gather,
    "scatter": _scatter,
}
