"""A TensorInfo together with its memory, on the host or on an OpenCL device."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from padcheck.reference.dtypes import QuantizationLike
from padcheck.reference.rules import Rule
from padcheck.reference.tensor_info import STRIDES, TensorInfo

if TYPE_CHECKING:
    import pyopencl as cl

ONE_BACK_END = Rule(
    "one_back_end", "All tensors have memory: all on the host, or all in one OpenCL context."
)

# A numpy array or a pyopencl.array.Array.
AnyArray: TypeAlias = Any


@cache
def opencl_memory() -> Any:
    """Imported late, since it needs pyopencl, and once, since an import is slow."""
    return importlib.import_module("padcheck.device.opencl.memory")


class Tensor:
    """`memory` is the allocation: a flat numpy array, or an OpenCL buffer used through `queue`."""

    def __init__(
        self,
        info: TensorInfo | None = None,
        memory: Any = None,
        queue: cl.CommandQueue | None = None,
        events: list[cl.Event] | None = None,
    ) -> None:
        self.info = TensorInfo() if info is None else info
        self.memory = memory
        self.queue = queue
        self.events = [] if events is None else events

    @classmethod
    def wrap(cls, array: AnyArray, quantization: QuantizationLike = None) -> Self:
        """A tensor on the memory of a numpy or pyopencl array."""
        array = as_array(array)
        return cls.on(array, info_of(array, quantization))

    @classmethod
    def on(cls, array: AnyArray, info: TensorInfo) -> Self:
        """Like `wrap`, where the array's info is already known."""
        if not isinstance(array, np.ndarray):
            return cls(info, array.base_data, array.queue, array.events)
        bits = array.view(info.dtype.bits)
        if bits.flags.c_contiguous:
            return cls(info, bits.reshape(-1))
        lowest_first = bits[tuple(slice(None, None, -1 if s < 0 else 1) for s in bits.strides)]
        return cls(info, as_strided(lowest_first, (info.allocation,), (bits.itemsize,)))

    def allocate(self, queue: cl.CommandQueue | None = None) -> Self:
        """Give the tensor uninitialised memory, on the device of `queue` or else on the host."""
        info = self.info
        info.check()
        info.is_resizable = False
        self.queue = queue
        if queue is None:
            self.memory = np.empty(info.allocation, info.dtype.bits)
        else:
            self.memory = opencl_memory().new_buffer(queue, info.allocation * info.dtype.itemsize)
        return self

    @property
    def array(self) -> AnyArray:
        """The tensor as a numpy or pyopencl view of its memory."""
        if self.on_host:
            return self.info.layout.view(self.memory.view(self.info.dtype.storage))
        return opencl_memory().array_on(self.memory, self.info, self.queue, self.events)

    @property
    def on_host(self) -> bool:
        return isinstance(self.memory, np.ndarray)


def queue_of(tensors: Sequence[Tensor]) -> cl.CommandQueue | None:
    """The queue that an operator runs on: that of the first tensor that has one."""
    for tensor in tensors:
        if tensor.queue is not None:
            return tensor.queue
    return None


def as_array(array: Any) -> AnyArray:
    """Nothing can be a pyopencl array before pyopencl is loaded, so it is not loaded to ask."""
    arrays = sys.modules.get("pyopencl.array")
    return array if arrays and isinstance(array, arrays.Array) else np.asarray(array)


def byte_size(memory: Any) -> int:
    if memory is None:
        return 0
    return int(memory.nbytes if isinstance(memory, np.ndarray) else memory.size)


def info_of(array: AnyArray, quantization: QuantizationLike = None) -> TensorInfo:
    info = TensorInfo.of(array, quantization)
    if not isinstance(array, np.ndarray):
        if array.offset % info.dtype.itemsize:
            raise STRIDES.broken(f"byte offset {array.offset} is not a whole {info.dtype}")
        info.offset = int(array.offset) // info.dtype.itemsize
        info.allocation = byte_size(array.base_data) // info.dtype.itemsize
    return info
