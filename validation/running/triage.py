"""Finds out whether a failure comes back, what it needs to, and how small it can be made."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from padcheck.validation.cases.case import Case
from padcheck.validation.checking.outcome import Kind, Outcome
from padcheck.validation.generation.domain import Domain
from padcheck.validation.reports.results import Original
from padcheck.validation.running.messages import Task
from padcheck.validation.running.pool import Pool
from padcheck.validation.running.shrink import shrink
from padcheck.validation.running.tally import Group, Member

_REPEATS = 8
# Each of these costs a worker or a whole timeout, so they are repeated less.
_COSTLY: dict[Kind, int] = {"timeout": 1, "crash": 2, "out_of_bounds": 2, "build_error": 1}
# Small cases take milliseconds. What a hang shrinks to is confirmed with the real timeout.
_PATIENCE_SECONDS = 0.5
_FALLBACKS = 3
_WITNESSES = 2


class Triage:
    """Works on one group of failures with a pool of one worker, for about `seconds`."""

    def __init__(self, pool: Pool, group: Group, domain: Domain, seconds: float) -> None:
        self._pool, self._group, self._domain, self._seconds = pool, group, domain, seconds
        self._target, self._kind = group.first.task.target, group.first.failure.kind

    def _run(self, case: Case, thorough: bool = False) -> Outcome:
        return self._pool.one(Task(self._target, case.id, case), thorough)

    def _fresh(self, case: Case, times: int = 1) -> list[Outcome]:
        self._pool.restart()
        return [self._run(case) for _ in range(times)]

    def _steady(self, case: Case) -> Outcome | None:
        """The failure, if a fresh worker shows it every time or at least in the same way twice."""
        times = 1 if len(case.after) > _REPEATS else _COSTLY.get(self._kind, _REPEATS)
        outcomes = self._fresh(case, times)
        kinds = [outcome.kind for outcome in outcomes]
        if all(kinds) or (kinds[0] and kinds == [each.kind for each in self._fresh(case, times)]):
            return outcomes[0]
        return None

    def explain_only(self) -> None:
        member = self._group.smallest[0]
        if self._kind not in _COSTLY:
            member.failure.evidence = self._run(member.task.case, thorough=True).evidence
        member.failure.distinct = True

    def investigate(self) -> None:
        """Rewrites the group's failures in place."""
        smallest, first = self._group.smallest[0], self._group.first
        for member in [smallest] if smallest is first else [smallest, first]:
            for case in self._reproductions(member):
                if outcome := self._steady(case):
                    self._shrink(member, case, outcome)
                    return
        self._mark_flaky(smallest, first)

    def _reproductions(self, member: Member) -> Iterator[Case]:
        case = member.task.case
        yield case.changed(after=())
        if case.after:
            yield from case.after[:2]
            yield case
        if member is self._group.first and (found := self._with_history(case)):
            yield found

    def _with_history(self, case: Case) -> Case | None:
        """The case after as few of the calls that came before it as still make it fail."""

        def after(earlier: Sequence[Case]) -> Case:
            return case.changed(after=tuple(earlier))

        def fails(earlier: Sequence[Case]) -> bool:
            return self._fresh(after(earlier))[0].kind == self._kind

        calls = [
            step.changed(after=())
            for earlier in (*(task.case for task in self._group.history), case)
            for step in (*earlier.after, earlier)
        ][:-1]
        alike = [call for call in calls if call.shapes == case.shapes]
        guesses = {len(guess): guess for guess in (calls[-1:], calls[-_REPEATS:], calls) if guess}
        needed = next(filter(fails, [alike] * bool(alike) + list(guesses.values())), None)
        if needed is None:
            return None
        deadline, pieces = time.monotonic() + 2 * self._seconds, 2
        while pieces <= len(needed) and time.monotonic() < deadline:
            step = -(-len(needed) // pieces)
            rests = (needed[:at] + needed[at + step :] for at in range(0, len(needed), step))
            shorter = next((r for r in rests if time.monotonic() < deadline and fails(r)), None)
            needed, pieces = (shorter, max(pieces - 1, 2)) if shorter else (needed, pieces * 2)
        return after(needed)

    def _shrink(self, member: Member, case: Case, outcome: Outcome) -> None:
        kind, timeout = outcome.kind, self._pool.timeout
        assert kind is not None
        self._pool.timeout = min(timeout, _PATIENCE_SECONDS) if kind == "timeout" else timeout
        deadline = time.monotonic() + self._seconds * (len(case.after) <= _REPEATS)
        try:
            chain = shrink(case, self._domain, lambda each: self._run(each).kind == kind, deadline)
        finally:
            self._pool.timeout = timeout
        # The worker had seen other cases, so a smaller case must prove itself in a fresh one.
        for smaller in chain[:0:-1][:_FALLBACKS]:
            if (again := self._fresh(smaller)[0]).kind == kind:
                case, outcome = smaller, again
                break
        if kind not in ("timeout", "build_error"):
            self._pool.restart()
            detailed = self._run(case, thorough=True)
            outcome = self._corroborated(detailed, case) if detailed.kind == kind else outcome
        failure = member.failure
        if (case.id, kind) != (failure.id, failure.kind):
            failure.shrunk_from = Original(failure.id, failure.kind, failure.case)
        note = failure.message.partition(" (the baseline has ")
        failure.id, failure.case, failure.kind = case.id, case.to_raw(), kind
        failure.message = outcome.message + "".join(note[1:])
        failure.evidence, failure.log, failure.distinct = outcome.evidence, outcome.log, True

    def _corroborated(self, outcome: Outcome, case: Case) -> Outcome:
        """A tiny case fits many patterns by chance. Keep those that larger failures show too."""
        if not outcome.evidence or not outcome.evidence.patterns:
            return outcome
        others = [member.task.case for member in self._group.smallest]
        alike = [each for each in others if each.mode_name == case.mode_name and not each.after]
        patterns = outcome.evidence.patterns
        for witness in [each for each in alike if each.elements < 1 << 17][-_WITNESSES:]:
            if evidence := self._run(witness, thorough=True).evidence:
                patterns = [pattern for pattern in patterns if pattern in evidence.patterns]
        return replace(outcome, evidence=replace(outcome.evidence, patterns=patterns))

    def _mark_flaky(self, *proven: Member) -> None:
        deadline = time.monotonic() + self._seconds
        times = _COSTLY.get(self._kind, _REPEATS)
        for member in [*proven, *self._group.smallest]:
            failure, case = member.failure, member.task.case
            if failure.kind != "flaky" and (
                any(member is each for each in proven)
                or (
                    time.monotonic() < deadline
                    and not all(self._run(case).kind for _ in range(times))
                )
            ):
                failure.message = (
                    f"{failure.kind} that did not come back reliably: {failure.message}"
                )
                failure.kind = "flaky"
        proven[0].failure.distinct = True
