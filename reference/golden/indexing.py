"""The golden models of gather and scatter."""

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import bits_of, moved, output_array, require_one_type
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.indexing import check_indices, gather_shapes, scatter_shapes
from padcheck.reference.validity.output import require_no_overlap


def gather(x: ArrayLike, indices: ArrayLike, axis: int = 0) -> Array:
    """result[..., i, j, ...] = x[..., indices[i, j], ...], for indices of any rank."""
    x, index = np.asarray(x), np.asarray(indices)
    shapes = gather_shapes([x.shape, index.shape], axis)
    check_indices(index, x.shape[axis], distinct=False)
    return moved(x, shapes, lambda bits: bits.take(index, int(axis)))


def scatter(updates: ArrayLike, indices: ArrayLike, axis: int = 0, *, out: Array) -> Array:
    """out[..., indices[i], ...] = updates[..., i, ...], in place. The rest of `out` is kept."""
    updates, indices, info = np.asarray(updates), np.asarray(indices), TensorInfo.of(out)
    scatter_shapes([updates.shape, indices.shape, out.shape], axis)
    require_one_type([updates, out])
    require_no_overlap(info)
    check_indices(indices, out.shape[axis], distinct=True)
    bits = bits_of(output_array(out, info, [updates, indices]))
    bits.swapaxes(0, axis)[indices] = bits_of(updates).swapaxes(0, axis)
    return out
