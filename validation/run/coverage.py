"""How much of its plan's variety a target has really met."""

import itertools
import json
from collections import Counter

from padcheck.validation.case.case import Case
from padcheck.validation.case.features import Pairs, features
from padcheck.validation.generate.measures import measures
from padcheck.validation.generate.plan import Level, Plan, seeded_sampler
from padcheck.validation.ops.declared import DeclaredOperator
from padcheck.validation.ops.drawing import refusal
from padcheck.validation.ops.inside import is_among
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.report.results import Coverage

# A target shuns a type, mode or rank if it took none where, at its usual rate, it would have
# taken this many.
_EXPECTED_UNLESS_REJECTED = 10
_MAX_DROPS_NAMED = 2000


class CoverageTracker:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.to_survey = plan.depth.surveyed
        self._feasible, self._met = Pairs(), Pairs()
        self._features: dict[str, list[str]] = {}
        self._classes: dict[str, None] = {}
        self._ran: set[str] = set()
        self._drops: Counter[str] = Counter()
        self._taken = self._offered = 0
        # How many of the plan's cases were run or dropped, not counting replacements.
        self.slots = 0
        domain = plan.domain
        self._unreached = dict.fromkeys(domain.named)
        self._unreached |= dict.fromkeys(f"{count} inputs" for count in domain.input_counts)
        self._values = {
            f"{name} {json.dumps(value)}": (name, value)
            for name, values in domain.arguments.items()
            for value in values
        }
        self._unreached |= dict.fromkeys(self._values)
        # The choices of a user's operator that its model has not accepted yet.
        self._refused = {
            f"{name} {value}": {name: value}
            for name, values in domain.choices.items()
            for value in values
            if isinstance(plan.operator, DeclaredOperator)
        }
        self._dropped_names: set[str] = set()

    def _names_of(self, case: Case) -> set[str]:
        """As in `Domain.named`, and those of the target's argument values that are still sought."""
        operator = self._plan.operator
        call = operator.call(case)
        names = {f"type {case.dtype}", f"rank {call.rank}", f"{len(case.inputs)} inputs"}
        names.update(f"{name} {call.arguments[name]}" for name in self._plan.domain.choices)
        if sought := self._unreached.keys() & self._values.keys():
            resolved = operator.resolve(case)
            for words in sought:
                name, value = self._values[words]
                kind, meant = operator.arguments[name], resolved.arguments[name]
                if is_among(kind, meant, (value,), resolved.call):
                    names.add(words)
        return names

    def _of(self, case: Case) -> list[str]:
        operator = self._plan.operator
        return features(measures(operator, operator.resolve(case)))

    def _classes_of(self, case: Case) -> list[str]:
        mode = self._plan.operator.mode_of(case)
        classes = [f"type {case.dtype}", f"rank {len(case.shapes[0])}"]
        return [*classes, f"mode {mode}"] if mode else classes

    def planned(self, case_id: str, case: Case) -> None:
        """For every case of the plan in order, whether or not it is run here."""
        if self.to_survey > 0 and case.expect == "pass":
            self.to_survey -= 1
            self._features[case_id] = self._of(case)
            self._feasible.add(self._features[case_id])
            self._classes |= dict.fromkeys(self._classes_of(case))
            for name in self._names_of(case) if self._refused else ():
                self._refused.pop(name, None)

    def ran(self, case_id: str, case: Case, is_extra: bool) -> None:
        """Later cases of the plan are measured only where they stand in for others."""
        for name in self._names_of(case) if self._unreached and case.expect == "pass" else ():
            self._unreached.pop(name, None)
        self._taken += 1
        self._offered += 1
        if case.expect == "pass" and (is_extra or case_id in self._features):
            self._met.add(self._features.pop(case_id, []) or self._of(case))
            self._ran.update(self._classes_of(case))

    def dropped(self, case: Case) -> None:
        self._offered += 1
        self._drops.update(self._classes_of(case))
        if self._unreached and self._offered < _MAX_DROPS_NAMED:
            self._dropped_names |= self._names_of(case)

    def _never_run(self, is_fuzzing: bool) -> list[str]:
        """A search has no plan to finish, so it answers only for what the target dropped."""
        if self._plan.level is Level.HUGE:
            return []
        names = {x: x for x in self._unreached if not is_fuzzing or x in self._dropped_names}
        for name, mode in self._refused.items():
            sampler = seeded_sampler(self._plan.domain, name, 64)
            fixed = PartialCase(arguments=mode)
            reasons = (refusal(self._plan.operator, sampler, fixed) for _ in range(20))
            names[name] = ": ".join([name, *itertools.islice(filter(None, reasons), 1)])
        return list(names.values())

    def coverage(self, is_cut: bool, is_fuzzing: bool) -> Coverage:
        feasible = list(self._feasible)
        met = sum(1 << at for at, pair in enumerate(feasible) if pair in self._met)
        rate = self._taken / max(self._offered, 1)
        missing = [
            name
            for name in self._classes
            if name not in self._ran and self._drops[name] * rate < _EXPECTED_UNLESS_REJECTED
        ]
        return Coverage(
            met.bit_count(),
            len(feasible),
            is_cut,
            sorted(missing),
            f"{met:x}",
            self._never_run(is_fuzzing),
            self.slots,
        )
