"""The golden model of roll."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.bits import moved
from padcheck.reference.validity.roll import least_shifts, roll_shapes


def roll(x: ArrayLike, shifts: Sequence[int]) -> Array:
    """On each axis, element i goes to (i + shift) modulo the extent."""

    def rolled(bits: Array) -> Array:
        for axis, shift in enumerate(least_shifts(shifts, bits.shape)):
            bits = bits.take(np.arange(bits.shape[axis]) - shift, axis)
        return bits

    x = np.asarray(x)
    return moved(x, roll_shapes([x.shape], shifts), rolled)
