"""The golden model of gather."""

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.gather import gather_shapes
from padcheck.reference.validity.indices import check_indices


def gather(x: ArrayLike, indices: ArrayLike, axis: int = 0) -> Array:
    """result[..., i, j, ...] = x[..., indices[i, j], ...], for indices of any rank."""
    x, index = np.asarray(x), np.asarray(indices)
    shapes = gather_shapes([x.shape, index.shape], axis)
    check_indices(index, x.shape[axis], distinct=False)
    return moved(x, shapes, lambda bits: bits.take(index, int(axis)))
