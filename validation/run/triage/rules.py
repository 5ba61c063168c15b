"""Learns the simplest conditions that hold for a failing case, for as many other failures as can
be, and for no case that passed."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_
from typing import TypeAlias

from padcheck.validation.case.conditions import Condition
from padcheck.validation.run.triage.table import Example, Table, Test

Rule: TypeAlias = tuple[Condition, ...]
_Tests: TypeAlias = tuple[Test, ...]

_MAX_CONDITIONS = 7
_BEAM = 8
_REFINED = 4
# A condition must earn its place by this share of the failures. Each setback makes it dearer.
_PRICE, _MAX_PRICE, _INFLATION = 0.02, 0.35, 2.2
# The penalty for covering passing cases whose equal values may hide the fault.
_DOUBT = 0.1
_PLAIN_PRICE, _MAX_SHARED, _MIN_EXCLUDED = 1.6, 4, 8


class _Learner:
    def __init__(self, seed: Example, examples: Sequence[Example], setbacks: int) -> None:
        self._price = min(_PRICE * _INFLATION ** min(setbacks, 9), _MAX_PRICE)
        self._table = Table(seed, examples)
        self._tests = self._table.tests()

    def _rows(self, rule: _Tests) -> int:
        return reduce(and_, (test.rows for test in rule), self._table.every)

    def _worth(self, rows: int, price: float) -> float:
        """The score of a rule that covers these rows, none of which is a plain pass."""
        table = self._table
        if not rows & table.seed:
            return -math.inf
        failing, hidden = table.count(rows & table.failing), table.count(rows & table.hidden)
        return math.log(failing) - _DOUBT * math.log1p(hidden / failing) - self._price * price

    def _rank(self, rule: _Tests) -> tuple[float, int]:
        """Of two bounds that fit, the tighter one claims less that was never tried."""
        worth = self._worth(self._rows(rule), sum(test.price for test in rule))
        return round(worth, 9), -sum(test.breadth for test in rule)

    def _pure(self) -> list[_Tests]:
        """A beam search by information gain, until no pass is left inside."""
        table, count = self._table, self._table.count
        tests = [test for test in self._tests if test.is_coarse]
        others = table.passing | table.hidden
        start = math.log(count(table.failing) / count(table.every))
        beam: list[_Tests] = [()]
        pure: list[_Tests] = []
        for _ in range(_MAX_CONDITIONS):
            scored: dict[int, tuple[float, _Tests]] = {}
            for rule in beam:
                rows = self._rows(rule)
                passing = rows & table.passing
                ends = []
                for test in tests:
                    left = passing & test.rows
                    if left == passing or not (inside := rows & test.rows) & table.seed:
                        continue
                    fails = count(inside & table.failing)
                    if not left:
                        ends.append((fails - test.price / 9, (*rule, test)))
                        continue
                    gain = fails * (math.log(fails / (fails + count(inside & others))) - start)
                    gain *= 1 - _PRICE * test.price
                    if gain > scored.get(inside, (-math.inf,))[0]:
                        scored[inside] = gain, (*rule, test)
                pure += [each for _, each in heapq.nlargest(2, ends, key=lambda end: end[0])]
            beam = _varied(sorted(scored.values(), key=lambda each: -each[0]))
            best = max((count(self._rows(rule) & table.failing) for rule in pure), default=0)
            beam = [x for x in beam if count(self._rows(x) & table.failing) > best]
        return pure

    def _completions(self, others: _Tests) -> Iterator[_Tests]:
        rows = self._rows(others)
        passing, price = rows & self._table.passing, sum(test.price for test in others)
        if not passing:
            yield others
        fitting = [test for test in self._tests if not passing & test.rows]
        ranks = [(self._worth(rows & x.rows, price + x.price), -x.breadth) for x in fitting]
        if fitting:
            yield *others, fitting[ranks.index(max(ranks))]

    def _refined(self, rule: _Tests) -> _Tests:
        """One or two conditions are dropped or swapped for another, while that helps."""
        while True:
            sizes = range(max(len(rule) - 2, 0), min(len(rule), _MAX_CONDITIONS - 1) + 1)
            parts = (part for size in sizes for part in itertools.combinations(rule, size))
            best = max(
                (rule, *(x for part in parts for x in self._completions(part))), key=self._rank
            )
            if self._rank(best) <= self._rank(rule):
                return rule
            rule = best

    def learn(self, standing: Rule | None) -> Rule | None:
        table = self._table
        starts = self._pure() if table.passing else [()]
        starts = heapq.nlargest(_REFINED, {self._rows(x): x for x in starts}.values(), self._rank)
        if standing is not None:
            kept = tuple(map(table.test_of, standing))
            starts = [*self._completions(kept), *starts]
        starts = [rule for rule in starts if self._rows(rule) & table.seed]
        if not starts:
            return None
        best = max(map(self._refined, starts), key=self._rank)
        return tuple(test.condition for test in sorted(best, key=lambda test: test.place))


def shared_by_failures(seed: Example, examples: Sequence[Example]) -> Rule:
    """A few plain conditions that every failure meets, and that many passes do not."""
    table = Table(seed, examples)
    tests = [x for x in table.tests() if x.price < _PLAIN_PRICE and not x.condition.member]
    tests = [x for x in tests if not table.failing & ~x.rows]
    shared, passing = list[Test](), table.passing
    while tests and len(shared) < _MAX_SHARED:
        best = max(tests, key=lambda test: table.count(passing & ~test.rows) / test.price)
        if table.count(passing & ~best.rows) < max(table.count(passing) / 5, _MIN_EXCLUDED):
            break
        shared.append(best)
        passing &= best.rows
    return tuple(test.condition for test in sorted(shared, key=lambda test: test.place))


def _varied(ranked: Sequence[tuple[float, _Tests]]) -> list[_Tests]:
    """The best rules, but only one for each set of measures."""
    beam: dict[frozenset[int], _Tests] = {}
    for _, rule in ranked:
        beam.setdefault(frozenset(test.place for test in rule), rule)
        if len(beam) == _BEAM:
            break
    return list(beam.values())


def learn(
    seed: Example, examples: Sequence[Example], standing: Rule | None, setbacks: int = 0
) -> Rule | None:
    """The rule that was `standing` competes too, so that a good one is never lost."""
    return _Learner(seed, examples, setbacks).learn(standing)
