"""One command's work: feeds tasks to workers, triages what failed, and ends with results."""

from __future__ import annotations

import contextlib
import math
import platform
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from typing import Protocol, Self

from msgspec.structs import replace

import padcheck
from padcheck.validation.cases.spelling import counted
from padcheck.validation.errors import BadInput, Unavailable, unknown
from padcheck.validation.generation.plan import Level, Plan, recipe_hash
from padcheck.validation.outcome import Outcome
from padcheck.validation.reports.baseline import Baseline, BaselineFile
from padcheck.validation.reports.results import PlanRecord, Results
from padcheck.validation.running.journal import Journal
from padcheck.validation.running.liveness import while_answering
from padcheck.validation.running.messages import Setup, Task
from padcheck.validation.running.pool import Pool
from padcheck.validation.running.tally import Tally
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.sessions.feeds import Budget, Feed, PlanFeed, Shard
from padcheck.validation.triage.investigation import Allowance, Investigation

DEFAULT_TIMEOUT = 10.0
DEFAULT_MAX_FAILURES = 20
DEFAULT_TRIGGER_SECONDS = 20.0
# For each cause, and for all of a run's together.
_SHRINK_SECONDS, _ALL_SHRINKING_SECONDS = 15.0, 90.0
# All searches for triggers together get the time of so many.
_TRIGGER_SEARCHES = 6
_SHRINK_SECONDS_AFTER_INTERRUPT = 2.0
# Where each failing step costs a worker that is slow to start, shrinking gets this many times
# as long, and workers start ahead of need in the jobs that triage leaves idle.
_SLOW_SHRINKING, _MOST_SPARES = 3, 7
# A huge case holds a source and an output of just over 4 Gi elements each.
_HUGE_CASE_ELEMENTS = 12 << 30
_PACKAGES = ("numpy", "ml_dtypes", "pyopencl", "hypothesis")


class Watcher(Protocol):
    def checked(self, tally: Tally) -> None: ...

    def note(self, text: str) -> None: ...


@dataclass(frozen=True)
class Settings:
    setup: Setup
    ops: Collection[str] = ()
    seed: int = 0
    jobs: int = 1
    timeout: float = DEFAULT_TIMEOUT
    max_failures: int = DEFAULT_MAX_FAILURES
    baseline: BaselineFile | None = None
    trigger_seconds: float = DEFAULT_TRIGGER_SECONDS


def blank_results(command: str, device: DeviceInfo, seed: int) -> Results:
    packages = {"padcheck": padcheck.__version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            packages[name] = metadata.version(name)
    started = datetime.now(UTC).isoformat(timespec="seconds")
    return Results(
        command=command, device=device, packages=packages, seed=seed, started=started, failures=[]
    )


class Session:
    """Entering starts a worker, and raises BadInput or Unavailable if that cannot be done."""

    def __init__(self, command: str, settings: Settings, watcher: Watcher) -> None:
        self.settings, self._command, self._watcher = settings, command, watcher
        self._began, self._end = time.monotonic(), math.inf
        self.pool = Pool(settings.setup, settings.jobs, settings.timeout)

    def __enter__(self) -> Self:
        try:
            self.roster = self.pool.start()
            self._require_distinct_names()
            self.select_operators(self.settings.ops)
        except BaseException:
            self.pool.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.pool.close()

    def _require_distinct_names(self) -> None:
        specs: dict[tuple[str, str], str] = {}
        for info in self.roster.targets:
            if (other := specs.setdefault((info.name, info.domain.op), info.spec)) != info.spec:
                raise BadInput(f"{other} and {info.spec} have the same name; rename one")

    def select_operators(self, ops: Collection[str]) -> None:
        """The targets of these operators; all of them for none."""
        wanted, known = (
            {op.lower() for op in ops},
            list(map(str.lower, self.roster.operators_by_name)),
        )
        if strangers := sorted(wanted.difference(known)):
            raise BadInput(unknown("operator", strangers[0], known))
        present = [info.domain.op.lower() for info in self.roster.targets]
        self.select([index for index, op in enumerate(present) if not wanted or op in wanted])
        self.results.unfinished += [f"no target is for {op}" for op in sorted(wanted - {*present})]

    def select(self, selected: list[int]) -> None:
        """Begin new results, for the targets with these numbers."""
        settings, roster = self.settings, self.roster
        self.selected = selected
        self.targets = [roster.targets[index] for index in selected]
        self.baseline = Baseline()
        if settings.baseline:
            subjects = {(info.name, info.domain.op) for info in self.targets}
            self.baseline = settings.baseline.for_subjects(subjects, roster.operators_by_name)
        self.results = blank_results(self._command, roster.device, settings.seed)
        checks = [
            f"on the host, not on the device: {x.checks}"
            if x.device.type == "host" != roster.device.type
            else x.checks
            for x in self.targets
        ]
        self.results.memory_check = " | ".join(dict.fromkeys(checks))
        self.tally = Tally(self.results, roster, selected, self.baseline, settings.max_failures)

    def plan(self, index: int, level: Level = Level.QUICK) -> Plan:
        info = self.roster.targets[index]
        plan = Plan(self.roster.operators[index], info.domain, level, self.settings.seed)
        kind = info.device.type
        return plan._replace(simulated=kind == "simulator", interpreted=kind == "interpreter")

    def _feed(self, level: Level, shard: Shard, budget: Budget, is_fuzzing: bool) -> PlanFeed:
        feed = PlanFeed(self.tally, budget, is_fuzzing)
        for index, info in zip(self.selected, self.targets, strict=True):
            stored = [
                known.case
                for (name, _), known in self.baseline.cases.items()
                if (name, known.case.op) == (info.name, info.domain.op)
            ]
            feed.add(index, self.plan(index, level), stored, shard)
        return feed

    def plan_feed(self, level: Level, shard: Shard, budget: Budget) -> PlanFeed:
        subjects = [
            (x.name, x.domain, x.checks, x.device.type == "simulator") for x in self.targets
        ]
        seed = self.settings.seed
        recipe = recipe_hash([level, seed, budget.cases, subjects])
        self.results.plan = PlanRecord(level.value, seed, recipe, *shard)
        if level is Level.HUGE and self.targets:
            itemsize = max(min(dtype.itemsize for dtype in x.domain.dtypes) for x in self.targets)
            fitting = self.roster.device.memory // (_HUGE_CASE_ELEMENTS * itemsize)
            self.pool.jobs = max(min(self.pool.jobs, fitting), 1)
        return self._feed(level, shard, budget, is_fuzzing=False)

    def fuzz_feed(self, seconds: float) -> PlanFeed:
        return self._feed(Level.QUICK, Shard(), Budget(seconds=seconds), is_fuzzing=True)

    def check(self, feed: Feed, journal: Journal | None = None) -> None:
        """Run the tasks. An interrupt or a lost device is recorded in the results, not raised."""
        tally, self._end = self.tally, feed.end

        def count(task: Task, outcome: Outcome, history: Sequence[Task], seconds: float) -> None:
            tally.add(task, outcome, history)
            feed.answered(task, outcome, seconds)
            self._watcher.checked(tally)

        def take() -> Task | None:
            while (task := feed.take()) and journal and (task.target, task.id) in journal.done:
                outcome = journal.done.pop((task.target, task.id))
                self.results.summary.resumed += outcome.status != "dropped"
                count(task, outcome, (), 0)
            return task

        stream = self.pool.run(take, tally.wants, feed.work_ahead)
        try:
            try:
                for result in while_answering(self.pool, stream) if journal else stream:
                    if tally.wants(result.task):
                        # A skip is not kept, so that --resume tries it again.
                        if journal and result.outcome.status != "skipped":
                            journal.add(result.task, result.outcome)
                        count(*result)
                    if tally.is_over:
                        break
            finally:
                stream.close()
                if journal:
                    journal.flush()
            feed.close()
            if self.results.plan:
                self.results.plan = replace(self.results.plan, digest=feed.digest)
        except KeyboardInterrupt:
            self._interrupted()
        except Unavailable as error:
            self.results.unfinished.append(str(error))

    def _interrupted(self) -> None:
        if not self.results.interrupted:
            self.results.interrupted = True
            self.results.unfinished.append("the run was interrupted")

    def triage(self, seeks_triggers: bool = True) -> None:
        groups = list(self.tally.groups.values())
        count = max(sum(not group.members[0].failure.known for group in groups), 1)
        seconds = self.settings.trigger_seconds
        end = min(self._end, time.monotonic() + _TRIGGER_SEARCHES * seconds)
        allowance = Allowance(min(_SHRINK_SECONDS, _ALL_SHRINKING_SECONDS / count), seconds, end)
        if self.results.interrupted:
            allowance = allowance._replace(shrinking=_SHRINK_SECONDS_AFTER_INTERRUPT)
            groups = [group for group in groups if group.members[0].failure.kind != "timeout"]
        if self.results.interrupted or not seeks_triggers:
            allowance = allowance._replace(end=0)
        self.pool.restart()
        self.pool.jobs = 1
        try:
            for group in groups:
                task, failure = group.members[0]
                passed, allowed = self.tally.passed[task.target], allowance
                is_slow = self.roster.targets[task.target].restarts_slowly
                is_slow &= failure.kind in ("out_of_bounds", "crash", "timeout")
                self.pool.spares = min(self.settings.jobs - 1, _MOST_SPARES) if is_slow else 0
                if is_slow:
                    allowed = allowance._replace(shrinking=_SLOW_SHRINKING * allowance.shrinking)
                investigation = Investigation(
                    self.pool, group, self.plan(task.target), passed, allowed
                )
                if failure.known:
                    investigation.explain_only()
                else:
                    self._watcher.note(
                        f"shrinking {failure.kind} in {failure.target} (Ctrl-C skips this)"
                    )
                    investigation.investigate()
        except KeyboardInterrupt:
            self._interrupted()
        except Unavailable as error:
            self.results.unfinished.append(f"failures were not shrunk: {error}")
        finally:
            self.pool.jobs, self.pool.spares = self.settings.jobs, 0

    def finish(self) -> Results:
        self.pool.restart()
        results, ledger = self.results, self.pool.ledger
        results.files = ledger.records
        if changed := ledger.changed():
            results.unfinished.append(f"{', '.join(changed[:5])} changed during the run")
        results.notes += [
            f"{counted(count, 'worker')} killed from outside by {name}; each case was tried again"
            for name, count in self.pool.kills.items()
        ]
        results.seconds = round(time.monotonic() - self._began, 2)
        results.failures.sort(key=lambda failure: (failure.known, not failure.distinct))
        results.judge()
        return results
