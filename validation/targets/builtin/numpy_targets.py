"""numpy as a target."""

from __future__ import annotations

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
    return np.concatenate(inputs, case.axis)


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
