"""What a worker says of one case."""

from enum import IntEnum
from typing import Literal, NamedTuple, Self, TypeAlias

import msgspec

from padcheck.validation.case.conditions import Profile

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

_MAX_MESSAGE = 2000
ON_REPEAT = "on a second call at the same addresses, with other data"


class Effort(IntEnum):
    # Each run guards one end of every block.
    QUICK = 0
    # Outputs first lie between canaries, where a stray write can be seen and survived.
    CAREFUL = 1
    # Also every kernel variant against every guard, and the evidence of a failure.
    THOROUGH = 2


class Tolerance(NamedTuple):
    """Which differences from the golden model are no fault."""

    # Either neighbour at a tie in requantization.
    ties: bool = False
    # Any NaN for a NaN.
    any_nan: bool = False
    # On a runtime that quiets signalling NaNs by itself, in a kernel that holds them as floats.
    quieted_nans: bool = False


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
    # The kernel variants that passed, and the one that failed.
    variants: tuple[str, ...] = ()
    variant: str = ""
    evidence: Evidence | None = None
    # What the target printed.
    log: str = ""
    # Which case in `after` failed, if it was not the case itself.
    step: int | None = None
    # A pass that compared no element: an empty output, or a right refusal.
    is_empty: bool = False
    # The checks that a pass got, where they were less than its target usually gets.
    caveat: str = ""
    # The tolerances without which a pass would have failed.
    tolerated: tuple[str, ...] = ()
    # The variants that need more local memory or larger groups than the device has.
    over_limits: tuple[str, ...] = ()
    # Whether it launched a Triton kernel.
    is_launched: bool = False
    # By suffix, the files that were asked for in place of a check.
    files: dict[str, bytes] = {}
    # Of a failing case of a user's operator, with the measures that take its model.
    profile: Profile | None = None


class Failed(Exception):
    """Ends the check of a case as the target's failure."""

    def __init__(self, kind: Kind, message: str, evidence: Evidence | None = None) -> None:
        super().__init__(message)
        self.kind, self.message, self.evidence = kind, message, evidence
        self.variant = ""


class Skipped(Exception):
    """Ends the check of a case without a verdict: the trouble is not the target's."""


class Limited(Skipped):
    """The case is past a limit that the device declares."""

    @classmethod
    def by_memory(cls, limit: int) -> Self:
        return cls(f"the device has {limit:,} bytes of memory, and the case needs more")


def failure(
    kind: Kind, message: str, evidence: Evidence | None = None, variant: str = ""
) -> Outcome:
    if len(message) > _MAX_MESSAGE:
        message = f"{message[:_MAX_MESSAGE]} [cut]"
    text = message.encode(errors="replace").decode()
    return Outcome("failed", kind, text, variant=variant, evidence=evidence)
