"""One command's work: feeds tasks to workers, triages what failed, and ends with results."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import os
import platform
import threading
import time
from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from signal import SIGINT
from typing import Protocol, Self

from msgspec.structs import replace

import padcheck
from padcheck.validation.case.case import Case
from padcheck.validation.case.errors import BadInput, Unavailable, unknown
from padcheck.validation.case.outcome import Effort, Outcome
from padcheck.validation.case.spelling import counted
from padcheck.validation.generate.plan import Level, Plan, recipe_hash
from padcheck.validation.ops.case_files import parse_case
from padcheck.validation.ops.inside import admitted
from padcheck.validation.report.baseline import Baseline, BaselineFile
from padcheck.validation.report.results import Failure, PlanRecord, Results
from padcheck.validation.run.journal import Journal
from padcheck.validation.run.messages import Setup, Task
from padcheck.validation.run.pool import Pool
from padcheck.validation.run.retries import follow_up, while_answering
from padcheck.validation.run.scheduler import Budget, PlanScheduler, Scheduler, Shard
from padcheck.validation.run.simulation import WAIVABLE_KINDS, fits_simulator
from padcheck.validation.run.tally import Member, Tally
from padcheck.validation.run.triage.investigation import Allowance, Investigation
from padcheck.validation.runtimes.arrays.choice import INTERPRETED_CHECKS
from padcheck.validation.runtimes.host import host_info
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.targets.scripts.script import Wanted

DEFAULT_TIMEOUT = 10.0
DEFAULT_MAX_FAILURES = 20
DEFAULT_TRIGGER_SECONDS = 20.0
# For each cause, and for all of a run's together.
_SHRINK_SECONDS, _ALL_SHRINKING_SECONDS = 15.0, 90.0
# So many kinds of failure are shrunk and shown as soon as they are seen.
_MAX_FIRST_LOOKS = 3
# All searches for triggers together get the time of so many.
_TRIGGER_SEARCHES = 6
_SHRINK_SECONDS_AFTER_INTERRUPT, _TRIAGE_SECONDS_AFTER_INTERRUPT = 2.0, 6.0
# So many cases show whether a target launches a Triton kernel.
_TRITON_PROBES = 30
# However short the time, so many of a target's cases run in the simulator.
_MIN_SIMULATED = 20
# Where each failing step costs a worker that is slow to start, shrinking gets this many times
# as long, and workers start ahead of need in the jobs that triage leaves idle.
_SLOW_SHRINKING, _MAX_SPARES = 3, 7
# A huge case holds a source and an output of just over 4 Gi elements each.
_HUGE_CASE_ELEMENTS = 12 << 30
_MAX_DRIVER_OUTPUT, _MAX_BUILDS = 10, 40
_PACKAGES = ("numpy", "ml_dtypes", "pyopencl", "hypothesis")


class Watcher(Protocol):
    def checked(self, tally: Tally) -> None: ...

    def found(self, failure: Failure) -> None: ...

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
    simulates: bool = False
    # Whether a new failure is looked past for others, as a known one always is.
    finds_every_kind: bool = False
    # A baseline that will be saved over. Its cases run, and nothing is waived by it.
    replaced: BaselineFile | None = None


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
    """One run of a command, from starting the workers to the judged results.

    Entering starts a worker, and raises BadInput or Unavailable if that cannot be done.
    """

    def __init__(self, command: str, settings: Settings, watcher: Watcher) -> None:
        self.settings, self._command, self._watcher = settings, command, watcher
        self._began, self._end = time.monotonic(), math.inf
        self.pool = Pool(settings.setup, settings.jobs, settings.timeout)
        # Bad usage that showed while cases ran. What was found until then stands.
        self.misuse: BadInput | None = None

    def __enter__(self) -> Self:
        try:
            self.loaded = self.pool.start()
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
        for info in self.loaded.targets:
            if (other := specs.setdefault((info.name, info.domain.op), info.spec)) != info.spec:
                raise BadInput(f"{other} and {info.spec} have the same name; rename one")

    def select_operators(self, ops: Collection[str]) -> None:
        """The targets of these operators; all of them for none."""
        wanted, known = (
            {op.lower() for op in ops},
            list(map(str.lower, self.loaded.operators_by_name)),
        )
        if unknown_ops := sorted(wanted.difference(known)):
            raise BadInput(unknown("operator", unknown_ops[0], known))
        present = [info.domain.op.lower() for info in self.loaded.targets]
        self.select([index for index, op in enumerate(present) if not wanted or op in wanted])
        self.results.unfinished += [f"no target is for {op}" for op in sorted(wanted - {*present})]

    def select(self, selected: list[int]) -> None:
        """Begin new results, for the targets with these numbers."""
        settings, loaded = self.settings, self.loaded
        self.selected = selected
        self._investigations: dict[object, Investigation] = {}
        for index in selected:
            self._unless_interpreted(index)
        self.targets = [loaded.targets[index] for index in selected]
        subjects = {(info.name, info.domain.op) for info in self.targets}
        self.baseline, self._replaced = (
            file.for_subjects(subjects, loaded.operators_by_name) if file else Baseline()
            for file in (settings.baseline, settings.replaced)
        )
        self.results = blank_results(self._command, loaded.device, settings.seed)
        checks = [
            f"on the host, not on the device: {x.checks}"
            if x.device.type == "host" != loaded.device.type
            else x.checks
            for x in self.targets
        ]
        self.results.memory_check = " | ".join(dict.fromkeys(checks))
        self.tally = Tally(
            self.results, loaded, selected, self.baseline, settings.max_failures, settings.simulates
        )
        self.tally.listed = {*self.baseline.cases, *self._replaced.cases}

    def _unless_interpreted(self, index: int) -> None:
        """A target that has Triton kernels at hand and launches none gets the host's whole plan."""
        info = self.loaded.targets[index]
        if info.device.type != "interpreter" or self._command == "replay":
            return
        outcomes = []
        for planned in itertools.islice(self.plan(index).cases(), _TRITON_PROBES):
            outcomes.append(self.pool.one(Task(index, planned.id, planned.case)))
            if outcomes[-1].is_launched or outcomes[-1].kind:
                return
        if any(outcome.status == "passed" for outcome in outcomes):
            checks = info.checks.replace(INTERPRETED_CHECKS, "")
            self.loaded.targets[index] = info._replace(device=host_info(), checks=checks)

    def plan(self, index: int, level: Level = Level.QUICK) -> Plan:
        info = self.loaded.targets[index]
        operator, kind = self.loaded.operators[index], info.device.type
        return Plan(
            operator,
            info.domain,
            level,
            self.settings.seed,
            kind == "simulator",
            kind == "interpreter",
        )

    def _scheduler(
        self,
        level: Level,
        shard: Shard,
        budget: Budget,
        is_fuzzing: bool,
        saved: Sequence[Case] = (),
    ) -> PlanScheduler:
        scheduler = PlanScheduler(self.tally, budget, is_fuzzing)
        for index, info in zip(self.selected, self.targets, strict=True):
            simulates, plan = (
                info.can_be_simulated and self.settings.simulates,
                self.plan(index, level),
            )
            first = [
                Task(
                    index,
                    case.id,
                    case,
                    Effort.CAREFUL,
                    for_simulator=simulates and fits_simulator(case),
                )
                for case in saved
                if admitted(plan.operator, plan.domain, case)
            ]
            scheduler.add(index, plan, [*first, *self._listed(index, simulates)], shard, simulates)
        return scheduler

    def _listed(self, index: int, simulates: bool) -> list[Task]:
        """The baselines' cases inside the target's domain. One that the plan lacks is there to show
        when its own fault is fixed, so the baseline's other faults are waived in it."""
        info, operator = self.loaded.targets[index], self.loaded.operators[index]
        listed = [
            known
            for (name, _), known in (self._replaced.cases | self.baseline.cases).items()
            if name == info.name and admitted(operator, info.domain, known.case)
        ]
        kinds = {kind for known in listed for kind in known.kinds if kind in WAIVABLE_KINDS}
        tasks = []
        for own_kinds, case in listed:
            waived = tuple(sorted(kinds - own_kinds.keys()))
            for_simulator = simulates and any(own_kinds.values())
            tasks.append(Task(index, case.id, case, waived=waived, for_simulator=for_simulator))
        return tasks

    def plan_scheduler(self, level: Level, shard: Shard, budget: Budget) -> PlanScheduler:
        subjects = [
            (x.name, x.domain, x.checks, x.device.type == "simulator") for x in self.targets
        ]
        seed = self.settings.seed
        recipe = recipe_hash([level, seed, budget.cases, subjects])
        self.results.plan = PlanRecord(level.value, seed, recipe, *shard)
        if level is Level.HUGE and self.targets:
            itemsize = max(min(dtype.itemsize for dtype in x.domain.dtypes) for x in self.targets)
            fitting = self.loaded.device.memory // (_HUGE_CASE_ELEMENTS * itemsize)
            self.pool.jobs = max(min(self.pool.jobs, fitting), 1)
        return self._scheduler(level, shard, budget, is_fuzzing=False)

    def fuzz_scheduler(self, seconds: float, saved: Sequence[Case] = ()) -> PlanScheduler:
        """The `saved` cases run first."""
        return self._scheduler(Level.QUICK, Shard(), Budget(seconds=seconds), True, saved)

    def check(
        self, scheduler: Scheduler, journal: Journal | None = None, shows_at_once: bool = False
    ) -> None:
        """Run the tasks. An interrupt or a lost device is recorded in the results, not raised."""
        tally, self._end = self.tally, scheduler.end

        follow_ups: deque[Task] = deque()
        simulated: Counter[int] = Counter()

        def count(task: Task, outcome: Outcome, history: Sequence[Task], seconds: float) -> None:
            failure = tally.add(task, outcome, history)
            if not (task.is_follow_up or task.simulated):
                scheduler.answered(task, outcome, seconds)
            looks_past = bool(failure and (failure.known or self.settings.finds_every_kind))
            is_owed = simulated[task.target] < _MIN_SIMULATED
            if more := follow_up(task, outcome, looks_past, is_owed):
                simulated[task.target] += more.simulated
                follow_ups.append(more)
            self._watcher.checked(tally)

        def unseen() -> list[object]:
            room = _MAX_FIRST_LOOKS - len(self._investigations) if shows_at_once else 0
            new = (key for key, group in tally.groups.items() if not group.members[0].failure.known)
            return [key for key in new if key not in self._investigations][:room]

        def take() -> Task | None:
            if unseen():  # the workers fall idle, and are free to shrink it
                return None
            while task := follow_ups.popleft() if follow_ups else scheduler.take():
                if not journal or task.key not in journal.done:
                    return task
                outcome, done = journal.done.pop(task.key), tally.done
                count(task, outcome, (), 0)
                self.results.summary.resumed += tally.done - done
            return None

        def run_until_idle() -> None:
            stream = self.pool.run(take, tally.wants, scheduler.work_ahead)
            with contextlib.closing(stream):
                for result in while_answering(stream, self.pool.dies_alone) if journal else stream:
                    if tally.is_running(result.task.target):
                        # A skip is not kept, so that --resume tries it again.
                        if journal and result.outcome.status != "skipped":
                            journal.add(result.task, result.outcome)
                        count(result.task, result.outcome, result.history, result.seconds)
                    if tally.is_over:
                        break

        try:
            try:
                run_until_idle()
                while keys := unseen():
                    self._look_at(keys[0])
                    if not tally.is_over:
                        run_until_idle()
            finally:
                if journal:
                    journal.flush()
            scheduler.close()
            if self.results.plan:
                self.results.plan = replace(self.results.plan, digest=scheduler.digest)
        except KeyboardInterrupt:
            self._interrupted()
        except Unavailable as error:
            self.results.unfinished.append(str(error))
        except BadInput as error:
            self.misuse = error
            self.results.unfinished.append(str(error))

    def _investigation(self, key: object) -> Investigation:
        if key not in self._investigations:
            group = self.tally.groups[key]
            target = group.members[0].task.target
            passed = {x: self.tally.passed[target, x] for x in (False, True)}
            simulator = self.tally.subjects[target].simulator
            simulates = bool(simulator and not simulator.reason)
            self._investigations[key] = Investigation(
                self.pool, group, self.plan(target), passed, simulates
            )
        return self._investigations[key]

    def _prepare_for(self, member: Member) -> int:
        """Starts workers ahead of need. Returns how many times as long shrinking may take."""
        is_slow = self.loaded.targets[member.task.target].restarts_slowly
        is_slow &= member.failure.kind in ("out_of_bounds", "crash", "timeout")
        self.pool.spares = min(self.settings.jobs - 1, _MAX_SPARES if is_slow else 1)
        return _SLOW_SHRINKING if is_slow else 1

    def _look_at(self, key: object) -> None:
        seconds = _SHRINK_SECONDS * self._prepare_for(self.tally.groups[key].members[0])
        if failure := self._investigation(key).first_look(seconds):
            self._watcher.found(failure)
        self.pool.expect(self.tally.groups[key].members[0].task)

    def _interrupted(self) -> None:
        if not self.results.interrupted:
            self.results.interrupted = True
            self.results.unfinished.append("the run was interrupted")

    def triage(self, seeks_triggers: bool = True) -> None:
        firsts = {key: group.members[0] for key, group in self.tally.groups.items()}
        count = max(sum(not member.failure.known for member in firsts.values()), 1)
        seconds = self.settings.trigger_seconds
        end = min(self._end, time.monotonic() + _TRIGGER_SEARCHES * 2 * seconds)
        allowance = Allowance(min(_SHRINK_SECONDS, _ALL_SHRINKING_SECONDS / count), seconds, end)
        if self.results.interrupted:
            allowance = allowance._replace(shrinking=_SHRINK_SECONDS_AFTER_INTERRUPT)
            firsts = {
                key: member for key, member in firsts.items() if member.failure.kind != "timeout"
            }
        if self.results.interrupted or not seeks_triggers:
            allowance = allowance._replace(end=0)
        self.pool.restart()
        self.pool.jobs = 1
        # One run of a large case can outlast any allowance, so a second interrupt ends it.
        timer = threading.Timer(_TRIAGE_SECONDS_AFTER_INTERRUPT, os.kill, (os.getpid(), SIGINT))
        try:
            if self.results.interrupted:
                timer.start()
            for key, member in firsts.items():
                failure, investigation = member.failure, self._investigation(key)
                shrinking = allowance.shrinking * self._prepare_for(member)
                if failure.known:
                    investigation.explain_only()
                else:
                    self._watcher.note(
                        f"looking into {failure.kind} in {failure.target} (Ctrl-C skips this)"
                    )
                    investigation.investigate(allowance._replace(shrinking=shrinking))
        except KeyboardInterrupt:
            self._interrupted()
        except Unavailable as error:
            self.results.unfinished.append(f"failures were not shrunk: {error}")
        except BadInput as error:
            if not self.misuse:
                self.misuse = error
                self.results.unfinished.append(str(error))
        finally:
            timer.cancel()
            self.pool.jobs, self.pool.spares = self.settings.jobs, 0

    def exported(self, failure: Failure, wanted: Wanted) -> dict[str, bytes]:
        """By suffix, the files that reproduce a failure without padcheck."""
        index = next(
            at
            for at, x in self.tally.subjects.items()
            if (x.target, x.op) == (failure.target, failure.op)
        )
        case = parse_case(json.loads(bytes(failure.case)), self.loaded.operators_by_name)
        outcome = self.pool.one(Task(index, case.id, case, export=wanted))
        if outcome.status != "passed":
            raise Unavailable(f"the case could not be exported: {outcome.message}")
        return outcome.files

    def finish(self) -> Results:
        self.pool.restart()
        results, ledger = self.results, self.pool.ledger
        results.files = ledger.records
        results.builds = sorted(filter(None, self.pool.builds))[:_MAX_BUILDS]
        results.driver_output = list(self.pool.driver_output)[:_MAX_DRIVER_OUTPUT]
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
