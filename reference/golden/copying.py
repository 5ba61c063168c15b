"""The golden model of copy."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.output import output_array
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.copying import check_copy


def copy(x: ArrayLike, *, out: Array | None = None, start: Sequence[int] | None = None) -> Array:
    """`x` in a new array, in `out`, or in the window of `out` that begins at `start`."""
    x = np.asarray(x)
    given = None if out is None else TensorInfo.of(out)
    output, start = check_copy(TensorInfo(x.shape, x.dtype), given, start)
    out = output_array(out, output, [x])
    window = tuple(slice(first, first + n) for first, n in zip(start, x.shape, strict=True))
    out.view(output.dtype.bits)[window] = x.view(output.dtype.bits)
    return out
