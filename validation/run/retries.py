"""Some failures end a worker before it can tell what they are. Those cases run again."""

from __future__ import annotations

import math
from typing import NamedTuple

from padcheck.validation.case.outcome import Effort, Kind
from padcheck.validation.run.messages import TargetInfo, Task
from padcheck.validation.run.process import Result

# A crash is put down to alignment only if it goes with it, comes back without, and goes again.
_ALIGNMENT_TRIALS: tuple[Kind | None, ...] = (None, "crash", None)


class _Trial(NamedTuple):
    first: Result
    number: int = 0


class SecondLooks:
    """What is learnt of a target holds for all its later cases."""

    def __init__(self) -> None:
        self._careful: set[int] = set()
        self._aligned: set[int] = set()
        self._crashes_anyway: set[int] = set()
        self._with_canaries: dict[tuple[int, str], Result] = {}
        self._trials: dict[tuple[int, str], _Trial] = {}

    def forget_cases(self) -> None:
        self._with_canaries.clear()
        self._trials.clear()

    def adjusted(self, task: Task) -> Task:
        if task.simulated:
            return task
        if task.target in self._careful:
            task = task._replace(effort=max(task.effort, Effort.CAREFUL))
        if task.target in self._aligned and task.key not in self._trials:
            task = task._replace(is_aligned=True)
        return task

    def settle(self, result: Result, target: TargetInfo) -> Result | Task:
        """The result that stands, or the task to run first."""
        task, kind = result.task._replace(until=math.inf), result.outcome.kind
        key = task.key
        if task.simulated:
            return result
        if trial := self._trials.pop(key, None):
            if kind != _ALIGNMENT_TRIALS[trial.number]:
                self._crashes_anyway.add(task.target)
                return result if kind else trial.first
            if trial.number + 1 == len(_ALIGNMENT_TRIALS):
                self._aligned.add(task.target)
                return result
            self._trials[key] = _Trial(trial.first, trial.number + 1)
            return task._replace(is_aligned=not task.is_aligned)
        if first := self._with_canaries.pop(key, None):
            return result if kind else first
        may_be_alignment = target.lacks_alignment and not task.is_aligned
        if kind == "crash" and may_be_alignment and task.target not in self._crashes_anyway:
            self._trials[key] = _Trial(result)
            return task._replace(is_aligned=True)
        # A guard cannot tell a stray write from a read, and canaries around the outputs can.
        is_guard_hit = target.has_guards and kind in ("out_of_bounds", "stray_write")
        if is_guard_hit and task.effort is Effort.QUICK:
            self._careful.add(task.target)
            self._with_canaries[key] = result
            return task
        return result
