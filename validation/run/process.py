"""The parent's handle on one worker. The parent keeps the deadline, since a kernel cannot."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from padcheck.validation.case.case import FAR_BYTES, Case
from padcheck.validation.case.errors import BadInput, Unavailable
from padcheck.validation.case.outcome import Outcome, failure
from padcheck.validation.check.trouble import full_disk
from padcheck.validation.run import printed
from padcheck.validation.run.messages import (
    CUT_OFF,
    Batch,
    Built,
    DriverOutput,
    Dying,
    Late,
    Phase,
    Ready,
    Setup,
    Step,
    Task,
    Used,
    Variant,
)
from padcheck.validation.runtimes.guards import RELEASE_GIL
from padcheck.validation.targets.provenance.ledger import FileRecord

START_SECONDS = 120.0
BUILD_SECONDS = 300.0
# For a call that may compile unseen: a target's first in a worker, one that starts a program, and
# one that builds a kernel, which PoCL finishes at the first launch.
COMPILE_SECONDS = 30.0
# What even a brief try gets for that launch.
_FIRST_LAUNCH_SECONDS = 2.0
# A large case is slow to fill and compare: it gets one more timeout for each of these.
_ELEMENTS_PER_TIMEOUT = 10_000_000
_SLOW_ELEMENTS_PER_TIMEOUT = {"simulator": 5_000, "interpreter": 1_000}
_SECONDS_TO_REPORT_A_FAULT = 0.2
_HISTORY = 20_000
_LOG_SHOWN = 600
# No kernel raises these. They come from the out-of-memory killer, a scheduler or a person.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXCPU)


class Result(NamedTuple):
    """A task's outcome. `history` is what has run in the same worker, this task included."""

    task: Task
    outcome: Outcome
    history: deque[Task]
    seconds: float
    was_killed: bool = False


def _work(case: Case) -> int:
    """The elements that are filled and compared. Far offsets add none."""
    return case.elements if case.span > FAR_BYTES > case.elements else case.span


def _environment(scratch: Path) -> dict[str, str]:
    variables = dict(os.environ)
    # Or glibc hands each case's arrays back to the kernel, and the next faults them in again.
    variables.setdefault("MALLOC_MMAP_THRESHOLD_", str(8 << 20))
    variables.setdefault("MALLOC_TRIM_THRESHOLD_", str(64 << 20))
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    # What a killed worker leaves there goes with the pool. It also marks the pool's processes.
    variables["TMPDIR"] = variables["PADCHECK_SCRATCH"] = str(scratch)
    return variables


class Process:
    """One worker, as the parent sees it: its messages, its deadline and its death.

    `pending` holds the tasks sent and not yet answered; the first is the one running.

    `killed_by` names the signal, once something other than padcheck has killed the worker.
    """

    def __init__(
        self, setup: Setup, scratch: Path, on_files: Callable[[list[FileRecord]], None]
    ) -> None:
        self.setup, self._on_files = setup, on_files
        self.ready: Ready | None = None
        self.is_dead, self.killed_by = False, ""
        self.driver_output: list[str] = []
        self.builds: dict[str, None] = {}
        self._error: Exception | None = None
        self.pending: deque[Task] = deque()
        self._history: deque[Task] = deque(maxlen=_HISTORY)
        self._began = time.monotonic()
        self.deadline = self._latest = self._began + START_SECONDS
        self._timeout = self._build_started = self._left_at_build = 0.0
        self._phase, self._variant = Phase.LOADING, ""
        self._has_built = self._may_compile = False
        self._step: int | None = None
        self._called: set[int] = set()
        self._log, self._fault_notice = printed.new_log(), printed.new_log()
        self._faulted = math.inf
        self.connection, theirs = Pipe()
        module = f"{__package__}.worker"
        files = theirs.fileno(), self._fault_notice
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *map(str, files), str(os.getpid())],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            pass_fds=files,
            env=_environment(scratch),
            start_new_session=True,  # Ctrl-C is for the parent, and kill reaches any grandchild
        )
        theirs.close()
        self._send(setup)

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # its death shows at the next read
            self.connection.send(message)

    def give(self, batch: Batch, timeout: float) -> None:
        self._timeout = timeout
        self.pending.extend(batch.tasks)
        self._send(batch)
        self._start_clock()

    def _start_clock(self) -> None:
        self._phase, self._variant, self._began = Phase.RUNNING, "", time.monotonic()
        self._has_built = self._may_compile = False
        self._step = None
        if self.pending and self.ready:
            task = self.pending[0]
            kind = "simulator" if task.simulated else self.ready.device.type
            each = _SLOW_ELEMENTS_PER_TIMEOUT.get(kind, _ELEMENTS_PER_TIMEOUT)
            timeouts = sum(1 + min(_work(x) // each, 1000) for x in (*task.case.after, task.case))
            self.deadline = self._began + (task.patience or self._timeout) * timeouts
            self._latest = self.deadline + 2 * BUILD_SECONDS  # even if it never stops building
            if task.target not in self._called:
                self._allow_compiling()

    def _allow_compiling(self) -> None:
        if self.pending and not self._may_compile and not self.pending[0].patience:
            self._may_compile = True
            self.deadline += COMPILE_SECONDS

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def first_message(self) -> Any:
        """The answer to a setup that only asks a question."""
        try:
            if self.connection.poll(START_SECONDS):
                return self._raised(self.connection.recv())
        except (EOFError, OSError):
            raise Unavailable(f"listing the devices {self._cause_of_death()}") from None
        raise Unavailable(f"listing the devices took over {START_SECONDS:g} s")

    def poll(self) -> list[Result]:
        """The results that have arrived. A death or a missed deadline is the running case's.

        An error of the worker's is raised only once the results before it are handed out.
        """
        self._raised(self._error)
        results: list[Result] = []
        try:
            while not self.is_dead:
                has_ended = self.has_ended  # a child of the target may hold the connection open
                if not self.connection.poll():
                    if has_ended:
                        raise EOFError
                    printed.trim(self._log)
                    self._help_stuck_handler()
                    break
                while not self.is_dead and self.connection.poll():
                    message = self.connection.recv()
                    if isinstance(message, Exception) and results:
                        self._error = message
                        return results
                    if outcome := self._receive(message):
                        results.append(self._finish(outcome))
        except (EOFError, OSError):
            return [*results, *self._died()]
        if (
            not self.is_dead
            and (self.pending or not self.ready)
            and time.monotonic() > self.deadline
        ):
            seconds = BUILD_SECONDS if self._phase is Phase.BUILDING else self._timeout
            late = f"still {self._phase.value} after {seconds if self.ready else START_SECONDS:g} s"
            return [*results, *self._lost(failure("timeout", late))]
        return results

    def _help_stuck_handler(self) -> None:
        """See `guards.on_bad_access`."""
        if self._faulted == math.inf and os.fstat(self._fault_notice).st_size:
            self._faulted = time.monotonic()
        elif time.monotonic() > self._faulted + _SECONDS_TO_REPORT_A_FAULT:
            self._process.send_signal(RELEASE_GIL)
            self._faulted = time.monotonic() + BUILD_SECONDS

    def _raised(self, message: Any) -> Any:
        if isinstance(message, Exception):
            self.kill()
            raise message
        return message

    def _receive(self, message: Any) -> Outcome | None:
        match self._raised(message):
            case Outcome() as outcome:
                return outcome
            case Dying(outcome):
                self.kill()
                return outcome if self.pending else None
            case Ready():
                self.ready = message
            case Used(files):
                self._on_files(files)
            case DriverOutput(text):
                self.driver_output.append(text)
            case Built(options):
                self.builds[options] = None
                self._allow_compiling()
            case Variant(name):
                self._variant = name
            case Step(number):
                self._step = number
            case Late():
                self.pending.popleft()
                self._start_clock()
            case Phase() if self.ready or message is Phase.STARTING:
                self._enter(message)
        return None

    def _enter(self, phase: Phase) -> None:
        now = time.monotonic()
        if phase is Phase.COMMAND:
            self._allow_compiling()
        elif phase is Phase.BUILT:
            grace = max(
                0 if self._has_built else _FIRST_LAUNCH_SECONDS, 4 * (now - self._build_started)
            )
            self._phase, self._has_built = Phase.RUNNING, True
            self.deadline = min(now + self._left_at_build + grace, self._latest)
        else:
            self._phase = phase
        if phase is Phase.BUILDING:
            self._build_started, self._left_at_build = now, self.deadline - now
            self.deadline = min(now + BUILD_SECONDS, self._latest)

    def _finish(self, outcome: Outcome) -> Result:
        task, seconds = self.pending.popleft(), time.monotonic() - self._began
        self._history.append(task)
        if outcome.status in ("passed", "failed") and not outcome.is_empty:
            self._called.add(task.target)
        if outcome.kind:
            step = self._step if outcome.step is None else outcome.step
            outcome = replace(outcome, variant=outcome.variant or self._variant, step=step)
        if outcome.kind in ("crash", "build_error", "error") and (reason := full_disk()):
            outcome = Outcome("skipped", message=reason)
        if outcome.kind == "crash" and self.ready and self.ready.device.type == "simulator":
            # It catches every bad access of a kernel, so the crash is its own.
            lacks = "as it does on features that it lacks, such as some uses of half"
            outcome = Outcome("skipped", message=f"the simulator died, {lacks}")
        if outcome.kind in task.waived:  # one that ends the worker cannot be looked past
            outcome = Outcome("passed")
        self._start_clock()
        return Result(task, outcome, self._history, seconds)

    def _died(self) -> list[Result]:
        cause = self._cause_of_death()
        status = self._process.returncode
        if status is not None and -status in _FROM_OUTSIDE:
            self.killed_by = signal.Signals(-status).name
            self.kill()
            reason = f"workers keep being killed by {self.killed_by}, as for a lack of memory"
            lost = self._lost(Outcome("skipped", message=reason)) if self.ready else []
            return [result._replace(was_killed=True) for result in lost]
        if status == CUT_OFF and self.ready:
            return self._lost(Outcome("skipped", message="the target closed padcheck's own files"))
        return self._lost(failure("crash", f"the worker {cause}"))

    def _lost(self, outcome: Outcome) -> list[Result]:
        self.kill()
        if self.ready:
            return [self._finish(outcome)] if self.pending else []
        if self._phase is Phase.LOADING and self.setup.sources[0].path and not full_disk():
            raise BadInput(f"the target does not load: {outcome.message}")
        raise Unavailable(f"the device does not start: {outcome.message}")

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        status, cause = self._process.returncode, "closed its connection"
        if status is not None:
            cause = (
                f"died: {signal.strsignal(-status)}"
                if status < 0
                else f"exited with status {status}"
            )
        return f"{cause}\n{printed.last_words(self._log, _LOG_SHOWN)}".strip()

    def kill(self) -> None:
        if not self.is_dead:
            self.is_dead = True
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            # A process stuck in a driver may not even die; that must not stop the run.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(10)
            self.connection.close()
            os.close(self._log)
            os.close(self._fault_notice)


def kill_strays(scratch: Path) -> None:
    """What a target started in a session of its own. It still has this pool's mark."""
    mark = b"PADCHECK_SCRATCH=" + bytes(scratch)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (process / "environ").read_bytes().split(b"\0"):
                os.kill(int(process.name), signal.SIGKILL)
