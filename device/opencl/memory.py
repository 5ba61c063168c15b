"""What tensors need of pyopencl. It is imported only once a tensor lies on a device."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

from padcheck.device.tensor import Tensor
from padcheck.reference.tensor_info import STRIDES, TensorInfo

_PARENT, _HOST = cl.mem_info.ASSOCIATED_MEMOBJECT, cl.mem_flags.USE_HOST_PTR


@lru_cache(maxsize=64)
def _without_memory(context: cl.Context, shape: tuple[int, ...], dtype: Any) -> Any:
    """An array to make others like, which is several times as fast as making them anew."""
    no_allocator: Any = dict[int, None]().get
    array = cl_array.Array(context, shape, dtype, allocator=no_allocator)
    array.allocator = None
    return array


def new_array(queue: cl.CommandQueue, shape: tuple[int, ...], dtype: Any, allocator: Any) -> Any:
    return cl_array.empty_like(_without_memory(queue.context, shape, dtype), queue, allocator)


def array_on(
    memory: Any, info: TensorInfo, queue: cl.CommandQueue | None, events: list[cl.Event]
) -> Any:
    size = info.dtype.itemsize
    return cl_array.Array(
        queue,
        info.shape,
        info.dtype.storage,
        data=memory,
        offset=info.offset * size,
        strides=tuple(stride * size for stride in info.strides),
        events=events,
    )


def _place(memory: Any) -> tuple[int, int]:
    if not hasattr(memory, "get_info"):  # SVM, or nothing for an empty tensor
        return 0, 0 if memory is None else memory.svm_ptr
    if (parent := memory.get_info(_PARENT)) is not None:
        root, origin = _place(parent)
        return root, origin + memory.get_info(cl.mem_info.OFFSET)
    if memory.flags & _HOST:
        return 0, memory.get_host_array((1,), np.uint8).ctypes.data
    return memory.int_ptr, 0


def places_of(tensors: Sequence[Tensor]) -> list[tuple[int, int]]:
    """Which allocation each one's buffer belongs to, and its byte offset there. 0 is the host's."""
    return [_place(tensor.memory) for tensor in tensors]


def on_host_memory(tensors: Sequence[Tensor]) -> bool:
    """Whether any lies on host memory or SVM. Those start anywhere, so they must prove aligned."""
    is_on_host = False
    for tensor in tensors:
        root, origin = _place(tensor.memory)
        if origin and origin % (dtype := tensor.info.dtype).itemsize:
            raise STRIDES.broken(f"memory at address {origin:#x} is not aligned for {dtype}")
        is_on_host |= root == 0 < origin
    return is_on_host
