"""How constants and element values are written in case files and reports."""

import contextlib
import math
import re
from typing import Any, TypeAlias

import numpy as np

from padcheck.reference.constants import CONSTANT_FITS, constant_bits
from padcheck.reference.dtypes import DataType
from padcheck.reference.rules import InvalidArgument

Constant: TypeAlias = int | float | str | None
NAMED_CONSTANTS = ("inf", "-inf", "nan")
BITS = re.compile(r"0x[0-9a-f]{1,64}")


def constant_value(constant: Constant, dtype: DataType) -> Any:
    """What to pass to an operator for a case's constant."""
    if not isinstance(constant, str):
        return constant
    if constant in NAMED_CONSTANTS:
        return float(constant)
    bits = int(constant, 16)
    if bits >> (1 if dtype is DataType.BOOL else 8 * dtype.itemsize):
        raise CONSTANT_FITS.broken(f"constant {constant} has more bits than {dtype}")
    return dtype.scalar(bits)


def hexadecimal(bits: int, dtype: DataType) -> str:
    return f"0x{bits:0{2 * dtype.itemsize}x}"


def is_nan(bits: Any, dtype: DataType) -> Any:
    """For the bits of one element, or an array of them. A complex number is if either part is."""
    with np.errstate(invalid="ignore"):
        values = np.asarray(bits, dtype.bits).view(dtype.storage)
        return values != values


def spelled(bits: int, dtype: DataType) -> int | float | str:
    """The shortest spelling that reads back as exactly these bits."""
    if dtype.is_complex:
        real = spelled(bits & 0xFFFFFFFF, DataType.FLOAT32)
        return hexadecimal(bits, dtype) if bits >> 32 or isinstance(real, str) else real
    if not dtype.is_float:
        return bits if dtype is DataType.BOOL else int(dtype.scalar(bits))
    if is_nan(bits, dtype):
        return "nan" if bits == constant_bits(math.nan, dtype) else hexadecimal(bits, dtype)
    scalar = dtype.scalar(bits)
    exact = float(scalar)
    if math.isinf(exact):
        return str(exact)
    with contextlib.suppress(InvalidArgument):
        if constant_bits(float(str(scalar)), dtype) == bits:
            return float(str(scalar))
    return exact


def shown(bits: int, dtype: DataType) -> str:
    """An element's value, for a report."""
    if is_nan(bits, dtype):
        return "nan"
    return str(dtype.scalar(bits) if dtype.is_complex else spelled(bits, dtype))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
