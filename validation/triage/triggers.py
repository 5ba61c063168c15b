"""Finds a failure's trigger by experiment: guess, try fresh cases on both sides, guess again."""

from __future__ import annotations

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from padcheck.validation.cases.case import Case
from padcheck.validation.conditions import Condition, Trigger
from padcheck.validation.generation.plan import Plan, seeded_sampler
from padcheck.validation.generation.variations import variation
from padcheck.validation.problems.measures import measures
from padcheck.validation.sampling.features import Measures
from padcheck.validation.triage.rules import Examples, learn

_INSIDE = -1
_MOST_TRIES_IN_A_ROUND = 500
_STRANGERS_IN_A_ROUND = 300
_MOST_KNOWN = 1200
_TRIED_OUTSIDE = 12
_WORTH_A_CHANGE = 1.05


class Proof(NamedTuple):
    """How many fresh cases must fail inside a trigger, and pass just outside each condition."""

    inside: int
    outside: int


FULL_PROOF = Proof(150, 2)
# Where each failure costs a worker or a timeout.
SHORT_PROOF = Proof(10, 1)


class _Example(NamedTuple):
    case: Case
    measures: Measures


class TriggerSearch:
    """`fails(case)` is None where the case neither passes nor fails in the same way. Cases inside
    the `earlier` triggers have their cause already, and tell nothing of this one."""

    def __init__(
        self, plan: Plan, fails: Callable[[Case], bool | None], earlier: Sequence[Trigger]
    ) -> None:
        self._plan, self._fails, self._earlier = plan, fails, earlier
        self._examples = Examples()
        self._failing: list[_Example] = []
        self._fresh_passes: list[_Example] = []
        self._tried: set[str] = set()
        # Cases that owe nothing to the failure, as another seed would bring.
        self._strangers = plan._replace(seed=plan.seed + 1).endless()
        self._untried: list[_Example] = []

    def _measured(self, case: Case) -> _Example:
        operator = self._plan.operator
        return _Example(case, measures(operator, operator.problem(case)))

    def _add(self, example: _Example, fails: bool) -> None:
        self._tried.add(example.case.id)
        self._examples.add(example.measures, fails)
        if fails:
            self._failing.append(example)

    def _is_news(self, example: _Example) -> bool:
        is_explained = any(trigger.holds(example.measures) for trigger in self._earlier)
        return not is_explained and example.case.id not in self._tried

    def find(
        self,
        seed: Case,
        failed: Sequence[Case],
        passed: Sequence[Case],
        proof: Proof,
        deadline: float,
    ) -> Trigger | None:
        """None if no trigger is confirmed in time, or the kernel fails on everything."""
        first = self._measured(seed)
        self._add(first, True)
        for cases, fails in (failed, True), (passed, False):
            for case in cases[:: len(cases) // _MOST_KNOWN + 1]:
                may_be_lucky = not fails and case.type.itemsize == 1
                if not (case.after or may_be_lucky) and self._is_news(
                    example := self._measured(case)
                ):
                    self._add(example, fails)
        self._sampler = seeded_sampler(self._plan.domain, seed.id, 4096)
        self._most = max(4 * seed.elements, 2500 if self._plan.simulated else 200_000)
        rule: tuple[Condition, ...] = ()
        confirmed = 0
        while time.monotonic() < deadline:
            guess = learn(self._examples, first.measures) if self._examples.passing else ()
            if guess is None:
                return None
            if self._is_better(guess, rule):
                rule, confirmed = guess, 0
            sides = Counter(tuple(_broken(rule, example)) for example in self._fresh_passes)
            if confirmed >= proof.inside and all(
                sides[at,] >= proof.outside for at in range(len(rule))
            ):
                # That empty cases pass says nothing of the fault.
                return Trigger.of(rule) if {x.feature for x in rule} - {"empty"} else None
            confirmed += self._round(rule, proof, deadline)
        return None

    def _is_better(self, guess: Sequence[Condition], rule: Sequence[Condition]) -> bool:
        """A rule that stands gives way only to a wider or shorter one, or none gets proved."""
        if tuple(guess) == tuple(rule):
            return False
        examples = self._examples
        if examples.inside(rule) & examples.passing:
            return True
        new, old = ((examples.inside(x) & examples.failing).bit_count() for x in (guess, rule))
        has_same_features = [x.feature for x in guess] == [x.feature for x in rule]
        margin = 1 if has_same_features else _WORTH_A_CHANGE
        return new > margin * old or (len(guess) < len(rule) and new >= old)

    def _round(self, rule: Sequence[Condition], proof: Proof, deadline: float) -> int:
        """Tries cases inside the rule, and with one condition broken. Counts failures inside."""
        wanted = Counter(dict.fromkeys(range(len(rule)), _TRIED_OUTSIDE))
        wanted[_INSIDE], confirmed = max(proof.inside // 3, 4), 0
        for example in self._candidates(rule):
            if time.monotonic() > deadline or not +wanted:
                break
            broken = _broken(rule, example)
            side = broken[0] if broken else _INSIDE
            if len(broken) > 1 or wanted[side] <= 0 or not self._is_news(example):
                continue
            wanted[side] -= 1
            self._tried.add(example.case.id)
            fails = self._fails(example.case)
            if fails is None or (not fails and self._is_lucky(example.case)):
                continue
            self._add(example, fails)
            if not fails:
                self._fresh_passes.append(example)
            elif side == _INSIDE:
                confirmed += 1
        return confirmed

    def _is_lucky(self, case: Case) -> bool:
        """With so few values, a misplaced element is often equal to the right one."""
        seeds = range(case.seed + 1, case.seed + 3) if case.type.itemsize == 1 else ()
        return any(self._fails(case.changed(data="random", seed=seed)) for seed in seeds)

    def _candidates(self, rule: Sequence[Condition]) -> Iterator[_Example]:
        """Strangers near the rule, then failures with one thing changed, or a few."""
        fresh = [x.case for x in itertools.islice(self._strangers, _STRANGERS_IN_A_ROUND)]
        usable = [
            x for x in fresh if not x.after and x.expect == "pass" and x.elements <= self._most
        ]
        self._untried += map(self._measured, usable)
        near = [x for x in self._untried if len(_broken(rule, x)) < 2 and self._is_news(x)]
        inside = [example for example in self._failing if not _broken(rule, example)]
        # A threshold is found by stepping on from the failures that lie nearest to it.
        edges = [
            pick(inside, key=lambda example: example.measures[condition.feature])
            for condition in rule
            for pick in (min, max)
        ]
        for turn in range(_MOST_TRIES_IN_A_ROUND):
            if near and turn % 2:
                yield near.pop()
                continue
            case: Case | None = self._sampler.pick(
                edges if edges and turn % 3 == 0 else inside
            ).case
            for _ in range(self._sampler.pick((1, 1, 2, 3))):
                case = case and variation(self._plan.operator, self._sampler, case, self._most)
            if case:
                yield self._measured(case)


def _broken(rule: Sequence[Condition], example: _Example) -> list[int]:
    return [at for at, x in enumerate(rule) if not x.holds_for(example.measures.get(x.feature))]
