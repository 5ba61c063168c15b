"""torch, CuPy and JAX, which get their own copy of the inputs and allocate their results."""

from __future__ import annotations

import importlib
import itertools
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from padcheck.device.host.scheduler import usable_cores
from padcheck.reference.dtypes import Array
from padcheck.validation.cli.bench.contestant import Contestant
from padcheck.validation.cli.bench.expressions import EXPRESSIONS, Expression, Library


class _Part(NamedTuple):
    """How a view comes from a dense tensor, so that a peer faces the same strides."""

    window: tuple[slice, ...]
    axes: tuple[int, ...]

    def of(self, library: Library, dense: Any) -> Any:
        return library.permuted(dense[self.window], self.axes)


def _as_part(array: Array) -> tuple[Array, _Part]:
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    ordered = array.transpose(order)
    part = _Part(tuple(map(slice, ordered.shape)), tuple(map(order.index, range(array.ndim))))
    if ordered.flags.c_contiguous:
        return ordered, part
    steps = [stride // array.itemsize for stride in ordered.strides]
    shape = [len(ordered), *(a // b for a, b in itertools.pairwise(steps) if b > 0)]
    dense = np.zeros(shape, array.dtype)
    if dense.strides != ordered.strides:
        raise NotImplementedError("this layout")
    dense[part.window] = ordered
    return dense, part


def _uploaded(arrays: Sequence[Array], upload: Callable[[Array], Any]) -> list[tuple[Any, _Part]]:
    return [(upload(dense), part) for dense, part in map(_as_part, arrays)]


def _listed(results: Any) -> list[Any]:
    return results if isinstance(results, list) else [results]


def _torch_im2col(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    (top, bottom), (left, right) = case.padding
    unfolds = case.layout == "nchw" and xs[0].is_floating_point()
    if not unfolds or case.number or (top, left) != (bottom, right):
        return EXPRESSIONS["im2col"](library, case, xs)
    functional = library.module.nn.functional
    return functional.unfold(xs[0], case.kernel, case.dilation, (top, left), case.stride)


def _torch_slice(library: Library, case: Any, xs: Sequence[Any]) -> Any:
    """torch has no negative steps."""
    parts = map(slice, case.start, case.stop, case.step)
    kept = [range(extent)[part] for extent, part in zip(xs[0].shape, parts, strict=True)]
    x = xs[0][tuple(slice(min(r[0], r[-1]), max(r[0], r[-1]) + 1, abs(r.step)) for r in kept)]
    backwards = [axis for axis, step in enumerate(case.step) if step < 0]
    return x.flip(backwards) if backwards else x


_TORCH: dict[str, Expression] = EXPRESSIONS | {
    "gather": lambda library, case, xs: xs[0].index_select(case.axis, xs[1].reshape(-1)),
    "im2col": _torch_im2col,
    "scatter": lambda library, case, xs: xs[2].index_copy_(case.axis, xs[1].long(), xs[0]),
    "strided_slice": _torch_slice,
}


def torch_peer(place: str, compiled: bool, case: Any, arrays: Sequence[Array]) -> Contestant:
    import torch

    from padcheck.validation.targets.libraries.torch_targets import from_torch, padded, to_torch

    torch.set_num_threads(usable_cores())
    library, expression = Library(torch, padded, lambda x, dtype: x.to(dtype)), _TORCH[case.op]
    uploaded = _uploaded(arrays, lambda dense: to_torch(dense).to(place, copy=True))
    tensors = [part.of(library, dense) for dense, part in uploaded]
    first = _listed(expression(library, case, tensors))[0]
    is_view = first.untyped_storage().data_ptr() == tensors[0].untyped_storage().data_ptr()

    def compute(*xs: Any) -> list[Any]:
        results = _listed(expression(library, case, xs))
        if case.in_place:
            return results
        dense = torch.contiguous_format
        return [x.clone(memory_format=dense) if is_view else x.contiguous() for x in results]

    if compiled:
        torch.compiler.reset()
    return Contestant(
        partial(torch.compile(compute, dynamic=False) if compiled else compute, *tensors),
        lambda results: place == "cuda" and torch.cuda.synchronize(),
        lambda results: [from_torch(result, arrays[0].dtype) for result in results],
    )


def cupy_peer(case: Any, arrays: Sequence[Array]) -> Contestant:
    cupy = importlib.import_module("cupy")
    library = Library.like_numpy(cupy)
    xs = [part.of(library, dense) for dense, part in _uploaded(arrays, cupy.asarray)]

    def finished(x: Any) -> Any:
        is_new = x.flags.c_contiguous and x.data.mem is not xs[0].data.mem
        return x if case.in_place or is_new else x.copy()

    return Contestant(
        lambda: [finished(x) for x in _listed(EXPRESSIONS[case.op](library, case, xs))],
        lambda results: cupy.cuda.Device().synchronize(),
        lambda results: [cupy.asnumpy(result) for result in results],
    )


def jax_peer(case: Any, arrays: Sequence[Array]) -> Contestant:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    library = Library.like_numpy(jax.numpy)._replace(
        assign=lambda x, at, value: x.at[at].set(value)
    )
    uploaded = _uploaded(arrays, partial(jax.device_put, device=jax.devices("gpu")[0]))
    wholes = [dense for dense, _ in uploaded]

    def compute(*wholes: Any) -> list[Any]:
        xs = [part.of(library, whole) for whole, (_, part) in zip(wholes, uploaded, strict=True)]
        return _listed(EXPRESSIONS[case.op](library, case, xs))

    function = jax.jit(compute, donate_argnums=[len(wholes) - 1] if case.in_place else [])

    def call() -> Any:
        results = function(*wholes)
        if case.in_place:
            wholes[-1] = results[0]
        return results

    return Contestant(call, jax.block_until_ready, lambda results: list(map(np.asarray, results)))
