"""Counts outcomes into results, against a baseline, and says when a target has failed enough."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from padcheck.validation.checking.outcome import Outcome
from padcheck.validation.operators import OPERATORS
from padcheck.validation.reports.results import (
    Cell,
    Failure,
    Results,
    Skip,
    Subject,
    UnexpectedPass,
)
from padcheck.validation.running.baseline import Baseline
from padcheck.validation.running.messages import Ready, Task

_MOST_TIMEOUTS = 3
_MEMBERS_KEPT = 40
_MOST_SKIP_REASONS = 50


class Member(NamedTuple):
    task: Task
    failure: Failure

    @property
    def size(self) -> tuple[int, int]:
        return len(self.task.case.after), self.task.case.elements


@dataclass
class Group:
    """Failures of one target, operator and kind. `history` ran before the `first` in its worker."""

    first: Member
    history: Sequence[Task]
    smallest: list[Member] = field(default_factory=list)


class Tally:
    """`max_failures` of 0 is no limit, on timeouts either."""

    def __init__(
        self,
        results: Results,
        ready: Ready,
        selected: Sequence[int],
        baseline: Baseline,
        max_failures: int,
    ) -> None:
        self.results, self.targets = results, ready.targets
        self._baseline, self._max_failures = baseline, max_failures
        self._subjects: dict[int, Subject] = {}
        for index in selected:
            name, style, domain, *_ = ready.targets[index]
            variants = dict.fromkeys(ready.variants[domain.op] if style == "own" else (), 0)
            left_out = domain.left_out(OPERATORS[domain.op])
            self._subjects[index] = Subject(name, domain.op, left_out, variants=variants)
        results.subjects = list(self._subjects.values())
        self._cells: dict[tuple[int, str, str], Cell] = {}
        self._new: Counter[str] = Counter()
        self._timeouts: Counter[str] = Counter()
        self._stopped: set[str] = set()
        self.groups: dict[object, Group] = {}
        self.done = 0

    def wants(self, task: Task) -> bool:
        return self.is_running(task.target)

    def is_running(self, target: int) -> bool:
        return self.targets[target].name not in self._stopped

    @property
    def is_over(self) -> bool:
        return bool(self._stopped) and not any(map(self.is_running, self._subjects))

    def add(self, task: Task, outcome: Outcome, history: Sequence[Task] = ()) -> None:
        subject, case = self._subjects[task.target], task.case
        self.done += 1
        if outcome.status == "dropped":
            subject.dropped += 1
            return
        blamed = case if outcome.step is None else case.after[outcome.step]
        key = task.target, blamed.mode_name, blamed.dtype
        if key not in self._cells:
            self._cells[key] = Cell(mode=blamed.mode_name, dtype=blamed.dtype)
            subject.cells.append(self._cells[key])
        cell, known = self._cells[key], self._baseline.get((subject.target, task.id))
        if outcome.status == "passed":
            cell.passed += 1
            for variant in outcome.variants:
                subject.variants[variant] += 1
            if known:
                surprise = UnexpectedPass(subject.target, subject.op, task.id, known.kind)
                self.results.unexpected_passes.append(surprise)
        elif outcome.kind:
            failure = Failure(
                subject.target, subject.op, task.id, outcome.kind, outcome.message, case.to_raw()
            )
            failure.evidence, failure.log = outcome.evidence, outcome.log
            failure.known = known is not None and known.kind == outcome.kind
            if known and not failure.known:
                failure.message += f" (the baseline has {known.kind} for this case)"
            cell.failed += 1
            cell.known += failure.known
            self._keep(Member(task, failure), history)
        else:
            cell.skipped += 1
            _skip(subject, task, outcome)

    def _keep(self, member: Member, history: Sequence[Task]) -> None:
        failure, name = member.failure, member.failure.target
        self.results.failures.append(failure)
        if failure.group not in self.groups:
            before = itertools.takewhile(lambda task: task is not member.task, history)
            same_target = [task for task in before if task.target == member.task.target]
            self.groups[failure.group] = Group(member, same_target)
        smallest = self.groups[failure.group].smallest
        if len(smallest) < _MEMBERS_KEPT or member.size < smallest[-1].size:
            smallest[:] = sorted([*smallest, member], key=lambda each: each.size)[:_MEMBERS_KEPT]
        if self._max_failures and not failure.known and name not in self._stopped:
            self._new[name] += 1
            self._timeouts[name] += failure.kind == "timeout"
            if self._timeouts[name] >= _MOST_TIMEOUTS:
                self.stop(name, f"{_MOST_TIMEOUTS} timeouts")
            elif self._new[name] >= self._max_failures:
                self.stop(name, f"--max-failures {self._max_failures}")

    def stop(self, target: str, after: str) -> None:
        self._stopped.add(target)
        self.results.unfinished.append(f"{target} was stopped early, after {after}")


def _skip(subject: Subject, task: Task, outcome: Outcome) -> None:
    declared, reason = outcome.status == "limited", outcome.message
    if len(subject.skips) >= _MOST_SKIP_REASONS and not declared:
        reason = "other reasons"
    for skip in subject.skips:
        if skip.reason == reason:
            skip.count += 1
            return
    subject.skips.append(Skip(reason, declared, 1, task.case.to_raw()))
