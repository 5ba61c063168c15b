"""What tensors need of pyopencl. It is imported only once a tensor lies on a device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

from padcheck.device.tensor import Tensor
from padcheck.reference.tensor_info import STRIDES, TensorInfo


def new_array(queue: cl.CommandQueue, shape: Sequence[int], dtype: Any, allocator: Any) -> Any:
    return cl_array.Array(queue, tuple(shape), dtype, allocator=allocator)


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


def root_of(tensor: Tensor) -> tuple[int, int]:
    """Which allocation a tensor's buffer belongs to, and its byte offset there. 0 is the host's."""
    if tensor._located[0] is not tensor.memory:
        tensor._located = tensor.memory, _root(tensor.memory)
    return tensor._located[1]


def _root(memory: Any) -> tuple[int, int]:
    if memory is None:  # an empty tensor
        return 0, 0
    if hasattr(memory, "svm_ptr"):
        return 0, memory.svm_ptr
    parent = memory.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)
    if parent is not None:
        root, origin = _root(parent)
        return root, origin + memory.get_info(cl.mem_info.OFFSET)
    if memory.get_info(cl.mem_info.FLAGS) & cl.mem_flags.USE_HOST_PTR:
        return 0, memory.get_host_array((1,), np.uint8).ctypes.data
    return memory.int_ptr, 0


def is_host_memory(tensor: Tensor) -> bool:
    root, address = root_of(tensor)
    return not root and bool(address)


def require_whole_elements(tensors: Sequence[Tensor]) -> None:
    """The driver aligns what it allocates, but a buffer over host memory or SVM starts anywhere."""
    for tensor in tensors:
        (_, origin), dtype = root_of(tensor), tensor.info.dtype
        if origin and origin % dtype.itemsize:
            raise STRIDES.broken(f"memory at address {origin:#x} is not aligned for {dtype}")
