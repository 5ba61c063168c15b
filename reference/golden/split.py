"""The golden model of split."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import bits_of
from padcheck.reference.validity.split import split_shapes


def split(x: ArrayLike, sizes: Sequence[int], axis: int = 0) -> list[Array]:
    """Consecutive parts of `x` along `axis`, one of each size."""
    x = np.asarray(x)
    cuts = np.cumsum([shape[axis] for shape in split_shapes([x.shape], sizes, axis)])
    return [part.copy().view(x.dtype) for part in np.split(bits_of(x), cuts[:-1], axis)]
