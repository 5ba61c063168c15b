"""Spreads tasks over worker processes, and replaces a worker that crashes, hangs or is killed.

A *task* is one case for one target. A *worker* loads targets and checks tasks. It is a process of
its own because a kernel may crash or never end, and because a driver cannot be forked. The workers
that load one target file are a *group*. Groups share no process, so that two files never share a
module or a library by accident.

Tasks travel in *batches*, since one message costs more than a small case does. A batch grows until
it takes about 0.2 s, and is back at one task after a worker dies. A worker answers its tasks in
order, so the first unanswered one is the one that is running: a death or a missed deadline is
charged to it, and the rest of its batch goes to another worker.

Every task gets exactly one result, unless it is no longer wanted or its time is up before it
begins. Each result passes through the retry policy first.
"""

import math
import pickle
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path
from typing import NamedTuple, Self

from padcheck.validation.case.errors import BadInput, Misuse, Unavailable
from padcheck.validation.case.outcome import Outcome
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.operator import Operator
from padcheck.validation.run.messages import Batch, Ready, Setup, Source, TargetInfo, Task
from padcheck.validation.run.process import Process, Result, kill_strays
from padcheck.validation.run.retries import DEATHS, MAX_KILLS, RetryPolicy
from padcheck.validation.runtimes.opencl.drivers import HOW_TO_GET, SIMULATOR, simulator_library
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.targets.provenance.ledger import Ledger

_LARGEST_BATCH = 128
_SIMULATED_BATCH = 8
_BATCH_SECONDS = 0.2
_MAX_FAILED_STARTS = 3
# So that a dead worker is noticed even where a child of its own keeps its connection open.
_MAX_WAIT_SECONDS = 0.5


class LoadedTargets(NamedTuple):
    """Every target, with its operator. Tasks name a target by its place here."""

    device: DeviceInfo
    targets: list[TargetInfo]
    operators: list[Operator]

    @property
    def operators_by_name(self) -> dict[str, Operator]:
        return OPERATORS | {operator.name: operator for operator in reversed(self.operators)}


class _WorkerGroup(NamedTuple):
    """The workers of one origin. Their targets are numbered from `first`."""

    setup: Setup
    ready: Ready
    first: int
    simulator: Setup


class Pool:
    """Up to `jobs` workers for the targets of one setup. Closing it ends them all."""

    def __init__(self, setup: Setup, jobs: int, timeout: float) -> None:
        self.setup, self.jobs, self.timeout = setup, jobs, timeout
        # How many workers start ahead of need, where a new one is slow to start.
        self.spares = 0
        self.ledger = Ledger()
        # By signal, the workers that something other than padcheck has killed.
        self.kills: Counter[str] = Counter()
        self.driver_output: dict[str, None] = {}
        self.builds: dict[str, None] = {}
        # By the origin of the targets, why the simulator cannot run them.
        self._no_simulator: dict[str, str] = {}
        self.loaded: LoadedTargets | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="padcheck-", ignore_cleanup_errors=True)
        self._workers: list[Process] = []
        self._spares: list[Process] = []
        self._groups: list[_WorkerGroup] = []
        self._failed_starts = 0
        self._retries = RetryPolicy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._workers += self._spares
        self._spares = []
        self.restart()
        kill_strays(Path(self._scratch.name))
        self._scratch.cleanup()

    def restart(self) -> None:
        """End every worker. The next task gets a fresh one."""
        while self._workers:
            self._workers.pop().kill()

    def _start_ahead(self, setup: Setup, count: int) -> None:
        for spare in self._spares:
            if spare.setup is not setup:
                spare.kill()
        self._spares = [spare for spare in self._spares if not spare.is_dead]
        while len(self._spares) < count:
            self._spares.append(Process(setup, Path(self._scratch.name), self.ledger.add))

    def expect(self, task: Task) -> None:
        """Starts the spare workers now, for a task that will need a fresh one."""
        self._start_ahead(self._setup_for(task), self.spares)

    def _spawn(self, setup: Setup) -> Process:
        self._start_ahead(setup, self.spares + 1)
        worker, *self._spares = self._spares
        self._workers.append(worker)
        return worker

    def list_devices(self) -> list[DeviceInfo]:
        devices: list[DeviceInfo] = self._spawn(self.setup).first_message()
        return devices

    def _started(self, setup: Setup) -> Ready:
        for _ in range(MAX_KILLS):
            worker = self._spawn(setup)
            while not worker.ready and not worker.is_dead:
                wait([worker.connection], _MAX_WAIT_SECONDS)
                worker.poll()
            if worker.ready:
                return worker.ready
            self.kills[self._workers.pop().killed_by] += 1
        raise Unavailable(f"each new worker is killed from outside, by {worker.killed_by}")

    def start(self) -> LoadedTargets:
        """What the first workers found. Raises BadInput or Unavailable if they cannot start."""
        if self.loaded is None:
            self.restart()
            origins: dict[str, dict[Source, None]] = {}
            for source in self.setup.sources:
                origins.setdefault(source.origin, {})[source] = None
            self._groups, targets, operators = [], list[TargetInfo](), []
            for sources in origins.values():
                setup = self.setup._replace(sources=tuple(sources))
                ready = self._started(setup)
                simulator = Setup(SIMULATOR, setup.sources, is_beside_device=True)
                self._groups += [_WorkerGroup(setup, ready, len(targets), simulator)] * len(
                    ready.targets
                )
                if not simulator_library():
                    advice = HOW_TO_GET[SIMULATOR]
                    reason = f"Oclgrind is not installed ({advice})"
                    self._no_simulator[setup.sources[0].origin] = reason
                for info, operator in zip(ready.targets, ready.operators, strict=True):
                    operators.append(
                        pickle.loads(operator) if operator else OPERATORS[info.domain.op]
                    )
                targets += ready.targets
            devices = [group.ready.device for group in self._groups]
            device = next((each for each in devices if each.type != "host"), devices[0])
            self.loaded = LoadedTargets(device, targets, operators)
        return self.loaded

    def _poll(self, worker: Process) -> list[Result]:
        was_ready = worker.ready
        try:
            results = worker.poll()
        except (BadInput, Unavailable) as error:
            if worker.setup.is_beside_device:
                self._no_simulator[worker.setup.sources[0].origin] = str(error)
                return []
            if was_ready or isinstance(error, Misuse):
                raise
            self._failed_start(str(error))
            return []
        self.builds |= worker.builds
        worker.builds.clear()
        while worker.driver_output:
            self.driver_output[worker.driver_output.pop(0)] = None
        if worker.ready and not was_ready and not worker.setup.is_beside_device:
            self._failed_starts = 0
            group = next(group for group in self._groups if group.setup is worker.setup)
            if (worker.ready.device, worker.ready.targets) != (
                group.ready.device,
                group.ready.targets,
            ):
                raise Unavailable("the device or the target changed during the run")
        if worker.killed_by:
            self.kills[worker.killed_by] += 1
            if not was_ready:
                self._failed_start(f"each new worker is killed from outside, by {worker.killed_by}")
        return results

    def _failed_start(self, cause: str) -> None:
        self._failed_starts += 1
        if self._failed_starts >= _MAX_FAILED_STARTS:
            raise Unavailable(f"the device stopped answering: {cause}")

    def _settled(self, result: Result, waiting: deque[Task]) -> Result | None:
        settled = self._retries.settle(result, self.start().targets[result.task.target])
        if isinstance(settled, Result):
            return settled
        waiting.appendleft(settled)
        return None

    def _setup_for(self, task: Task) -> Setup:
        group = self._groups[task.target]
        return group.simulator if task.simulated else group.setup

    def _without_simulator(self, waiting: deque[Task]) -> list[Result]:
        """Takes out the tasks for a simulator that does not run, and says so of each."""
        results = []
        for task in [x for x in waiting if x.simulated] if self._no_simulator else ():
            if reason := self._no_simulator.get(self._setup_for(task).sources[0].origin):
                waiting.remove(task)
                results.append(Result(task, Outcome("skipped", message=reason), deque(), 0))
        return results

    def _dispatch(self, waiting: deque[Task], size: int, wanted: Callable[[Task], bool]) -> bool:
        """Give the first task, with others for the same workers, to one that is idle or new."""
        busy = [worker for worker in self._workers if worker.pending or not worker.ready]
        if not waiting or len(busy) >= self.jobs:
            return False
        first = waiting[0]
        # The simulator gets at most half of the jobs, unless many of its tasks are all there is.
        if 2 * sum(worker.setup.is_beside_device for worker in busy) >= self.jobs:
            first = next((task for task in waiting if not task.simulated), first)
            if first.simulated and len(waiting) < _LARGEST_BATCH:
                return False
        setup = self._setup_for(first)
        idle = [x for x in self._workers if x.setup is setup and x.ready and not x.pending]
        if not idle:
            self._spawn(setup)
            return True
        batch: list[Task] = []
        most = _SIMULATED_BATCH if first.simulated else size
        for task in [waiting.popleft() for _ in range(len(waiting))]:
            if len(batch) >= most or self._setup_for(task) is not setup:
                waiting.append(task)
            elif wanted(task):
                batch.append(self._retries.adjusted(task))
        if batch:
            idle[0].give(Batch(batch, self._groups[first.target].first), self.timeout)
        return True

    def run(
        self,
        take: Callable[[], Task | None],
        wanted: Callable[[Task], bool] = lambda task: True,
        meanwhile: Callable[[], bool] = lambda: False,
    ) -> Generator[Result, None, None]:
        """A result for every task that is still `wanted` when its turn comes, in any order.

        It ends when nothing is running and `take` has nothing, so a result may lead to new tasks.
        `meanwhile` is called in place of waiting, for as long as it finds something to do.
        """
        self.start()
        # A worker is killed when the thread that started it ends, which is no fault of a case.
        if any(worker.has_ended for worker in self._workers):
            self.restart()
        waiting: deque[Task] = deque()
        size, typical = 1, _BATCH_SECONDS
        self._retries.forget_cases()
        try:
            while True:
                # Made while the workers are busy, so that none of them waits for the generator.
                room = size - sum(not task.simulated for task in waiting)
                while room > 0 and (task := take()):
                    waiting.append(task)
                    room -= not task.simulated
                if unanswerable := self._without_simulator(waiting):
                    yield from unanswerable
                    continue
                if self._dispatch(waiting, size, wanted):
                    continue
                busy = [worker for worker in self._workers if worker.pending or not worker.ready]
                if not waiting and not any(worker.pending for worker in busy):
                    return
                if not meanwhile():
                    self._wait(busy, size)
                for worker in busy:
                    results = self._poll(worker)
                    for result in () if worker.setup.is_beside_device else results:
                        typical += (min(result.seconds, _BATCH_SECONDS) - typical) / min(size, 32)
                    if worker.is_dead:
                        self._workers.remove(worker)
                        waiting.extendleft(reversed(worker.pending))
                        size = 1
                    elif results and not worker.pending:
                        fitting = int(_BATCH_SECONDS / max(typical, 1e-6))
                        size = max(min(fitting, 2 * size, _LARGEST_BATCH), size // 2, 1)
                    yield from filter(None, [self._settled(result, waiting) for result in results])
        finally:
            if any(worker.pending or worker.is_dead for worker in self._workers):
                self.restart()

    def _wait(self, busy: Sequence[Process], size: int) -> None:
        # Waking for each result would cost more than a small case does.
        if size > 8 and all(len(worker.pending) > 4 for worker in busy):
            time.sleep(0.002)
        soonest = min(worker.deadline for worker in busy) - time.monotonic()
        wait([worker.connection for worker in busy], min(max(soonest, 0), _MAX_WAIT_SECONDS))

    def each(self, tasks: Iterable[Task]) -> Generator[Result, None, None]:
        return self.run(partial(next, iter(tasks), None))

    def one(self, task: Task) -> Outcome:
        (result,) = self.each([task])
        return result.outcome

    def dies_alone(self, task: Task) -> bool:
        """Whether the task crashes or hangs in a new worker that is given nothing else."""
        with Pool(self.setup, 1, self.timeout) as fresh:
            try:
                return fresh.one(task._replace(until=math.inf)).kind in DEATHS
            except Unavailable:
                return True
