"""Counts outcomes into results, against a baseline, and says when a target has failed enough."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from padcheck.validation.cases.case import Case
from padcheck.validation.conditions import Trigger
from padcheck.validation.outcome import Outcome
from padcheck.validation.problems.profile import profile
from padcheck.validation.reports.baseline import Baseline
from padcheck.validation.reports.results import (
    Cell,
    Failure,
    Results,
    Skip,
    Subject,
    UnexpectedPass,
    Waiver,
)
from padcheck.validation.running.messages import Task
from padcheck.validation.running.pool import Roster

_MOST_TIMEOUTS = 3
_MOST_SLOW_RESTARTS = 3
_MEMBERS_KEPT = 50_000
_PASSES_KEPT = 4000
_MOST_SKIP_REASONS = 50


class Member(NamedTuple):
    task: Task
    failure: Failure

    def size(self) -> tuple[int, int]:
        return len(self.task.case.after), self.task.case.elements


@dataclass
class Group:
    """Failures of one target, operator and kind. `history` ran before the first in its worker."""

    history: Sequence[Case]
    members: list[Member] = field(default_factory=list)


class Tally:
    """`max_failures` of 0 is no limit, on timeouts either. `passed` has some of each target's
    passes, for triage to set against its failures."""

    def __init__(
        self,
        results: Results,
        roster: Roster,
        selected: Sequence[int],
        baseline: Baseline,
        max_failures: int,
    ) -> None:
        self.results, self._roster = results, roster
        self._baseline, self._max_failures = baseline, max_failures
        self.subjects: dict[int, Subject] = {}
        for index in selected:
            info = roster.targets[index]
            left_out = info.domain.left_out(roster.operators[index].whole)
            variants = dict.fromkeys(info.variants, 0)
            self.subjects[index] = Subject(
                info.name, info.domain.op, left_out, variants=variants, checks=info.checks
            )
        results.subjects = list(self.subjects.values())
        results.waivers = [
            Waiver(each.target, each.op, each.kind, Trigger.of(each.conditions))
            for each in baseline.triggers
        ]
        self._cells: dict[tuple[int, str, str], Cell] = {}
        self._new: Counter[str] = Counter()
        self._timeouts: Counter[str] = Counter()
        self._slow_restarts: Counter[str] = Counter()
        self._stopped: set[str] = set()
        self.groups: dict[object, Group] = {}
        self.passed: dict[int, list[Case]] = {index: [] for index in selected}
        self.done = 0

    def wants(self, task: Task) -> bool:
        return self.is_running(task.target)

    def is_running(self, target: int) -> bool:
        return self._roster.targets[target].name not in self._stopped

    @property
    def is_over(self) -> bool:
        return bool(self._stopped) and not any(map(self.is_running, self.subjects))

    @property
    def has_new_failures(self) -> bool:
        return bool(self._new)

    def add(self, task: Task, outcome: Outcome, history: Sequence[Task] = ()) -> None:
        subject, case = self.subjects[task.target], task.case
        if outcome.status == "dropped":
            subject.dropped += 1
            return
        self.done += 1
        blamed = case if outcome.step is None else case.after[outcome.step]
        mode = self._roster.operators[task.target].mode_of(blamed if blamed.op == case.op else case)
        cell = self._cells.get((task.target, mode, blamed.dtype))
        if cell is None:
            cell = self._cells[task.target, mode, blamed.dtype] = Cell(
                mode=mode, dtype=blamed.dtype
            )
            subject.cells.append(cell)
        if outcome.status == "passed":
            cell.passed += 1
            self._pass(subject, task, outcome)
        elif outcome.kind:
            failure = Failure(subject.target, subject.op, task.id, outcome.kind, "", case.to_raw())
            failure.take(outcome)
            self._compare_with_baseline(failure, task, blamed)
            cell.failed += 1
            cell.known += failure.known
            self._keep(Member(task, failure), history)
        else:
            cell.skipped += 1
            _skip(subject, task, outcome)

    def _pass(self, subject: Subject, task: Task, outcome: Outcome) -> None:
        subject.empty += outcome.is_empty
        for variant in outcome.variants:
            subject.variants[variant] = subject.variants.get(variant, 0) + 1
        if outcome.caveat:
            subject.caveats[outcome.caveat] = subject.caveats.get(outcome.caveat, 0) + 1
        if task.case.expect == "pass" and len(passes := self.passed[task.target]) < _PASSES_KEPT:
            passes.insert(len(passes) if outcome.is_empty or len(passes) > 8 else 0, task.case)
        if known := self._baseline.cases.get((subject.target, task.id)):
            surprise = UnexpectedPass(
                subject.target, subject.op, task.id, known.kind, task.case.to_json()
            )
            self.results.unexpected_passes.append(surprise)

    def _compare_with_baseline(self, failure: Failure, task: Task, blamed: Case) -> None:
        if known := self._baseline.cases.get((failure.target, task.id)):
            failure.known = known.kind == failure.kind
            if not failure.known:
                failure.listed_as = known.kind
                return
        key = failure.target, failure.op.lower(), failure.kind
        waivers = [x for x in self.results.waivers if (x.target, x.op.lower(), x.kind) == key]
        if waivers and blamed.expect == "pass" and blamed.op == failure.op:
            operator = self._roster.operators[task.target]
            found = profile(operator, operator.problem(blamed))
            if waiver := next((each for each in waivers if each.trigger.holds(found)), None):
                waiver.cases += 1
                failure.known, failure.cause = True, waiver.trigger.words
                failure.trigger = waiver.trigger if waiver.cases == 1 else None

    def _keep(self, member: Member, history: Sequence[Task]) -> None:
        failure, name = member.failure, member.failure.target
        self.results.failures.append(failure)
        if failure.group not in self.groups:
            before = itertools.takewhile(lambda task: task is not member.task, history)
            self.groups[failure.group] = Group(
                [x.case for x in before if x.target == member.task.target]
            )
        if len(members := self.groups[failure.group].members) < _MEMBERS_KEPT:
            members.append(member)
        if failure.known:
            return
        self._new[name] += 1
        self._timeouts[name] += failure.kind == "timeout"
        if self._roster.targets[member.task.target].restarts_slowly:
            self._slow_restarts[name] += failure.kind in ("out_of_bounds", "crash")
        if self._max_failures and name not in self._stopped:
            if self._timeouts[name] >= _MOST_TIMEOUTS:
                self.stop(name, f"{_MOST_TIMEOUTS} timeouts")
            elif self._slow_restarts[name] >= _MOST_SLOW_RESTARTS:
                self.stop(name, f"{_MOST_SLOW_RESTARTS} faults that each cost a new worker")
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
