"""What tensors need of pyopencl. It is imported only once a tensor lies on a device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyopencl as cl
import pyopencl.array as cl_array

from padcheck.reference.tensor_info import TensorInfo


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


def root_of(memory: Any) -> tuple[int, int]:
    """Which allocation a buffer belongs to, and its byte offset there. 0 is the host's memory."""
    if memory is None:  # an empty tensor
        return 0, 0
    if hasattr(memory, "svm_ptr"):
        return 0, memory.svm_ptr
    parent = memory.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)
    if parent is None:
        return memory.int_ptr, 0
    return parent.int_ptr, memory.get_info(cl.mem_info.OFFSET)
