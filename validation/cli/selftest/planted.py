"""Planted faults of pad, fill_border, concatenate and copy. The kernel's are in planted.cl."""

import os
import re
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
import pyopencl as cl

from padcheck.reference.dtypes import Array

_SOURCE = (resources.files(__package__) / "planted.cl").read_text(encoding="utf-8")
_IN_KERNEL = sorted(set(re.findall(r"IS\((\w+)\)", _SOURCE)) - {"name"})
_MODES = {"constant": 0, "reflect": 1, "symmetric": 2, "edge": 3, "replicate": 3, "wrap": 4}
_READ_ONLY = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
_stale: dict[object, Any] = {}


@cache
def _kernel(context: cl.Context, itemsize: int) -> cl.Kernel:
    element = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}[itemsize]
    names = [f"-D{name}={number}" for number, name in enumerate(_IN_KERNEL, 1)]
    kernel = cl.Kernel(
        cl.Program(context, _SOURCE).build([f"-DELEMENT={element}", *names]), "gather"
    )
    kernel.set_arg_types([None] * 4 + [np.dtype(f"u{itemsize}"), np.int32, np.int32])
    return kernel


class _Gather:
    """One launch, at first a plain copy. Its attributes are there to be changed."""

    def __init__(self, source: Any, output: Any) -> None:
        size = output.dtype.itemsize
        self.source, self.output = source, output
        self.extents, self.sizes = list(output.shape), list(source.shape)
        self.out_strides = [stride // size for stride in output.strides]
        self.strides = [stride // size for stride in source.strides]
        self.out_offset, self.offset = output.offset // size, source.offset // size
        self.before = [0] * len(self.extents)
        self.mode, self.constant, self.ring_only = "constant", np.zeros((), output.dtype), False
        self.table: Array | None = None

    def launch(self, queue: cl.CommandQueue, fault: str) -> None:
        count, dtype = int(np.prod(self.extents)), self.output.dtype
        if not count:
            return
        memory = self.source.base_data
        head = len(self.extents), _MODES[self.mode], self.out_offset, self.offset, self.ring_only
        axes = np.zeros((8, 5), np.int64)
        axes.T[:, : len(self.extents)] = (
            self.extents,
            self.out_strides,
            self.sizes,
            self.strides,
            self.before,
        )
        numbers = np.append([*head, memory.size if memory else 0], axes)
        geometry = cl.Buffer(queue.context, _READ_ONLY, hostbuf=numbers)
        table = (
            None if self.table is None else cl.Buffer(queue.context, _READ_ONLY, hostbuf=self.table)
        )
        number = _IN_KERNEL.index(fault) + 1 if fault in _IN_KERNEL else 0
        value = np.asarray(self.constant).view(f"u{dtype.itemsize}")[()]
        buffers = self.output.base_data, memory, table, geometry
        _kernel(queue.context, dtype.itemsize)(
            queue, (count,), None, *buffers, value, dtype.kind == "f", number
        )


def _constant(fault: str, case: Any) -> Any:
    constant, dtype = case.constant, case.constant.dtype
    detour = {
        ("int32_constant_through_float", "int32"): np.float32,
        ("int64_constant_through_double", "int64"): np.float64,
    }.get((fault, case.dtype))
    with np.errstate(invalid="ignore"):
        if detour:
            return constant.astype(detour).astype(dtype)
        if fault == "minus_zero_constant_is_zero" and constant == 0:
            return dtype.type(0)
    quantization = case.output.quantization
    if (
        fault == "default_constant_is_code_0"
        and quantization
        and constant == quantization.zero_point
    ):
        return dtype.type(0)
    if fault == "constant_set_by_its_low_byte" and dtype.itemsize == 2:
        return np.frombuffer(constant.tobytes()[:1] * 2, dtype)[0]
    if fault == "constant_cached_by_shape":
        return _stale.setdefault(
            (fault, case.inputs, case.padding, case.dtype, case.mode), constant
        )
    return constant


def _pad(fault: str, queue: cl.CommandQueue, case: Any, inputs: Sequence[Any], output: Any) -> None:
    g = _Gather(inputs[0], output)
    g.mode, g.constant = case.mode, _constant(fault, case)
    for axis, (before, after) in enumerate(case.padding):
        g.before[axis] = before
        if case.mode != "constant" and fault != "fold_sees_cropped_part":
            g.offset -= min(before, 0) * g.strides[axis]
            g.sizes[axis] += min(before, 0) + min(after, 0)
            g.before[axis] = max(before, 0)
    padded = [any(pair) for pair in case.padding]
    if fault == "rows_only_path_at_rank_4" and padded == [False, False, True, False]:
        g.before[2] = 0
    if (
        fault == "equal_sides_assumed_when_square"
        and len(padded) > 1
        and g.sizes[-1] == g.sizes[-2] > 2
    ):
        g.before[-1] = (g.extents[-1] - g.sizes[-1]) // 2
    if fault == "amount_has_8_bits" and g.before[-1] > 0:
        g.before[-1] %= 256
    if fault == "source_offset_rounded_down" and output.dtype.itemsize == 2 and min(g.strides) > 0:
        g.offset -= g.offset % 2
    if fault == "source_pitch_ignored" and len(padded) > 1 and g.strides[-2] > g.sizes[-1] > 0:
        g.strides[-2] = g.sizes[-1]
    if fault == "source_pitch_has_16_bits" and len(padded) > 1 and min(g.strides) > 0:
        g.strides[-2] %= 1 << 16
    if fault == "wrap_of_8_bytes_does_not_build" and (case.mode, output.dtype.itemsize) == (
        "wrap",
        8,
    ):
        cl.Program(queue.context, _SOURCE).build(["-DELEMENT=ulong64"])
    g.launch(queue, fault)


def _copy(
    fault: str, queue: cl.CommandQueue, case: Any, inputs: Sequence[Any], output: Any
) -> None:
    g = _Gather(inputs[0], output)
    if fault == "empty_tensor_raises" and not output.size:
        cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 0)
    if fault == "reversed_axis_read_forwards" and g.strides[0] < 0:
        g.offset += (g.sizes[0] - 1) * g.strides[0]
        g.strides[0] *= -1
    if (
        fault == "gaps_copied_too"
        and g.strides == g.out_strides
        and min(g.strides) > 0
        and output.size
    ):
        span = 1 + sum((n - 1) * stride for n, stride in zip(g.sizes, g.strides, strict=True))
        g.extents, g.sizes, g.strides, g.out_strides, g.before = [span], [span], [1], [1], [0]
    if fault == "strides_cached_by_shape" and output.size and min(g.strides) > 0:
        known = _stale.setdefault((fault, output.shape), g.strides)
        g.strides = list(map(min, known, g.strides))
    if fault == "pitch_has_24_bits" and min(g.strides) > 0:
        g.strides = [stride % (1 << 24) for stride in g.strides]
    if fault == "wrong_now_and_then" and os.urandom(1)[0] < 16:
        g.strides = [0] * len(g.strides)
    g.launch(queue, fault)


def _table(fault: str, case: Any, index: int, dtype: np.dtype[Any]) -> Array | None:
    old, new = case.inputs[index].quantization, case.output.quantization
    if (
        old == new
        or (fault == "only_scales_compared" and old.scale == new.scale)
        or (fault == "requantize_skipped_on_axis_2" and case.axis == 2)
    ):
        return None
    margins = {
        "close_scales_taken_for_equal": 1e-5 * new.scale,
        "tiny_scales_taken_for_equal": 1e-12,
    }
    if old.zero_point == new.zero_point and abs(old.scale - new.scale) < margins.get(fault, 0):
        return None
    bits = np.arange(1 << 8 * dtype.itemsize).astype(f"u{dtype.itemsize}")
    codes = bits if fault == "signed_codes_read_unsigned" else bits.view(dtype)
    y = ((codes.astype(float) - old.zero_point) * old.scale / new.scale).clip(-1e9, 1e9)
    rounded = np.trunc(y) if fault == "requantize_truncates" else np.rint(y)
    if fault == "ties_round_away_from_zero":
        rounded = np.trunc(y + np.copysign(0.5, y))
    rounded += new.zero_point
    if fault != "requantize_wraps_around":
        rounded = rounded.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    table: Array = rounded.astype(np.int64).astype(dtype)
    return table


def _concatenate(
    fault: str, queue: cl.CommandQueue, case: Any, inputs: Sequence[Any], output: Any
) -> None:
    at, axis, rank = 0, case.axis, len(output.shape)
    for index, source in enumerate(inputs[: 1024 if fault == "at_most_1024_inputs" else None]):
        if fault == "empty_input_ends_the_list" and not source.size:
            break
        g = _Gather(source, output)
        g.extents, g.table = list(source.shape), _table(fault, case, index, output.dtype)
        slipped = fault == "ninth_input_lands_on_eighth" and index == 8 and at > 0
        g.out_offset += (at - slipped) * g.out_strides[axis]
        if (
            fault == "aligned_sum_taken_for_aligned_parts"
            and axis == rank - 1
            and output.shape[-1] % 16 == 0
        ):
            g.extents[-1] -= g.extents[-1] % 4
        if not (fault == "axis_1_of_rank_5_misplaced" and (axis, rank, index) == (1, 5, 2)):
            g.launch(queue, fault)
        at += source.shape[axis]


def _fill_border(
    fault: str, queue: cl.CommandQueue, case: Any, inputs: Sequence[Any], output: Any
) -> None:
    if case.mode == "undefined" and fault != "undefined_mode_writes":
        return
    top, right, bottom, left = case.border
    g = _Gather(output, output)
    if fault == "left_side_taken_for_right":
        right = left
    if fault == "ring_reaches_into_wider_halo" and g.strides[-2:] > [left + g.sizes[-1] + right, 1]:
        right += 1
    g.mode = "constant" if case.mode == "undefined" else case.mode
    g.constant, g.ring_only, g.before[-2:] = _constant(fault, case), True, (top, left)
    g.extents[-2:] = top + g.sizes[-2] + bottom, left + g.sizes[-1] + right
    g.out_offset -= top * g.strides[-2] + left * g.strides[-1]
    if fault == "output_pitch_has_16_bits" and min(g.strides) > 0:
        g.out_strides[-2] %= 1 << 16
    if fault == "one_batch_only" and len(g.extents) == 4:
        g.extents[0] = min(g.extents[0], 1)
    for _ in range(2 if fault == "launches_twice" else 1):
        g.launch(queue, fault)


LAUNCHERS = {"pad": _pad, "copy": _copy, "concatenate": _concatenate, "fill_border": _fill_border}
