"""A trigger: the conditions on a case's profile under which a kernel fails."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec

from padcheck.validation.case.features import Measure, Measures

_Divisor = Annotated[int, msgspec.Meta(gt=0)]
_HIDDEN = "unless equal elements hide it"


class Profile(NamedTuple):
    """The measures of a whole case, and those of each of its `members`: its axes, and its inputs
    or outputs where it may have several. The latter are named like "some axis: extent"."""

    whole: Measures
    members: list[Measures]

    def plain(self) -> Profile:
        """Without the classes that sort measures into features."""
        return Profile(*json.loads(json.dumps(self)))


def _as_word(value: Measure) -> str:
    return str(value).lower() if not isinstance(value, bool) else "yes" if value else "no"


def _listed(values: tuple[Measure, ...]) -> str:
    *others, last = map(str, values)
    return f"{', '.join(others)} or {last}" if others else last


class Condition(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Every test that is given must hold. `remainder` goes with `multiple_of`, and may be the
    first and the last of a range."""

    feature: str
    one_of: tuple[Measure, ...] | None = None
    none_of: tuple[Measure, ...] | None = None
    at_least: int | None = None
    at_most: int | None = None
    multiple_of: _Divisor | None = None
    remainder: int | tuple[int, int] = 0
    not_multiple_of: _Divisor | None = None

    def __post_init__(self) -> None:
        if self.one_of == () or not (self.one_of or self.none_of or self._tests_a_number):
            raise ValueError(f"the condition on {self.feature!r} tests nothing")

    @property
    def _tests_a_number(self) -> bool:
        return {self.at_least, self.at_most, self.multiple_of, self.not_multiple_of} != {None}

    @property
    def _remainders(self) -> tuple[int, int]:
        return (self.remainder,) * 2 if isinstance(self.remainder, int) else self.remainder

    @property
    def member(self) -> str:
        """Such as "some axis"; nothing for a condition on the whole case."""
        return self.feature.rpartition(": ")[0]

    def holds_for(self, value: Measure | None) -> bool:
        """A case that lacks the measure is outside."""
        if value is None:
            return False
        if self.one_of and _as_word(value) not in map(_as_word, self.one_of):
            return False
        if self.none_of and _as_word(value) in map(_as_word, self.none_of):
            return False
        if not isinstance(value, int):
            return not self._tests_a_number
        first, last = self._remainders
        return (
            (self.at_least is None or value >= self.at_least)
            and (self.at_most is None or value <= self.at_most)
            and (not self.multiple_of or first <= value % self.multiple_of <= last)
            and (not self.not_multiple_of or value % self.not_multiple_of != 0)
        )

    def _phrase(self) -> str:
        first, last = self._remainders
        over = f"{first} to {last} over " if first < last else f"{first} over " if first else ""
        remainder = f"{over}a multiple of {self.multiple_of}"
        if self.multiple_of == 2 and first == last:
            remainder = "odd" if first else "even"
        tests = (
            (self.one_of, _listed(self.one_of or (0,))),
            (self.none_of, f"not {_listed(self.none_of or (0,))}"),
            (self.at_least is not None, f"at least {self.at_least}"),
            (self.at_most is not None, f"at most {self.at_most}"),
            (self.multiple_of, remainder),
            (self.not_multiple_of, f"not a multiple of {self.not_multiple_of}"),
        )
        return " and ".join(phrase for is_given, phrase in tests if is_given)

    @property
    def words(self) -> str:
        name, phrase = self.feature.rpartition(": ")[2], self._phrase()
        answers = set(map(_as_word, self.one_of or ()))
        if answers == {"no"}:
            opposite = name.replace("with ", "without ", 1).replace(" has ", " lacks ", 1)
            return f"not {name}" if opposite == name else opposite
        if answers == {"yes"}:
            return name
        if self.one_of and name == "element size":
            return f"{phrase}-byte types"
        return phrase if self.one_of and name in ("mode", "type") else f"{name} {phrase}"


def unmet(conditions: Sequence[Condition], profile: Profile) -> list[int]:
    """Which conditions do not hold. Those on members are put to the one that meets most."""

    def among(numbered: Sequence[tuple[int, Condition]], measures: Measures) -> list[int]:
        return [at for at, each in numbered if not each.holds_for(measures.get(each.feature))]

    on_members = [(at, each) for at, each in enumerate(conditions) if each.member]
    on_whole = [(at, each) for at, each in enumerate(conditions) if not each.member]
    members = profile.members if on_members else [{}]
    return among(on_whole, profile.whole) + min((among(on_members, x) for x in members), key=len)


class Trigger(msgspec.Struct, frozen=True, omit_defaults=True):
    """`words` are for people. Only the `conditions` count.

    With `may_be_hidden`, a case inside may pass if a misplaced element equals the right one.
    """

    conditions: tuple[Condition, ...]
    words: str = ""
    may_be_hidden: bool = False

    @classmethod
    def of(cls, conditions: tuple[Condition, ...], may_be_hidden: bool = False) -> Trigger:
        words = [each.words for each in conditions if not each.member]
        if on_members := [each for each in conditions if each.member]:
            words.append(f"{on_members[0].member} ({', '.join(x.words for x in on_members)})")
        sentence = ", ".join(words or ["any case"])
        return cls(
            conditions, f"{sentence}; {_HIDDEN}" if may_be_hidden else sentence, may_be_hidden
        )

    @property
    def is_selective(self) -> bool:
        """Whether it leaves out more than the cases that have nothing to do."""
        return any(each.feature not in ("empty", "with output") for each in self.conditions)

    def holds(self, profile: Profile) -> bool:
        return not unmet(self.conditions, profile)
