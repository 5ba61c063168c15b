"""numpy as a target. CuPy's targets share these functions, since numpy hands its calls on."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.validation.targets.declaring import array_target


@array_target("pad", strided=True, empty=True, wide=True)
def numpy_pad(case: Any, inputs: list[Array]) -> Any:
    if case.mode == "constant":
        return np.pad(inputs[0], case.padding, constant_values=case.constant)
    return np.pad(inputs[0], case.padding, case.mode)


@array_target("concatenate", strided=True, empty=True)
def numpy_concatenate(case: Any, inputs: list[Array]) -> Any:
    return np.concatenate(inputs, case.written.axis)


@array_target("copy", strided=True, empty=True)
def numpy_copy(case: Any, inputs: list[Array]) -> Any:
    return inputs[0].copy()


@array_target("fill_border", modes=["constant", "replicate"], strided=True)
def numpy_fill_border(case: Any, inputs: list[Array]) -> Any:
    top, right, bottom, left = case.border
    height, width = case.output.shape[-2:]
    valid = inputs[0][..., top : top + height, left : left + width]
    padding = [(0, 0)] * (valid.ndim - 2) + [(top, bottom), (left, right)]
    if case.mode == "constant":
        return np.pad(valid, padding, constant_values=case.constant)
    return np.pad(valid, padding, "edge")


@array_target("transpose", strided=True, empty=True)
def numpy_transpose(case: Any, inputs: list[Array]) -> Any:
    return np.transpose(inputs[0], case.written.axes).copy()


@array_target("strided_slice", strided=True, empty=True)
def numpy_strided_slice(case: Any, inputs: list[Array]) -> Any:
    return inputs[0][tuple(map(slice, case.start, case.stop, case.step))].copy()


@array_target("flip", strided=True, empty=True)
def numpy_flip(case: Any, inputs: list[Array]) -> Any:
    return np.flip(inputs[0], case.written.axes).copy()


@array_target("roll", strided=True, empty=True)
def numpy_roll(case: Any, inputs: list[Array]) -> Any:
    return np.roll(inputs[0], case.shifts, tuple(range(inputs[0].ndim)))


@array_target("tile", strided=True, empty=True)
def numpy_tile(case: Any, inputs: list[Array]) -> Any:
    return np.tile(inputs[0], case.repeats)


@array_target("reshape", strided=True, empty=True)
def numpy_reshape(case: Any, inputs: list[Array]) -> Any:
    return np.reshape(inputs[0], case.written.shape)


@array_target("split", strided=True, empty=True)
def numpy_split(case: Any, inputs: list[Array]) -> Any:
    cuts = list(itertools.accumulate(case.sizes[:-1]))
    return [part.copy() for part in np.split(inputs[0], cuts, case.written.axis)]


@array_target("stack", strided=True, empty=True)
def numpy_stack(case: Any, inputs: list[Array]) -> Any:
    return np.stack(inputs, case.written.axis)


@array_target("gather", strided=True, empty=True, negative_indices=True)
def numpy_gather(case: Any, inputs: list[Array]) -> Any:
    return np.take(inputs[0], inputs[1], case.written.axis)


@array_target("scatter", strided=True, empty=True, negative_indices=True)
def numpy_scatter(case: Any, inputs: list[Array]) -> Any:
    updates, indices, out = inputs
    places: tuple[Any, ...] = (*[slice(None)] * case.axis, indices)
    out[places] = updates
    return out
