"""The golden model of fill_border."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.border import BorderLike
from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.fill_border import check_fill_border, inside_ring


def fill_border(
    x: ArrayLike, border: BorderLike, mode: str = "constant", constant: Any = None
) -> Array:
    """A copy of `x` with the outermost ring (top, right, bottom, left) of each plane filled."""
    x = np.asarray(x)
    valid = inside_ring(TensorInfo(x.shape, x.dtype), border)
    call = check_fill_border(valid, border, mode, constant)
    bits = x.view(valid.dtype.bits).copy()
    if call.mode == "undefined" or bits.size == 0:
        return bits.view(x.dtype)
    top, _, _, left = call.border
    height, width = valid.shape[-2:]
    rows, columns = np.arange(x.shape[-2])[:, None], np.arange(x.shape[-1])
    if call.mode == "constant":
        ring = (rows < top) | (rows >= top + height) | (columns < left) | (columns >= left + width)
        np.copyto(bits, bits.dtype.type(call.constant), where=ring)
    else:  # replicate
        bits = bits.take(rows[:, 0].clip(top, top + height - 1), axis=-2)
        bits = bits.take(columns.clip(left, left + width - 1), axis=-1)
    return bits.view(x.dtype)
