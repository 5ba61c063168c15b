"""How constants and element values are written in case files and reports."""

from __future__ import annotations

import contextlib
import math
import re
from typing import Any, TypeAlias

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


def spelled(bits: int, dtype: DataType) -> int | float | str:
    """The shortest spelling that reads back as exactly these bits."""
    if not dtype.is_float:
        return bits if dtype is DataType.BOOL else int(dtype.scalar(bits))
    infinity = constant_bits(math.inf, dtype)
    if bits & (1 << 8 * dtype.itemsize - 1) - 1 > infinity:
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
    value = spelled(bits, dtype)
    return "nan" if str(value).startswith("0x") else str(value)
