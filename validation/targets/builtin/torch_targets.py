"""PyTorch, on the CPU, as a target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from padcheck.reference.dtypes import Array, DataType
from padcheck.validation.targets.builtin import constant_is_a_python_number
from padcheck.validation.targets.declaring import array_target

MODES = {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}
_TYPES = [dtype for dtype in DataType if not dtype.is_quantized]
_FOLDED_TYPES = [
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
]

torch.set_num_threads(1)  # every worker is a process of its own


def to_torch(array: Array) -> Any:
    """Through an integer view, since torch does not know numpy's bfloat16."""
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def from_torch(tensor: Any, dtype: np.dtype[Any]) -> Array:
    result: Array = (
        tensor.view(getattr(torch, f"int{8 * dtype.itemsize}")).cpu().numpy().view(dtype)
    )
    return result


def _flat(padding: Sequence[Sequence[int]]) -> list[int]:
    return [amount for pair in reversed(padding) for amount in pair]


def padded(x: Any, padding: Sequence[Sequence[int]], mode: str, constant: Any) -> Any:
    """torch folds only the last three axes of a batch, so the padded ones go there by threes."""
    if mode == "constant":
        return torch.nn.functional.pad(x, _flat(padding), value=constant)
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


def _pad(case: Any, inputs: list[Array]) -> Array:
    result = padded(to_torch(inputs[0]), case.padding, case.mode, case.constant.item())
    return from_torch(result, inputs[0].dtype)


def _crop_fits(case: Any) -> bool:
    """torch crops before it adds, and refuses to crop more than there is."""
    amounts = zip(case.inputs[0].shape, case.padding, strict=True)
    return all(extent + min(before, 0) + min(after, 0) >= 0 for extent, (before, after) in amounts)


@array_target(
    "pad",
    dtypes=_TYPES,
    modes=["constant"],
    strided="pitched",
    cropping=True,
    where=lambda case: constant_is_a_python_number(case) and _crop_fits(case),
)
def torch_pad_constant(case: Any, inputs: list[Array]) -> Array:
    return _pad(case, inputs)


@array_target("pad", dtypes=_FOLDED_TYPES, modes=list(MODES), strided="pitched")
def torch_pad_folded(case: Any, inputs: list[Array]) -> Array:
    return _pad(case, inputs)


@array_target("concatenate", dtypes=_TYPES, strided="pitched", empty=True)
def torch_concatenate(case: Any, inputs: list[Array]) -> Array:
    return from_torch(torch.cat([to_torch(x) for x in inputs], case.axis), inputs[0].dtype)


@array_target("copy", dtypes=_TYPES, strided="pitched", empty=True)
def torch_copy(case: Any, inputs: list[Array]) -> Array:
    copied = to_torch(inputs[0]).clone(memory_format=torch.contiguous_format)
    return from_torch(copied, inputs[0].dtype)
