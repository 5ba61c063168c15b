"""Puts a trigger to cases that its search never saw: those that `fuzz` makes on another seed."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import NamedTuple

from padcheck.validation.case.case import Case
from padcheck.validation.case.conditions import Profile, Trigger
from padcheck.validation.case.outcome import Kind, Outcome
from padcheck.validation.generate.plan import Plan
from padcheck.validation.generate.profile import profile
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.run.triage.table import Example, Verdict
from padcheck.validation.run.triage.trials import COSTLY_KINDS, Trials

_LOOKED_AT = 3000
_MAX_TRIED, _MAX_COSTLY_TRIED = 200, 10


class Challenge(NamedTuple):
    """Of the cases `tried` inside the trigger, those that passed although it says they fail."""

    trigger: Trigger
    tried: int
    contradictions: list[Case]


class Challenger:
    def __init__(self) -> None:
        self._made: list[tuple[Plan, list[tuple[ResolvedCase, Profile]]]] = []

    def _fresh_cases(self, plan: Plan) -> list[tuple[ResolvedCase, Profile]]:
        """Plants of one operator share a plan, and making its cases takes seconds."""
        for earlier, made in self._made:
            if earlier == plan:
                return made
        planned = itertools.islice(
            dataclasses.replace(plan, seed=plan.seed + 1).endless(), _LOOKED_AT
        )
        cases = [x.resolved for x in planned if x.case.expect == "pass" and not x.case.after]
        made = [(resolved, profile(resolved)) for resolved in cases]
        self._made.append((plan, made))
        return made

    def challenge(
        self, trigger: Trigger, kind: Kind, plan: Plan, run: Callable[[Case], Outcome]
    ) -> Challenge:
        trials = Trials(plan, kind, run)
        inside = [Example(*each) for each in self._fresh_cases(plan) if trigger.holds(each[1])]
        tried = inside[: _MAX_COSTLY_TRIED if kind in COSTLY_KINDS else _MAX_TRIED]
        passes = [x for x in tried if trials.run(x) and x.verdict is not Verdict.FAILS]
        if trigger.may_be_hidden:
            passes = [x for x in passes if x.verdict is Verdict.PASSES and not trials.was_lucky(x)]
        return Challenge(trigger, len(tried), [each.case for each in passes])
