"""Named validity rules, and the two ways a broken one is reported: an exception or a Status."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

RULES: dict[str, Rule] = {}


class InvalidArgument(ValueError):
    """A call breaks the validity rule named by `rule`. Nothing was written."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(rule, message)
        self.rule = rule
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} (rule {self.rule})"


@dataclass(frozen=True)
class Status:
    """The result of `validate`: truthy, or the broken rule and its message."""

    rule: str | None = None
    message: str = ""

    def __bool__(self) -> bool:
        return self.rule is None


@dataclass(frozen=True)
class Rule:
    name: str
    requirement: str

    def __post_init__(self) -> None:
        RULES[self.name] = self

    def broken(self, message: str) -> InvalidArgument:
        return InvalidArgument(self.name, message)


WHOLE_NUMBERS = Rule("whole_numbers", "Extents, amounts and indices are integers.")
KNOWN_MODE = Rule("known_mode", "The mode, layout or order is one of the operator's.")


def whole_number(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise WHOLE_NUMBERS.broken(f"{what} must be an integer, not {value!r}") from None


def is_unordered(values: object) -> bool:
    """A mapping or a set. Taken for a list, it would give its keys, or any order."""
    return not isinstance(values, (tuple, list)) and isinstance(values, (Mapping, set, frozenset))


def whole_numbers(values: Iterable[Any], what: str) -> tuple[int, ...]:
    if is_unordered(values):
        raise WHOLE_NUMBERS.broken(f"{what} must be a list of integers, not {values!r}")
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise WHOLE_NUMBERS.broken(f"{what} must be integers, not {values!r}") from None


def known_mode(mode: str, modes: tuple[str, ...], what: str = "mode") -> str:
    name = str(mode).lower()
    if name not in modes:
        raise KNOWN_MODE.broken(f"{what} {mode!r} is not one of {', '.join(modes)}")
    return name
