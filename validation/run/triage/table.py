"""Examples as a table with a row for each member, and conditions as bit masks of its rows."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from operator import or_
from typing import NamedTuple

from padcheck.validation.case.case import Case
from padcheck.validation.case.conditions import Condition, Profile
from padcheck.validation.case.features import Measure
from padcheck.validation.ops.resolved import ResolvedCase

_DIVISORS = (2, 3, 4, 8, 16, 32, 64, 128, 256, 1024, 4096)
# These count or number axes. No kernel asks whether such a number is odd.
_OF_AXES = re.compile(r"(\w+ )?rank|.*axis|.*(number|from the end)|(axes touched by|depth of) .*")
_DIVISORS_WITH_RANGES = (4, 8, 16, 32)
# No kernel can see these measures, so a condition on one is a coincidence.
_UNSEEN = "data", "source allocation in bytes"
# Kernels seldom branch on these, so one must explain more than another measure does.
_SELDOM = re.compile(
    r".*(written|past the end|depth of|largest stride| end$|planes|shorter side|third extent).*"
    r"|.*(over|modulo) the extent|.*(source|output) (stride|order)|.* class"
    r"|elements (copied|moved)|largest element"
)
# A kernel goes wrong on such an element, and never for the lack of one.
_OF_DATA = re.compile(r"with (-0.0|a subnormal|an infinity|a (signalling )?NaN|a negative element)")
_COARSE_BOUNDS = 8
_MAX_LISTED = 6
# A condition on a member is harder to read than one on the whole case.
_MEMBER_PRICE, _SELDOM_PRICE = 0.15, 1.5


class Verdict(Enum):
    FAILS = 0
    PASSES = 1
    # It passes, but equal elements may have hidden the fault.
    HIDDEN = 2


@dataclass(eq=False)
class Example:
    resolved: ResolvedCase
    profile: Profile
    verdict: Verdict = Verdict.PASSES

    @property
    def case(self) -> Case:
        return self.resolved.case


class Test(NamedTuple):
    """`place` is that of its measure. A beam search tries only those that are coarse."""

    condition: Condition
    rows: int
    price: float
    place: int
    breadth: int
    is_coarse: bool = True


class _Offer(NamedTuple):
    condition: Condition
    rows: int
    price: float
    is_coarse: bool = True


def _plain(value: Measure) -> Measure:
    if isinstance(value, bool):
        return value
    return int(value) if isinstance(value, int) else str(value)


class Table:
    """Each example's rows are followed by a spare bit. Adding ones to the rows carries into it if
    any of them is set, which counts the examples that a mask touches."""

    def __init__(self, seed: Example, examples: Sequence[Example]) -> None:
        names = itertools.chain(seed.profile.whole, *seed.profile.members)
        self._having: dict[str, dict[Measure, int]] = {x: {} for x in names if x not in _UNSEEN}
        self._places = {name: place for place, name in enumerate(self._having)}
        by_verdict, self._spare, row = dict.fromkeys(Verdict, 0), 0, 1
        for example in seed, *(each for each in examples if each is not seed):
            whole, members = example.profile
            rows = (row << len(members)) - row
            by_verdict[example.verdict] |= rows
            for measures, where in (whole, rows), *((x, row << n) for n, x in enumerate(members)):
                for name, value in measures.items():
                    if (having := self._having.get(name)) is not None:
                        having[value] = having.get(value, 0) | where
            self._spare |= row << len(members)
            row <<= len(members) + 1
        self.seed = (1 << len(seed.profile.members)) - 1
        self.failing, self.passing, self.hidden = by_verdict.values()
        self.every = self.failing | self.passing | self.hidden

    def count(self, rows: int) -> int:
        return ((rows + self.every) & self._spare).bit_count()

    def _test(self, offer: _Offer) -> Test:
        place = self._places[offer.condition.feature]
        price = offer.price**2 + place / 1000 + (_MEMBER_PRICE if offer.condition.member else 0)
        price += _SELDOM_PRICE * bool(_SELDOM.fullmatch(offer.condition.feature))
        if offer.condition.feature == "with output":  # it goes almost without saying
            price /= 4
        return Test(
            offer.condition, offer.rows, price, place, offer.rows.bit_count(), offer.is_coarse
        )

    def test_of(self, condition: Condition) -> Test:
        having = self._having[condition.feature]
        rows = sum(where for value, where in having.items() if condition.holds_for(value))
        return self._test(_Offer(condition, rows, 2))

    def tests(self) -> list[Test]:
        """All that hold for the seed. Of those that hold for the same rows, the cheapest."""
        tests: dict[int, Test] = {}
        for name, having in self._having.items():
            for offer in self._offers(name, {_plain(v): where for v, where in having.items()}):
                if offer.rows & self.seed and offer.rows != self.every:
                    test = self._test(offer)
                    if test.price < tests.setdefault(test.rows, test).price:
                        tests[test.rows] = test
        return list(tests.values())

    def _offers(self, name: str, having: dict[Measure, int]) -> Iterator[_Offer]:
        measured = sum(having.values())
        failed = sorted(value for value, rows in having.items() if rows & self.failing)
        for value in failed:
            if having[value] & self.seed and (value or not _OF_DATA.fullmatch(name)):
                is_arbitrary = isinstance(value, int) and value > 4 and value.bit_count() > 1
                yield _Offer(Condition(name, one_of=(value,)), having[value], 1 + is_arbitrary / 2)
        if isinstance(failed[0], str):
            commonest = sorted(failed, key=lambda x: -(having[x] & self.failing).bit_count())
            lists = [commonest[:count] for count in range(2, min(len(failed), _MAX_LISTED) + 1)]
            for values in *lists, *itertools.combinations(commonest[:_MAX_LISTED], 2):
                rows, price = sum(having[x] for x in values), 1 + len(values) / 12
                yield _Offer(Condition(name, one_of=tuple(sorted(values))), rows, price)
            for value, rows in having.items() if len(having) < 24 else ():
                yield _Offer(Condition(name, none_of=(value,)), measured - rows, 1.2)
        elif not isinstance(failed[0], bool):
            numbers = {int(value): rows for value, rows in having.items()}
            yield from self._bounds(name, numbers)
            yield from () if _OF_AXES.fullmatch(name) else self._remainders(name, numbers)
            for value in {0, 1}.intersection(numbers):
                yield _Offer(Condition(name, none_of=(value,)), measured - numbers[value], 1.25)
            if 1 < len(failed) <= 3:
                rows = sum(having[value] for value in failed)
                yield _Offer(Condition(name, one_of=tuple(failed)), rows, 1.3 * len(failed))

    def _bounds(self, name: str, having: dict[int, int]) -> Iterator[_Offer]:
        for is_upper in False, True:
            values = sorted(having, reverse=not is_upper)
            within = itertools.accumulate((having[value] for value in values), or_)
            bounds = [
                (value, rows)
                for value, rows in zip(values, within, strict=True)
                if having[value] & self.failing and rows & self.seed
            ]
            for at, (value, rows) in enumerate(bounds[::-1]):
                is_coarse = (
                    at < 4 or (len(bounds) - 1 - at) % (len(bounds) // _COARSE_BOUNDS + 1) == 0
                )
                if is_upper:
                    price = 1.2 if value <= 64 else 1.7  # few paths end at a large size
                    yield _Offer(Condition(name, at_most=value), rows, price, is_coarse)
                else:
                    yield _Offer(Condition(name, at_least=value), rows, 1.1, is_coarse)

    def _remainders(self, name: str, having: dict[int, int]) -> Iterator[_Offer]:
        for divisor in _DIVISORS:
            if divisor > max(having):
                return
            rows = [0] * divisor
            for value, where in having.items():
                rows[value % divisor] |= where
            if divisor > 2:
                yield _Offer(Condition(name, not_multiple_of=divisor), sum(rows[1:]), 1.15)
            # Kernels branch on a whole number of vectors, on one more or less, or on a long tail.
            for rest in (rest for rest in {0, 1, divisor - 1} if rows[rest] & self.seed):
                condition = Condition(name, multiple_of=divisor, remainder=rest)
                yield _Offer(condition, rows[rest], 1.4 if rest and divisor > 2 else 1.15)
            failed = [rest for rest in range(divisor) if rows[rest] & self.failing]
            if divisor in _DIVISORS_WITH_RANGES and failed:
                rests = failed[0] if len(failed) == 1 else (failed[0], failed[-1])
                condition = Condition(name, multiple_of=divisor, remainder=rests)
                is_tail = failed[0] == 1 or failed[-1] == divisor - 1 or divisor == 4
                yield _Offer(
                    condition, sum(rows[failed[0] : failed[-1] + 1]), 1.7 if is_tail else 2.4
                )
