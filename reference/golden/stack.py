"""The golden model of stack."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved, require_one_type
from padcheck.reference.validity.concatenate import input_list
from padcheck.reference.validity.stack import stack_shapes


def stack(arrays: Sequence[ArrayLike], axis: int = 0) -> Array:
    """The arrays, all of one shape, along a new axis that is number `axis` of the result."""
    sources = [np.asarray(x) for x in input_list(arrays)]
    shapes = stack_shapes([x.shape for x in sources], axis)
    require_one_type(sources)
    return moved(
        sources[0], shapes, lambda bits: np.stack([x.view(bits.dtype) for x in sources], axis)
    )
