"""Runs the ordinary quick plan on each planted fault and each control."""

from __future__ import annotations

import itertools
import pickle
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from padcheck.validation.errors import Unavailable
from padcheck.validation.generation.plan import Level, Plan
from padcheck.validation.running.messages import Setup, Task
from padcheck.validation.running.pool import Pool
from padcheck.validation.running.session import DEFAULT_MAX_FAILURES, DEFAULT_TIMEOUT, blank_results
from padcheck.validation.running.tally import Tally
from padcheck.validation.running.triage import Triage
from padcheck.validation.selftest.catalogue import Plant
from padcheck.validation.selftest.planted import InWorker

_HANG_SECONDS = 2.0


class Finding(NamedTuple):
    """`seconds` includes a worker's start. `trouble` says why the plant could not be judged."""

    plant: Plant
    kinds: Sequence[str] = ()
    cases: int = 0
    seconds: float = 0.0
    trouble: str = ""

    @property
    def is_right(self) -> bool:
        if self.plant.kind:
            return self.plant.kind in self.kinds
        return self.cases > 0 and not self.kinds and not self.trouble


def _hunt(pool: Pool, index: int, plant: Plant, seed: int, start_seconds: float) -> Finding:
    ready, began = pool.start(), time.monotonic()
    results = blank_results("selftest", ready.device, seed)
    tally = Tally(results, ready, [index], {}, DEFAULT_MAX_FAILURES)
    domain = ready.targets[index].domain
    plan = Plan(Level.QUICK, seed, ready.device.type == "simulator").cases(domain)
    pool.timeout = _HANG_SECONDS if plant.kind == "timeout" else DEFAULT_TIMEOUT
    over: list[float] = []
    tasks = itertools.takewhile(lambda _: not over, (Task(index, *each) for each in plan))
    for task, outcome, worker in pool.run(tasks, wanted=lambda task: not over):
        if not over:
            tally.add(task, outcome, worker.history)
            if tally.is_over or (outcome.kind and plant.kind in (outcome.kind, "flaky")):
                over.append(time.monotonic())
    if plant.kind == "flaky":
        for group in tally.groups.values():
            Triage(pool, group, domain, seconds=1).investigate()
    seconds = (over[0] if over else time.monotonic()) - began + start_seconds
    skips = "; ".join(skip.reason for skip in results.subjects[0].skips if not skip.declared)
    return Finding(plant, sorted({f.kind for f in results.failures}), tally.done, seconds, skips)


def hunt(plants: Sequence[Plant], device: str | None, seed: int, jobs: int) -> Iterator[Finding]:
    for needed in dict.fromkeys(plant.device for plant in plants):
        share = [plant for plant in plants if plant.device == needed]
        targets = tuple(pickle.dumps(InWorker(plant)) for plant in share)
        with Pool(Setup(needed or device, targets), jobs, DEFAULT_TIMEOUT) as pool:
            done, began = 0, time.monotonic()
            try:
                pool.start()
                start_seconds = time.monotonic() - began
                for done, plant in enumerate(share):
                    yield _hunt(pool, done, plant, seed, start_seconds)
            except Unavailable as error:
                yield from (Finding(plant, trouble=str(error)) for plant in share[done:])
