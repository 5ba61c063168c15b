"""The path from a function call on arrays to a launch, with what it can reuse cached."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from padcheck.device.backend import Prepared
from padcheck.device.base import Operator
from padcheck.device.overlap import require_separate
from padcheck.device.tensor import ONE_BACK_END, AnyArray, Tensor, info_of, opencl_memory
from padcheck.reference.tensor_info import TensorInfo

_MAX_CACHED = 512
_Operator = TypeVar("_Operator", bound=Operator)


class _Cached(NamedTuple):
    infos: Sequence[TensorInfo]
    # For each output that is not given, what makes it with the first source's allocator.
    makers: Sequence[Callable[[AnyArray], AnyArray]]
    prepared: Prepared


_cache: dict[Hashable, _Cached] = {}


def _array_key(array: AnyArray) -> Hashable:
    if isinstance(array, np.ndarray):
        return array.shape, array.strides, array.dtype
    try:
        size, place = (memory := array.base_data) and memory.size, array.queue or array.context
        return array.shape, array.strides, array.dtype, array.offset, size, place
    except AttributeError:
        raise ONE_BACK_END.broken(
            f"a {type(array).__name__} cannot be written to; pass an array"
        ) from None


def exact(value: Any) -> Hashable:
    """A cache key that tells apart what == does not: 0.0 and -0.0, 1 and 1.0, NaN payloads."""
    try:
        return pickle.dumps(value)
    except Exception:  # each type has its own way to refuse
        return object()  # equal to nothing, so such a call is configured afresh


def _maker(like: AnyArray, info: TensorInfo) -> Callable[[AnyArray], AnyArray]:
    shape, dtype = info.shape, info.dtype.storage
    if isinstance(like, np.ndarray):
        return lambda _: np.empty(shape, dtype)
    if like.queue is None:
        raise ONE_BACK_END.broken("the array has no queue; give it one with with_queue()")
    return opencl_memory().array_maker(like.queue, shape, dtype)  # type: ignore[no-any-return]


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
    arrays = [*sources, *outs]
    key = arguments, len(outs), *map(_array_key, arrays)
    first_output = len(sources)
    if cached := _cache.get(key):
        infos, makers, prepared = cached
        for make in makers:
            arrays.append(make(sources[0]))
    else:
        inputs, outputs = [*map(info_of, sources)], [*map(info_of, outs)]
        operator = configure(inputs, outputs)
        infos = [*inputs, *(outputs or operator._output_infos)]
        makers = [_maker(sources[0], info) for info in infos[len(arrays) :]]
        arrays += (make(sources[0]) for make in makers)
        prepared = operator._whole_run(list(map(Tensor.on, arrays, infos)))
        if len(_cache) >= _MAX_CACHED:
            _cache.clear()
        _cache[key] = _Cached(infos, makers, prepared)
    _, run, enqueue = prepared
    if enqueue and (buffers := opencl_memory().separate_buffers(arrays, first_output)):
        enqueue(arrays, buffers)
    else:
        tensors = list(map(Tensor.on, arrays, infos))
        if outs:  # a new array meets nothing
            require_separate(tensors, len(outs))
        run(tensors)
    return arrays[first_output:]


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
