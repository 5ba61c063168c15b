"""What passes between the parent and a worker."""

import math
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple, Protocol

from padcheck.validation.case.case import Case
from padcheck.validation.case.domain import Domain, Membership
from padcheck.validation.case.outcome import Effort, Kind, Outcome
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.targets.loading import Loaded
from padcheck.validation.targets.provenance.ledger import FileRecord
from padcheck.validation.targets.scripts.script import Wanted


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
    # The kinds of failure that may come from padcheck's memory being unlike an allocator's.
    memory_may_cause: tuple[Kind, ...] = ()
    tolerances: Sequence[str] = ()
    # A user's OpenCL target on a real device, which the simulator can tell more of.
    can_be_simulated: bool = False
    has_triton: bool = False
    family: Membership | None = None
    # The name of its `where` function, if it has one.
    where: str | None = None


class Ready(NamedTuple):
    """`operators` has, for each target, its operator pickled, or nothing for a built-in one."""

    device: DeviceInfo
    targets: list[TargetInfo]
    operators: list[bytes]


class Task(NamedTuple):
    """One case for one target, and how to run it."""

    target: int
    id: str
    case: Case
    effort: Effort = Effort.QUICK
    # Seconds in place of the timeout and its allowances.
    patience: float | None = None
    # After this time, it is not begun.
    until: float = math.inf
    # Memory as an allocator gives it: whole buffers that start on 16 bytes.
    plain_memory: bool = False
    # Failures of these kinds count as passes.
    waived: tuple[Kind, ...] = ()
    # It runs on the device, and then again as `simulated`.
    for_simulator: bool = False
    simulated: bool = False
    # It repeats a case that has been counted, to look for more.
    is_follow_up: bool = False
    # It is not run, but answered with files that reproduce it.
    export: Wanted | None = None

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


class Built(NamedTuple):
    """The options of a build."""

    options: str


class Late(NamedTuple):
    """The next task's time had passed, so it has no outcome."""


class Dying(NamedTuple):
    """The outcome of the running case. The worker cannot be trusted with another."""

    outcome: Outcome


# A worker's exit status when its target has closed the connection to the parent.
CUT_OFF = 75
