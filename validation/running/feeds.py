"""The tasks of each way to run: a plan, a time of fuzzing, or given cases."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from more_itertools import roundrobin
from msgspec.structs import replace

from padcheck.validation.cases.case import Case
from padcheck.validation.generation.plan import Level, Plan, distinct
from padcheck.validation.reports.results import PlanRecord
from padcheck.validation.running.messages import Task
from padcheck.validation.running.session import Session

# A huge case holds a source and an output of just over 4 Gi elements each.
_HUGE_CASE_ELEMENTS = 12 << 30
# However short the time, or builds alone could use it up.
_LEAST_FUZZED = 20


class Shard(NamedTuple):
    number: int = 1
    of: int = 1

    def holds(self, case_id: str) -> bool:
        return int(case_id, 16) % self.of == self.number - 1


class PlanFeed:
    """A level's cases for each selected target, after the cases that the baseline stores."""

    def __init__(self, session: Session, level: Level, shard: Shard) -> None:
        self._session, self._shard, self._digest = session, shard, 0
        self._plan = plan = Plan(level, session.settings.seed, session.is_simulated)
        targets = [session.ready.targets[index] for index in session.selected]
        identities = [target._replace(spec="", files=()) for target in targets]
        self.record = PlanRecord(level.value, plan.seed, plan.hash(identities), *shard)
        session.results.plan = self.record
        self.total = sum(plan.count(target.domain) for target in targets) // shard.of
        subjects = {(target.name, target.domain.op) for target in targets}
        self.unmatched = sum(
            (name, known.case.op) not in subjects
            for (name, _), known in session.settings.baseline.items()
        )
        if level is Level.HUGE and targets:
            itemsize = max(min(dtype.itemsize for dtype in t.domain.dtypes) for t in targets)
            fitting = session.ready.device.memory // (_HUGE_CASE_ELEMENTS * itemsize)
            session.pool.jobs = max(min(session.pool.jobs, fitting), 1)

    def __iter__(self) -> Iterator[Task]:
        session = self._session
        yield from roundrobin(*map(self._tasks, session.selected))
        if all(map(session.tally.is_running, session.selected)):
            session.results.plan = replace(self.record, digest=f"{self._digest % (1 << 64):016x}")

    def _tasks(self, index: int) -> Iterator[Task]:
        session, target = self._session, self._session.ready.targets[index]
        stored = {
            case_id: known.case
            for (name, case_id), known in session.settings.baseline.items()
            if (name, known.case.op) == (target.name, target.domain.op)
        }
        yield from (Task(index, *each) for each in stored.items() if self._shard.holds(each[0]))
        for case_id, case in self._plan.cases(target.domain):
            if not session.tally.is_running(index):
                return
            self._digest += int(case_id, 16)
            if case_id not in stored and self._shard.holds(case_id):
                yield Task(index, case_id, case)


def fuzz_feed(session: Session, seconds: float) -> Iterator[Task]:
    plan = Plan(Level.QUICK, session.settings.seed, session.is_simulated)
    end = time.monotonic() + seconds

    def tasks(index: int) -> Iterator[Task]:
        cases = plan.endless(session.ready.targets[index].domain)
        for count, (case_id, case) in enumerate(distinct(cases)):
            is_late = count >= _LEAST_FUZZED and time.monotonic() > end
            if is_late or not session.tally.is_running(index):
                return
            yield Task(index, case_id, case)

    return roundrobin(*map(tasks, session.selected))


def replay_feed(session: Session, cases: Sequence[Case]) -> list[Task]:
    """Each case once for each selected target of its operator."""
    return [
        Task(index, case_id, case)
        for case_id, case in distinct(iter(cases))
        for index in session.selected
        if session.ready.targets[index].domain.op == case.op
    ]
