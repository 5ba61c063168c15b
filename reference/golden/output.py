"""The `out=` argument of the golden functions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.output import require_apart, require_writable


def output_array(out: Array | None, info: TensorInfo, sources: Sequence[Array]) -> Array:
    if out is None:
        return np.empty(info.shape, info.dtype.storage)
    require_writable(out)
    require_apart(out, sources)
    return out
