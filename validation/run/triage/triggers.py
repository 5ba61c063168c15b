"""Finds a failure's trigger by experiment: guess, try fresh cases on both sides, guess again.

A case's *profile* is all that can be measured of it, such as its width or its mode. A *rule* is a
few conditions on those measures, and a case is *inside* it if all of them hold. A *trigger* is a
rule inside which every case fails. A baseline waives whatever is inside one, so a rule that is too
wide hides other faults, and no trigger is better than a wrong one.

Each round learns the simplest rule that fits the cases seen so far (rules.py), and then runs the
cases most likely to refute it (candidates.py): novel ones inside, and ones that miss exactly one
condition. A pass inside ends a rule. A failure outside widens it. A rule is proved when enough new
cases have failed inside, a case has passed just outside each condition, no earlier pass is inside,
and it holds among cases that were made without a look at the failure, since variations of one case
share its accidents.

A proved rule may still be a *fragment*: one corner of a fault that the measures cannot describe.
Many cases then fail just outside it. A fragment would mislead, so the answer is no trigger, with
what all failures have in common.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from padcheck.validation.case.case import Case
from padcheck.validation.case.conditions import Condition, Trigger, unmet
from padcheck.validation.generate.plan import Plan
from padcheck.validation.run.triage.candidates import Candidates, may_lie_inside
from padcheck.validation.run.triage.clock import Deadline
from padcheck.validation.run.triage.rules import Rule, learn, shared_by_failures
from padcheck.validation.run.triage.table import Example, Verdict
from padcheck.validation.run.triage.trials import Trials

# How many of the cases that were run before the search it looks at, and first learns from.
_KNOWN_FAILURES, _KNOWN_PASSES, _FIRST_STUDIED = 150, 700, 120
_LEARNT_FROM_AT_ONCE = 25
_SURPRISES_IN_A_ROUND = 4
_TRIED_OUTSIDE = 10
# A condition that rests on so few passes may rest on luck.
_FEW_WITNESSES = 4
_WORTH_A_CHANGE = 1.1
# A rule that fell after so many confirmations was patched together, so the next must be plainer.
_LATE_FALL = 15
_WEIGHT_OF_A_FAILURE_INSIDE = 4
# After this share of the time, a rule gives way only when it is wrong.
_TIME_FOR_WIDENING = 0.65
# A condition is none of the fault's if this share of the cases that miss only it fail all the same.
_SHARE_FAILING_OUTSIDE, _MIN_FAILING_OUTSIDE = 0.2, 3
_NO_FEW = "no few conditions tell the failing cases from the passing ones"


class Proof(NamedTuple):
    """How many fresh cases must fail inside a trigger, and pass just outside each condition.

    It must also hold among so many `independent` cases, which owe nothing to the failure. When the
    time is up, a third of all that failed will do, but at least `least`, or else `ample`.
    """

    inside: int
    ample: int
    least: int
    outside: int
    independent: int = 0


FULL_PROOF = Proof(120, 60, 10, 2, 1000)
# Where each case is large.
LARGE_PROOF = Proof(60, 30, 10, 2, 400)
SIMULATED_PROOF = Proof(80, 40, 10, 2)
# Where each failure costs a worker or a timeout.
SHORT_PROOF = Proof(14, 10, 6, 1)


@dataclass(eq=False)
class _Claim:
    """A rule that no case has contradicted, and how many have failed inside since it was made."""

    rule: Rule
    confirmed: int = 0
    independent: int = 0
    is_put_to_passes: bool = False


def _sample(cases: Sequence[Case], most: int) -> Sequence[Case]:
    return cases[:: len(cases) // most + 1]


class TriggerSearch:
    """`passes` are all the cases that were seen to pass, however large. No trigger may hold one."""

    def __init__(
        self, plan: Plan, trials: Trials, seed: Case, proof: Proof, passes: Sequence[Sequence[Case]]
    ) -> None:
        self._trials, self._proof = trials, proof
        self._plan, self._passes = plan, passes
        self._seed = trials.seed(seed)
        self._candidates = Candidates(plan, trials, self._seed)
        # Learning takes time for each example, so it gets only those that told something.
        self._studied: dict[Example, None] = {}
        self._rule: Rule = ()
        self._claims: list[_Claim] = []
        self._fresh_failures = 0
        # For each contradiction, how many confirmations the rule had had.
        self._refuted: list[int] = []

    def find(
        self, failed: Sequence[Case], passed: Sequence[Case], deadline: Deadline
    ) -> Trigger | str:
        """The trigger, or why there is none."""
        for cases, fails, most in (failed, True, _KNOWN_FAILURES), (passed, False, _KNOWN_PASSES):
            small = [case for case in cases if case.elements <= self._candidates.most]
            known = self._trials.recall(_sample(small, most), fails)
            self._studied |= dict.fromkeys(known[:: len(known) // _FIRST_STUDIED + 1])
        is_settled = has_rule = False
        while not deadline.is_past():
            if not self._claim or not (is_settled or deadline.is_past(_TIME_FOR_WIDENING)):
                if (guess := self._guess(self._rule if has_rule else None)) is None:
                    return self._widest_so_far() or self._reason(_NO_FEW)
                is_settled, has_rule = not self._adopt(guess), True
            claim = self._claim
            if claim and self._is_proved(claim, self._proof.inside, self._proof.outside):
                if not self._stands_against_passes(claim):
                    continue
                if claim.independent < self._proof.independent:
                    self._audit(claim, deadline)
                    continue
                if is_settled:
                    return self._trigger(self._rule)
            is_settled = not self._round(deadline)
        tried = f"none was proved by {len(self._trials.examples):,} cases (see --trigger-time)"
        return self._widest_so_far() or self._reason(tried)

    def _reason(self, cause: str) -> str:
        failures = self._inside_with(Verdict.FAILS, ())
        shared = shared_by_failures(self._seed, self._trials.examples)
        if not shared or len(failures) < self._proof.least:
            return cause
        return f"{cause}. All {len(failures):,} failures had: {Trigger.of(shared).words}"

    def _is_fragment(self, rule: Rule) -> bool:
        """A fault may have a rule for each mode, type or variant. So conditions on words do not
        count, and nor does one that holds true for some variant."""
        outside: dict[int, dict[str, list[bool]]] = {}
        for example in self._trials.examples:
            if len(missed := unmet(rule, example.profile)) == 1:
                alike = outside.setdefault(missed[0], {}).setdefault(str(example.case.variant), [])
                alike.append(example.verdict is Verdict.FAILS)
        return any(
            all(
                sum(fails) >= max(_SHARE_FAILING_OUTSIDE * len(fails), _MIN_FAILING_OUTSIDE)
                for fails in by_variant.values()
            )
            for at, by_variant in outside.items()
            if not isinstance((rule[at].one_of or (0,))[0], str)
        )

    @property
    def _claim(self) -> _Claim | None:
        return next((claim for claim in self._claims if claim.rule == self._rule), None)

    def _widest_so_far(self) -> Trigger | str | None:
        enough = min(max(self._proof.least, self._fresh_failures // 3), self._proof.ample)
        if any(confirmed >= enough for confirmed in self._refuted):  # so few proved nothing before
            enough = min(2 * enough, self._proof.inside)
        claims = [claim for claim in self._claims[::-1] if self._is_proved(claim, enough, 1)]
        claims.sort(key=lambda claim: -len(self._inside_with(Verdict.FAILS, claim.rule)))
        best = next(filter(self._stands_against_passes, claims), None)
        return self._trigger(best.rule) if best else None

    def _stands_against_passes(self, claim: _Claim) -> bool:
        """The search recalls only a sample of the small passes. This looks at all the others."""
        if not claim.is_put_to_passes:
            claim.is_put_to_passes, against = True, 0
            for case in itertools.chain(*self._passes):
                if may_lie_inside(claim.rule, self._plan.resolve(case)):
                    for example in self._trials.recall([case.changed(after=())], fails=False):
                        if not unmet(claim.rule, example.profile):
                            self._judge_claims(example)
                            if example.verdict is Verdict.PASSES:
                                self._studied[example], against = None, against + 1
                if against >= _LEARNT_FROM_AT_ONCE:
                    break
        return claim in self._claims

    def _inside_with(self, verdict: Verdict, rule: Rule) -> list[Example]:
        examples = self._trials.examples
        return [x for x in examples if x.verdict is verdict and not unmet(rule, x.profile)]

    def _rounded(self, rule: Rule, at: int) -> Condition:
        """A lower bound that is a hair over a power of two is that, if no pass lies between."""
        least = rule[at].at_least or 0
        power = 1 << max(least.bit_length() - 1, 0)
        for bound in (power, power + 1) if 1 < least - power <= power // 8 else ():
            wider = replace(rule[at], at_least=bound)
            if not self._inside_with(Verdict.PASSES, (*rule[:at], wider, *rule[at + 1 :])):
                return wider
        return rule[at]

    def _trigger(self, rule: Rule) -> Trigger | str:
        if self._is_fragment(rule):
            return self._reason(_NO_FEW)
        rounded = tuple(self._rounded(rule, at) for at in range(len(rule)))
        return Trigger.of(rounded, bool(self._inside_with(Verdict.HIDDEN, rule)))

    def _guess(self, standing: Rule | None) -> Rule | None:
        """A rule with no pass inside, of all that were seen."""
        setbacks = sum(confirmed >= _LATE_FALL for confirmed in self._refuted)
        while (rule := learn(self._seed, list(self._studied), standing, setbacks)) is not None:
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

    def _adopt(self, guess: Rule) -> bool:
        """A rule that stands gives way only to a wider or shorter one, or none gets proved.

        True if other failures are inside than before.
        """
        standing, confirmed, is_other = self._claim, 0, True
        if standing:
            new, old = (set(self._inside_with(Verdict.FAILS, x)) for x in (guess, standing.rule))
            is_moved = [x.feature for x in guess] == [x.feature for x in standing.rule]
            is_better = is_moved or new >= old or len(new) > _WORTH_A_CHANGE * len(old)
            if guess == standing.rule or not is_better:
                return False
            confirmed, is_other = standing.confirmed if is_moved else 0, new != old
        self._rule = guess
        if not self._claim:
            self._claims.append(_Claim(guess, confirmed))
        self._candidates.aim_at(guess)
        return is_other

    def _is_proved(self, claim: _Claim, inside: int, outside: int) -> bool:
        if claim.confirmed < inside:
            return False
        rule = claim.rule
        passes = [x.profile for x in self._trials.examples if x.verdict is not Verdict.FAILS]
        near = [each for each in passes if len(unmet(rule, each)) == 1]
        others = (rule[:at] + rule[at + 1 :] for at in range(len(rule)))
        return all(sum(not unmet(x, each) for each in near) >= outside for x in others)

    def _audit(self, claim: _Claim, deadline: Deadline) -> None:
        """Variations of failures are correlated, so independent cases are tried too."""
        while claim.independent < self._proof.independent and not deadline.is_past():
            claim.independent += 1
            if (example := self._candidates.independent_case()) and self._trials.run(example):
                self._judge_claims(example)
                if claim not in self._claims:
                    self._studied[example] = None
                    return
                # One that fails inside shows as much as several that lie outside.
                claim.independent += _WEIGHT_OF_A_FAILURE_INSIDE

    def _judge_claims(self, example: Example) -> None:
        claims = [claim for claim in self._claims if not unmet(claim.rule, example.profile)]
        if claims and example.verdict is Verdict.PASSES and not self._trials.was_lucky(example):
            self._claims = [claim for claim in self._claims if claim not in claims]
            self._refuted.append(max(claim.confirmed for claim in claims))
        elif claims and example.verdict is Verdict.FAILS:
            self._fresh_failures += 1
            for claim in claims:
                claim.confirmed += 1

    def _round(self, deadline: Deadline) -> int:
        """Tries cases inside the rule, and with one condition unmet. Counts the surprises."""
        surprises = 0
        inside = math.ceil(self._proof.inside / 3)
        outside = _TRIED_OUTSIDE if self._proof is not SHORT_PROOF else 4
        for example, is_inside, is_novel in self._candidates.round(inside, outside):
            if deadline.is_past() or surprises >= _SURPRISES_IN_A_ROUND:
                break
            if not self._trials.run(example):
                continue
            self._judge_claims(example)
            fails = example.verdict is Verdict.FAILS
            is_surprise = fails != is_inside and example.verdict is not Verdict.HIDDEN
            if is_surprise or is_novel:
                self._studied[example] = None
            surprises += is_surprise and (is_inside or not surprises or self._proof is SHORT_PROOF)
        return surprises
