"""torch tensors, which is also what Triton kernels take."""

import sys
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from padcheck.reference.dtypes import Array, DataType, data_type
from padcheck.reference.layout import Layout
from padcheck.validation.case.outcome import Failed, Skipped
from padcheck.validation.runtimes.arrays.library import Library, Memory, build_failure

_TORCH_TYPES = {
    dtype: vars(torch)[dtype.storage.name if dtype.is_quantized else dtype] for dtype in DataType
}
_OWN_TYPES = {kind: dtype for dtype, kind in _TORCH_TYPES.items() if not dtype.is_quantized}
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def to_torch(array: Array) -> Any:
    """Through an integer view, since torch does not know numpy's bfloat16."""
    kind = _TORCH_TYPES[data_type(array.dtype)]
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(kind)


def from_torch(tensor: Any, dtype: np.dtype[Any]) -> Array:
    result: Array = tensor.view(_INTEGERS[dtype.itemsize]).cpu().numpy().view(dtype)
    return result


def _device(ordinal: int | None) -> str:
    return "cpu" if ordinal is None else f"cuda:{ordinal}"


class Torch(Library):
    name = "torch"
    array_type = torch.Tensor

    def sees_cuda(self) -> bool:
        return bool(torch.version.cuda and torch.cuda.is_available())

    def use(self, ordinal: int | None) -> None:
        if ordinal is not None:
            torch.cuda.set_device(ordinal)

    def view(self, memory: Memory, layout: Layout, dtype: DataType) -> Any:
        """Its storage is the whole block, so `as_strided` reaches a halo."""
        kind = _TORCH_TYPES[dtype]
        if not memory.size:
            return torch.empty(layout.shape, dtype=kind, device=_device(memory.ordinal))
        if memory.ordinal is None:
            flat = torch.from_numpy(memory.as_numpy())
        else:
            data = memory.address, False
            described = {"shape": (memory.size,), "typestr": "|u1", "data": data, "version": 2}
            holder = SimpleNamespace(__cuda_array_interface__=described)
            flat = torch.as_tensor(holder, device=_device(memory.ordinal))
        return flat.view(kind).as_strided(*layout)

    def from_numpy(self, array: Array, ordinal: int | None) -> Any:
        return to_torch(array).to(_device(ordinal))

    def to_numpy(self, array: Any) -> Array:
        if array.dtype not in _OWN_TYPES:
            raise Failed("wrong_value", f"the result's type is {array.dtype}")
        plain = array.detach().resolve_conj().resolve_neg()
        return from_torch(plain, _OWN_TYPES[array.dtype].storage)

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        if isinstance(error, torch.OutOfMemoryError):
            return Skipped("the device had not enough free memory")
        if "triton" in sys.modules:
            from triton.compiler.errors import CompilationError

            if isinstance(error, CompilationError):
                return build_failure(error)
        return None


LIBRARY = Torch()
