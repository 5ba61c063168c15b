"""Oclgrind: its settings, and its log as failures."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from importlib import resources
from pathlib import Path

import pyopencl as cl

from padcheck.validation.checking.outcome import Failed, Kind
from padcheck.validation.errors import Unavailable

# Set in every worker, since the simulator can also be reached by its launcher or by name. With no
# OCLGRIND_LOG it reports on standard error, which no new context truncates.
SETTINGS = {
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_MAX_ERRORS": str(2**31 - 1),
    # Optimised, it drops dead reads and gets vector comparisons wrong.
    "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
}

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


def library() -> Path | None:
    """The simulator's OpenCL driver, beside its launcher."""
    launcher = shutil.which("oclgrind")
    prefix = Path(launcher).resolve().parents[1] if launcher else Path("/usr")
    name = "liboclgrind-rt-icd.so"
    found = [*prefix.glob(f"lib*/{name}"), *prefix.glob(f"lib*/*/{name}")]
    return min(found, default=None)


def require_clean(log: str) -> None:
    """Raise the first report in the log. The simulator tells of errors nowhere else."""
    for report in _REPORT.finditer(log):
        detail = [line.strip() for line in report["detail"].splitlines() if line.strip()]
        if any(line.startswith(("Kernel:", "Entity:")) for line in detail):
            kinds = [kind for words, kind in _KINDS if words in report["what"]]
            readable = [line for line in detail if not re.search(r"!dbg|addrspace\(", line)]
            raise Failed(kinds[0] if kinds else "error", "\n".join([report["what"], *readable]))
    if (fatal := log.find("OCLGRIND FATAL ERROR")) >= 0:
        raise Failed("error", log[fatal:].strip())


def require_reporting(queue: cl.CommandQueue, take_log: Callable[[], str]) -> None:
    """A simulator that says nothing of a known fault would pass anything."""
    source = (resources.files(__package__) / "probe.cl").read_text(encoding="utf-8")
    program = cl.Program(queue.context, source).build()
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
    for kind in "out_of_bounds", "race":
        cl.Kernel(program, kind)(queue, (2,), (1,), buffer).wait()
        try:
            require_clean(take_log())
        except Failed as reported:
            if reported.kind == kind:
                continue
        raise Unavailable(f"the simulator did not report a planted {kind}, so it cannot be trusted")
