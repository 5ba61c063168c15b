"""How much of its plan's variety a target has really met."""

from __future__ import annotations

from collections import Counter

from padcheck.validation.cases.case import Case
from padcheck.validation.generation.plan import Plan
from padcheck.validation.problems.measures import measures
from padcheck.validation.reports.results import Coverage
from padcheck.validation.sampling.features import Pairs, features

# A target shuns a type, mode or rank if it took none where, at its usual rate, it would have
# taken this many.
_EXPECTED_IF_NOT_SHUNNED = 10


class Reach:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.to_survey = plan.depth.surveyed
        self._feasible, self._met = Pairs(), Pairs()
        self._features: dict[str, list[str]] = {}
        self._classes: dict[str, None] = {}
        self._ran: set[str] = set()
        self._drops: Counter[str] = Counter()
        self._taken = self._offered = 0

    def _of(self, case: Case) -> list[str]:
        operator = self._plan.operator
        return features(measures(operator, operator.problem(case)))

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

    def ran(self, case_id: str, case: Case, is_extra: bool) -> None:
        """Later cases of the plan are measured only where they stand in for others."""
        self._taken += 1
        self._offered += 1
        if case.expect == "pass" and (is_extra or case_id in self._features):
            self._met.add(self._features.pop(case_id, []) or self._of(case))
            self._ran.update(self._classes_of(case))

    def dropped(self, case: Case) -> None:
        self._offered += 1
        self._drops.update(self._classes_of(case))

    def coverage(self, is_cut: bool) -> Coverage:
        feasible = list(self._feasible)
        met = sum(1 << at for at, pair in enumerate(feasible) if pair in self._met)
        rate = self._taken / max(self._offered, 1)
        missing = [
            name
            for name in self._classes
            if name not in self._ran and self._drops[name] * rate < _EXPECTED_IF_NOT_SHUNNED
        ]
        return Coverage(met.bit_count(), len(feasible), is_cut, sorted(missing), f"{met:x}")
