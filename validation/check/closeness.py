"""Ways in which the bits of two elements may differ and still be near. Arrays hold bits."""

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.validation.case.spelling import counted, is_nan

TIES = "either neighbour at a tie in requantization"
NAN_PAYLOADS = "any NaN for a NaN"
QUIETED_NANS = "a signalling NaN that the simulator quiets"
FLOAT_IMAGES = "what OpenCL lets a float image do to NaNs, subnormals and the rounding to half"


def ulps_words(ulps: int) -> str:
    return f"a difference of {counted(ulps, 'ulp')}"


def _parts(bits: Array, dtype: DataType) -> tuple[Array, DataType]:
    """The bits with one more axis, for the two floats of a complex number, and their type."""
    part = DataType.FLOAT32 if dtype.is_complex else dtype
    return np.array(bits, order="C")[..., None].view(part.bits), part


def nans_alike(expected: Array, found: Array, dtype: DataType) -> Array:
    """Where they are equal but for the bits of their NaNs."""
    (old, part), (new, _) = _parts(expected, dtype), _parts(found, dtype)
    return np.asarray(((old == new) | (is_nan(old, part) & is_nan(new, part))).all(-1))


def _in_order(bits: Array, dtype: DataType) -> Array:
    """Unsigned numbers that are 1 apart for neighbouring values. Both zeros are one value."""
    sign = bits.dtype.type(1 << 8 * dtype.itemsize - 1)
    if dtype.is_float:
        return np.asarray(np.where(bits & sign, sign - (bits ^ sign), bits | sign))
    return np.asarray(bits ^ sign) if dtype.storage.kind == "i" else bits


def within(ulps: int, expected: Array, found: Array, dtype: DataType) -> Array:
    (old, part), (new, _) = _parts(expected, dtype), _parts(found, dtype)
    low, high = np.sort([_in_order(old, part), _in_order(new, part)], axis=0)
    is_near = (high - low <= ulps) & ~is_nan(old, part) & ~is_nan(new, part)
    return np.asarray((is_near | (old == new)).all(-1))


def truncated_to_half(values: Array) -> Array:
    """float32 values, each moved towards zero onto the nearest that a float16 holds."""
    with np.errstate(all="ignore"):
        halves = values.astype(np.float16)
        is_outside = abs(halves) > abs(values)
    return np.asarray(halves.view(np.uint16) - is_outside).view(np.float16).astype(np.float32)
