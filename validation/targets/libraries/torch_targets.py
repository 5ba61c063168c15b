"""PyTorch as a target: on the host, or on the CUDA device that is asked for."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Unpack

import torch

from padcheck.reference.dtypes import DataType
from padcheck.validation.runtimes import BUILT_IN_TORCH
from padcheck.validation.runtimes.arrays.torch_arrays import from_torch as from_torch
from padcheck.validation.runtimes.arrays.torch_arrays import to_torch as to_torch
from padcheck.validation.targets.declaring import Decorator, TargetOptions, declare
from padcheck.validation.targets.libraries import constant_is_a_python_number
from padcheck.validation.targets.target import ArrayTarget

MODES = {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}
_TYPES = [dtype for dtype in DataType if not dtype.is_quantized]
_FLOATS = ["float16", "bfloat16", "float32", "float64"]
_FOLDED_TYPES = ["uint8", "int8", "int16", "int32", "int64", *_FLOATS]
# Many operators lack the wide unsigned types and float8.
_COMMON_TYPES = ["bool", *_FOLDED_TYPES, "complex64"]

torch.set_num_threads(1)  # every worker is a process of its own


def _target(op: str, **options: Unpack[TargetOptions]) -> Decorator:
    usual: TargetOptions = {"dtypes": _TYPES, "strided": "forward", "empty": True}
    return declare(ArrayTarget, op, BUILT_IN_TORCH, ("case", "inputs"), usual | options)


def _flat(padding: Sequence[Sequence[int]]) -> list[int]:
    return [amount for pair in reversed(padding) for amount in pair]


def padded(x: Any, padding: Sequence[Sequence[int]], mode: str, constant: Any) -> Any:
    """torch folds only the last three axes of a batch, so the padded ones go there by threes."""
    if mode == "constant":
        return torch.constant_pad_nd(x, _flat(padding), constant)  # F.pad takes only a float
    waiting = [axis for axis, pair in enumerate(padding) if any(pair)]
    while waiting:
        axes, waiting = waiting[-3:], waiting[:-3]
        last = list(range(x.ndim - len(axes), x.ndim))
        moved = x.movedim(axes, last)
        batch = moved.shape[: last[0]]
        if len(batch) not in (1, 2):
            moved = moved.reshape(-1, *moved.shape[last[0] :])
        moved = torch.nn.functional.pad(moved, _flat([padding[axis] for axis in axes]), MODES[mode])
        x = moved.reshape(*batch, *moved.shape[-len(axes) :]).movedim(last, axes)
    return x


def _crop_fits(case: Any) -> bool:
    """torch crops before it adds, and refuses to crop more than there is."""
    amounts = zip(case.inputs[0].shape, case.padding, strict=True)
    return all(extent + min(before, 0) + min(after, 0) >= 0 for extent, (before, after) in amounts)


def _copied(x: Any) -> Any:
    return x.clone(memory_format=torch.contiguous_format)


@_target(
    "pad",
    dtypes=[dtype for dtype in _TYPES if not dtype.is_complex],  # it takes the constant as a float
    modes=["constant"],
    empty=False,
    cropping=True,
    where=lambda case: constant_is_a_python_number(case) and _crop_fits(case),
)
def torch_pad_constant(case: Any, inputs: list[Any]) -> Any:
    return padded(inputs[0], case.padding, case.mode, case.constant.item())


@_target("pad", dtypes=_FOLDED_TYPES, modes=list(MODES), empty=False)
def torch_pad_folded(case: Any, inputs: list[Any]) -> Any:
    return padded(inputs[0], case.padding, case.mode, None)


@_target("concatenate")
def torch_concatenate(case: Any, inputs: list[Any]) -> Any:
    return torch.cat(inputs, case.written.axis)


@_target("copy")
def torch_copy(case: Any, inputs: list[Any]) -> Any:
    return _copied(inputs[0])


@_target("transpose")
def torch_transpose(case: Any, inputs: list[Any]) -> Any:
    return _copied(inputs[0].permute(case.written.axes or case.axes))


@_target("strided_slice", where=lambda case: min(case.step) > 0)
def torch_strided_slice(case: Any, inputs: list[Any]) -> Any:
    return _copied(inputs[0][tuple(map(slice, case.start, case.stop, case.step))])


@_target("flip", dtypes=_COMMON_TYPES)
def torch_flip(case: Any, inputs: list[Any]) -> Any:
    return inputs[0].flip(case.written.axes or case.axes)


@_target("roll", dtypes=_COMMON_TYPES)
def torch_roll(case: Any, inputs: list[Any]) -> Any:
    return inputs[0].roll(case.shifts, list(range(inputs[0].ndim)))


@_target("tile")
def torch_tile(case: Any, inputs: list[Any]) -> Any:
    return inputs[0].repeat(case.repeats)


@_target("reshape")
def torch_reshape(case: Any, inputs: list[Any]) -> Any:
    return inputs[0].reshape(case.written.shape)


@_target("split")
def torch_split(case: Any, inputs: list[Any]) -> Any:
    return torch.split_with_sizes_copy(inputs[0], case.sizes, case.written.axis)


@_target("stack")
def torch_stack(case: Any, inputs: list[Any]) -> Any:
    return torch.stack(inputs, case.written.axis)


def _in_layout(function: Any, case: Any, x: Any) -> Any:
    """torch has NHWC as a channels-last view of NCHW."""
    if case.layout == "nchw":
        return function(x, case.block)
    return function(x.permute(0, 3, 1, 2), case.block).permute(0, 2, 3, 1)


@_target("space_to_depth", dtypes=_COMMON_TYPES, arguments={"order": ["crd"]})
def torch_space_to_depth(case: Any, inputs: list[Any]) -> Any:
    return _in_layout(torch.pixel_unshuffle, case, inputs[0])


@_target("depth_to_space", dtypes=_COMMON_TYPES, arguments={"order": ["crd"]})
def torch_depth_to_space(case: Any, inputs: list[Any]) -> Any:
    return _in_layout(torch.pixel_shuffle, case, inputs[0])


_EVEN_PADDINGS = [[[h, h], [w, w]] for h, w in itertools.product(range(4), repeat=2)]


@_target(
    "im2col",
    dtypes=[*_FLOATS, "complex64"],
    arguments={"layout": ["nchw"], "constant": [0], "padding": _EVEN_PADDINGS},
    empty=False,
)
def torch_im2col(case: Any, inputs: list[Any]) -> Any:
    padding = [before for before, _ in case.padding]
    return torch.nn.functional.unfold(inputs[0], case.kernel, case.dilation, padding, case.stride)


@_target("gather", dtypes=_COMMON_TYPES)
def torch_gather(case: Any, inputs: list[Any]) -> Any:
    x, indices = inputs
    return x.index_select(case.written.axis, indices.reshape(-1)).reshape(case.output.shape)


@_target("gather", dtypes=_COMMON_TYPES, negative_indices=True)
def torch_index(case: Any, inputs: list[Any]) -> Any:
    x, indices = inputs
    return x[(*[slice(None)] * case.axis, indices)]


@_target("scatter", dtypes=_COMMON_TYPES)
def torch_scatter(case: Any, inputs: list[Any]) -> Any:
    updates, indices, out = inputs
    return out.index_copy_(case.written.axis, indices.long(), updates)


@_target("scatter", dtypes=_COMMON_TYPES, negative_indices=True)
def torch_index_put(case: Any, inputs: list[Any]) -> Any:
    updates, indices, out = inputs
    out[(*[slice(None)] * case.axis, indices)] = updates
    return out
