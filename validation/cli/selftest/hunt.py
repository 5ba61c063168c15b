"""Runs the ordinary quick plan on each planted fault and each control."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from padcheck.validation.case.case import Case
from padcheck.validation.case.errors import Unavailable
from padcheck.validation.case.outcome import Outcome
from padcheck.validation.cli.selftest.catalogue import Plant
from padcheck.validation.cli.selftest.challenge import Challenge, Challenger
from padcheck.validation.generate.plan import Level
from padcheck.validation.report.results import Failure
from padcheck.validation.run.messages import Setup, Task
from padcheck.validation.run.scheduler import Budget, Shard
from padcheck.validation.run.session import Session, Settings
from padcheck.validation.run.tally import Tally
from padcheck.validation.targets.loading import Loaded

_HANG_SECONDS = 2.0


class Finding(NamedTuple):
    """`seconds` includes a worker's start. `trouble` says why the plant could not be judged."""

    plant: Plant
    kinds: Sequence[str] = ()
    cases: int = 0
    seconds: float = 0.0
    trouble: str = ""
    challenges: Sequence[Challenge] = ()

    @property
    def is_right(self) -> bool:
        if self.plant.kind:
            return self.plant.kind in self.kinds
        return self.cases > 0 and not self.kinds and not self.trouble


class Planted(NamedTuple):
    """The plants as a source of targets. Only a worker makes them, since some patch padcheck."""

    plants: tuple[Plant, ...]
    origin: str = "selftest"
    path: Path | None = None

    def load(self, used_files: Callable[[], list[str]]) -> list[Loaded]:
        from padcheck.validation.cli.selftest.targets import planted_target

        return [Loaded(planted_target(plant)) for plant in self.plants]


class _Hunter:
    """Watches the tally, and notes when the fault that is sought first shows."""

    plant: Plant
    first: tuple[int, float] | None = None

    def checked(self, tally: Tally) -> None:
        last = tally.results.failures[-1:]
        if last and not self.first and self.plant.kind in (last[0].kind, "flaky"):
            self.first = tally.done, time.monotonic()
            tally.stop(last[0].target, "its fault was found")

    def found(self, failure: Failure) -> None:
        pass

    def note(self, text: str) -> None:
        pass


def _challenges(session: Session, index: int, challenger: Challenger) -> Iterator[Challenge]:
    def run(case: Case) -> Outcome:
        return session.pool.one(Task(index, case.id, case))

    for failure in session.results.failures:
        if failure.trigger:
            yield challenger.challenge(failure.trigger, failure.kind, session.plan(index), run)


def _finding(
    session: Session, hunter: _Hunter, index: int, challenger: Challenger | None
) -> Finding:
    """Triggers are sought only if there is a `challenger` for them."""
    plant, began = hunter.plant, time.monotonic()
    session.select([index])
    session.pool.timeout = _HANG_SECONDS if plant.kind == "timeout" else session.settings.timeout
    session.check(session.plan_scheduler(Level.QUICK, Shard(), Budget()))
    cases, ended = hunter.first or (session.tally.done, time.monotonic())
    if plant.kind == "flaky" or (challenger and hunter.first):
        session.triage(seeks_triggers=bool(challenger))
    results = session.results
    if results.interrupted:
        raise KeyboardInterrupt
    results.judge()
    troubles = results.reasons if results.verdict == "incomplete" else []
    kinds = sorted({failure.kind for failure in results.failures})
    challenges = list(_challenges(session, index, challenger)) if challenger else []
    return Finding(plant, kinds, cases, ended - began, "; ".join(troubles), challenges)


def hunt(plants: Sequence[Plant], settings: Settings, triggers: bool) -> Iterator[Finding]:
    challenger = Challenger() if triggers else None
    for needed in dict.fromkeys(plant.device for plant in plants):
        share = tuple(plant for plant in plants if plant.device == needed)
        setup = Setup(needed or settings.setup.device, (Planted(share),))
        hunter, done, began = _Hunter(), 0, time.monotonic()
        try:
            with Session(
                "selftest", dataclasses.replace(settings, setup=setup, ops=()), hunter
            ) as session:
                start_seconds = time.monotonic() - began
                for done, plant in enumerate(share):
                    hunter.plant, hunter.first = plant, None
                    finding = _finding(session, hunter, done, challenger)
                    yield finding._replace(seconds=finding.seconds + start_seconds)
        except Unavailable as error:
            yield from (Finding(plant, trouble=str(error)) for plant in share[done:])
