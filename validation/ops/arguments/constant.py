"""The argument that fills what no source element does."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, ClassVar

import numpy as np

from padcheck.reference.constants import constant_bits
from padcheck.reference.dtypes import DataType
from padcheck.reference.rules import InvalidArgument
from padcheck.validation.case import spelling
from padcheck.validation.case.data import hard_patterns
from padcheck.validation.case.errors import BadInput, unknown
from padcheck.validation.case.features import Detail, Measures
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.sampler import Sampler


@cache
def hard_constants(dtype: DataType) -> tuple[spelling.Constant, ...]:
    return tuple(spelling.spelled(bits, dtype) for bits in hard_patterns(dtype))


@lru_cache(maxsize=4096)
def _respelled(constant: spelling.Constant, dtype: DataType, text: str) -> spelling.Constant:
    """`text` keeps 0.0 and -0.0 apart in the cache."""
    try:
        return spelling.spelled(
            constant_bits(spelling.constant_value(constant, dtype), dtype), dtype
        )
    except InvalidArgument:
        return constant


@dataclass(frozen=True, kw_only=True)
class Constant(Argument):
    """An element of the tensor's type; by default real zero. With `mode`, no other uses it."""

    FORM: ClassVar[Any] = spelling.Constant

    default: Any = None
    mode: str | None = None

    def read(self, value: Any) -> spelling.Constant:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bool):
            return int(value)
        if isinstance(value, float) and not np.isfinite(value):
            return str(value)
        if not isinstance(value, str):
            constant: spelling.Constant = super().read(value)
            return constant
        if spelling.BITS.fullmatch(value.lower()) or value.lower() in spelling.NAMED_CONSTANTS:
            return value.lower()
        raise BadInput(unknown("constant", value, spelling.NAMED_CONSTANTS))

    def canonical(self, value: spelling.Constant, call: Call) -> spelling.Constant:
        return None if value is None else _respelled(value, call.dtype, repr(value))

    def passed(self, value: spelling.Constant, call: Call) -> Any:
        return spelling.constant_value(value, call.dtype)

    def resolved(self, value: spelling.Constant, call: Call) -> Any:
        return call.dtype.scalar(
            constant_bits(self.passed(value, call), call.dtype, call.quantization)
        )

    def measures(self, value: spelling.Constant, call: Call) -> Measures:
        if not self.is_used(call):
            return {}
        spelled = 0 if value is None else self.canonical(value, call)
        is_plain = isinstance(spelled, int | float) and 0 < spelled < 128 and spelled % 1 == 0
        kind = "zero" if repr(spelled) in ("0", "0.0") else "small" if is_plain else "hard"
        number = self.resolved(value, call)
        found: Measures = {
            f"{self.name}'s bits": Detail("not all zero" if any(number.tobytes()) else "all zero"),
            f"{self.name} class": "default" if value is None else kind,
        }
        if call.dtype.storage.kind in "iu":
            return found | {self.name: int(number), f"size of {self.name}": abs(int(number))}
        return found | {f"{self.name} as written": Detail(spelled)}

    def is_used(self, call: Call) -> bool:
        return self.mode is None or call.arguments["mode"] == self.mode

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> spelling.Constant:
        # Other modes get one now and then, because they must ignore it.
        if sampler.below(4) == 0 or not (self.is_used(call) or sampler.one_in(6)):
            return None
        if call.dtype is DataType.BOOL or sampler.one_in(2):
            return sampler.pick(hard_constants(call.dtype))
        return sampler.integer(1, 99)

    def sweep(self, sampler: Sampler) -> Iterator[PartialCase]:
        mode = {"mode": self.mode} if self.mode else {}
        if not mode or self.mode in sampler.domain.choices["mode"]:
            for dtype in sampler.domain.dtypes:
                for constant in (None, *hard_constants(dtype)):
                    shape = sampler.ending_in(sampler.pick((2, 5, 35)))
                    yield PartialCase(
                        dtype, {**mode, self.name: constant}, shape, shows_constant=True
                    )

    def broken(self, value: spelling.Constant, call: Call) -> Iterator[tuple[str, Any]]:
        dtype = call.dtype
        unfit: list[Any] = [hex(1 << 8 * dtype.itemsize)]
        if dtype.is_float or dtype.is_complex:
            unfit += -(10**310), 10**310
        else:
            unfit += dtype.limits[0] - 1, dtype.limits[1] + 1, 0.5, "nan", "inf"
        return (("constant_fits", constant) for constant in unfit)

    def smaller(self, value: spelling.Constant) -> list[list[Any]]:
        return super().smaller(value) if isinstance(value, int) else [[1]]
