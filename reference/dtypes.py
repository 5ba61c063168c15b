"""Element types and quantization."""

import math
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from padcheck.reference.rules import Rule, is_unordered, whole_number

Array: TypeAlias = NDArray[Any]

SUPPORTED_TYPE = Rule("supported_type", "The element type is one of padcheck's.")
QUANTIZED_TYPE = Rule("quantized_type", "Quantized types, and no others, have a quantization.")
POSITIVE_SCALE = Rule("positive_scale", "A scale is finite and positive as a float32.")
ZERO_POINT = Rule("zero_point", "A zero point is a code of its type, and 0 for a symmetric one.")

_FRACTION_BITS = {
    "float8_e5m2": 2,
    "float8_e4m3fn": 3,
    "bfloat16": 7,
    "float16": 10,
    "float32": 23,
    "float64": 52,
}
# The types that numpy lacks, with their sizes.
_ML_DTYPES = {"bfloat16": 2, "float8_e4m3fn": 1, "float8_e5m2": 1}
_QUANTIZED_STORAGE = {
    "qasymm8": "uint8",
    "qasymm8_signed": "int8",
    "qsymm8": "int8",
    "qasymm16": "uint16",
    "qsymm16": "int16",
}


# Not a cached_property: in Python 3.11 that has a lock, which a fork may copy while it is held.
@cache
def _storage(name: str) -> np.dtype[Any]:
    if name in _ML_DTYPES:
        import ml_dtypes  # only now, because it takes as long as the rest of a worker's start

        stored: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
        return stored
    return np.dtype(_QUANTIZED_STORAGE.get(name, name))


class DataType(StrEnum):
    """An element type. `storage` is its numpy type, and `bits` the unsigned type of that size."""

    BOOL = "bool"
    UINT8 = "uint8"
    INT8 = "int8"
    UINT16 = "uint16"
    INT16 = "int16"
    UINT32 = "uint32"
    INT32 = "int32"
    UINT64 = "uint64"
    INT64 = "int64"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    QASYMM8 = "qasymm8"
    QASYMM8_SIGNED = "qasymm8_signed"
    QSYMM8 = "qsymm8"
    QASYMM16 = "qasymm16"
    QSYMM16 = "qsymm16"
    FLOAT8_E4M3FN = "float8_e4m3fn"
    FLOAT8_E5M2 = "float8_e5m2"
    COMPLEX64 = "complex64"

    def __init__(self, name: str) -> None:
        stored = _QUANTIZED_STORAGE.get(name, name)
        self.itemsize: int = _ML_DTYPES.get(name) or np.dtype(stored).itemsize
        self.fraction_bits: int = _FRACTION_BITS.get(name, 0)
        self.bits: np.dtype[Any] = np.dtype(f"u{self.itemsize}")
        self.is_float: bool = "float" in name
        # float8_e4m3fn keeps numbers in its top exponent, and one NaN of each sign.
        self.has_infinity: bool = self.is_float and name != "float8_e4m3fn"
        self.is_complex: bool = name == "complex64"
        self.is_quantized: bool = name in _QUANTIZED_STORAGE
        self.is_symmetric: bool = name.startswith("qsymm")

    @property
    def storage(self) -> np.dtype[Any]:
        return _storage(self)

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of a type that is neither a float nor complex."""
        if self is DataType.BOOL:
            return 0, 1
        count = 1 << 8 * self.itemsize
        return (-count // 2, count // 2 - 1) if self.storage.kind == "i" else (0, count - 1)

    def scalar(self, bits: int) -> Any:
        """The numpy scalar that has these bits."""
        return self.bits.type(bits).view(self.storage)


_ONLY_BY_NAME = (DataType.FLOAT8_E4M3FN, DataType.FLOAT8_E5M2, DataType.COMPLEX64)
# What a target gets if it names no types.
DEFAULT_TYPES = tuple(dtype for dtype in DataType if dtype not in _ONLY_BY_NAME)

_BY_NAME: dict[str, DataType] = {dtype.value: dtype for dtype in DataType}
_PLAIN = {np.dtype(t.value): t for t in DataType if not t.is_quantized and t not in _ML_DTYPES}
# Reversed, so that int8 codes default to the type that allows any zero point.
_QUANTIZED = {dtype.storage: dtype for dtype in reversed(DataType) if dtype.is_quantized}


def _stored_as(storage: np.dtype[Any]) -> DataType | None:
    if storage in _PLAIN:
        return _PLAIN[storage]
    name = storage.type.__name__
    return _BY_NAME[name] if name in _ML_DTYPES else None


def data_type(name: Any, quantized: bool = False) -> DataType:
    """The type with this name or numpy type; `quantized` picks the one stored as that integer."""
    if isinstance(name, str):
        found = _BY_NAME.get(name.lower())
    else:
        try:
            found = None if name is None else _stored_as(np.dtype(name))
        except TypeError:
            found = None
    if found is None:
        raise SUPPORTED_TYPE.broken(f"{name!r} is not one of {', '.join(DataType)}")
    return _QUANTIZED.get(found.storage, found) if quantized and not found.is_quantized else found


class Quantization(NamedTuple):
    """real = (code - zero_point) * scale"""

    scale: float
    zero_point: int = 0


QuantizationLike: TypeAlias = tuple[float, int] | None


def as_quantization(pair: QuantizationLike) -> Quantization | None:
    """A (scale, zero_point) pair with its scale rounded to float32."""
    if pair is None:
        return None
    if is_unordered(pair):
        raise QUANTIZED_TYPE.broken(f"{pair!r} is not a (scale, zero_point) pair")
    try:
        scale, zero_point = pair
        with np.errstate(over="ignore"):
            scale = float(np.float32(scale))
    except (TypeError, ValueError, OverflowError):
        raise QUANTIZED_TYPE.broken(f"{pair!r} is not a (scale, zero_point) pair") from None
    return Quantization(scale, whole_number(zero_point, "a zero point"))


def check_quantization(dtype: DataType, quantization: Quantization | None) -> None:
    if quantization is None:
        if dtype.is_quantized:
            raise QUANTIZED_TYPE.broken(f"{dtype} needs a scale and a zero point")
        return
    if not dtype.is_quantized:
        raise QUANTIZED_TYPE.broken(f"{dtype} is not quantized, but has {quantization}")
    if not 0 < quantization.scale < math.inf:
        raise POSITIVE_SCALE.broken(f"scale {quantization.scale} is not finite and positive")
    low, high = (0, 0) if dtype.is_symmetric else dtype.limits
    if not low <= quantization.zero_point <= high:
        raise ZERO_POINT.broken(
            f"zero point {quantization.zero_point} is outside {low}..{high} for {dtype}"
        )
