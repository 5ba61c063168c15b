"""The golden model of tile."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.tile import tile_shapes


def tile(x: ArrayLike, repeats: Sequence[int]) -> Array:
    """`x` laid side by side `repeats[i]` times along each axis i."""
    x = np.asarray(x)
    return moved(x, tile_shapes([x.shape], repeats), lambda bits: np.tile(bits, repeats))
