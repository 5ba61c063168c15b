"""The path from a function call on arrays to a launch, with what it can reuse cached."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from padcheck.device.base import Operator
from padcheck.device.overlap import require_separate
from padcheck.device.tensor import ONE_BACK_END, AnyArray, Tensor, info_of, is_array, opencl_memory
from padcheck.reference.tensor_info import TensorInfo

_MAX_CACHED = 512
_Operator = TypeVar("_Operator", bound=Operator)


class _Cached(NamedTuple):
    infos: Sequence[TensorInfo]
    launch: Callable[[Sequence[Tensor]], None]


_cache: dict[Hashable, _Cached] = {}


def _array_key(array: AnyArray) -> Hashable:
    if isinstance(array, np.ndarray):
        return array.shape, array.strides, array.dtype
    queue, memory = array.queue, array.base_data
    layout = array.shape, array.strides, array.dtype, array.offset
    return layout, memory is not None and memory.size, array.context, queue and queue.device


def exact(value: Any) -> Hashable:
    """A cache key that tells apart what == does not: 0.0 and -0.0, 1 and 1.0, NaN payloads."""
    try:
        return pickle.dumps(value)
    except Exception:  # each type has its own way to refuse
        return object()  # equal to nothing, so such a call is configured afresh


def _new_array(like: AnyArray, info: TensorInfo) -> AnyArray:
    if isinstance(like, np.ndarray):
        return np.empty(info.shape, info.dtype.storage)
    if like.queue is None:
        raise ONE_BACK_END.broken("the array has no queue; give it one with with_queue()")
    return opencl_memory().new_array(like.queue, info.shape, info.dtype.storage, like.allocator)


def call_with_outputs(
    configure: Callable[[Sequence[TensorInfo], Sequence[TensorInfo]], Operator],
    arguments: Hashable,
    sources: Sequence[AnyArray],
    outs: Sequence[AnyArray],
) -> list[AnyArray]:
    """Run an operator on arrays, into new ones if there are no `outs`.

    `configure` takes the sources' and the outputs' infos. `arguments` holds, exactly, all else that
    it reads.
    """
    for out in outs:
        if not is_array(out):
            raise ONE_BACK_END.broken(f"a {type(out).__name__} cannot be written to; pass an array")
    key = arguments, len(outs), *map(_array_key, sources), *map(_array_key, outs)
    cached = _cache.get(key)
    if cached is None:
        inputs, outputs = [*map(info_of, sources)], [*map(info_of, outs)]
        operator = configure(inputs, outputs)
        infos: Sequence[TensorInfo] = [*inputs, *(outputs or operator._output_infos)]
    else:
        infos = cached.infos
    results = list(outs) or [_new_array(sources[0], info) for info in infos[len(sources) :]]
    tensors = list(map(Tensor.on, (*sources, *results), infos))
    if cached is None:
        if len(_cache) >= _MAX_CACHED:
            _cache.clear()
        cached = _cache[key] = _Cached(infos, operator._launcher(tensors))
    if outs:  # a new array meets nothing
        require_separate(tensors, len(outs))
    cached.launch(tensors)
    return results


def call(
    kind: type[_Operator],
    configure: Callable[[_Operator, Sequence[TensorInfo]], None],
    arguments: Hashable,
    sources: Sequence[AnyArray],
    out: AnyArray | None,
) -> AnyArray:
    """`call_with_outputs`, for an operator object. `configure` gets all infos in one list."""

    def configured(inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Operator:
        operator = kind()
        configure(operator, [*inputs, *(outputs or [TensorInfo()])])
        return operator

    outs = [] if out is None else [out]
    return call_with_outputs(configured, (kind, arguments), sources, outs)[0]
