"""Tells a device that has died from a kernel that crashes, so that no journal blames the kernel."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from padcheck.validation.case.errors import Unavailable
from padcheck.validation.run.messages import Task
from padcheck.validation.run.pool import Pool
from padcheck.validation.run.process import Result

_DEATHS = ("crash", "timeout")
_DEATHS_BEFORE_PROBE = 4
_DEATHS_WITHOUT_A_PASS = 20


def while_answering(pool: Pool, stream: Iterable[Result]) -> Iterator[Result]:
    """Hold back crashes and hangs until something shows that the device is still there."""
    held: list[Result] = []
    last_pass: Task | None = None
    deaths = 0
    for result in stream:
        if result.task.simulated:
            yield result
            continue
        held.append(result)
        if result.outcome.kind in _DEATHS:
            deaths += 1
            if last_pass and len(held) < _DEATHS_BEFORE_PROBE:
                continue
            if last_pass and _dies_alone(pool, last_pass):
                raise Unavailable(
                    "the device stopped answering: a case that had passed now ends in"
                    f" {result.outcome.kind} too ({result.outcome.message})"
                )
        elif result.outcome.status == "passed" and result.task.case.elements:
            last_pass = result.task
        yield from held
        held = []
        if deaths >= _DEATHS_WITHOUT_A_PASS and not last_pass:
            raise Unavailable(f"the run was stopped after {deaths} crashes or hangs and no pass")
    if held and last_pass and _dies_alone(pool, last_pass):
        raise Unavailable("the device stopped answering during the last cases")
    yield from held


def _dies_alone(pool: Pool, task: Task) -> bool:
    with Pool(pool.setup, 1, pool.timeout) as fresh:
        try:
            return fresh.one(task._replace(until=math.inf)).kind in _DEATHS
        except Unavailable:
            return True
