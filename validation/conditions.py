"""A trigger: the conditions on a case's measures under which a kernel fails."""

from __future__ import annotations

from typing import Annotated

import msgspec

from padcheck.validation.sampling.features import Measure, Measures

_Divisor = Annotated[int, msgspec.Meta(gt=0)]


def _as_word(value: Measure) -> str:
    return str(value).lower() if not isinstance(value, bool) else "yes" if value else "no"


def _listed(values: tuple[Measure, ...]) -> str:
    *others, last = map(str, values)
    return f"{', '.join(others)} or {last}" if others else last


class Condition(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Every test that is given must hold. `remainder` goes with `multiple_of`."""

    feature: str
    one_of: tuple[Measure, ...] | None = None
    none_of: tuple[Measure, ...] | None = None
    at_least: int | None = None
    at_most: int | None = None
    multiple_of: _Divisor | None = None
    remainder: int = 0
    not_multiple_of: _Divisor | None = None

    def __post_init__(self) -> None:
        if self.one_of == () or not self._phrases():
            raise ValueError(f"the condition on {self.feature!r} tests nothing")

    def holds_for(self, value: Measure | None) -> bool:
        """A case that lacks the measure is outside."""
        if value is None:
            return False
        if self.one_of and _as_word(value) not in map(_as_word, self.one_of):
            return False
        if self.none_of and _as_word(value) in map(_as_word, self.none_of):
            return False
        if not isinstance(value, int):
            return {self.at_least, self.at_most, self.multiple_of, self.not_multiple_of} == {None}
        return (
            (self.at_least is None or value >= self.at_least)
            and (self.at_most is None or value <= self.at_most)
            and (not self.multiple_of or value % self.multiple_of == self.remainder)
            and (not self.not_multiple_of or value % self.not_multiple_of != 0)
        )

    def _phrases(self) -> list[str]:
        over = f"{self.remainder} over " if self.remainder else ""
        tests = (
            (self.one_of, _listed(self.one_of or (0,))),
            (self.none_of, f"not {_listed(self.none_of or (0,))}"),
            (self.at_least is not None, f"at least {self.at_least}"),
            (self.at_most is not None, f"at most {self.at_most}"),
            (self.multiple_of, f"{over}a multiple of {self.multiple_of}"),
            (self.not_multiple_of, f"not a multiple of {self.not_multiple_of}"),
        )
        return [phrase for is_given, phrase in tests if is_given]

    @property
    def words(self) -> str:
        phrase = " and ".join(self._phrases())
        answers = set(map(_as_word, self.one_of or ()))
        if answers in ({"yes"}, {"no"}):
            return self.feature if "yes" in answers else f"not {self.feature}"
        if self.one_of and self.feature == "element size":
            return f"{phrase}-byte types"
        return phrase if self.one_of and self.feature == "mode" else f"{self.feature} {phrase}"


class Trigger(msgspec.Struct, frozen=True):
    """`words` are for people. Only the `conditions` count."""

    conditions: Annotated[tuple[Condition, ...], msgspec.Meta(min_length=1)]
    words: str = ""

    @classmethod
    def of(cls, conditions: tuple[Condition, ...]) -> Trigger:
        return cls(conditions, ", ".join(condition.words for condition in conditions))

    def holds(self, measures: Measures) -> bool:
        return all(each.holds_for(measures.get(each.feature)) for each in self.conditions)
