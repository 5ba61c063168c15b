"""How a user's constant becomes the bits of one element."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from padcheck.reference.dtypes import DataType, Quantization
from padcheck.reference.rules import Rule

CONSTANT_FITS = Rule("constant_fits", "The constant is a number that the type can hold.")


def constant_bits(constant: Any, dtype: DataType, quantization: Quantization | None = None) -> int:
    """The stored bits of `constant`. None is real zero."""
    if constant is None:
        return quantization.zero_point % (1 << 8 * dtype.itemsize) if quantization else 0
    if isinstance(constant, np.generic | np.ndarray) and constant.ndim == 0:
        if constant.dtype == dtype.storage:
            return int(constant.view(dtype.bits))
        constant = constant.item()
    if dtype.is_complex and isinstance(constant, int | float | Fraction | complex):
        parts = [constant_bits(part, DataType.FLOAT32) for part in (constant.real, constant.imag)]
        return int(np.array(parts, np.uint32).view(dtype.bits)[0])
    if not isinstance(constant, int | float | Fraction):
        raise CONSTANT_FITS.broken(f"constant {constant!r} is not a real number")
    if dtype.is_float:
        return int(dtype.storage.type(_nearest_float(constant, dtype)).view(dtype.bits))
    low, high = dtype.limits
    if not low <= constant <= high or constant != int(constant):
        raise CONSTANT_FITS.broken(
            f"constant {constant} is not an integer in {low}..{high}, as {dtype} needs"
        )
    return int(constant) % (1 << 8 * dtype.itemsize)


def _nearest_float(number: int | float | Fraction, dtype: DataType) -> float:
    """Rounded once, exactly. A cast would round twice: through float64, or through float32."""
    if abs(number) == math.inf and not dtype.has_infinity:
        raise CONSTANT_FITS.broken(f"{dtype} has no infinity")
    if number == 0 or (isinstance(number, float) and not math.isfinite(number)):
        return float(number)
    bias = (1 << 8 * dtype.itemsize - dtype.fraction_bits - 2) - 1
    last_bit = 2.0**-dtype.fraction_bits
    if dtype.has_infinity:
        largest = math.ldexp(2 - last_bit, bias)
    else:  # the top exponent holds numbers too, up to the code before the NaN
        largest = math.ldexp(2 - 2 * last_bit, bias + 1)
    size = abs(Fraction(number))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    if size < Fraction(2) ** exponent:
        exponent -= 1
    spacing = Fraction(2) ** (max(exponent, 1 - bias) - dtype.fraction_bits)
    nearest = round(size / spacing) * spacing
    if nearest > largest:
        raise CONSTANT_FITS.broken(f"constant {number} is past {dtype}'s {largest}")
    return float(nearest) if number > 0 else -float(nearest)
