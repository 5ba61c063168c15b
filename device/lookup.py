"""Requantization as a look-up table, which is exact on any device, with or without fp64."""

from functools import lru_cache

import numpy as np

from padcheck.device.move import Requantization
from padcheck.reference.dtypes import Array

# Adding this leaves a float64 no fraction bits, so the addition itself rounds half to even.
_ROUNDER = 1.5 * 2.0**52


@lru_cache(maxsize=64)
def lookup_table(requantization: Requantization) -> Array:
    """The bits of the new code, indexed by the bits of the old one."""
    dtype, old, new = requantization
    low, high = dtype.limits
    steps = np.arange(high - low + 1, dtype=dtype.bits).view(dtype.storage) - np.float64(
        old.zero_point
    )
    steps *= old.scale
    steps /= new.scale
    steps.clip(low - new.zero_point, high - new.zero_point, out=steps)
    steps += _ROUNDER
    steps -= _ROUNDER - new.zero_point
    table: Array = steps.astype(dtype.storage).view(dtype.bits)
    return table
