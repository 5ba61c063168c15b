"""The parent's handle on one worker. The parent keeps the deadline, since a kernel cannot."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from padcheck.validation.cases.case import Case
from padcheck.validation.checking import simulator
from padcheck.validation.checking.devices import HOW_TO_GET, SIMULATOR
from padcheck.validation.checking.outcome import Outcome, failure
from padcheck.validation.errors import BadInput, Unavailable
from padcheck.validation.running.messages import Batch, Dying, Phase, Ready, Setup, Task

START_SECONDS = 120.0
BUILD_SECONDS = 300.0
# Some drivers finish compiling at the first launch, so a case that built gets this much more.
_FIRST_LAUNCH_SECONDS = 2.0
# A large case is slow to fill and compare: it gets one more timeout for each of these.
_ELEMENTS_PER_TIMEOUT = 10_000_000
_SIMULATED_ELEMENTS_PER_TIMEOUT = 5_000
_HISTORY = 20_000
_LOG_SHOWN = 600


def environment(device: str | None, scratch: Path) -> dict[str, str]:
    kept = {key: value for key, value in os.environ.items() if not key.startswith("OCLGRIND_")}
    kept |= simulator.SETTINGS
    kept["PYOPENCL_NO_CACHE"] = "1"  # a killed worker would leave its lock there
    # Or glibc hands each case's arrays back to the kernel, and the next faults them in again.
    kept.setdefault("MALLOC_MMAP_THRESHOLD_", str(8 << 20))
    kept.setdefault("MALLOC_TRIM_THRESHOLD_", str(64 << 20))
    kept["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if not os.access(cache if cache.exists() else cache.parent, os.W_OK):
        kept["XDG_CACHE_HOME"] = str(scratch)  # without a cache, PoCL lists no device
    if (device or os.environ.get("PYOPENCL_CTX", "")).strip().lower() == SIMULATOR:
        if library := simulator.library():
            kept["OCL_ICD_VENDORS"] = str(library)
        elif "OCL_ICD_VENDORS" not in kept:
            raise Unavailable(f"Oclgrind is not installed. To get it: {HOW_TO_GET[SIMULATOR]}")
    return kept


def _extent(case: Case) -> int:
    """Roughly how many elements there are to fill and compare, the gaps of a view included."""
    spans = (
        (spec.element_offset or 0)
        + sum(
            abs(s) * n
            for s, n in zip(
                spec.element_strides or (), spec.shape or case.output_shape(), strict=False
            )
        )
        for spec in (*case.inputs, case.output)
    )
    return 0 if case.expect == "reject" else max(case.elements, *spans)


class Process:
    """`pending` holds the tasks sent and not yet answered; the first is the one running."""

    def __init__(self, setup: Setup, scratch: Path, timeout: float) -> None:
        variables = environment(setup.device, scratch)
        self.timeout = timeout
        self.ready: Ready | None = None
        self.is_dead = False
        self.pending: deque[Task] = deque()
        self.history: deque[Task] = deque(maxlen=_HISTORY)
        self.deadline = self._latest = time.monotonic() + START_SECONDS
        self._phase, self._variant = "loading", ""
        self._has_targets = bool(setup.targets)
        self._build_started = self._left_at_build = 0.0
        self._has_built = False
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed by kill)
        self.connection, theirs = Pipe()
        module = f"{__package__}.worker"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno()), str(os.getpid())],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            pass_fds=[theirs.fileno()],
            env=variables,
            start_new_session=True,  # Ctrl-C is for the parent, and kill reaches any grandchild
        )
        theirs.close()
        self._send(setup)

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # its death shows at the next read
            self.connection.send(message)

    def give(self, tasks: list[Task], thorough: bool) -> None:
        self.pending.extend(tasks)
        self._send(Batch(tasks, thorough))
        self._start_clock()

    def _start_clock(self) -> None:
        self._phase, self._variant, self._has_built = "running", "", False
        if self.pending:
            case = self.pending[0].case
            is_simulated = self.ready and self.ready.device.type == "simulator"
            each = _SIMULATED_ELEMENTS_PER_TIMEOUT if is_simulated else _ELEMENTS_PER_TIMEOUT
            allowance = sum(1 + min(_extent(one) // each, 1000) for one in (*case.after, case))
            self.deadline = time.monotonic() + self.timeout * allowance
            self._latest = (
                self.deadline + 2 * BUILD_SECONDS
            )  # even for one that never stops building

    @property
    def was_killed(self) -> bool:
        return self._process.poll() == -signal.SIGKILL

    def first_message(self) -> Any:
        """The answer to a setup that only asks a question."""
        try:
            if self.connection.poll(START_SECONDS):
                return self.connection.recv()
        except (EOFError, OSError):
            raise Unavailable(f"listing the devices {self._cause_of_death()}") from None
        raise Unavailable(f"listing the devices took over {START_SECONDS:g} s")

    def poll(self) -> list[tuple[Task, Outcome]]:
        """The results that have arrived. A death or a missed deadline is the running case's."""
        results = []
        try:
            while not self.is_dead and self.connection.poll():
                if outcome := self._receive(self.connection.recv()):
                    results.append(self._finish(outcome))
        except (EOFError, OSError):
            return [*results, *self._lost(failure("crash", f"the worker {self._cause_of_death()}"))]
        is_busy = self.pending or not self.ready
        if not self.is_dead and is_busy and time.monotonic() > self.deadline:
            seconds = {"running": self.timeout, "building": BUILD_SECONDS}.get(
                self._phase, START_SECONDS
            )
            late = failure("timeout", f"still {self._phase} after {seconds:g} s")
            return [*results, *self._lost(late)]
        return results

    def _receive(self, message: Any) -> Outcome | None:
        now = time.monotonic()
        if isinstance(message, Outcome):
            return message
        if isinstance(message, Dying):
            self.kill()
            return self._traced(message.outcome) if self.pending else None
        if isinstance(message, Ready):
            self.ready = message
        elif isinstance(message, Exception):
            self.kill()
            raise message
        elif message == Phase("building"):
            self._phase, self._build_started = "building", now
            self._left_at_build, self.deadline = (
                self.deadline - now,
                min(now + BUILD_SECONDS, self._latest),
            )
        elif message == Phase("built"):
            grace = max(
                _FIRST_LAUNCH_SECONDS * (not self._has_built), 4 * (now - self._build_started)
            )
            self._phase, self._has_built = "running", True
            self.deadline = min(now + self._left_at_build + grace, self._latest)
        else:
            self._phase, self._variant = message
        return None

    def _finish(self, outcome: Outcome) -> tuple[Task, Outcome]:
        task = self.pending.popleft()
        self.history.append(task)
        self._start_clock()
        return task, outcome

    def _traced(self, outcome: Outcome) -> Outcome:
        if not self._variant or not outcome.kind or "(variant:" in outcome.message:
            return outcome
        return failure(outcome.kind, f"{outcome.message} (variant: {self._variant})")

    def _lost(self, outcome: Outcome) -> list[tuple[Task, Outcome]]:
        self.kill()
        if self.ready:
            return [self._finish(self._traced(outcome))] if self.pending else []
        if self._phase == "loading" and self._has_targets:
            raise BadInput(f"the target does not load: {outcome.message}")
        raise Unavailable(f"the device does not start: {outcome.message}")

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        status = self._process.returncode
        if status is None:
            cause = "closed its connection"
        else:
            cause = (
                f"died: {signal.strsignal(-status)}"
                if status < 0
                else f"exited with status {status}"
            )
        size = os.fstat(self._log.fileno()).st_size
        last_words = os.pread(self._log.fileno(), _LOG_SHOWN, max(size - _LOG_SHOWN, 0))
        return f"{cause}\n{last_words.decode(errors='replace')}".strip()

    def kill(self) -> None:
        if not self.is_dead:
            self.is_dead = True
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            # A process stuck in a driver may not even die; that must not stop the run.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(10)
            self.connection.close()
            self._log.close()
