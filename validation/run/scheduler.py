"""The tasks of each way to run: a plan within its budget, a time of fuzzing, or given cases."""

import itertools
import math
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from padcheck.validation.case.case import Case
from padcheck.validation.case.outcome import Effort, Outcome
from padcheck.validation.case.spelling import counted
from padcheck.validation.generate.plan import Plan, Planned
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.run.coverage import CoverageTracker
from padcheck.validation.run.messages import Task
from padcheck.validation.run.simulation import SimulatorShare, fits_simulator
from padcheck.validation.run.tally import Tally

_MAX_REPLACEMENTS = 24
# However short the time, or builds alone could use it up.
_MIN_FUZZED = 20
# Once something has failed, the rest of a time is left for finding its trigger.
_SEARCH_SHARE = 0.7


class Shard(NamedTuple):
    number: int = 1
    of: int = 1

    def holds(self, case_id: str) -> bool:
        return int(case_id, 16) % self.of == self.number - 1


class Budget(NamedTuple):
    cases: int | None = None
    seconds: float = math.inf


class Scheduler:
    """These tasks, in order."""

    # When the time for the whole command is up.
    end = math.inf

    def __init__(self, tasks: Iterable[Task] = ()) -> None:
        self._tasks = iter(tasks)

    def take(self) -> Task | None:
        return next(self._tasks, None)

    def answered(self, task: Task, outcome: Outcome, seconds: float) -> None:
        """A result may lead to more tasks."""

    def work_ahead(self) -> bool:
        """A moment of what `close` would do after the time is up. False if none is left."""
        return False

    @property
    def digest(self) -> str:
        """A hash of the ids of all shards' cases, if all were made."""
        return ""

    def close(self) -> None:
        """Records what the scheduler knows in the tally's results."""


class _Slot(NamedTuple):
    planned: Planned
    attempt: int
    for_simulator: bool


class _TargetQueue:
    """One target's cases. A dropped case is replaced by one that depends only on it, so that the
    cases are the same however they are spread over workers and shards."""

    def __init__(
        self,
        target: int,
        plan: Plan,
        cases: Iterator[Planned],
        listed: Sequence[Task],
        shard: Shard,
        budget: Budget,
        simulates: bool,
    ) -> None:
        self._target, self.plan, self.reach = target, plan, CoverageTracker(plan)
        self._cases, self._shard, self._limit = cases, shard, budget.cases
        self._simulator = SimulatorShare(budget.cases) if simulates else None
        # A baseline's cases that the plan lacks run after it, or first if time may run out.
        self._listed = {task.id: task for task in listed if shard.holds(task.id)}
        self._listed_first = set(self._listed) if budget.seconds < math.inf else set()
        self._ahead: deque[Planned] = deque()
        self._out: dict[str, tuple[_Slot, ResolvedCase]] = {}
        self._dropped: deque[_Slot] = deque()
        self._has_accepted = self.is_exhausted = False
        self.planned = self.given = self.answers = self.digest = 0
        self.seconds = 0.0

    @property
    def load(self) -> float:
        """The seconds that it has had, and that its unanswered cases will take."""
        return (self.seconds + 1e-3) / (self.answers + 1) * (self.given + 1)

    @property
    def is_cut(self) -> bool:
        return not self.is_exhausted or bool(self._out) or self._may_replace

    @property
    def _may_replace(self) -> bool:
        # Not for a target that drops everything, which would take many times as long to tell.
        return self._has_accepted and bool(self._dropped)

    def _make(self) -> bool:
        planned = next(self._cases, None)
        if planned:
            self.reach.planned(planned.id, planned.resolved)
            self._ahead.append(planned)
        return planned is not None

    def _next_planned(self) -> Planned | None:
        return self._ahead.popleft() if self._ahead or self._make() else None

    def survey_one(self) -> bool:
        """The feasible pairs are counted over the plan's first cases, run or not."""
        return self.reach.to_survey > 0 and self._make()

    def _task(self, planned: Planned, slot: _Slot, for_simulator: bool) -> Task:
        self._out[planned.id] = slot, planned.resolved
        listed = self._listed.pop(planned.id, None)
        for_simulator |= bool(listed and listed.for_simulator)
        return Task(self._target, planned.id, planned.case, for_simulator=for_simulator)

    def take(self) -> Task | None:
        if self._listed and self._listed_first:
            return self._listed.pop(next(iter(self._listed)))
        while self._may_replace:
            slot = self._dropped.popleft()
            if slot.attempt < _MAX_REPLACEMENTS:
                slot = slot._replace(attempt=slot.attempt + 1)
                other = self.plan.replacement(slot.planned, slot.attempt)
                if other and other.id not in self._out:
                    is_small = self._simulator and self._simulator.takes_in_place(other.case)
                    return self._task(other, slot, slot.for_simulator and bool(is_small))
                self._dropped.append(slot)
        while not self.is_exhausted and self.planned != self._limit:
            planned = self._next_planned()
            self.is_exhausted = planned is None
            if planned:
                self.planned += 1
                self.digest += int(planned.id, 16)
                for_simulator = bool(self._simulator and self._simulator.takes(planned.case))
                if planned.id not in self._listed_first and self._shard.holds(planned.id):
                    return self._task(planned, _Slot(planned, 0, for_simulator), for_simulator)
        if self._listed and not self._out:
            return self._listed.pop(next(iter(self._listed)))
        return None

    def answered(self, task: Task, outcome: Outcome, seconds: float) -> None:
        self.answers += 1
        self.seconds += seconds
        listed = None, ResolvedCase(self.plan.operator, task.case, self.plan.domain)
        slot, resolved = self._out.pop(task.id, listed)
        self.reach.slots += bool(slot and not slot.attempt)
        if outcome.status == "dropped":
            self.reach.dropped(resolved)
            self._dropped += [slot] if slot else []
        elif outcome.status in ("passed", "failed"):
            self._has_accepted = True
            is_extra = slot is None or slot.attempt > 0 or self._shard.of > 1
            self.reach.ran(task.id, resolved, is_extra and self.answers < 10_000)

    def finish_survey(self) -> None:
        if self.planned == self._limit and not self.is_exhausted:
            self.is_exhausted = self._next_planned() is None
        while self.survey_one():
            pass


class PlanScheduler(Scheduler):
    """Each target's plan in turns, after the cases that the baseline stores. With a time, the
    turn goes to the target that has had least of it."""

    def __init__(self, tally: Tally, budget: Budget, is_fuzzing: bool = False) -> None:
        self._tally, self._budget, self._is_fuzzing = tally, budget, is_fuzzing
        self._queues: dict[int, _TargetQueue] = {}
        self._turns: deque[int] = deque()
        self._began = time.monotonic()
        self.end = self._began + budget.seconds
        self.total = 0

    def add(
        self, target: int, plan: Plan, listed: Sequence[Task], shard: Shard, simulates: bool
    ) -> None:
        cases = plan.endless() if self._is_fuzzing else plan.cases()
        self._queues[target] = _TargetQueue(
            target, plan, cases, listed, shard, self._budget, simulates
        )
        self._turns.append(target)
        self.total += min(plan.length(), self._budget.cases or sys.maxsize) // shard.of

    def take(self) -> Task | None:
        share = _SEARCH_SHARE if self._tally.has_new_failures else 1
        until = self._began + share * self._budget.seconds
        self._turns.rotate(-1)
        order = (
            self._turns
            if until == math.inf
            else sorted(self._turns, key=lambda x: self._queues[x].load)
        )
        for target in order:
            queue = self._queues[target]
            is_owed = self._is_fuzzing and queue.given < _MIN_FUZZED
            is_due = is_owed or time.monotonic() < until
            if is_due and self._tally.is_running(target) and (taken := queue.take()):
                queue.given += 1
                return taken._replace(until=math.inf if is_owed else until)
        return None

    def answered(self, task: Task, outcome: Outcome, seconds: float) -> None:
        self._queues[task.target].answered(task, outcome, seconds)

    def work_ahead(self) -> bool:
        is_needed = self.end < math.inf and not self._tally.has_new_failures
        return is_needed and any(
            self._tally.is_running(target) and queue.survey_one()
            for target, queue in self._queues.items()
        )

    @property
    def digest(self) -> str:
        queues = self._queues.values()
        is_whole = all(queue.is_exhausted for queue in queues)
        return f"{sum(queue.digest for queue in queues) % (1 << 64):016x}" if is_whole else ""

    def close(self) -> None:
        has_budget = self._budget != Budget() and not self._is_fuzzing
        for target, queue in self._queues.items():
            if self._tally.is_running(target):
                queue.finish_survey()
                is_short = self._is_fuzzing or queue.planned < queue.plan.length()
                if queue.is_exhausted and is_short:
                    label, count = (
                        self._tally.subjects[target].label,
                        counted(queue.planned, "case"),
                    )
                    self._tally.results.notes.append(
                        f"{label}: the domain was all but used up after {count}"
                    )
                self._tally.subjects[target].coverage = queue.reach.coverage(
                    has_budget and queue.is_cut, self._is_fuzzing
                )


def replay_scheduler(tally: Tally, cases: Sequence[Case]) -> Scheduler:
    """Each case once for each selected target of its operator."""
    tasks = []
    pairs = itertools.product({case.id: case for case in cases}.items(), tally.subjects.items())
    for (case_id, case), (target, subject) in pairs:
        if subject.op == case.op:
            simulates = bool(subject.simulator and tally.simulates and case.elements)
            is_small = simulates and fits_simulator(case)
            if subject.simulator and simulates and not is_small:
                subject.simulator.skipped += 1
                subject.simulator.reason = "too large for the simulator"
            tasks.append(Task(target, case_id, case, Effort.THOROUGH, for_simulator=is_small))
    return Scheduler(tasks)
