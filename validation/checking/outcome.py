"""What a worker says of one case."""

from __future__ import annotations

from typing import Literal, TypeAlias

import msgspec

Kind: TypeAlias = Literal[
    "wrong_value",
    "unwritten",
    "stray_write",
    "input_modified",
    "out_of_bounds",
    "race",
    "crash",
    "timeout",
    "build_error",
    "error",
    "flaky",
    "wrong_verdict",
]
# `limited` is a skip for a limit that the device declares; `dropped` is by a target's `where`.
Status: TypeAlias = Literal["passed", "failed", "skipped", "limited", "dropped"]

_LONGEST_MESSAGE = 2000


class Sample(msgspec.Struct, frozen=True):
    """One wrong element: its values with their bits, and where each came from."""

    place: str
    expected: str
    actual: str
    expected_from: str
    actual_from: str


class Picture(msgspec.Struct, frozen=True):
    """Part of one plane. A mark is `.` right, `X` wrong, `?` unwritten, `!` not to be written."""

    caption: str
    first_row: int
    first_column: int
    marks: list[str]
    expected: list[list[str]]
    actual: list[list[str]]


class Evidence(msgspec.Struct, frozen=True):
    where: str
    samples: list[Sample]
    picture: Picture
    patterns: list[str]


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    status: Status
    kind: Kind | None = None
    message: str = ""
    variants: tuple[str, ...] = ()
    evidence: Evidence | None = None
    # What the target printed.
    log: str = ""
    # Which case in `after` failed, if it was not the case itself.
    step: int | None = None


class Failed(Exception):
    """Ends the check of a case."""

    def __init__(self, kind: Kind, message: str, evidence: Evidence | None = None) -> None:
        super().__init__(message)
        self.kind, self.message, self.evidence = kind, message, evidence


def failure(kind: Kind, message: str, evidence: Evidence | None = None) -> Outcome:
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[:_LONGEST_MESSAGE]} [cut]"
    return Outcome("failed", kind, message.encode(errors="replace").decode(), evidence=evidence)
