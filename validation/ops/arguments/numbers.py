"""Arguments that are whole numbers, or one of a few values."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from padcheck.validation.case.case import Shape
from padcheck.validation.case.errors import BadInput, unknown
from padcheck.validation.case.features import Count, Measures
from padcheck.validation.ops.arguments.argument import (
    Argument,
    Call,
    EachAxis,
    Missing,
    out_of_range,
    touched_axes,
)
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.sampler import Sampler

# A number may multiply a tensor's size, so from this size on only the smallest are drawn.
_LARGE = 1 << 16
_MAX_SWEPT = 40


@dataclass(frozen=True)
class _Range(Argument):
    low: int
    high: int

    def __post_init__(self) -> None:
        if not (isinstance(self.low, int) and isinstance(self.high, int) and self.low <= self.high):
            raise BadInput(f"{self.low!r} to {self.high!r} is not a range of integers")

    def _number(self, sampler: Sampler, call: Call) -> int:
        """Mostly small, beside a power of two, or at an end of the range."""
        nearest = min(max(self.low, 0), self.high)
        if call.size > _LARGE:
            return sampler.integer(max(nearest - 1, self.low), min(nearest + 2, self.high))
        if self.high - self.low < 8 or sampler.one_in(4):
            return sampler.integer(self.low, self.high)
        sign = -1 if self.low < nearest and sampler.one_in(2) else 1
        reach = nearest - self.low if sign < 0 else self.high - nearest
        return nearest + sign * (sampler.extent(reach + 1) - 1)

    def _swept(self) -> list[int]:
        every = range(self.low, self.high + 1)
        return list(dict.fromkeys([*every[: _MAX_SWEPT // 2], *every[-_MAX_SWEPT // 2 :]]))

    def _require_inside(self, number: int) -> None:
        if not self.low <= number <= self.high:
            raise out_of_range(f"{number} is outside {self.low}..{self.high}")


@dataclass(frozen=True)
class Integer(_Range):
    """One number from `low` to `high`, both included."""

    FORM: ClassVar[Any] = int

    def check(self, value: int, call: Call) -> None:
        self._require_inside(value)

    def measures(self, value: int, call: Call) -> Measures:
        return {self.name: Count(value)}

    def fitted(self, value: int, call: Call, options: Sequence[str]) -> int:
        return min(max(value, self.low), self.high)

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> int:
        return self._number(sampler, call)

    def sweep(self, sampler: Sampler) -> Iterator[PartialCase]:
        for number, mode, _ in itertools.product(self._swept(), sampler.domain.modes, range(3)):
            shape, _ = sampler.with_extent(sampler.integer(1, 2 * min(abs(number), 64) + 2))
            yield PartialCase(shape=shape, arguments={**mode, self.name: number})

    def mistakes(self, value: int, call: Call) -> Iterator[tuple[str, Any]]:
        yield f"{self.name} is taken as one less", value - 1
        yield f"{self.name} is taken as one more", value + 1
        yield f"the sign of {self.name} is reversed", -value


@dataclass(frozen=True)
class PerAxis(_Range, EachAxis):
    """One number from `low` to `high` for each axis of the first input."""

    FORM: ClassVar[Any] = Shape

    # What leaves an axis alone; by default the number nearest zero.
    neutral: int | None = None

    @property
    def idle(self) -> int:
        return min(max(self.low, 0), self.high) if self.neutral is None else self.neutral

    def check(self, value: Shape, call: Call) -> None:
        if len(value) != call.rank:
            raise out_of_range(f"{list(value)} is not one number for each of {call.rank} axes")
        for number in value:
            self._require_inside(number)

    def measures(self, value: Shape, call: Call) -> Measures:
        numbers = self.resolved(value, call)
        axes = self.touched(numbers, call)
        return touched_axes(self.name, call, axes) | {
            f"last of {self.name}": Count(numbers[-1]),
            f"least of {self.name}": min(numbers),
            f"greatest of {self.name}": max(numbers),
            f"{self.name} past the extent": any(abs(numbers[a]) > call.shape[a] for a in axes),
        }

    def along(self, value: Shape, call: Call, axis: int) -> Measures:
        number, extent = self.resolved(value, call)[axis], call.shape[axis]
        return {
            self.name: number,
            f"size of {self.name} over the extent": abs(number) - extent,
            f"{self.name} modulo the extent": number % (extent or 1),
            f"twice {self.name} modulo the extent": 2 * number % (extent or 1),
        }

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Shape:
        numbers = [self.idle] * call.rank
        count = 1 if call.size > _LARGE else sampler.pick((1, 2, 2, 3, call.rank))
        axes = sampler.shuffled(sampler.free_axes(fixed, call.rank)[::-1])[:count]
        if fixed.is_regular and sampler.one_in(2):
            axes = list(sampler.domain.axes(call.rank)[-min(count, 2) :])
        for axis in axes:
            numbers[axis] = self._on_axis(sampler, call, axis)
        return tuple(numbers)

    def _on_axis(self, sampler: Sampler, call: Call, axis: int) -> int:
        return self._number(sampler, call)

    def sweep(self, sampler: Sampler) -> Iterator[PartialCase]:
        for rank in sampler.domain.ranks:
            for axis, number in itertools.product(range(rank), self._swept()):
                if rank < 4 or sampler.one_in(rank):
                    numbers = tuple(number if a == axis else self.idle for a in range(rank))
                    yield PartialCase(
                        shape=sampler.distinct_extents(rank), arguments={self.name: numbers}
                    )

    def broken(self, value: Shape, call: Call) -> Iterator[tuple[str, Any]]:
        yield "one_per_axis", (self.idle,) * (call.rank + 1)

    def mistakes(self, value: Shape, call: Call) -> Iterator[tuple[str, Any]]:
        numbers = self.resolved(value, call)
        yield f"{self.name} is read in reverse order", numbers[::-1]
        yield f"the signs of {self.name} are reversed", tuple(-number for number in numbers)
        for axis in range(-call.rank, 0):
            ignored = (*numbers[:axis], self.idle, *numbers[axis:][1:])
            yield f"{self.name} is ignored on axis {axis}", ignored


@dataclass(frozen=True, init=False)
class Choice(Argument):
    """One of these strings, numbers or booleans. Reports count cases by it, as their mode."""

    values: tuple[Any, ...]
    # A value that leaves little to get wrong, and so is drawn less often.
    rare: Any

    def __init__(self, *values: Any, default: Any = Missing.REQUIRED, rare: Any = ...) -> None:
        if not values or not all(isinstance(v, str | int | float | None) for v in values):
            raise BadInput(f"a Choice takes strings, numbers or booleans, not {values!r}")
        vars(self).update(values=values, default=default, rare=rare, name="")

    def read(self, value: Any) -> Any:
        lowered = [v for v in self.values if isinstance(v, str) and v.lower() == str(value).lower()]
        for known in self.values:
            if value == known or lowered == [known]:
                return known
        raise BadInput(unknown(self.name, value, self.values))

    def measures(self, value: Any, call: Call) -> Measures:
        return {self.name: str(value)}

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Any:
        values = sampler.domain.choices[self.name]
        value = sampler.pick(values)
        return sampler.pick(values) if value == self.rare and not sampler.one_in(3) else value

    def smaller(self, value: Any) -> list[list[Any]]:
        return []

    def mistakes(self, value: Any, call: Call) -> Iterator[tuple[str, Any]]:
        for other in self.values:
            yield f"the output is what {self.name} {other!r} gives", other
