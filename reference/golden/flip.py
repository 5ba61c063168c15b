"""The golden model of flip."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.flip import flip_shapes, flipped_axes


def flip(x: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """`x` reversed along each of `axes`, by default all."""
    x = np.asarray(x)
    shapes = flip_shapes([x.shape], axes)
    return moved(x, shapes, lambda bits: np.flip(bits, flipped_axes(axes, bits.ndim)))
