"""Counts outcomes into results, against a baseline, and says when a target has failed enough."""

import itertools
import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from padcheck.validation.case.case import Case
from padcheck.validation.case.conditions import Trigger
from padcheck.validation.case.outcome import Outcome
from padcheck.validation.generate.profile import profile
from padcheck.validation.report.baseline import Baseline, Checked
from padcheck.validation.report.results import (
    Cell,
    Counts,
    Failure,
    Results,
    Simulation,
    Skip,
    Subject,
    UnexpectedPass,
    Waiver,
)
from padcheck.validation.run.messages import Task
from padcheck.validation.run.pool import LoadedTargets
from padcheck.validation.run.simulation import simulator_has_judged

_MAX_TIMEOUTS = 3
_MAX_SLOW_RESTARTS = 3
_MEMBERS_KEPT = 50_000
_MAX_SKIPS = 20
# The simulator is given up for a type after so many cases that it could not judge, and for a
# target after three times as many.
_MAX_UNJUDGED = 2
_MAX_SKIP_REASONS, _MAX_REFUSALS = 50, 8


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


class Passes(Sequence[Case]):
    """Pickled, since a long run has hundreds of thousands."""

    def __init__(self) -> None:
        self._pickled: list[bytes] = []

    def add(self, case: Case) -> None:
        self._pickled.append(pickle.dumps(case))

    def __len__(self) -> int:
        return len(self._pickled)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(map(pickle.loads, self._pickled[index]))
        return pickle.loads(self._pickled[index])


class Tally:
    """`max_failures` of 0 is no limit, on timeouts either. `passed` has each target's passes, on
    the device and in the simulator, for triage to set against its failures."""

    def __init__(
        self,
        results: Results,
        loaded: LoadedTargets,
        selected: Sequence[int],
        baseline: Baseline,
        max_failures: int,
        simulates: bool = False,
    ) -> None:
        self.results, self._loaded, self.simulates = results, loaded, simulates
        self._baseline, self._max_failures = baseline, max_failures
        self.subjects: dict[int, Subject] = {}
        for index in selected:
            info = loaded.targets[index]
            left_out = info.domain.left_out(loaded.operators[index].whole)
            variants = dict.fromkeys(info.variants, 0)
            self.subjects[index] = Subject(
                info.name,
                info.domain.op,
                left_out,
                variants=variants,
                checks=info.checks,
                tolerances=dict.fromkeys(info.tolerances, 0),
            )
            subject = self.subjects[index]
            subject.domain, subject.named = info.domain.in_words(), list(info.domain.named)
            subject.family, subject.launches = info.family, 0 if info.has_triton else None
            if info.where is not None:
                subject.domain.append(f"only the cases that where={info.where} accepts")
            if info.can_be_simulated:
                reason = "" if simulates else "the simulator was turned off"
                self.subjects[index].simulator = Simulation(reason=reason)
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
        self.passed: dict[tuple[int, bool], Passes] = defaultdict(Passes)
        self._skips: Counter[str] = Counter()
        self._unjudged: Counter[tuple[int, str]] = Counter()
        # The cases of earlier baselines that the run is to check, and those that it has.
        self.listed: set[tuple[str, str]] = set()
        self.checked: set[Checked] = set()
        self.done = 0

    def wants(self, task: Task) -> bool:
        if task.simulated and not self._simulator_can_judge(task):
            self._in_simulator(task).skipped += 1
            return False
        return self.is_running(task.target)

    def _simulator_can_judge(self, task: Task) -> bool:
        of_type, of_target = (self._unjudged[task.target, x] for x in (task.case.dtype, ""))
        return of_type < _MAX_UNJUDGED and of_target < 3 * _MAX_UNJUDGED

    def _in_simulator(self, task: Task) -> Simulation:
        simulation = self.subjects[task.target].simulator
        assert simulation is not None
        return simulation

    def _unjudged_by_simulator(self, task: Task, outcome: Outcome) -> None:
        simulation = self._in_simulator(task)
        simulation.skipped += 1
        kind = f"{outcome.kind} in the simulator: " if outcome.kind else ""
        simulation.reason = simulation.reason or kind + (outcome.message or "the target drops it")
        self._unjudged[task.target, task.case.dtype] += 1
        self._unjudged[task.target, ""] += 3 if outcome.kind == "timeout" else not simulation.passed

    def is_running(self, target: int) -> bool:
        return self._loaded.targets[target].name not in self._stopped

    @property
    def is_over(self) -> bool:
        return bool(self._stopped) and not any(map(self.is_running, self.subjects))

    @property
    def has_new_failures(self) -> bool:
        return bool(self._new)

    def add(self, task: Task, outcome: Outcome, history: Sequence[Task] = ()) -> Failure | None:
        """Returns the failure that it records, if any."""
        subject, case = self.subjects[task.target], task.case
        has_verdict = outcome.status in ("passed", "failed")
        if task.simulated and not simulator_has_judged(outcome):
            self._unjudged_by_simulator(task, outcome)
            return None
        if outcome.status == "dropped":
            subject.dropped += 1
            subject.dropped_types[case.dtype] = subject.dropped_types.get(case.dtype, 0) + 1
            if reason := re.sub(r"\b\d+\b", "N", outcome.message.partition("\n")[0]):
                is_listed = reason in subject.refusals or len(subject.refusals) < _MAX_REFUSALS
                reason = reason if is_listed else "other reasons"
                subject.refusals[reason] = subject.refusals.get(reason, 0) + 1
            return None
        if has_verdict and (subject.target, task.id) in self.listed:
            self.checked.add((subject.target, task.id, task.simulated))
        blamed = case if outcome.step is None else case.after[outcome.step]
        counts = self._counts(task, blamed)
        if outcome.is_launched and not task.is_follow_up:
            subject.launches = (subject.launches or 0) + 1
        if outcome.status == "passed":
            # A case that passes there with its failure waived has not passed in the simulator.
            counts.passed += not (task.simulated and task.waived)
            self._pass(subject, task, outcome)
        elif outcome.kind:
            failure = Failure(subject.target, subject.op, task.id, outcome.kind, "", case.to_raw())
            failure.simulated = task.simulated
            failure.take(outcome)
            self._compare_with_baseline(failure, task, blamed, outcome)
            counts.failed += 1
            counts.known += failure.known
            self._keep(Member(task, failure), history)
            return failure
        else:
            counts.skipped += 1
            _skip(subject, task, outcome)
            self._skips[subject.target] += outcome.status == "skipped"
            if self._max_failures and self._skips[subject.target] == _MAX_SKIPS:
                self.stop(subject.target, f"{_MAX_SKIPS} skips")
        return None

    def _counts(self, task: Task, blamed: Case) -> Counts:
        """Where a case is counted: once for the device, and once for the simulator."""
        if task.is_follow_up:
            return Counts()
        if task.simulated:
            return self._in_simulator(task)
        self.done += 1
        case = blamed if blamed.op == task.case.op else task.case
        mode = self._loaded.operators[task.target].mode_of(case)
        key = task.target, mode, blamed.dtype
        if key not in self._cells:
            self._cells[key] = Cell(mode=mode, dtype=blamed.dtype)
            self.subjects[task.target].cells.append(self._cells[key])
        return self._cells[key]

    def _pass(self, subject: Subject, task: Task, outcome: Outcome) -> None:
        known = self._baseline.cases.get((subject.target, task.id))
        is_simulator = self._loaded.targets[task.target].device.type == "simulator"
        for kind, simulated in known.kinds.items() if known else ():
            if kind not in task.waived and (simulated == task.simulated or is_simulator):
                case = task.case.to_json()
                surprise = UnexpectedPass(subject.target, subject.op, task.id, kind, case)
                self.results.unexpected_passes.append(surprise)
                break
        if task.case.expect == "pass" and not task.waived:
            self.passed[task.target, task.simulated].add(task.case)
        for words in () if task.is_follow_up else outcome.tolerated:
            subject.tolerances[words] = subject.tolerances.get(words, 0) + 1
        if task.is_follow_up or task.simulated:
            return
        subject.empty += outcome.is_empty
        for variant in outcome.variants:
            subject.variants[variant] = subject.variants.get(variant, 0) + 1
        if outcome.over_limits:
            subject.over_limits = sorted({*subject.over_limits, *outcome.over_limits})
        if outcome.caveat:
            subject.caveats[outcome.caveat] = subject.caveats.get(outcome.caveat, 0) + 1

    def _compare_with_baseline(
        self, failure: Failure, task: Task, blamed: Case, outcome: Outcome
    ) -> None:
        if known := self._baseline.cases.get((failure.target, task.id)):
            failure.known = failure.kind in known.kinds
            # Behind a listed failure, or beside the simulator's, a trigger may still waive it.
            if not (failure.known or task.waived or task.simulated or all(known.kinds.values())):
                failure.listed_as = next(iter(known.kinds))
                return
        key = failure.target, failure.op.lower(), failure.kind
        waivers = [x for x in self.results.waivers if (x.target, x.op.lower(), x.kind) == key]
        if waivers and blamed.expect == "pass" and blamed.op == failure.op:
            operator, info = self._loaded.operators[task.target], self._loaded.targets[task.target]
            found = outcome.profile if blamed is task.case else None
            found = found or profile(operator.resolve(blamed, info.domain))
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
        if self._loaded.targets[member.task.target].restarts_slowly:
            self._slow_restarts[name] += failure.kind in ("out_of_bounds", "crash")
        if self._max_failures and name not in self._stopped:
            if self._timeouts[name] >= _MAX_TIMEOUTS:
                self.stop(name, f"{_MAX_TIMEOUTS} timeouts")
            elif self._slow_restarts[name] >= _MAX_SLOW_RESTARTS:
                self.stop(name, f"{_MAX_SLOW_RESTARTS} faults that each cost a new worker")
            elif self._new[name] >= self._max_failures:
                self.stop(name, f"--max-failures {self._max_failures}")

    def stop(self, target: str, after: str) -> None:
        if target in self._stopped:
            return
        self._stopped.add(target)
        self.results.unfinished.append(f"{target} was stopped early, after {after}")


def _skip(subject: Subject, task: Task, outcome: Outcome) -> None:
    declared, reason = outcome.status == "limited", outcome.message
    if len(subject.skips) >= _MAX_SKIP_REASONS and not declared:
        reason = "other reasons"
    for skip in subject.skips:
        if skip.reason == reason:
            skip.count += 1
            return
    subject.skips.append(Skip(reason, declared, 1, task.case.to_raw()))
