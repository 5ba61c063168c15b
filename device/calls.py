"""The path from a function call on arrays to a launch, with what it can reuse cached."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from padcheck.device.base import Operator
from padcheck.device.tensor import (
    ONE_BACK_END,
    AnyArray,
    Tensor,
    byte_size,
    info_of,
    is_array,
    require_separate,
)
from padcheck.reference.border import BorderSize
from padcheck.reference.tensor_info import TensorInfo

_MOST_CACHED = 512
_Operator = TypeVar("_Operator", bound=Operator)


class _Cached(NamedTuple):
    infos: Sequence[TensorInfo]
    launch: Callable[[Sequence[Tensor]], None]


_cache: dict[Hashable, _Cached] = {}


def _array_key(array: AnyArray) -> Hashable:
    if isinstance(array, np.ndarray):
        return array.shape, array.strides, array.dtype
    device = array.queue and array.queue.device
    room = byte_size(array.base_data)
    return array.shape, array.strides, array.dtype, array.offset, room, array.context, device


def exact(value: Any) -> Hashable:
    """A cache key that tells apart what == does not: 0.0 and -0.0, 1 and 1.0, NaN payloads."""
    if value is None or type(value) in (int, str, BorderSize):
        key: Hashable = value
        return key
    if isinstance(value, tuple | list):
        return tuple(map(exact, value))
    if isinstance(value, float | complex | np.generic | np.ndarray):
        array = np.asarray(value)
        if not array.dtype.hasobject:
            return array.dtype, array.shape, array.tobytes()
    return object()  # equal to nothing, so such a call is configured afresh


def _new_array(like: AnyArray, info: TensorInfo) -> AnyArray:
    if isinstance(like, np.ndarray):
        return np.empty(info.shape, info.dtype.storage)
    if like.queue is None:
        raise ONE_BACK_END.broken("the array has no queue; give it one with with_queue()")
    from padcheck.device.opencl.memory import new_array

    return new_array(like.queue, info.shape, info.dtype.storage, like.allocator)


def call(
    kind: type[_Operator],
    configure: Callable[[_Operator, Sequence[TensorInfo]], None],
    arguments: Hashable,
    sources: Sequence[AnyArray],
    out: AnyArray | None,
) -> AnyArray:
    """Run an operator on arrays. `arguments` holds, exactly, all else that `configure` reads."""
    if (out is not None or not sources) and not is_array(out):
        if out is None:
            configure(kind(), [TensorInfo()])  # refused by the operator's own rule
        raise ONE_BACK_END.broken(f"a {type(out).__name__} cannot be written to; pass an array")
    key = kind, arguments, *map(_array_key, sources), None if out is None else _array_key(out)
    cached = _cache.get(key)
    if cached is None:
        infos: Sequence[TensorInfo] = [
            *map(info_of, sources),
            TensorInfo() if out is None else info_of(out),
        ]
        operator = kind()
        configure(operator, infos)
    else:
        infos = cached.infos
    if out is None:
        out = _new_array(sources[0], infos[-1])
    tensors = list(map(Tensor.on, (*sources, out), infos))
    if cached is None:
        if len(_cache) >= _MOST_CACHED:
            _cache.clear()
        cached = _cache[key] = _Cached(infos, operator._launcher(tensors))
    require_separate(tensors[:-1], tensors[-1])
    cached.launch(tensors)
    return out
