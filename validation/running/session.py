"""One command's work: feeds tasks to workers, triages what failed, and ends with results."""

from __future__ import annotations

import platform
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from typing import Protocol, Self

import padcheck
from padcheck.validation.checking.devices import DeviceInfo
from padcheck.validation.errors import Unavailable
from padcheck.validation.reports.results import Results
from padcheck.validation.running.baseline import Baseline
from padcheck.validation.running.journal import Journal
from padcheck.validation.running.messages import Setup, Task
from padcheck.validation.running.pool import Pool, Result
from padcheck.validation.running.tally import Tally
from padcheck.validation.running.triage import Triage

DEFAULT_TIMEOUT = 10.0
DEFAULT_MAX_FAILURES = 20
_SHRINK_SECONDS = 15.0
_ALL_SHRINKING_SECONDS = 90.0
_SHRINK_SECONDS_AFTER_INTERRUPT = 2.0
_DEATHS_BEFORE_PROBE = 4
_DEATHS_WITHOUT_A_PASS = 20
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
    baseline: Baseline = field(default_factory=dict)


def blank_results(command: str, device: DeviceInfo, seed: int) -> Results:
    packages = {"padcheck": padcheck.__version__, "python": platform.python_version()}
    packages |= {name: metadata.version(name) for name in _PACKAGES}
    started = datetime.now(UTC).isoformat(timespec="seconds")
    return Results(
        command=command, device=device, packages=packages, seed=seed, started=started, failures=[]
    )


class Session:
    """Entering starts a worker, and raises BadInput or Unavailable if that cannot be done."""

    def __init__(self, command: str, settings: Settings, watcher: Watcher) -> None:
        self.settings, self._command, self._watcher = settings, command, watcher
        self._began = time.monotonic()
        self.pool = Pool(settings.setup, settings.jobs, settings.timeout)

    def __enter__(self) -> Self:
        try:
            self.ready = ready = self.pool.start()
        except BaseException:
            self.pool.close()
            raise
        settings = self.settings
        self.selected = [
            index
            for index, target in enumerate(ready.targets)
            if not settings.ops or target.domain.op in settings.ops
        ]
        self.results = blank_results(self._command, ready.device, settings.seed)
        self.results.memory_check = ready.memory_check
        for op in sorted(set(settings.ops) - {target.domain.op for target in ready.targets}):
            self.results.unfinished.append(f"no target is for {op}")
        self.tally = Tally(
            self.results, ready, self.selected, settings.baseline, settings.max_failures
        )
        return self

    def __exit__(self, *exception: object) -> None:
        self.pool.close()

    @property
    def is_simulated(self) -> bool:
        styles = {self.ready.targets[index].style for index in self.selected}
        return self.ready.device.type == "simulator" and styles != {"array"}

    def check(
        self, tasks: Iterable[Task], thorough: bool = False, journal: Journal | None = None
    ) -> None:
        """Run the tasks. An interrupt or a lost device is recorded in the results, not raised."""
        tally = self.tally
        stream = self.pool.run(self._unjournaled(tasks, journal), thorough, tally.wants)
        try:
            try:
                for task, outcome, worker in self._while_answering(stream) if journal else stream:
                    if tally.wants(task):
                        if journal and outcome.status != "skipped":  # --resume tries it again
                            journal.add(task, outcome)
                        tally.add(task, outcome, worker.history)
                        self._watcher.checked(tally)
                    if tally.is_over:
                        break
            finally:
                stream.close()
                if journal:
                    journal.flush()
        except KeyboardInterrupt:
            self._interrupted()
        except Unavailable as error:
            self.results.unfinished.append(str(error))

    def _interrupted(self) -> None:
        if not self.results.interrupted:
            self.results.interrupted = True
            self.results.unfinished.append("the run was interrupted")

    def _unjournaled(self, tasks: Iterable[Task], journal: Journal | None) -> Iterator[Task]:
        for task in tasks:
            if journal and (outcome := journal.done.pop((task.target, task.id), None)):
                self.tally.add(task, outcome)
                self.results.summary.resumed += 1
                self._watcher.checked(self.tally)
            else:
                yield task

    def _while_answering(self, stream: Iterable[Result]) -> Iterator[Result]:
        """Hold back crashes and hangs until something shows that the device is still there."""
        held: list[Result] = []
        last_pass: Task | None = None
        deaths = 0
        for result in stream:
            held.append(result)
            if result.outcome.kind in ("crash", "timeout"):
                deaths += 1
                if last_pass and len(held) < _DEATHS_BEFORE_PROBE:
                    continue
                if last_pass and self._alone(last_pass) in ("crash", "timeout"):
                    raise Unavailable(
                        "the device stopped answering: a case that had passed now ends in"
                        f" {result.outcome.kind} too ({result.outcome.message})"
                    )
            elif result.outcome.status == "passed" and result.task.case.elements:
                last_pass = result.task
            yield from held
            held = []
            if deaths >= _DEATHS_WITHOUT_A_PASS and not last_pass:
                raise Unavailable(
                    f"the run was stopped after {deaths} crashes or hangs and no pass"
                )
        if held and last_pass and self._alone(last_pass) in ("crash", "timeout"):
            raise Unavailable("the device stopped answering during the last cases")
        yield from held

    def _alone(self, task: Task) -> str | None:
        with Pool(self.settings.setup, 1, self.settings.timeout) as pool:
            try:
                return pool.one(task, thorough=False).kind
            except Unavailable:
                return "crash"

    def triage(self) -> None:
        groups = list(self.tally.groups.values())
        seconds = min(_SHRINK_SECONDS, _ALL_SHRINKING_SECONDS / max(len(groups), 1))
        if self.results.interrupted:
            seconds = _SHRINK_SECONDS_AFTER_INTERRUPT
            groups = [group for group in groups if group.first.failure.kind != "timeout"]
        self.pool.restart()
        self.pool.jobs = 1
        try:
            for group in groups:
                failure = group.first.failure
                triage = Triage(
                    self.pool, group, self.ready.targets[group.first.task.target].domain, seconds
                )
                if failure.known:
                    triage.explain_only()
                else:
                    self._watcher.note(
                        f"shrinking {failure.kind} in {failure.target} (Ctrl-C skips this)"
                    )
                    triage.investigate()
        except KeyboardInterrupt:
            self._interrupted()
        except Unavailable as error:
            self.results.unfinished.append(f"failures were not shrunk: {error}")

    def finish(self) -> Results:
        self.pool.restart()
        results = self.results
        results.seconds = round(time.monotonic() - self._began, 2)
        results.failures.sort(key=lambda failure: (failure.known, not failure.distinct))
        results.judge()
        return results
