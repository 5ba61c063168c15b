"""Finds a failure's trigger by experiment: guess, try fresh cases on both sides, guess again."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from padcheck.validation.cases.case import Case
from padcheck.validation.conditions import Trigger, unmet
from padcheck.validation.generation.plan import Plan
from padcheck.validation.triage.candidates import Candidates
from padcheck.validation.triage.rules import Rule, learn
from padcheck.validation.triage.table import Example, Verdict
from padcheck.validation.triage.trials import Trials

# How many of the cases that were run before the search it looks at, and first learns from.
_KNOWN_FAILURES, _KNOWN_PASSES, _FIRST_STUDIED = 150, 700, 120
_LEARNT_FROM_AT_ONCE = 25
_SURPRISES_IN_A_ROUND = 4
_TRIED_OUTSIDE = 10
# A condition that rests on so few passes may rest on luck.
_FEW_WITNESSES = 4
_LEAST_INSIDE = 10
_WORTH_A_CHANGE = 1.1


class Proof(NamedTuple):
    """How many fresh cases must fail inside a trigger, and pass just outside each condition."""

    inside: int
    outside: int


FULL_PROOF = Proof(500, 2)
SIMULATED_PROOF = Proof(80, 2)
# Where each failure costs a worker or a timeout.
SHORT_PROOF = Proof(14, 1)


def _sample(cases: Sequence[Case], most: int) -> Sequence[Case]:
    return cases[:: len(cases) // most + 1]


class TriggerSearch:
    def __init__(self, plan: Plan, trials: Trials, seed: Case, proof: Proof) -> None:
        self._trials, self._proof = trials, proof
        self._seed = trials.seed(seed)
        self._candidates = Candidates(plan, trials, self._seed)
        # Learning takes time for each example, so it gets only those that told something.
        self._studied: dict[Example, None] = {}
        self._fresh_passes: list[Example] = []
        self._rule: Rule = ()
        # Failures inside: all, and those since the rule was last wrong.
        self._inside = self._confirmed = 0

    def find(
        self, failed: Sequence[Case], passed: Sequence[Case], deadline: float
    ) -> Trigger | None:
        """None if no trigger is confirmed in time."""
        for cases, fails, most in (failed, True, _KNOWN_FAILURES), (passed, False, _KNOWN_PASSES):
            small = [case for case in cases if case.elements <= self._candidates.most]
            known = self._trials.recall(_sample(small, most), fails)
            self._studied |= dict.fromkeys(known[:: len(known) // _FIRST_STUDIED + 1])
        is_settled = has_rule = False
        while time.monotonic() < deadline:
            if not is_settled:
                if (guess := self._guess(self._rule if has_rule else None)) is None:
                    return None
                is_settled, has_rule = not self._adopt(guess, has_rule), True
            if is_settled and self._is_proved(self._proof.inside):
                return self._trigger()
            is_settled = not self._round(deadline)
        # Slow cases may never reach the full count. Then most of the search must speak for it.
        is_proved = has_rule and self._is_proved(max(_LEAST_INSIDE, self._inside * 2 // 3))
        return self._trigger() if is_proved and not self._inside_with(Verdict.PASSES) else None

    def _inside_with(self, verdict: Verdict, rule: Rule | None = None) -> list[Example]:
        rule = self._rule if rule is None else rule
        examples = self._trials.examples
        return [x for x in examples if x.verdict is verdict and not unmet(rule, x.profile)]

    def _trigger(self) -> Trigger:
        return Trigger.of(self._rule, bool(self._inside_with(Verdict.HIDDEN)))

    def _guess(self, standing: Rule | None) -> Rule | None:
        """A rule with no pass inside, of all that were seen."""
        while (rule := learn(self._seed, list(self._studied), standing)) is not None:
            against = self._inside_with(Verdict.PASSES, rule)[:_LEARNT_FROM_AT_ONCE]
            self._studied |= dict.fromkeys(against)
            if not against and not self._finds_luck(rule):
                break
        return rule

    def _finds_luck(self, rule: Rule) -> bool:
        passes = [each for each in self._studied if each.verdict is Verdict.PASSES]
        sides = [(unmet(rule, each.profile), each) for each in passes]
        for at in range(len(rule)):
            witnesses = [each for side, each in sides if side == [at]]
            if len(witnesses) <= _FEW_WITNESSES and any(map(self._trials.was_lucky, witnesses)):
                return True
        return False

    def _adopt(self, guess: Rule, has_rule: bool) -> bool:
        """A rule that stands gives way only to a wider or shorter one, or none gets proved."""
        rule = self._rule
        if has_rule and guess == rule:
            return False
        new, old = (set(self._inside_with(Verdict.FAILS, each)) for each in (guess, rule))
        is_moved = [x.feature for x in guess] == [x.feature for x in rule]
        is_better = is_moved or new >= old or len(new) > _WORTH_A_CHANGE * len(old)
        if has_rule and not is_better and not self._inside_with(Verdict.PASSES):
            return False
        if not is_moved and new != old and self._proof is not SHORT_PROOF:
            self._confirmed //= 2
        self._rule = guess
        self._candidates.aim_at(guess)
        return new != old or not has_rule

    def _is_proved(self, inside: int) -> bool:
        sides = Counter(tuple(unmet(self._rule, x.profile)) for x in self._fresh_passes)
        is_bounded = all(sides[at,] >= self._proof.outside for at in range(len(self._rule)))
        return self._confirmed >= inside and is_bounded

    def _round(self, deadline: float) -> int:
        """Tries cases inside the rule, and with one condition unmet. Counts the surprises."""
        surprises = 0
        inside = math.ceil(self._proof.inside / 5)
        outside = _TRIED_OUTSIDE if self._proof is not SHORT_PROOF else 4
        for example, is_inside, is_novel in self._candidates.round(inside, outside, deadline):
            if time.monotonic() > deadline or surprises >= _SURPRISES_IN_A_ROUND:
                break
            if not self._trials.run(example):
                continue
            if is_inside and example.verdict is Verdict.PASSES:
                self._trials.was_lucky(example)
            fails = example.verdict is Verdict.FAILS
            is_surprise = fails != is_inside and example.verdict is not Verdict.HIDDEN
            if is_surprise or is_novel:
                self._studied[example] = None
            if not fails and not is_inside:
                self._fresh_passes.append(example)
            if is_inside and fails:
                self._inside += 1
                self._confirmed += 1
            if is_inside and is_surprise:
                self._confirmed = 0
            surprises += is_surprise and (is_inside or not surprises or self._proof is SHORT_PROOF)
        return surprises
