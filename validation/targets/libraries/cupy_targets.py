"""CuPy as a target. Given its arrays, numpy's functions call CuPy's of the same names."""

from __future__ import annotations

import dataclasses

import cupy  # noqa: F401 (so that it is missed as any built-in target's library is)
from msgspec.structs import replace

from padcheck.validation.targets.declaring import array_target
from padcheck.validation.targets.libraries import numpy_targets
from padcheck.validation.targets.target import Target


def _on_cupy(target: Target, prefix: str = "") -> Target:
    """CuPy compiles for each type, and a quantized one is only an integer type again."""
    dtypes = tuple(dtype for dtype in target.domain.dtypes if not dtype.is_quantized)
    domain, name = replace(target.domain, dtypes=dtypes), f"cupy_{prefix}{target.operator.name}"
    return dataclasses.replace(target, name=name, domain=domain, arrays="cupy")


_pad = numpy_targets.numpy_pad.function
_FOLDED = ["reflect", "symmetric", "wrap"]

cupy_pad = _on_cupy(array_target("pad", strided=True, empty=True)(_pad))
# Wide amounts have their own target, so that failures there do not stop the other's checks.
cupy_wide_pad = _on_cupy(array_target("pad", modes=_FOLDED, wide=True)(_pad), "wide_")
cupy_concatenate = _on_cupy(numpy_targets.numpy_concatenate)
cupy_copy = _on_cupy(numpy_targets.numpy_copy)
cupy_fill_border = _on_cupy(numpy_targets.numpy_fill_border)
cupy_transpose = _on_cupy(numpy_targets.numpy_transpose)
cupy_strided_slice = _on_cupy(numpy_targets.numpy_strided_slice)
cupy_flip = _on_cupy(numpy_targets.numpy_flip)
cupy_roll = _on_cupy(numpy_targets.numpy_roll)
cupy_tile = _on_cupy(numpy_targets.numpy_tile)
cupy_reshape = _on_cupy(numpy_targets.numpy_reshape)
cupy_split = _on_cupy(numpy_targets.numpy_split)
cupy_stack = _on_cupy(numpy_targets.numpy_stack)
cupy_gather = _on_cupy(numpy_targets.numpy_gather)
cupy_scatter = _on_cupy(numpy_targets.numpy_scatter)
