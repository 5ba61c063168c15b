"""Other libraries on the same workload, through the tables of calls that padcheck also checks."""

import importlib.util
import itertools
import os
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from padcheck.device.host.scheduler import usable_cores
from padcheck.reference.dtypes import Array, data_type
from padcheck.validation.cli.bench.contestant import Contestant
from padcheck.validation.targets.libraries import called, dense_results, numpy_calls

# Takes a target's view of the case, and what the operator reads. Its call gives a list of outputs.
Peer: TypeAlias = Callable[[Any, Sequence[Array]], Contestant]
_IN_PLACE = ("fill_border", "scatter")


class _Part(NamedTuple):
    """How a view comes from a dense tensor, so that a peer faces the same strides."""

    window: tuple[slice, ...]
    axes: tuple[int, ...]

    def of(self, dense: Any) -> Any:
        part = dense[self.window]
        return part.permute(self.axes) if hasattr(part, "permute") else part.transpose(self.axes)


def _uploaded(array: Array, upload: Callable[[Array], Any]) -> tuple[Any, _Part]:
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    ordered = array.transpose(order)
    part = _Part(tuple(map(slice, ordered.shape)), tuple(map(order.index, range(array.ndim))))
    if ordered.flags.c_contiguous:
        return upload(ordered), part
    steps = [stride // array.itemsize for stride in ordered.strides]
    shape = [len(ordered), *(a // b for a, b in itertools.pairwise(steps) if b > 0)]
    dense = np.zeros(shape, array.dtype)
    if dense.strides != ordered.strides:
        raise NotImplementedError("this layout")
    dense[part.window] = ordered
    return upload(dense), part


def _result(calls: ModuleType, library: Any, case: Any, xs: Sequence[Any], **out: Any) -> Any:
    """Inputs of another quantization are first converted in float32, as GPU libraries do it."""
    new, converted = case.output.quantization, list(xs)
    for at, view in enumerate(case.inputs if case.op == "concatenate" else ()):
        if (old := view.quantization) != new:
            reals = library.asarray(xs[at], dtype=library.float32) - old.zero_point
            codes = library.round(reals * (old.scale / new.scale)) + new.zero_point
            limits = data_type(case.dtype).limits
            converted[at] = library.asarray(library.clip(codes, *limits), dtype=xs[at].dtype)
    return called(vars(calls)[case.op], case, converted, **out)


def _numpy_peer(case: Any, arrays: Sequence[Array]) -> Contestant:
    """It writes into an output that exists, wherever it has a way to."""
    if case.op in _IN_PLACE:
        arrays = [*arrays[:-1], arrays[-1].copy()]
    outs = [np.empty(output.shape, arrays[0].dtype) for output in case.outputs]
    out = {"out": outs[0]} if case.op in ("concatenate", "stack", "gather") else {}

    def finished(result: Array, out: Array) -> Array:
        is_new = result.flags.c_contiguous and not np.may_share_memory(result, arrays[0])
        if case.op in _IN_PLACE or is_new:
            return result
        out[...] = result
        return out

    def call() -> list[Array]:
        results = _result(numpy_calls, np, case, arrays, **out)
        return list(map(finished, dense_results(results, np.asarray), outs))

    return Contestant(call)


def _opencv_peer(case: Any, arrays: Sequence[Array]) -> Contestant:
    """One call for each image: the last two axes, or those before the channels."""
    from padcheck.validation.targets.libraries.opencv_targets import bordered

    image_axes = 2 if case.padding and any(case.padding[-1]) else 3
    if case.op != "pad" or any(map(any, case.padding[:-image_axes])):
        raise NotImplementedError("this is not the padding of images")
    out = np.empty(case.output.shape, arrays[0].dtype)
    kind = {1: np.uint8, 2: np.uint16, 4: np.int32}[out.itemsize]
    images, outs = (x.view(kind).reshape(-1, *x.shape[-image_axes:]) for x in (arrays[0], out))
    arguments = case.padding[-image_axes:][:2], case.mode, case.constant.view(kind)
    return Contestant(
        lambda: [bordered(x, *arguments, y) for x, y in zip(images, outs, strict=True)],
        fetch=lambda result: [out],
    )


def _torch_peer(place: str, compiled: bool, case: Any, arrays: Sequence[Array]) -> Contestant:
    import torch

    from padcheck.validation.ops.torch_tensors import from_torch, to_torch
    from padcheck.validation.targets.libraries import torch_calls

    torch.set_num_threads(usable_cores())
    uploaded = [_uploaded(x, lambda dense: to_torch(dense).to(place, copy=True)) for x in arrays]
    tensors = [part.of(dense) for dense, part in uploaded]
    if case.constant is not None:  # the compiler takes no numpy scalar
        number = case.constant.item()
        case.constant = SimpleNamespace(item=lambda: number)
    first, *_ = dense_results(_result(torch_calls, torch, case, tensors), torch.as_tensor)
    is_view = first.untyped_storage().data_ptr() == tensors[0].untyped_storage().data_ptr()

    def finished(x: Any) -> Any:
        if case.op in _IN_PLACE:
            return x
        return x.clone(memory_format=torch.contiguous_format) if is_view else x.contiguous()

    def compute(*xs: Any) -> list[Any]:
        return dense_results(_result(torch_calls, torch, case, xs), finished)

    if compiled:
        torch.compiler.reset()
    return Contestant(
        partial(torch.compile(compute, dynamic=False) if compiled else compute, *tensors),
        lambda results: place == "cuda" and torch.cuda.synchronize(),
        lambda results: list(map(from_torch, results)),
    )


def _cupy_peer(case: Any, arrays: Sequence[Array]) -> Contestant:
    cupy = importlib.import_module("cupy")
    xs = [part.of(dense) for dense, part in (_uploaded(x, cupy.asarray) for x in arrays)]

    def finished(x: Any) -> Any:
        is_new = x.flags.c_contiguous and x.data.mem is not xs[0].data.mem
        return x if case.op in _IN_PLACE or is_new else x.copy()

    return Contestant(
        lambda: dense_results(_result(numpy_calls, cupy, case, xs), finished),
        lambda results: cupy.cuda.Device().synchronize(),
        lambda results: [cupy.asnumpy(result) for result in results],
    )


def _jax_peer(case: Any, arrays: Sequence[Array]) -> Contestant:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    upload, is_in_place = (
        partial(jax.device_put, device=jax.devices("gpu")[0]),
        case.op in _IN_PLACE,
    )
    wholes, parts = map(list, zip(*(_uploaded(x, upload) for x in arrays), strict=True))

    def compute(*wholes: Any) -> list[Any]:
        xs = list(map(_Part.of, parts, wholes))
        return dense_results(_result(numpy_calls, jax.numpy, case, xs), jax.numpy.asarray)

    function = jax.jit(compute, donate_argnums=[len(wholes) - 1] if is_in_place else [])

    def call() -> Any:
        results = function(*wholes)
        if is_in_place:
            wholes[-1] = results[0]
        return results

    return Contestant(call, jax.block_until_ready, lambda results: list(map(np.asarray, results)))


# Each with the module that it needs.
_ON_CPU: dict[str, tuple[str, Peer]] = {
    "numpy": ("numpy", _numpy_peer),
    "OpenCV": ("cv2", _opencv_peer),
    "torch": ("torch", partial(_torch_peer, "cpu", False)),
}
_ON_GPU: dict[str, tuple[str, Peer]] = {
    "torch": ("torch", partial(_torch_peer, "cuda", False)),
    "torch.compile": ("torch", partial(_torch_peer, "cuda", True)),
    "JAX": ("jax", _jax_peer),
    "CuPy": ("cupy", _cupy_peer),
}


def installed_peers(on_gpu: bool) -> dict[str, Peer]:
    peers = (_ON_GPU if on_gpu else _ON_CPU).items()
    return {name: peer for name, (module, peer) in peers if importlib.util.find_spec(module)}
