"""Runs the ordinary quick plan on each planted fault and each control."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from padcheck.validation.errors import Unavailable
from padcheck.validation.generation.plan import Level
from padcheck.validation.running.messages import Setup
from padcheck.validation.running.tally import Tally
from padcheck.validation.selftest.catalogue import Plant
from padcheck.validation.sessions.feeds import Budget, Shard
from padcheck.validation.sessions.session import Session, Settings
from padcheck.validation.targets.loading import Loaded

_HANG_SECONDS = 2.0


class Finding(NamedTuple):
    """`seconds` includes a worker's start. `trouble` says why the plant could not be judged."""

    plant: Plant
    kinds: Sequence[str] = ()
    cases: int = 0
    seconds: float = 0.0
    trouble: str = ""
    trigger: str = ""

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
        from padcheck.validation.selftest.targets import planted_target

        return [Loaded(planted_target(plant)) for plant in self.plants]


class _Hunter:
    """Watches the tally, and notes when the fault that is sought first shows."""

    plant: Plant
    found: tuple[int, float] | None = None

    def checked(self, tally: Tally) -> None:
        last = tally.results.failures[-1:]
        if last and not self.found and self.plant.kind in (last[0].kind, "flaky"):
            self.found = tally.done, time.monotonic()
            tally.stop(last[0].target, "its fault was found")

    def note(self, text: str) -> None:
        pass


def _finding(session: Session, hunter: _Hunter, index: int, triggers: bool) -> Finding:
    plant, began = hunter.plant, time.monotonic()
    session.select([index])
    session.pool.timeout = _HANG_SECONDS if plant.kind == "timeout" else session.settings.timeout
    session.check(session.plan_feed(Level.QUICK, Shard(), Budget()))
    cases, ended = hunter.found or (session.tally.done, time.monotonic())
    if plant.kind == "flaky" or (triggers and hunter.found):
        session.triage(seeks_triggers=triggers)
    results = session.results
    if results.interrupted:
        raise KeyboardInterrupt
    results.judge()
    troubles = results.reasons if results.verdict == "incomplete" else []
    kinds = sorted({failure.kind for failure in results.failures})
    causes = {
        each.cause: None for each in results.failures if each.cause and each.kind == plant.kind
    }
    return Finding(plant, kinds, cases, ended - began, "; ".join(troubles), " | ".join(causes))


def hunt(plants: Sequence[Plant], settings: Settings, triggers: bool) -> Iterator[Finding]:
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
                    hunter.plant, hunter.found = plant, None
                    finding = _finding(session, hunter, done, triggers)
                    yield finding._replace(seconds=finding.seconds + start_seconds)
        except Unavailable as error:
            yield from (Finding(plant, trouble=str(error)) for plant in share[done:])
