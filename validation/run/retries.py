"""The one place that decides to run a case again while a plan runs. Triage comes after.

A *retry* replaces a result before it is counted, because that result may not be the kernel's fault,
or may not be of its true kind:

- A worker that is killed from outside says nothing of the case that it was running.
- A guard page cannot tell a write from a read, and canaries around the outputs can.
- For the sake of exact guards, padcheck's memory is less convenient than an allocator's. A target
  that fails on it and never on *plain memory* gets that from then on.

A *follow-up* comes after a result is counted, to look for more: the same case in the simulator, or
with its failure waived. `while_answering` repeats an earlier pass, to tell a device that has died
from a kernel that crashes.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from padcheck.validation.case.errors import Unavailable
from padcheck.validation.case.outcome import Effort, Kind, Outcome
from padcheck.validation.run.messages import TargetInfo, Task
from padcheck.validation.run.process import Result
from padcheck.validation.run.simulation import WAIVABLE_KINDS

MAX_KILLS = 3
# So many runs, on padcheck's memory and plain memory in turn, tell memory from flakiness.
_MEMORY_TRIALS = 8
_WRONG_OUTPUT: set[Kind] = {"wrong_value", "unwritten"}
DEATHS = ("crash", "timeout")
_DEATHS_BEFORE_PROBE = 4
_DEATHS_WITHOUT_A_PASS = 20


class RetryPolicy:
    """Sees each result before it is counted. What it learns of a target holds for later cases."""

    def __init__(self) -> None:
        self._careful: set[int] = set()
        self._on_plain_memory: set[int] = set()
        self._crashes_anyway: set[int] = set()
        self._given_up = 0
        self._kills: Counter[tuple[int, str]] = Counter()
        # The results so far of each case that is being tried again.
        self._attempts: dict[tuple[int, str], list[Result]] = {}

    def forget_cases(self) -> None:
        self._attempts.clear()

    def adjusted(self, task: Task) -> Task:
        if task.simulated:
            return task
        if task.target in self._careful:
            task = task._replace(effort=max(task.effort, Effort.CAREFUL))
        if task.target in self._on_plain_memory and task.key not in self._attempts:
            task = task._replace(plain_memory=True)
        return task

    def settle(self, result: Result, target: TargetInfo) -> Result | Task:
        """The result that stands, or the task to run first."""
        task = result.task._replace(until=math.inf)
        if result.was_killed:
            return self._after_kill(result, task)
        if task.simulated:
            return result
        attempts = [*self._attempts.pop(task.key, ()), result]
        first = attempts[0]
        settled: Result | Task = result
        is_guard_hit = target.has_guards and first.outcome.kind in ("out_of_bounds", "stray_write")
        if is_guard_hit and first.task.effort is Effort.QUICK:
            self._careful.add(task.target)
            settled = task if result is first else result if result.outcome.kind else first
        elif self._may_need_plain_memory(first, target):
            settled = self._memory_trial(attempts, task)
        if isinstance(settled, Task):
            self._attempts[task.key] = attempts
        return settled

    def _after_kill(self, result: Result, task: Task) -> Result | Task:
        self._kills[task.key] += 1
        if self._kills[task.key] < MAX_KILLS:
            return task
        self._given_up += not task.simulated
        if self._given_up > MAX_KILLS:
            raise Unavailable(result.outcome.message)
        return result

    def _may_need_plain_memory(self, result: Result, target: TargetInfo) -> bool:
        task, kind = result.task, result.outcome.kind
        is_settled = kind == "crash" and task.target in self._crashes_anyway
        return kind in target.memory_may_cause and not (task.plain_memory or is_settled)

    def _memory_trial(self, attempts: list[Result], task: Task) -> Result | Task:
        kinds = [attempt.outcome.kind for attempt in attempts]
        if len(attempts) > 1:
            # An error that turns into another failure on plain memory had been hiding that one.
            is_unmasked = kinds[0] in ("error", "crash") and kinds[1] not in (None, kinds[0])
            differs = attempts[1].outcome.status == "passed" or is_unmasked
            if not differs or kinds[-1] != kinds[(len(kinds) - 1) % 2]:
                if kinds[0] == "crash":
                    self._crashes_anyway.add(task.target)
                return attempts[0]
        if len(attempts) < _MEMORY_TRIALS:
            return task._replace(plain_memory=not task.plain_memory)
        self._on_plain_memory.add(task.target)
        return attempts[-1]


def _with(waived: Iterable[Kind], more: Iterable[Kind]) -> tuple[Kind, ...]:
    return tuple(sorted({*waived, *more}))


def follow_up(task: Task, outcome: Outcome, looks_past: bool, is_owed: bool = True) -> Task | None:
    """The next run of a case whose result has been counted, if there is one.

    With `looks_past`, a failing case runs again with its failure waived. A simulated case that
    `is_owed` runs even when the time is up.
    """
    if looks_past and outcome.kind in WAIVABLE_KINDS:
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


def while_answering(
    stream: Iterable[Result], dies_alone: Callable[[Task], bool]
) -> Iterator[Result]:
    """Holds back crashes and hangs until something shows that the device is still there."""
    held: list[Result] = []
    last_pass: Task | None = None
    deaths = 0
    for result in stream:
        if result.task.simulated:
            yield result
            continue
        held.append(result)
        if result.outcome.kind in DEATHS:
            deaths += 1
            if last_pass and len(held) < _DEATHS_BEFORE_PROBE:
                continue
            if last_pass and dies_alone(last_pass):
                raise Unavailable(
                    "the device stopped answering: a case that had passed now ends in"
                    f" {result.outcome.kind} too ({result.outcome.message})"
                )
        elif result.outcome.status == "passed" and result.task.case.elements:
            last_pass = result.task
        yield from held
        held = []
        if deaths >= _DEATHS_WITHOUT_A_PASS and not last_pass:
            raise Unavailable(f"the run was stopped after {deaths} crashes or hangs and no pass")
    if held and last_pass and dies_alone(last_pass):
        raise Unavailable("the device stopped answering during the last cases")
    yield from held
