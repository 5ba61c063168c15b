"""How much of its plan's variety a target has really met."""

import json
from collections import Counter

from padcheck.validation.case.features import Pairs, features
from padcheck.validation.generate.measures import measures
from padcheck.validation.generate.plan import Level, Plan
from padcheck.validation.ops.inside import is_among
from padcheck.validation.ops.resolved import ResolvedCase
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
        self._dropped_names: set[str] = set()

    def _names_of(self, resolved: ResolvedCase) -> set[str]:
        """What this case covers, such as "rank 2", in the words of `Domain.named`."""
        call, case = resolved.call, resolved.case
        names = {f"type {case.dtype}", f"rank {call.rank}", f"{len(case.inputs)} inputs"}
        names.update(f"{name} {call.arguments[name]}" for name in self._plan.domain.choices)
        settings = resolved.named_extents | case.variant
        names.update(f"{name} {json.dumps(value)}" for name, value in settings.items())
        for words in self._unreached.keys() & self._values.keys():
            name, value = self._values[words]
            if is_among(
                resolved.operator.arguments[name], resolved.arguments[name], (value,), call
            ):
                names.add(words)
        return names

    def _classes_of(self, resolved: ResolvedCase) -> list[str]:
        mode = resolved.operator.mode_of(resolved.case)
        classes = [f"type {resolved.dtype}", f"rank {resolved.call.rank}"]
        return [*classes, f"mode {mode}"] if mode else classes

    def planned(self, case_id: str, resolved: ResolvedCase) -> None:
        """For every case of the plan in order, whether or not it is run here."""
        if self.to_survey > 0 and resolved.case.expect == "pass":
            self.to_survey -= 1
            self._features[case_id] = features(measures(resolved))
            self._feasible.add(self._features[case_id])
            self._classes |= dict.fromkeys(self._classes_of(resolved))

    def ran(self, case_id: str, resolved: ResolvedCase, is_extra: bool) -> None:
        """Later cases of the plan are measured only where they stand in for others."""
        self._taken += 1
        self._offered += 1
        if resolved.case.expect == "reject":
            return
        for name in self._names_of(resolved) if self._unreached else ():
            self._unreached.pop(name, None)
        if is_extra or case_id in self._features:
            self._met.add(self._features.pop(case_id, []) or features(measures(resolved)))
            self._ran.update(self._classes_of(resolved))

    def dropped(self, resolved: ResolvedCase) -> None:
        self._offered += 1
        self._drops.update(self._classes_of(resolved))
        if self._unreached and self._offered < _MAX_DROPS_NAMED:
            self._dropped_names |= self._names_of(resolved)

    def _never_run(self, is_fuzzing: bool) -> list[str]:
        """The declared values that no case ran with; in a search, only those that were dropped."""
        if self._plan.level is Level.HUGE:
            return []
        return [name for name in self._unreached if not is_fuzzing or name in self._dropped_names]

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
