"""Other libraries on the same workload, each called as its own users would call it."""

from __future__ import annotations

import importlib
import importlib.util
import itertools
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.concatenate import requantize
from padcheck.validation.bench.contestant import Contestant

# Takes a target's view of the case, and the inputs (for fill_border, with the ring around it).
Peer: TypeAlias = Callable[[Any, Sequence[Array]], Contestant]


def _fill_ring(case: Any, x: Any, assign: Callable[[Any, Any, Any], Any]) -> Any:
    top, _, _, left = case.border
    bottom, right = top + case.output.shape[-2], left + case.output.shape[-1]
    rows = slice(top, bottom)
    for ring, edge in (
        (np.s_[..., rows, :left], np.s_[..., rows, left : left + 1]),
        (np.s_[..., rows, right:], np.s_[..., rows, right - 1 : right]),
        (np.s_[..., :top, :], np.s_[..., top : top + 1, :]),
        (np.s_[..., bottom:, :], np.s_[..., bottom - 1 : bottom, :]),
    ):
        if case.mode != "undefined":
            x = assign(x, ring, x[edge] if case.mode == "replicate" else case.number)
    return x


def _in_place(x: Any, index: Any, value: Any) -> Any:
    x[index] = value
    return x


def _rescaled(xp: Any, case: Any, index: int, floats: Any, dtype: np.dtype[Any]) -> Any:
    """Requantized in float32, as GPU libraries do it."""
    old, new, limits = case.inputs[index].quantization, case.output.quantization, np.iinfo(dtype)
    scaled = xp.round((floats - old.zero_point) * (old.scale / new.scale)) + new.zero_point
    return xp.clip(scaled, int(limits.min), int(limits.max))


def _differs(case: Any, index: int) -> bool:
    return bool(case.inputs[index].quantization != case.output.quantization)


def _like_numpy(xp: Any, case: Any, xs: Sequence[Any], assign: Any = _in_place) -> Any:
    if case.op == "pad":
        keys = {"constant_values": case.number} if case.mode == "constant" else {}
        return xp.pad(xs[0], case.padding, case.mode, **keys)
    if case.op == "concatenate":
        parts = [
            _rescaled(xp, case, i, x.astype("float32"), x.dtype).astype(x.dtype)
            if _differs(case, i)
            else x
            for i, x in enumerate(xs)
        ]
        return xp.concatenate(parts, case.axis)
    if case.op == "fill_border":
        return _fill_ring(case, xs[0], assign)
    if case.op == "copy":
        return xs[0].copy()
    raise NotImplementedError(case.op)


def _view_of(array: Array, upload: Callable[[Array], Any]) -> tuple[Any, tuple[slice, ...]]:
    """A pitched view as a slice of a dense tensor, so that a peer faces the same strides."""
    steps = [stride // array.itemsize for stride in array.strides]
    outer = [array.shape[0], *(a // b for a, b in itertools.pairwise(steps) if b > 0)]
    dense = np.zeros(outer, array.dtype)
    window = tuple(map(slice, array.shape))
    if dense.strides != array.strides:
        raise NotImplementedError("this layout")
    dense[window] = array
    return upload(dense), window


def _numpy(case: Any, arrays: Sequence[Array]) -> Contestant:
    """Into an output that exists already, wherever numpy has a way to."""
    out = np.empty(case.output.shape, arrays[0].dtype)
    if case.op == "copy":
        return Contestant(lambda: _in_place(out, ..., arrays[0]))
    if case.op != "concatenate":
        return Contestant(partial(_like_numpy, np, case, arrays))
    if not any(_differs(case, index) for index in range(len(arrays))):
        return Contestant(lambda: np.concatenate(arrays, case.axis, out))
    bits = np.dtype(f"u{out.itemsize}")
    codes = np.arange(1 << 8 * out.itemsize).astype(bits).view(out.dtype)
    tables = [
        requantize(codes, each.quantization, case.output.quantization) for each in case.inputs
    ]
    pairs = list(zip(tables, arrays, strict=True))
    return Contestant(
        lambda: np.concatenate([t.take(x.view(bits)) for t, x in pairs], case.axis, out)
    )


def _opencv(case: Any, arrays: Sequence[Array]) -> Contestant:
    """One call for each image: the last two axes, or those before the channels."""
    from padcheck.validation.targets.builtin.opencv_targets import BORDERS, cv2  # type: ignore[attr-defined]

    image_axes = 3 if case.op == "pad" and not any(case.padding[-1]) else 2
    if case.op != "pad" or any(map(any, case.padding[:-image_axes])):
        raise NotImplementedError("this is not the padding of images")
    out = np.empty(case.output.shape, arrays[0].dtype)
    kind = {1: np.uint8, 2: np.uint16, 4: np.int32}[out.itemsize]
    images, outs = (x.view(kind).reshape(-1, *x.shape[-image_axes:]) for x in (arrays[0], out))
    (top, bottom), (left, right) = case.padding[-image_axes:][:2]
    value = [int(case.constant.view(kind))] * 4

    def call() -> Array:
        for image, padded in zip(images, outs, strict=True):
            cv2.copyMakeBorder(image, top, bottom, left, right, BORDERS[case.mode], padded, value)
        return out

    return Contestant(call)


def _torch(place: str, compiled: bool, case: Any, arrays: Sequence[Array]) -> Contestant:
    import torch

    from padcheck.device.host.scheduler import usable_cores
    from padcheck.validation.targets.builtin.torch_targets import from_torch, padded, to_torch

    torch.set_num_threads(usable_cores())
    dtype = arrays[0].dtype

    def compute(*xs: Any) -> Any:
        if case.op == "pad":
            return padded(xs[0], case.padding, case.mode, case.number).contiguous()
        if case.op == "concatenate":
            parts = [
                _rescaled(torch, case, i, x.float(), dtype).to(x.dtype) if _differs(case, i) else x
                for i, x in enumerate(xs)
            ]
            return torch.cat(parts, case.axis)
        if case.op == "fill_border":
            return _fill_ring(case, xs[0], _in_place)
        if case.op == "copy":
            return xs[0].clone(memory_format=torch.contiguous_format)
        raise NotImplementedError(case.op)

    if compiled:
        torch.compiler.reset()
    function = torch.compile(compute, dynamic=False) if compiled else compute
    views = [_view_of(array, lambda dense: to_torch(dense).to(place)) for array in arrays]
    tensors = [whole[window] for whole, window in views]
    return Contestant(
        lambda: function(*tensors),
        lambda result: place == "cuda" and torch.cuda.synchronize(),
        lambda result: from_torch(result, dtype),
    )


def _cupy(case: Any, arrays: Sequence[Array]) -> Contestant:
    cupy = importlib.import_module("cupy")
    xs = [whole[window] for whole, window in (_view_of(array, cupy.asarray) for array in arrays)]
    return Contestant(
        partial(_like_numpy, cupy, case, xs),
        lambda _: cupy.cuda.Device().synchronize(),
        cupy.asnumpy,
    )


def _jax(case: Any, arrays: Sequence[Array]) -> Contestant:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = importlib.import_module("jax")
    upload = partial(jax.device_put, device=jax.devices("gpu")[0])
    wholes, windows = map(list, zip(*(_view_of(array, upload) for array in arrays), strict=True))
    in_place = case.op == "fill_border"

    def compute(wholes: Sequence[Any]) -> Any:
        xs = [whole[window] for whole, window in zip(wholes, windows, strict=True)]
        return _like_numpy(jax.numpy, case, xs, lambda x, index, value: x.at[index].set(value))

    function = jax.jit(compute, donate_argnums=(0,) * in_place)

    def call() -> Any:
        result = function(wholes)
        if in_place:
            wholes[0] = result
        return result

    return Contestant(call, jax.block_until_ready, np.asarray)


def installed_peers(on_gpu: bool) -> dict[str, Peer]:
    peers: dict[str, tuple[str, Peer]] = {
        "numpy": ("numpy", _numpy),
        "OpenCV": ("cv2", _opencv),
        "torch": ("torch", partial(_torch, "cpu", False)),
    }
    if on_gpu:
        peers = {
            "torch": ("torch", partial(_torch, "cuda", False)),
            "torch.compile": ("torch", partial(_torch, "cuda", True)),
            "JAX": ("jax", _jax),
            "CuPy": ("cupy", _cupy),
        }
    return {
        name: peer for name, (module, peer) in peers.items() if importlib.util.find_spec(module)
    }
