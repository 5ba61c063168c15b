"""What tensors need of pyopencl. It is imported only once a tensor lies on a device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

from padcheck.device.tensor import Tensor
from padcheck.reference.tensor_info import STRIDES, TensorInfo

_PARENT, _HOST = cl.mem_info.ASSOCIATED_MEMOBJECT, cl.mem_flags.USE_HOST_PTR
_BUFFERS = cl.MemoryObjectHolder


def new_buffer(queue: cl.CommandQueue, size: int) -> cl.Buffer | None:
    return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) if size else None


def array_maker(queue: cl.CommandQueue, shape: tuple[int, ...], dtype: Any) -> Callable[[Any], Any]:
    """Making arrays like one without memory is several times as fast as making them anew."""
    no_allocator: Any = dict[int, None]().get
    model = cl_array.Array(queue.context, shape, dtype, allocator=no_allocator)
    model.allocator = None
    return lambda source: cl_array.empty_like(model, source.queue, source.allocator)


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


def separate_buffers(arrays: Sequence[Any], first_output: int) -> list[cl.Buffer] | None:
    """The arrays' buffers, if each is all of a device's allocation and no output shares its own."""
    buffers: list[Any] = []
    handles = set()
    for array in arrays:
        buffer = array.base_data
        if not isinstance(buffer, _BUFFERS) or buffer.flags & _HOST or buffer.get_info(_PARENT):
            return None
        if (handle := buffer.int_ptr) in handles and len(buffers) >= first_output:
            return None
        handles.add(handle)
        buffers.append(buffer)
    return buffers


def on_host_memory(tensors: Sequence[Tensor]) -> bool:
    """Whether any lies on host memory or SVM. Those start anywhere, so they must prove aligned."""
    is_on_host = False
    for tensor in tensors:
        root, origin = _place(tensor.memory)
        if origin and origin % (dtype := tensor.info.dtype).itemsize:
            raise STRIDES.broken(f"memory at address {origin:#x} is not aligned for {dtype}")
        is_on_host |= root == 0 < origin
    return is_on_host
