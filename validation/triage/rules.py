"""Learns the simplest conditions that hold for a failing case, for as many other failures as can
be, and for no case that passed. Sets of examples are bit masks."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

from padcheck.validation.conditions import Condition
from padcheck.validation.sampling.features import Measure, Measures

_MOST_CONDITIONS = 7
_BEAM = 10
_DIVISORS = (2, 3, 4, 8, 16, 32, 64, 128)
_MOST_THRESHOLDS = 12
_MOST_LISTED = 6
# A condition must earn its place by this share of the failures.
_PRICE = 0.02


class _Test(NamedTuple):
    condition: Condition
    mask: int
    price: float


class Examples:
    """For each measure and each of its values, the examples that have it."""

    def __init__(self) -> None:
        self._having: dict[str, dict[Measure, int]] = {}
        self.failing = self.passing = self._count = 0

    def add(self, measures: Measures, fails: bool) -> None:
        bit = 1 << self._count
        self._count += 1
        self.failing |= bit if fails else 0
        self.passing |= 0 if fails else bit
        for name, value in measures.items():
            values = self._having.setdefault(name, {})
            values[value] = values.get(value, 0) | bit

    def mask(self, condition: Condition) -> int:
        values = self._having[condition.feature]
        return sum(mask for value, mask in values.items() if condition.holds_for(value))

    def inside(self, rule: Sequence[Condition]) -> int:
        return reduce(and_, map(self.mask, rule), -1)

    def values(self, name: str, among: int) -> list[Measure]:
        return sorted(value for value, mask in self._having[name].items() if mask & among)


def _plain(value: Measure) -> Measure:
    return (
        value if isinstance(value, bool) else int(value) if isinstance(value, int) else str(value)
    )


def _conditions(
    name: str, value: Measure, failed: list[Measure], passed: list[Measure]
) -> Iterator[tuple[Condition, float]]:
    """Each holds for `value`, and has a price."""
    yield Condition(name, one_of=(value,)), 1
    if isinstance(value, str):
        if 1 < len(failed) <= _MOST_LISTED:
            yield Condition(name, one_of=tuple(failed)), 1.1
        yield from ((Condition(name, none_of=(x,)), 1.2) for x in passed[:24] if x != value)
    elif not isinstance(value, bool):
        numbers = [int(each) for each in failed]
        lower, higher = [n for n in numbers if n <= value], [n for n in numbers if n >= value][::-1]
        for bound in {*lower[:4], *lower[:: len(lower) // _MOST_THRESHOLDS + 1], value}:
            yield Condition(name, at_least=bound), 1.05
        for bound in {*higher[:4], *higher[:: len(higher) // _MOST_THRESHOLDS + 1], value}:
            yield Condition(name, at_most=bound), 1.3
        yield from ((Condition(name, none_of=(x,)), 1.2) for x in (0, 1) if x != value)
        for divisor in _DIVISORS:
            remainder = value % divisor
            yield (
                Condition(name, multiple_of=divisor, remainder=remainder),
                1.3 if remainder else 1.1,
            )
            if remainder:
                yield Condition(name, not_multiple_of=divisor), 1.1


def _tests(examples: Examples, seed: Measures, among: int, names: Sequence[str]) -> list[_Test]:
    tests: dict[int, _Test] = {}
    order = {name: at for at, name in enumerate(seed)}
    for name in names:
        failed, passed = (
            list(map(_plain, examples.values(name, among & side)))
            for side in (examples.failing, examples.passing)
        )
        for condition, price in _conditions(name, _plain(seed[name]), failed, passed):
            # Of two measures that tell the same, the one that comes first is the plainer.
            test = _Test(condition, examples.mask(condition), price + order[name] / 1000)
            tests[test.mask] = min(tests.get(test.mask, test), test, key=lambda each: each.price)
    return list(tests.values())


def _covered(rule: Sequence[_Test]) -> int:
    return reduce(and_, (test.mask for test in rule), -1)


def _worth(examples: Examples, rule: Sequence[_Test]) -> float:
    share = (_covered(rule) & examples.failing).bit_count() / examples.failing.bit_count()
    return math.log(share) - _PRICE * sum(test.price for test in rule)


def _widened(examples: Examples, seed: Measures, rule: list[_Test]) -> list[_Test]:
    """Each condition is dropped, or swapped for a better one on its measure, while that helps."""
    while True:
        better = [rule]
        for at, test in enumerate(rule):
            others = rule[:at] + rule[at + 1 :]
            swaps = _tests(examples, seed, _covered(others), [test.condition.feature])
            better += [others, *([*others, swap] for swap in swaps)]
        pure = [each for each in better if not _covered(each) & examples.passing]
        best = max(pure, key=lambda each: _worth(examples, each))
        if _worth(examples, best) <= _worth(examples, rule) + 1e-9:
            return rule
        rule = best


def learn(examples: Examples, seed: Measures) -> tuple[Condition, ...] | None:
    """A beam search by information gain. `seed` must be among the failing examples."""
    tests = _tests(examples, seed, -1, list(seed))
    beam: list[list[_Test]] = [[]]
    pure: list[list[_Test]] = []
    start = math.log(
        examples.failing.bit_count() / (examples.failing | examples.passing).bit_count()
    )
    for _ in range(_MOST_CONDITIONS):
        scored: dict[int, tuple[float, list[_Test]]] = {}
        for rule in beam:
            failing, passing = _covered(rule) & examples.failing, _covered(rule) & examples.passing
            for test in tests:
                fails, passes = (failing & test.mask).bit_count(), passing & test.mask
                if not passes:
                    pure.append([*rule, test])
                elif passes != passing:
                    gain = fails * (math.log(fails / (fails + passes.bit_count())) - start)
                    scored.setdefault(passes | failing & test.mask, (gain, [*rule, test]))
        beam = [rule for _, rule in sorted(scored.values(), key=lambda each: -each[0])[:_BEAM]]
        pure = sorted(pure, key=lambda rule: -_worth(examples, rule))[:3]
    widened = [_widened(examples, seed, rule) for rule in pure]
    if not widened:
        return None
    best, order = max(widened, key=lambda rule: _worth(examples, rule)), list(seed)
    plainest = {test.mask: test for test in tests}
    conditions = (plainest.get(test.mask, test).condition for test in best)
    return tuple(sorted(conditions, key=lambda x: order.index(x.feature)))
