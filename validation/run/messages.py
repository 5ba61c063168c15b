"""What passes between the parent and a worker."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple, Protocol

from padcheck.validation.case.case import Case
from padcheck.validation.case.domain import Domain
from padcheck.validation.case.outcome import Effort, Kind, Outcome
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.targets.loading import Loaded
from padcheck.validation.targets.provenance.ledger import FileRecord


class Source(Protocol):
    """Where a worker gets targets from. Those of one `origin` share their workers."""

    @property
    def origin(self) -> str: ...

    @property
    def path(self) -> Path | None: ...

    def load(self, used_files: Callable[[], list[str]]) -> list[Loaded]: ...


class Setup(NamedTuple):
    """With no sources, a worker only lists the devices. One that `is_beside_device` runs the
    OpenCL targets in the simulator, while others run them on the device."""

    device: str | None
    sources: tuple[Source, ...] = ()
    is_beside_device: bool = False


class TargetInfo(NamedTuple):
    """What the parent knows of a target; only workers load its code. `spec` selects it again."""

    name: str
    domain: Domain
    spec: str
    # Where it runs, and how its accesses to memory are checked there.
    device: DeviceInfo
    checks: str
    has_guards: bool
    variants: list[str]
    restarts_slowly: bool = False
    lacks_alignment: bool = False
    tolerances: Sequence[str] = ()
    # A user's OpenCL target on a real device, which the simulator can tell more of.
    can_be_simulated: bool = False


class Ready(NamedTuple):
    """`operators` has, for each target, its operator pickled, or nothing for a built-in one."""

    device: DeviceInfo
    targets: list[TargetInfo]
    operators: list[bytes]


class Task(NamedTuple):
    """`patience` replaces the timeout and its allowances. After `until`, it is not begun.

    `is_aligned` gives an allocator's alignment to a target that usually gets less.
    Failures of the `waived` kinds count as passes. A case that is `for_simulator` runs on the
    device, and then again as `simulated`. A task that `is_follow_up` repeats a case that has been
    counted, to look for more.
    """

    target: int
    id: str
    case: Case
    effort: Effort = Effort.QUICK
    patience: float | None = None
    until: float = math.inf
    is_aligned: bool = False
    waived: tuple[Kind, ...] = ()
    for_simulator: bool = False
    simulated: bool = False
    is_follow_up: bool = False

    @property
    def key(self) -> tuple[int, str]:
        """Tells it from the other tasks of a run."""
        return self.target, "+".join([self.id, *self.waived, *["simulated"] * self.simulated])


class Batch(NamedTuple):
    """The worker's first target has the number `first`."""

    tasks: list[Task]
    first: int


class Phase(Enum):
    LOADING = "loading"
    STARTING = "starting"
    RUNNING = "running"
    BUILDING = "building"
    BUILT = "built"
    # The target has started a program, which may be a compiler.
    COMMAND = "command"


class Variant(NamedTuple):
    name: str


class Step(NamedTuple):
    """Which case in `after` is about to run; None for the case itself."""

    number: int | None


class Used(NamedTuple):
    files: list[FileRecord]


class DriverOutput(NamedTuple):
    """What a driver printed while it built a kernel."""

    text: str


class Late(NamedTuple):
    """The next task's time had passed, so it has no outcome."""


class Dying(NamedTuple):
    """The outcome of the running case. The worker cannot be trusted with another."""

    outcome: Outcome


# Among an outcome's variants, if the case launched a kernel in Triton's interpreter.
INTERPRETED = "Triton kernel"
# A worker's exit status when its target has closed the connection to the parent.
CUT_OFF = 75
