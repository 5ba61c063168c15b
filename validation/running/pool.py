"""Spreads tasks over workers, and replaces a worker that crashes or hangs."""

from __future__ import annotations

import tempfile
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from multiprocessing.connection import wait
from pathlib import Path
from typing import NamedTuple, Self

from padcheck.validation.checking.devices import DeviceInfo
from padcheck.validation.checking.outcome import Outcome
from padcheck.validation.errors import BadInput, Unavailable
from padcheck.validation.running.messages import Ready, Setup, Task
from padcheck.validation.running.process import Process

_LARGEST_BATCH = 128
_BATCH_SECONDS = 0.2
_MOST_FAILED_STARTS = 3


class Result(NamedTuple):
    """`worker` tells what ran before this task in the same process."""

    task: Task
    outcome: Outcome
    worker: Process


class Pool:
    def __init__(self, setup: Setup, jobs: int, timeout: float) -> None:
        self.setup, self.jobs, self.timeout = setup, jobs, timeout
        self._scratch = tempfile.TemporaryDirectory(prefix="padcheck-", ignore_cleanup_errors=True)
        self._workers: list[Process] = []
        self.ready: Ready | None = None
        self._failed_starts = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.restart()
        self._scratch.cleanup()

    def restart(self) -> None:
        """End every worker. The next task gets a fresh one."""
        while self._workers:
            self._workers.pop().kill()

    def _spawn(self) -> Process:
        self._workers.append(Process(self.setup, Path(self._scratch.name), self.timeout))
        return self._workers[-1]

    def list_devices(self) -> list[DeviceInfo]:
        devices: list[DeviceInfo] = self._spawn().first_message()
        return devices

    def start(self) -> Ready:
        """What the first worker found. Raises BadInput or Unavailable if it could not start."""
        if self.ready is None:
            self.restart()
            worker = self._spawn()
            while not worker.ready:
                wait([worker.connection], max(worker.deadline - time.monotonic(), 0))
                worker.poll()
            self.ready = worker.ready
        return self.ready

    def _poll(self, worker: Process) -> list[tuple[Task, Outcome]]:
        was_ready = worker.ready
        try:
            results = worker.poll()
        except (BadInput, Unavailable) as error:
            self._failed_starts += 1
            if self._failed_starts >= _MOST_FAILED_STARTS:
                raise Unavailable(f"the device stopped answering: {error}") from None
            return []
        if worker.ready and not was_ready:
            self._failed_starts = 0
            if worker.ready != self.ready:
                raise Unavailable("the device or the target changed during the run")
        return results

    def run(
        self,
        tasks: Iterable[Task],
        thorough: bool = False,
        wanted: Callable[[Task], bool] = lambda task: True,
    ) -> Generator[Result, None, None]:
        """One result for every task that is still `wanted` when its turn comes, in any order."""
        self.start()
        # A worker is killed when the thread that started it ends, which is no fault of a case.
        if any(worker.was_killed for worker in self._workers):
            self.restart()
        source = iter(tasks)
        waiting: deque[Task] = deque()
        sent: dict[Process, tuple[float, int]] = {}
        size = 1
        try:
            while True:
                # Made while the workers are busy, so that none of them waits for the generator.
                while len(waiting) < size and (task := next(source, None)):
                    waiting.append(task)
                busy = [worker for worker in self._workers if worker.pending or not worker.ready]
                idle = [worker for worker in self._workers if worker not in busy]
                if waiting and idle:
                    taken = [waiting.popleft() for _ in range(min(size, len(waiting)))]
                    if batch := [task for task in taken if wanted(task)]:
                        idle[0].timeout = self.timeout
                        idle[0].give(batch, thorough)
                        sent[idle[0]] = time.monotonic(), len(batch)
                    continue
                if waiting and len(self._workers) < self.jobs:
                    self._spawn()
                    continue
                if not waiting and not any(worker.pending for worker in busy):
                    return
                self._wait(busy, size)
                for worker in busy:
                    results = self._poll(worker)
                    if worker.is_dead:
                        self._workers.remove(worker)
                        waiting.extendleft(reversed(worker.pending))
                        size = 1
                    elif results and not worker.pending:
                        began, count = sent[worker]
                        fitting = int(count * _BATCH_SECONDS / (time.monotonic() - began))
                        size = max(min(fitting, 2 * size, _LARGEST_BATCH), size // 2, 1)
                    yield from (Result(task, outcome, worker) for task, outcome in results)
        finally:
            if any(worker.pending for worker in self._workers):
                self.restart()

    def _wait(self, busy: Sequence[Process], size: int) -> None:
        # Waking for each result would cost more than a small case does.
        if size > 8 and all(len(worker.pending) > 4 for worker in busy):
            time.sleep(0.002)
        soonest = min(worker.deadline for worker in busy)
        wait([worker.connection for worker in busy], max(soonest - time.monotonic(), 0))

    def one(self, task: Task, thorough: bool = True) -> Outcome:
        return next(iter(list(self.run([task], thorough)))).outcome
