"""The golden model of reshape."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.reshape import reshape_shapes


def reshape(x: ArrayLike, shape: Sequence[int]) -> Array:
    """The elements of `x`, in C order, in a new array of `shape`. One extent may be -1."""
    x = np.asarray(x)
    return moved(x, reshape_shapes([x.shape], shape), lambda bits: bits)
