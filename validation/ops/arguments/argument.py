"""What every kind of argument knows. Values are JSON data, with tuples for lists."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

import msgspec

from padcheck.reference.dtypes import DataType, Quantization
from padcheck.reference.rules import InvalidArgument
from padcheck.validation.case.case import Shape
from padcheck.validation.case.features import Count, Detail, Measures
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.sampler import Sampler

_ALL_TRIED_BELOW = 36


class Missing(Enum):
    REQUIRED = 0


class Call(NamedTuple):
    """What an argument's meaning may depend on: the first input, and the other arguments."""

    dtype: DataType
    shape: Shape
    arguments: Mapping[str, Any]
    quantization: Quantization | None = None
    # While a case is drawn, its dimensions.
    dims: Mapping[str, Any] = MappingProxyType({})

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        """The elements, with an extent of 0 taken as 1."""
        return math.prod(filter(None, self.shape))


@dataclass(frozen=True, kw_only=True)
class Argument(ABC):
    """One kind of argument: how its values are read, drawn, shrunk and spoken of."""

    # The JSON type of a value.
    FORM: ClassVar[Any]
    # The opt-ins of a domain that this kind looks at.
    OPTIONS: ClassVar[tuple[str, ...]] = ()
    # It only says where in its tensor the result lies, so no function or target gets it.
    IS_PLACEMENT: ClassVar[bool] = False

    default: Any = Missing.REQUIRED
    # Set by the operator that is declared with it.
    name: str = ""

    def changed(self, **fields: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(fields)
        return twin

    # Spelling and meaning

    def read(self, value: Any) -> Any:
        """From a case file. Raises ValueError."""
        return msgspec.convert(value, self.FORM)

    def canonical(self, value: Any, call: Call) -> Any:
        """The one spelling that a case stores. The call may be invalid."""
        return value

    def check(self, value: Any, call: Call) -> None:  # noqa: B027 (most kinds have nothing to add)
        """The validity that follows from the kind, for an operator with no rules of its own."""

    def passed(self, value: Any, call: Call) -> Any:
        """The value as written, for a library or for padcheck's own function."""
        return value

    def resolved(self, value: Any, call: Call) -> Any:
        """The value with its default worked out and no axis negative."""
        return value

    def needs(self, value: Any, call: Call) -> set[str]:
        """Which of OPTIONS a target must have declared to be given this value."""
        return set()

    def touched(self, value: Any, call: Call) -> Collection[int]:
        """The axes of the first input that it acts on."""
        return ()

    def start(self, value: Any, call: Call) -> Shape | None:
        """Where the result begins in its output, if this argument lets that be larger."""
        return None

    def window_axes(self, value: Any, call: Call) -> Sequence[int]:
        """The axes on which it may be larger, if not on all."""
        return ()

    def measures(self, value: Any, call: Call) -> Measures:
        """What plans cover, and triggers speak of."""
        return {}

    def along(self, value: Any, call: Call, axis: int) -> Measures:
        """What triggers can say of it on one axis of the first input."""
        return {}

    # Making cases

    @abstractmethod
    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Any:
        """`call` has the arguments that are declared before this one."""

    def fitted(self, value: Any, call: Call, options: Sequence[str]) -> Any:
        """The nearest value that suits this shape and these opt-ins."""
        return value

    def confined(self, value: Any, call: Call, axes: Sequence[int]) -> Any:
        """The nearest value that touches only these axes."""
        return value

    def sweep(self, sampler: Sampler) -> Iterator[PartialCase]:
        return iter(())

    def broken(self, value: Any, call: Call) -> Iterator[tuple[str, Any]]:
        """Values that break a rule, each with that rule's name."""
        return iter(())

    # Shrinking and explaining

    def smaller(self, value: Any) -> list[list[Any]]:
        """Simpler values, in lists of alternatives for one part of the value."""
        return smaller_numbers(value)

    def without_axis(self, value: Any, axis: int, rank: int) -> Any:
        return value

    def mistakes(self, value: Any, call: Call) -> Iterator[tuple[str, Any]]:
        """Values that a faulty kernel might act on in place of this one, each in words."""
        return iter(())

    def zone(self, value: Any, call: Call, index: Sequence[int]) -> str:
        """Where an element of the result lies, in this argument's terms."""
        return ""


class EachAxis(Argument):
    """A kind with one entry for each axis of the first input."""

    @property
    @abstractmethod
    def idle(self) -> Any:
        """The entry that leaves an axis alone."""

    def touched(self, value: Any, call: Call) -> Collection[int]:
        return [axis for axis, entry in enumerate(value or ()) if entry not in (self.idle, None)]

    def confined(self, value: Any, call: Call, axes: Sequence[int]) -> Any:
        return value and tuple(x if axis in axes else self.idle for axis, x in enumerate(value))

    def without_axis(self, value: Any, axis: int, rank: int) -> Any:
        return value and without(value, axis)


def touched_axes(name: str, call: Call, axes: Collection[int]) -> Measures:
    last = call.rank - 1
    return {
        f"axes touched by {name}": Count(len(axes)),
        f"{name} on the last axis": last in axes,
        f"{name} on the last but one": last - 1 in axes,
        f"{name} on an outer axis": any(axis < last - 1 for axis in axes),
        f"{name} on the first axis": Detail("yes" if 0 in axes else "no"),
        f"depth of {name}": max((call.rank - axis for axis in axes), default=0),
    }


def out_of_range(message: str) -> InvalidArgument:
    return InvalidArgument("declared_range", message)


def nearer_zero(number: int) -> list[int]:
    size = abs(number)
    powers = [1 << bits for bits in range(size.bit_length())]
    sizes = {
        *range(min(size, _ALL_TRIED_BELOW)),
        *powers,
        *(p + 1 for p in powers),
        *(size - p for p in powers),
    }
    return [n if number > 0 else -n for n in sorted(sizes) if n < size]


def smaller_numbers(value: Any) -> list[list[Any]]:
    """For each integer in nested tuples: the whole value, with that integer nearer zero."""
    if isinstance(value, int):
        return [nearer_zero(value)]
    if not isinstance(value, tuple):
        return []
    return [
        [(*value[:at], smaller, *value[at + 1 :]) for smaller in alternatives]
        for at, part in enumerate(value)
        for alternatives in smaller_numbers(part)
    ]


def without(values: tuple[Any, ...], at: int) -> tuple[Any, ...]:
    return values[:at] + values[at + 1 :]
