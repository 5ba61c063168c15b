"""How much of its plan's variety a target has really met."""

from __future__ import annotations

from collections import Counter

from padcheck.validation.cases.case import Case
from padcheck.validation.generation.plan import Plan
from padcheck.validation.problems.measures import measures
from padcheck.validation.reports.results import Coverage
from padcheck.validation.sampling.features import Pairs, features

# A target that has dropped this many cases of a type, mode or rank has had its chance at it.
_DROPS_THAT_COUNT = 8


class Reach:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.to_survey = plan.depth.surveyed
        self._feasible, self._met = Pairs(), Pairs()
        self._features: dict[str, list[str]] = {}
        self._classes: dict[str, None] = {}
        self._chances: Counter[str] = Counter()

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
        if case.expect == "pass" and (is_extra or case_id in self._features):
            self._met.add(self._features.pop(case_id, []) or self._of(case))
            self._chances.update(dict.fromkeys(self._classes_of(case), _DROPS_THAT_COUNT))

    def dropped(self, case: Case) -> None:
        self._chances.update(self._classes_of(case))

    def coverage(self, is_cut: bool) -> Coverage:
        feasible = list(self._feasible)
        met = sum(1 << at for at, pair in enumerate(feasible) if pair in self._met)
        missing = [name for name in self._classes if self._chances[name] < _DROPS_THAT_COUNT]
        return Coverage(met.bit_count(), len(feasible), is_cut, sorted(missing), f"{met:x}")
