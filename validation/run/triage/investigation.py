"""Finds out whether a failure comes back, what it needs to, how small it can be, and when."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from padcheck.validation.case.case import Case
from padcheck.validation.case.conditions import Trigger
from padcheck.validation.case.outcome import ON_REPEAT, Effort, Kind, Outcome
from padcheck.validation.generate.plan import Plan
from padcheck.validation.generate.profile import profile
from padcheck.validation.report.results import Failure, Original
from padcheck.validation.run.messages import Task
from padcheck.validation.run.pool import Pool
from padcheck.validation.run.simulation import fits_simulator
from padcheck.validation.run.tally import Group, Member
from padcheck.validation.run.triage.clock import Deadline
from padcheck.validation.run.triage.shrink import shrink
from padcheck.validation.run.triage.trials import COSTLY_KINDS, LARGE_ELEMENTS, Trials
from padcheck.validation.run.triage.triggers import (
    FULL_PROOF,
    LARGE_PROOF,
    SHORT_PROOF,
    SIMULATED_PROOF,
    TriggerSearch,
)

_REPEATS = 8
# Small cases take milliseconds. What a hang shrinks to is confirmed with the real timeout.
_PATIENCE_SECONDS = 0.5
_FALLBACKS = 3
_WITNESSES = 2
_MAX_CAUSES, _MAX_UNEXPLAINED = 6, 1
_MAX_MARKED_FLAKY = 40
_MAX_RECALLED, _MAX_PLANNED_RECALLED = 200, 4000
_COSTLY_SEARCH = 2


class Allowance(NamedTuple):
    """Seconds for each cause. After `end`, no trigger is sought and no further cause."""

    shrinking: float
    trigger: float
    end: float


class Investigation:
    """Works on one group of failures, with a pool of one worker. `passes` has the cases that
    passed on the device, and under True those that passed in the simulator."""

    def __init__(
        self,
        pool: Pool,
        group: Group,
        plan: Plan,
        passes: Mapping[bool, Sequence[Case]],
        simulates: bool = False,
    ) -> None:
        self._pool, self._group, self._plan = pool, group, plan
        self._passes, self._simulates = passes, simulates
        # What the first look has shrunk the first failure to.
        self._glimpsed: Case | None = None
        # How the failure in hand is run again.
        self._task = group.members[0].task
        self._first = group.members[0]
        self._target, self._kind = self._first.task.target, self._first.failure.kind
        self._is_on_repeat = ON_REPEAT in self._first.failure.message
        self._triggers: list[Trigger] = []
        # The cases that shrinking tried, by whether they failed.
        self._shrunk_through: dict[bool, list[Case]] = {True: [], False: []}
        self._is_warm = False

    @property
    def _passed(self) -> Sequence[Case]:
        """Most passes were never put to a second call, and so say nothing of a fault in that."""
        return () if self._is_on_repeat else self._passes[self._task.simulated]

    def _one(self, case: Case, effort: Effort, patience: float | None = None) -> Outcome:
        waived, simulated = self._task.waived, self._task.simulated
        if self._is_on_repeat:  # which only a careful run always makes
            effort = max(effort, Effort.CAREFUL)
        task = Task(self._target, case.id, case, effort, patience)
        # The failure has shown on plain memory too, which saves asking that of every case.
        is_plain = self._kind in self._pool.start().targets[self._target].memory_may_cause
        return self._pool.one(
            task._replace(waived=waived, simulated=simulated, plain_memory=is_plain)
        )

    def _run(self, case: Case, effort: Effort = Effort.QUICK, is_brief: bool = False) -> Outcome:
        is_hang = self._kind == "timeout"
        if is_hang and self._passed and not self._is_warm:
            # A worker's first call is allowed long enough to compile, so let a pass be that call.
            self._one(next((x for x in self._passed if x.elements), self._passed[0]), Effort.QUICK)
        patience = min(self._pool.timeout, _PATIENCE_SECONDS) if is_hang and is_brief else None
        outcome = self._one(case, effort, patience)
        self._is_warm = outcome.status != "failed"
        return outcome

    def _fresh(self, case: Case, times: int = 1, effort: Effort = Effort.QUICK) -> list[Outcome]:
        self._pool.restart()
        self._is_warm = False
        return [self._run(case, effort) for _ in range(times)]

    def _steady(self, case: Case, effort: Effort = Effort.QUICK) -> Outcome | None:
        """The failure, if a fresh worker shows it every time or at least in the same way twice."""
        times = 1 if len(case.after) > _REPEATS else COSTLY_KINDS.get(self._kind, _REPEATS)
        outcomes = self._fresh(case, times, effort)
        kinds = [outcome.kind for outcome in outcomes]
        if all(kinds) or (kinds[0] and kinds == [each.kind for each in self._fresh(case, times)]):
            return outcomes[0]
        return None

    def first_look(self, seconds: float) -> Failure | None:
        """The first failure, shrunk at once in the workers as they are. Nothing is proved of it."""
        case = self._task.case
        if self._kind in ("timeout", "build_error") or case.after:
            return None
        case = self._shrunk(case, self._kind, seconds)[-1].changed(name="")
        outcome = self._run(case, Effort.THOROUGH)
        if outcome.kind != self._kind:
            return None
        self._glimpsed = case
        failure = replace(self._first.failure, id=case.id, case=case.to_raw())
        failure.take(self._corroborated(outcome, case, self._group.members))
        return failure

    def explain_only(self) -> None:
        member = min(self._group.members, key=Member.size)
        self._task = member.task
        if self._kind not in COSTLY_KINDS:
            member.failure.evidence = self._run(member.task.case, Effort.THOROUGH).evidence
        member.failure.distinct = True
        triggers = (each.failure.trigger for each in self._group.members)
        member.failure.trigger = next(filter(None, triggers), None)

    def investigate(self, allowance: Allowance) -> None:
        """Rewrites the group's failures in place: one is made distinct for each cause."""
        left, self._allowance = sorted(self._group.members, key=Member.size), allowance
        unexplained: list[Member] = []
        while left and len(self._triggers) < _MAX_CAUSES:
            suspects = [left[0], *(x for x in left[1:] if x is self._first)]
            found = self._from_first_look(left) or self._from_scratch(suspects, left)
            if found is None:
                if not unexplained:
                    self._mark_flaky(suspects, left)
                return
            member, case, outcome = found
            self._record(member, case, outcome)  # now, in case what follows is interrupted
            sought: Trigger | str = "it failed in another way when it ran again"
            sought = self._trigger(case, left) if outcome.kind == self._kind else sought
            trigger = sought if isinstance(sought, Trigger) else None
            member.failure.no_trigger = "" if trigger else str(sought)
            left = [each for each in left if each is not member]
            if trigger:
                self._triggers.append(trigger)
                member.failure.trigger = trigger
                for each in member, *(x for x in left if self._is_inside([trigger], x.task.case)):
                    each.failure.cause = trigger.words
                left = [each for each in left if not each.failure.cause]
            else:  # it must not hide a fault that has a trigger, so try the failure least like it
                member.failure.distinct = not unexplained
                unexplained.append(member)
                left.sort(key=lambda each: self._likeness(each, unexplained))
            if len(unexplained) > _MAX_UNEXPLAINED or time.monotonic() > self._allowance.end:
                return
            if not trigger and (self._kind in COSTLY_KINDS or case.after or self._fails_always):
                return

    def _from_first_look(self, left: Sequence[Member]) -> tuple[Member, Case, Outcome] | None:
        case, self._glimpsed = self._glimpsed, None
        # In the simulator a bad read may show in a smaller case.
        if case is None or (self._kind == "out_of_bounds" and self._simulates):
            return None
        outcome = self._steady(case, Effort.THOROUGH)
        if outcome is None or outcome.kind != self._kind:
            return None
        return self._first, case, self._corroborated(outcome, case, left)

    def _from_scratch(
        self, suspects: Sequence[Member], left: Sequence[Member]
    ) -> tuple[Member, Case, Outcome] | None:
        for member, case, outcome in self._steady_cases(suspects):
            return member, *self._smallest(case, outcome, left)
        return None

    def _likeness(self, member: Member, others: Sequence[Member]) -> int:
        def traits(case: Case) -> set[object]:
            mode = self._plan.operator.mode_of(case)
            return {case.dtype, case.type.itemsize, mode, f"rank {len(case.shapes[0])}"}

        return sum(len(traits(member.task.case) & traits(each.task.case)) for each in others)

    @property
    def _fails_always(self) -> bool:
        return len(self._passed) < len(self._group.members) // 4

    def _is_inside(self, triggers: Sequence[Trigger], case: Case) -> bool:
        if case.expect == "reject" or not triggers:
            return False
        found = [profile(self._plan.resolve(x)) for x in (*case.after, case) if x.op == case.op]
        return any(trigger.holds(each) for trigger in triggers for each in found)

    def _steady_cases(self, members: Sequence[Member]) -> Iterator[tuple[Member, Case, Outcome]]:
        for member in members:
            self._task = member.task
            # A guard page shows only some bad reads, and the simulator all. Only there do the
            # cases that pass tell where the fault ends.
            case = member.task.case.changed(after=())
            if self._kind == "out_of_bounds" and self._simulates and fits_simulator(case):
                self._task = member.task._replace(simulated=True)
                if self._fresh(case)[0].kind != self._kind:
                    self._task = member.task
            for case in self._reproductions(member):
                if outcome := self._steady(case):
                    yield member, case, outcome

    def _reproductions(self, member: Member) -> Iterator[Case]:
        case = member.task.case
        yield case.changed(after=())
        if case.after:
            yield from case.after[:2]
            yield case
        if member is self._first and (found := self._with_history(case)):
            yield found

    def _with_history(self, case: Case) -> Case | None:
        """The case after as few of the calls that came before it as still make it fail."""

        def after(earlier: Sequence[Case]) -> Case:
            return case.changed(after=tuple(earlier))

        def fails(earlier: Sequence[Case]) -> bool:
            return self._fresh(after(earlier))[0].kind == self._kind

        calls = [
            step.changed(after=())
            for earlier in (*self._group.history, case)
            for step in (*earlier.after, earlier)
        ][:-1]
        alike = [call for call in calls if call.shapes == case.shapes]
        guesses = {len(guess): guess for guess in (calls[-1:], calls[-_REPEATS:], calls)}
        needed = next(filter(fails, filter(None, [alike, *guesses.values()])), None)
        if needed is None:
            return None
        deadline, pieces = time.monotonic() + 2 * self._allowance.shrinking, 2
        while pieces <= len(needed) and time.monotonic() < deadline:
            step = -(-len(needed) // pieces)
            rests = (needed[:at] + needed[at + step :] for at in range(0, len(needed), step))
            shorter = next((r for r in rests if time.monotonic() < deadline and fails(r)), None)
            needed, pieces = (shorter, max(pieces - 1, 2)) if shorter else (needed, pieces * 2)
        return after(needed)

    def _shrunk(self, case: Case, kind: Kind | None, seconds: float) -> list[Case]:
        def fails(smaller: Case) -> bool:
            """It must not slip into a cause that has been found already."""
            if self._is_inside(self._triggers, smaller):
                return False
            ended = self._run(smaller, is_brief=True)
            if ended.kind == self._kind or ended.status == "passed":
                self._shrunk_through[ended.kind == self._kind].append(smaller)
            return ended.kind == kind and (ON_REPEAT in ended.message) <= self._is_on_repeat

        if self._is_on_repeat:  # the other data may be all that it takes
            other = case.on_other_data(bool(self._plan.domain.ulps))
            (alone,) = self._fresh(other)
            if alone.kind == kind and ON_REPEAT not in alone.message:
                case, self._is_on_repeat = other, False
        return shrink(self._plan.resolve(case), fails, Deadline(seconds))

    def _smallest(
        self, case: Case, outcome: Outcome, left: Sequence[Member]
    ) -> tuple[Case, Outcome]:
        kind = outcome.kind
        chain = self._shrunk(case, kind, self._allowance.shrinking * (len(case.after) <= _REPEATS))
        # The worker had seen other cases, so a smaller case must prove itself in a fresh one.
        effort = Effort.QUICK if kind in ("timeout", "build_error") else Effort.THOROUGH
        for smaller in [*chain[:0:-1][:_FALLBACKS], *([case] if effort else [])]:
            (again,) = self._fresh(smaller, effort=effort)
            if again.kind == kind:
                return smaller, self._corroborated(again, smaller, left)
        return case, outcome

    def _corroborated(self, outcome: Outcome, case: Case, members: Sequence[Member]) -> Outcome:
        """A tiny case fits many patterns by chance. Keep those that larger failures show too."""
        if not outcome.evidence or not outcome.evidence.patterns or case.after:
            return outcome
        mode_of, patterns = self._plan.operator.mode_of, outcome.evidence.patterns
        others = [member.task.case for member in members[:40] if not member.task.case.after]
        alike = [x for x in others if mode_of(x) == mode_of(case) and x.elements < 1 << 17]
        for witness in alike[-_WITNESSES:]:
            if evidence := self._run(witness, Effort.THOROUGH).evidence:
                patterns = [pattern for pattern in patterns if pattern in evidence.patterns]
        return replace(outcome, evidence=replace(outcome.evidence, patterns=patterns))

    def _record(self, member: Member, case: Case, outcome: Outcome) -> None:
        failure = member.failure
        assert outcome.kind is not None
        original = Original(failure.id, failure.kind, failure.case, failure.simulated)
        if (case.id, outcome.kind) != (failure.id, failure.kind):
            failure.shrunk_from, case = original, case.changed(name="")
        failure.simulated = self._task.simulated
        failure.id, failure.case, failure.kind = case.id, case.to_raw(), outcome.kind
        failure.take(outcome)
        failure.distinct = True

    def _trigger(self, case: Case, left: Sequence[Member]) -> Trigger | str:
        """The trigger, or why there is none."""
        is_large = case.elements > LARGE_ELEMENTS
        is_costly = self._kind in COSTLY_KINDS
        seconds = self._allowance.trigger * (_COSTLY_SEARCH if is_costly or is_large else 1)
        deadline = Deadline(seconds, self._allowance.end)
        if case.after or case.expect == "reject":
            return "it needs the calls before it" if case.after else "the call is an invalid one"
        if deadline.is_past():
            return "there was no time for a search; see --trigger-time and --time"
        proof = SHORT_PROOF if is_costly else LARGE_PROOF if is_large else FULL_PROOF
        plan = dataclasses.replace(
            self._plan, simulated=self._plan.simulated or self._task.simulated
        )
        if plan.simulated and self._kind not in ("timeout", "crash"):
            proof = SIMULATED_PROOF
        run = partial(self._run, is_brief=True)
        trials = Trials(self._plan, self._kind, run, self._triggers)
        alike = [x.task.case for x in left if x.task.simulated == self._task.simulated]
        failed, passed = [*self._shrunk_through[True], *alike], self._shrunk_through[False]
        search = TriggerSearch(plan, trials, case, proof, (passed, self._passed))
        recalled = [*passed[-_MAX_RECALLED:], *self._passed[:_MAX_PLANNED_RECALLED]]
        return search.find(failed, recalled, deadline)

    def _mark_flaky(self, proven: Sequence[Member], left: Sequence[Member]) -> None:
        deadline = time.monotonic() + self._allowance.shrinking
        times = COSTLY_KINDS.get(self._kind, _REPEATS)

        def comes_back(task: Task) -> bool:
            self._task, case = task, task.case
            return time.monotonic() > deadline or all(self._run(case).kind for _ in range(times))

        doubted = [x for x in left[:_MAX_MARKED_FLAKY] if all(x is not each for each in proven)]
        for member in [*proven, *(each for each in doubted if not comes_back(each.task))]:
            failure = member.failure
            failure.message = f"{failure.kind} that did not come back reliably: {failure.message}"
            failure.kind = "flaky"
        proven[0].failure.distinct = True
