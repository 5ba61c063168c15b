"""The golden model of strided_slice."""

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.strided_slice import Bounds, slices, strided_slice_shapes


def strided_slice(x: ArrayLike, start: Bounds, stop: Bounds, step: Bounds | None = None) -> Array:
    """`x[start[0]:stop[0]:step[0], ...]`, with one entry for each axis."""
    x = np.asarray(x)
    shapes = strided_slice_shapes([x.shape], start, stop, step)
    return moved(x, shapes, lambda bits: bits[slices(bits.ndim, start, stop, step)])
