"""Chooses the fresh cases that are most likely to prove a rule wrong."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from padcheck.validation.case.conditions import Profile, unmet
from padcheck.validation.case.features import Measure
from padcheck.validation.generate.plan import Plan, seeded_sampler
from padcheck.validation.generate.profile import outline
from padcheck.validation.generate.variations import Variations
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.run.triage.clock import Deadline
from padcheck.validation.run.triage.rules import Rule
from padcheck.validation.run.triage.table import Example, Verdict
from padcheck.validation.run.triage.trials import LARGE_ELEMENTS, Trials

_MADE_IN_A_ROUND, _INDEPENDENT_PER_ROUND, _AIMED_AT_A_BOUND = 160, 60, 40
# Cases with very many operands are slow to make.
_SECONDS_FOR_MAKING = 1.0
_MAX_ELEMENTS, _MAX_SIMULATED_ELEMENTS = 200_000, 2500
# Up to so many, a source with wide gaps is also tried with elements in their place.
_MAX_FILLED_ELEMENTS = 1 << 25
# A case with more elements than this, and than the failure has, is run only if it is novel.
_QUICK_ELEMENTS = 5000


class Candidate(NamedTuple):
    example: Example
    is_inside: bool
    is_novel: bool


class _Gap(NamedTuple):
    """On either side of a bound, the nearest value and the case that has it."""

    failing: tuple[int, ResolvedCase]
    passing: tuple[int, ResolvedCase]


def _traits(profile: Profile) -> set[tuple[str, Measure]]:
    """Coarse classes of its measures. Faults hide at the smallest numbers, so those stay apart."""
    return {
        (
            name,
            value
            if isinstance(value, str) or -2 < value < 4
            else f"{value > 0} {value.bit_length() // 2}",
        )
        for measures in (profile.whole, *profile.members)
        for name, value in measures.items()
    }


def _moved(old: int, new: int, by_ratio: bool, number: int) -> int:
    return round(number * new / old) if by_ratio and old else number + new - old


def may_lie_inside(rule: Rule, resolved: ResolvedCase) -> bool:
    """Whether the measures that need no data, which are quick to take, fit the rule."""
    found = outline(resolved)
    return all(x.holds_for(found[x.feature]) for x in rule if x.feature in found)


class Candidates:
    def __init__(self, plan: Plan, trials: Trials, seed: Example) -> None:
        self._trials, self._seed = trials, seed
        least = _MAX_SIMULATED_ELEMENTS if plan.simulated else _MAX_ELEMENTS
        span = seed.resolved.read[0].box.reach[1]
        span = 0 if plan.simulated or span > _MAX_FILLED_ELEMENTS else span
        self.most = max(4 * seed.case.elements, least, 2 * span)
        self._sampler = seeded_sampler(plan.domain, seed.case.id, 4096)
        self._variations = Variations(plan.operator, self._sampler, self.most)
        # Cases that owe nothing to the failure, as another seed would bring.
        self._stream = plan.independent_cases(seed.case.id, seed.case.elements > LARGE_ELEMENTS)
        self._independent: list[ResolvedCase] = []
        self._untried: list[Example] = []
        self.aim_at(())

    def aim_at(self, rule: Rule) -> None:
        self._rule = rule
        self._met: set[tuple[str, Measure]] = set()
        # Failures inside that each brought something new, and the cases just outside a condition.
        self._parents: list[Example] = []
        self._sides: list[list[Example]] = [[] for _ in rule]
        self._inside: list[Example] = []
        self._sorted = 0

    def _sort_results(self) -> None:
        for example in self._trials.examples[self._sorted :]:
            side = unmet(self._rule, example.profile)
            if len(side) == 1:
                self._sides[side[0]].append(example)
            elif not side and example.verdict is Verdict.FAILS:
                self._inside.append(example)
                if new := _traits(example.profile) - self._met:
                    self._met |= new
                    self._parents.append(example)
        self._sorted = len(self._trials.examples)

    def _parent(self) -> ResolvedCase:
        """A case to vary. Small ones are favoured: they are quick, and near where a fault ends."""
        sampler = self._sampler
        sides = [side for side in self._sides if side]
        among = sampler.pick(sides) if sides and sampler.one_in(5) else self._parents
        return min((sampler.pick(among) for _ in range(2)), key=lambda x: x.case.elements).resolved

    def _values(self, at: int, examples: list[Example]) -> list[tuple[int, ResolvedCase]]:
        """What one condition's measure is, wherever the others hold."""
        feature, others = self._rule[at].feature, self._rule[:at] + self._rule[at + 1 :]
        found = []
        for example in examples:
            whole, members = example.profile
            for member in members if self._rule[at].member else [whole]:
                value = member.get(feature)
                is_met = member is whole or not unmet(others, Profile(whole, [member]))
                if isinstance(value, int) and is_met:
                    found.append((value, example.resolved))
        return found

    def _gap(self, at: int) -> _Gap | None:
        condition = self._rule[at]
        if condition.at_least is None and condition.at_most is None:
            return None
        sign = 1 if condition.at_most is None else -1
        failing = [x for x in self._values(at, self._inside) if condition.holds_for(x[0])]
        passing = self._values(at, [x for x in self._sides[at] if x.verdict is Verdict.PASSES])
        if not failing or not passing:
            return None
        nearest = min(failing, key=lambda x: sign * x[0])
        return _Gap(nearest, max(passing, key=lambda x: sign * x[0]))

    def _in_gap(self, at: int, gap: _Gap) -> list[Example]:
        """Cases between the two sides of a bound, made by moving one number of either."""
        sampler, (low, high) = self._sampler, sorted((gap.failing[0], gap.passing[0]))
        roundest = (high - 1) >> (shift := max((low ^ (high - 1)).bit_length() - 1, 0)) << shift
        aims = [
            n
            for n in ((low + high) // 2, roundest, roundest + 1, roundest - 1, high - 1, low + 1)
            if low < n < high
        ]
        found: list[Example] = []
        for _ in range(_AIMED_AT_A_BOUND if aims else 0):
            value, case = sampler.pick(gap)
            change = partial(_moved, value, sampler.pick(aims), sampler.one_in(2))
            if example := self._trials.fresh(self._variations.with_number(case, change)):
                is_near = unmet(self._rule, example.profile) == [at]
                if is_near and any(low < n < high for n, _ in self._values(at, [example])):
                    found.append(example)
                else:
                    self._untried.append(example)
        return found

    def independent_case(self) -> Example | None:
        """The next, if it lies inside the rule. Most are told apart without a whole profile."""
        case = next(self._stream, None)
        if case is None or case.case.elements > self.most or not may_lie_inside(self._rule, case):
            return None
        example = self._trials.fresh(case)
        return example if example and not unmet(self._rule, example.profile) else None

    def _make(self) -> None:
        independent_cases = [
            x
            for x in itertools.islice(self._stream, _INDEPENDENT_PER_ROUND)
            if x.case.elements <= self.most
        ]
        self._independent += independent_cases
        self._untried += filter(None, map(self._trials.fresh, independent_cases))
        deadline = Deadline(_SECONDS_FOR_MAKING)
        for _ in range(_MADE_IN_A_ROUND):
            case: ResolvedCase | None = self._parent()
            for _ in range(self._sampler.pick((1, 1, 1, 2, 3))):
                case = case and self._variations.of(case, self._independent)
            self._untried += filter(None, [self._trials.fresh(case)])
            if deadline.is_past():
                return

    def round(self, inside: int, outside: int) -> Iterator[Candidate]:
        """Up to so many inside the rule, the most novel first, and just outside each condition."""
        self._sort_results()
        if sum(not unmet(self._rule, x.profile) for x in self._untried[-600:]) < 3 * inside:
            self._make()
        in_gaps = [
            x
            for at in range(len(self._rule))
            if (gap := self._gap(at))
            for x in self._in_gap(at, gap)[:outside]
        ]
        sides: dict[tuple[int, ...], list[Example]] = {}
        for example in self._untried:
            sides.setdefault(tuple(unmet(self._rule, example.profile)), []).append(example)
        near = [
            self._sampler.shuffled(sides.get((at,), []))[:outside] for at in range(len(self._rule))
        ]
        chosen = self._most_novel(sides.get((), []), inside)
        beside = [Candidate(x, False, True) for x in in_gaps]
        beside += [
            Candidate(x, False, len(self._sides[at]) < 2 * outside)
            for at, some in enumerate(near)
            for x in some
        ]
        given = set()
        try:
            for candidate in *beside, *chosen:
                given.add(candidate.example)
                yield candidate
        finally:
            self._untried = [x for x in self._untried[-3000:] if x not in given]

    def _most_novel(self, examples: list[Example], count: int) -> list[Candidate]:
        quick = max(_QUICK_ELEMENTS, 2 * self._seed.case.elements)
        met, chosen, plain = set(self._met), [], []
        news = {example: _traits(example.profile) - met for example in examples[-4 * count - 100 :]}
        for example in sorted(news, key=lambda example: -len(news[example])):
            if news[example] - met:
                met |= news[example]
                chosen.append(Candidate(example, True, True))
            elif example.case.elements <= quick:
                plain.append(Candidate(example, True, False))
        return [*chosen, *plain][:count]
