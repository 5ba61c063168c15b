"""What passes between the parent and a worker."""

from __future__ import annotations

from typing import NamedTuple

from padcheck.validation.cases.case import Case
from padcheck.validation.checking.devices import DeviceInfo
from padcheck.validation.checking.outcome import Outcome
from padcheck.validation.targets.target import TargetInfo


class Setup(NamedTuple):
    """`targets` are --target arguments, or pickled Target objects."""

    device: str | None
    targets: tuple[str | bytes, ...] = ()
    lists_devices: bool = False


class Ready(NamedTuple):
    device: DeviceInfo
    targets: list[TargetInfo]
    # The kernel variants of each of padcheck's own operators, and how bad reads are caught.
    variants: dict[str, list[str]]
    memory_check: str


class Task(NamedTuple):
    target: int
    id: str
    case: Case


class Batch(NamedTuple):
    tasks: list[Task]
    thorough: bool


class Phase(NamedTuple):
    """The worker has begun to start a device, to build, or to run again; or names a variant."""

    name: str
    variant: str = ""


class Dying(NamedTuple):
    """The outcome of the running case. The worker cannot be trusted with another."""

    outcome: Outcome
