"""Oclgrind's reports, as failures. It tells of errors nowhere else."""

import fcntl
import itertools
import os
import re
import subprocess
import time
from collections.abc import Collection
from functools import cache
from importlib import resources

import pyopencl as cl

from padcheck.validation.case.errors import SOURCE_MARK, Unavailable
from padcheck.validation.case.outcome import Failed, Kind, Skipped
from padcheck.validation.runtimes.host import HostRuntime
from padcheck.validation.runtimes.opencl.devices import open_device
from padcheck.validation.runtimes.opencl.drivers import SIMULATOR, simulator_pipe

_BYTES_READ = 16 << 20
_END = b"\npadcheck: end of the reports\n"
_SECONDS_TO_ARRIVE = 5.0
_CUT_OFF = "the simulator's reports no longer reach padcheck"
_REPORT = re.compile(r"^(?P<what>\S[^\n]*)\n(?P<detail>(?:\t[^\n]*\n|\n(?=\t))+)", re.MULTILINE)
_KINDS: tuple[tuple[str, Kind], ...] = (
    ("data race", "race"),
    ("divergence", "race"),
    ("wait", "race"),  # for an asynchronous copy
    ("Invalid read", "out_of_bounds"),
    ("Invalid write", "out_of_bounds"),
    ("Invalid memory", "out_of_bounds"),
    ("Unaligned", "out_of_bounds"),
    ("exceeds static array", "out_of_bounds"),
)


def first_report(log: str, waived: Collection[Kind] = ()) -> Failed | Skipped | None:
    fatal = log.find("OCLGRIND FATAL ERROR")
    for report in _REPORT.finditer(log if fatal < 0 else log[:fatal]):
        detail = [line.strip() for line in report["detail"].splitlines() if line.strip()]
        if any(line.startswith(("Kernel:", "Entity:")) for line in detail):
            kinds = [kind for words, kind in _KINDS if words in report["what"]]
            if (kind := kinds[0] if kinds else "error") in waived:
                continue
            readable = [
                SOURCE_MARK + line if previous.startswith("At line") else line
                for previous, line in itertools.pairwise(["", *detail])
                if not re.search(r"!dbg|addrspace\(", line)
            ]
            return Failed(kind, "\n".join([report["what"], *readable]))
    if fatal >= 0:  # an instruction or a function that it does not have
        cause = " ".join(log[fatal:].splitlines()[1:2])
        return Skipped(f"the simulator cannot run the kernel: {cause}")
    return None


class Reports:
    """Another process empties the pipe into a file in memory, so that a flood of reports never
    blocks the simulator. A thread could not, while a target waits with the GIL held."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._log = queue, os.memfd_create("padcheck-simulator")
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
        reading, self._pipe = simulator_pipe()
        self._copier = subprocess.Popen(["/bin/cat"], stdin=reading, stdout=self._log)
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

    def take(self, waived: Collection[Kind] = ()) -> Failed | Skipped | None:
        """The first report since the last call."""
        os.write(self._pipe, _END)
        deadline = time.monotonic() + _SECONDS_TO_ARRIVE
        while not self._has_ended() and time.monotonic() < deadline:
            time.sleep(0)
        log = os.pread(self._log, min(os.fstat(self._log).st_size, _BYTES_READ), 0)
        has_ended = self._has_ended()
        os.ftruncate(self._log, 0)
        if not has_ended:
            return Skipped(_CUT_OFF)
        return first_report(log.decode(errors="replace"), waived)

    def _has_ended(self) -> bool:
        start = max(os.fstat(self._log).st_size - len(_END), 0)
        return os.pread(self._log, len(_END), start) == _END

    def require_none(self, waived: Collection[Kind] = ()) -> None:
        if report := self.take(waived):
            raise report
        if not self.arrive():
            raise Skipped(_CUT_OFF)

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
        self.abilities = self.abilities._replace(checks=checks, is_simulated=True)
        self._reports = reports_of(open_device(SIMULATOR)[1].context)

    def wait(self) -> None:
        self._reports.require_none(self.waived)

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        return self._reports.take(self.waived)
