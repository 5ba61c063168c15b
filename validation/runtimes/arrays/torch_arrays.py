"""torch tensors, which is also what Triton kernels take."""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.outcome import Failed, Skipped
from padcheck.validation.ops.torch_tensors import TORCH_TYPES, from_torch, to_torch
from padcheck.validation.runtimes.arrays.library import Allocations, Library, Memory, build_failure
from padcheck.validation.runtimes.runtime import Runtime


def _device(ordinal: int | None) -> str:
    return "cpu" if ordinal is None else f"cuda:{ordinal}"


def bytes_at(memory: Memory) -> Any:
    if memory.ordinal is None:
        return torch.from_numpy(memory.as_numpy())
    described = {"shape": (memory.size,), "typestr": "|u1", "data": (memory.address, False)}
    holder = SimpleNamespace(__cuda_array_interface__=described | {"version": 2})
    return torch.as_tensor(holder, device=_device(memory.ordinal))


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
        kind = TORCH_TYPES[dtype]
        if not memory.size:
            return torch.empty(layout.shape, dtype=kind, device=_device(memory.ordinal))
        return bytes_at(memory).view(kind).as_strided(*layout)

    def allocations(self, new_slot: Callable[[], Runtime], ordinal: int | None) -> Allocations:
        from padcheck.validation.runtimes.arrays.torch_guards import TorchAllocations

        return TorchAllocations(new_slot, ordinal)

    def from_numpy(self, array: Array, ordinal: int | None) -> Any:
        return to_torch(array).to(_device(ordinal))

    def to_numpy(self, array: Any) -> Array:
        if array.dtype not in TORCH_TYPES.values():
            raise Failed("wrong_value", f"the result's type is {array.dtype}")
        return from_torch(array)

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        if isinstance(error, torch.OutOfMemoryError):
            return Skipped("the device had not enough free memory")
        if "triton" in sys.modules:
            from triton.compiler.errors import CompilationError

            if isinstance(error, CompilationError):
                return build_failure(error)
        return None


LIBRARY = Torch()
