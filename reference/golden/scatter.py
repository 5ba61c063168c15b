"""The golden model of scatter."""

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import bits_of, require_one_type
from padcheck.reference.golden.output import output_array
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.indices import check_indices
from padcheck.reference.validity.output import require_no_overlap
from padcheck.reference.validity.scatter import scatter_shapes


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
