"""The golden model of transpose."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.transpose import transpose_shapes


def transpose(x: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Axis i of the result is axis `axes[i]` of `x`. By default the axes are reversed."""
    x = np.asarray(x)
    return moved(x, transpose_shapes([x.shape], axes), lambda bits: bits.transpose(axes))
