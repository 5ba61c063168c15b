"""Oclgrind's reports, as failures. It tells of errors nowhere else."""

from __future__ import annotations

import contextlib
import os
import re
import select
import threading
from functools import cache
from importlib import resources

import pyopencl as cl

from padcheck.validation.errors import Unavailable
from padcheck.validation.outcome import Failed, Kind, Skipped
from padcheck.validation.runtimes.host import HostRuntime
from padcheck.validation.runtimes.opencl.devices import open_device
from padcheck.validation.runtimes.opencl.drivers import SIMULATOR, simulator_pipe

_KEPT_BYTES = 1 << 16
_REPORT = re.compile(r"^(?P<what>\S[^\n]*)\n(?P<detail>(?:\t[^\n]*\n|\n(?=\t))+)", re.MULTILINE)
_KINDS: tuple[tuple[str, Kind], ...] = (
    ("data race", "race"),
    ("divergence", "race"),
    ("Invalid read", "out_of_bounds"),
    ("Invalid write", "out_of_bounds"),
    ("Invalid memory", "out_of_bounds"),
    ("Unaligned", "out_of_bounds"),
    ("exceeds static array", "out_of_bounds"),
)


def first_report(log: str) -> Failed | Skipped | None:
    fatal = log.find("OCLGRIND FATAL ERROR")
    for report in _REPORT.finditer(log if fatal < 0 else log[:fatal]):
        detail = [line.strip() for line in report["detail"].splitlines() if line.strip()]
        if any(line.startswith(("Kernel:", "Entity:")) for line in detail):
            kinds = [kind for words, kind in _KINDS if words in report["what"]]
            readable = [line for line in detail if not re.search(r"!dbg|addrspace\(", line)]
            return Failed(kinds[0] if kinds else "error", "\n".join([report["what"], *readable]))
    if fatal >= 0:  # an instruction or a function that it does not have
        cause = " ".join(log[fatal:].splitlines()[1:2])
        return Skipped(f"the simulator cannot run the kernel: {cause}")
    return None


class Reports:
    """A thread empties the pipe, so that a flood of reports never blocks the simulator."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._pipe = queue, simulator_pipe()[0]
        self._lock, self._received = threading.Lock(), b""
        os.set_blocking(self._pipe, False)
        threading.Thread(target=self._listen, daemon=True).start()
        source = (resources.files(__package__) / "probe.cl").read_text(encoding="utf-8")
        program = cl.Program(queue.context, source).build()
        self._probes = {kind: cl.Kernel(program, kind) for kind in ("out_of_bounds", "race")}
        self._buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
        self.take()
        for kind in self._probes:
            if not self.arrive(kind):
                raise Unavailable(
                    f"the simulator did not report a planted {kind}, so it cannot be trusted"
                )

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            while select.select([self._pipe], [], [])[0] and self._drain():
                pass

    def _drain(self) -> bool:
        """Only the first reports are kept. False if the pipe is closed."""
        with self._lock:
            try:
                while chunk := os.read(self._pipe, _KEPT_BYTES):
                    self._received = (self._received + chunk)[:_KEPT_BYTES]
            except OSError as error:
                return isinstance(error, BlockingIOError)
        return False

    def take(self) -> Failed | Skipped | None:
        """The first report since the last call."""
        self._drain()
        with self._lock:
            log, self._received = self._received, b""
        return first_report(log.decode(errors="replace"))

    def require_none(self) -> None:
        if report := self.take():
            raise report
        if not self.arrive():
            raise Skipped("the simulator's reports no longer reach padcheck")

    def arrive(self, kind: str = "out_of_bounds") -> bool:
        """Whether a planted fault is reported now. Without that, silence would mean nothing."""
        self._probes[kind](self._queue, (2,), (1,), self._buffer).wait()
        report = self.take()
        return isinstance(report, Failed) and report.kind == kind


@cache
def reports_of(context: cl.Context) -> Reports:
    """One for the process, since there is one pipe."""
    return Reports(cl.CommandQueue(context))


class HostBesideSimulator(HostRuntime):
    """For a target of numpy arrays that makes an OpenCL context of its own."""

    def __init__(self) -> None:
        super().__init__()
        checks = f"{self.abilities.checks}, and the simulator for any OpenCL kernel that is run"
        self.abilities = self.abilities._replace(checks=checks, keeps_signalling_nans=False)
        self._reports = reports_of(open_device(SIMULATOR)[1].context)

    def wait(self) -> None:
        self._reports.require_none()

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        return self._reports.take()
