"""The process's helper threads.

A ThreadPoolExecutor would hang in a forked child, and refuse work once the main thread has ended.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import TypeAlias

from padcheck.device.locks import after_fork

Task: TypeAlias = Callable[[], None]


class _WorkerGroup:
    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self._tasks: SimpleQueue[tuple[Task, Future[None]]] = SimpleQueue()
        self._size = 0
        self._lock = threading.Lock()

    def hire(self, wanted: int) -> int:
        """How many of `wanted` threads there are. A process that is ending may start none."""
        if sys.is_finalizing():
            return 0
        with self._lock:
            while self._size < wanted:
                try:
                    threading.Thread(target=self._serve, name="padcheck", daemon=True).start()
                except RuntimeError:
                    break
                self._size += 1
            return min(self._size, wanted)

    def submit(self, task: Task) -> Future[None]:
        future: Future[None] = Future()
        self._tasks.put((task, future))
        return future

    def _serve(self) -> None:
        while True:
            _run(*self._tasks.get())


def _run(task: Task, future: Future[None]) -> None:
    """A function of its own, so that an idle thread does not keep the last task's arrays alive."""
    try:
        task()
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(None)


_crew = _WorkerGroup()
after_fork(_crew.renew)


def run_together(tasks: Sequence[Task]) -> None:
    """Each task on a thread of its own, this one included, as far as there are threads."""
    helpers = _crew.hire(len(tasks) - 1)
    futures = [_crew.submit(task) for task in tasks[:helpers]]
    try:
        for task in tasks[helpers:]:
            task()
    finally:
        wait(futures)
    for future in futures:
        future.result()
