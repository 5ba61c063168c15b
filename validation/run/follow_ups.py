"""What runs next for a case: in the simulator, or again past a failure that may hide another."""

from __future__ import annotations

import math
from collections.abc import Iterable

from padcheck.validation.case.case import Case
from padcheck.validation.case.outcome import Kind, Outcome
from padcheck.validation.run.messages import Task

# The checker can go on past these. The others end the call.
PASSABLE: tuple[Kind, ...] = (
    *("wrong_value", "unwritten", "stray_write", "input_modified", "out_of_bounds", "race"),
)
_WRONG_OUTPUT: set[Kind] = {"wrong_value", "unwritten"}
_FIRST_SIMULATED, _LEAST_SIMULATED, _SIMULATED_ONE_IN = 100, 20, 60
_SMALL, _MOST_PLANNED, _MOST_GIVEN = 1200, 10_000, 50_000
_MISSES_BEFORE_DOUBLING = 10


def simulator_has_judged(outcome: Outcome) -> bool:
    """An error or a hang of a case that the device passed is a limit of the simulator's."""
    return outcome.status == "passed" or outcome.kind in PASSABLE


def fits_simulator(case: Case, most: int = _MOST_GIVEN) -> bool:
    return 0 < sum(step.span for step in (*case.after, case)) <= most


class SimulatorShare:
    """Picks the cases of a plan that also run in the simulator: the first small ones, and then one
    now and then. In a domain that has no small cases, what counts as small grows."""

    def __init__(self, budget: int | None) -> None:
        self._first = _FIRST_SIMULATED
        if budget:
            self._first = min(max(budget // 5, _LEAST_SIMULATED), _FIRST_SIMULATED)
        self.taken = self._to_pass_over = self._misses = 0

    def takes(self, case: Case) -> bool:
        if self._to_pass_over:
            self._to_pass_over -= 1
            return False
        most = min(_SMALL << min(self._misses // _MISSES_BEFORE_DOUBLING, 8), _MOST_PLANNED)
        if not fits_simulator(case, most):
            self._misses += 1
            return False
        self.taken, self._misses = self.taken + 1, 0
        self._to_pass_over = _SIMULATED_ONE_IN if self.taken >= self._first else 0
        return True

    def takes_in_place(self, replacement: Case) -> bool:
        return fits_simulator(replacement, _MOST_PLANNED)


def _with(waived: Iterable[Kind], more: Iterable[Kind]) -> tuple[Kind, ...]:
    return tuple(sorted({*waived, *more}))


def follow_up(task: Task, outcome: Outcome, looks_past: bool, is_owed: bool = True) -> Task | None:
    """With `looks_past`, a failing case runs again with its failure waived. A simulated case that
    `is_owed` runs even when the time is up."""
    if looks_past and outcome.kind in PASSABLE:
        kinds = _WRONG_OUTPUT if outcome.kind in _WRONG_OUTPUT else {outcome.kind}
        if task.simulated:  # what a race or a bad read leaves in the output is the same fault
            kinds = kinds | _WRONG_OUTPUT
        return task._replace(waived=_with(task.waived, kinds), is_follow_up=True, until=math.inf)
    if outcome.status == "passed" and task.for_simulator and not task.simulated:
        # The simulator calls a write outside a buffer out_of_bounds.
        writes_outside = {"stray_write", "input_modified"}.intersection(task.waived)
        waived = _with(task.waived, ["out_of_bounds"] if writes_outside else [])
        until = math.inf if is_owed else task.until
        return task._replace(simulated=True, waived=waived, is_follow_up=False, until=until)
    return None
