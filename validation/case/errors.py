"""The failures that end a command early, and the exit statuses."""

import difflib
import sys
import traceback
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path

# Marks a line of a message as the user's source code, which a customer's files leave out.
SOURCE_MARK = "| "


class Exit(IntEnum):
    CONFORMS = 0
    FAILS = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


class BadInput(ValueError):
    """Bad usage, or a file that cannot be used."""


class Misuse(BadInput):
    """Bad usage that shows only while a case runs. It is no verdict on the kernel."""


class Unavailable(RuntimeError):
    """The device is missing or has stopped answering, so nothing can be said of it."""


class Unsupported(Exception):
    """A target raises this to drop a case, as a false `where` does."""


class CheckFailed(AssertionError):
    """A case failed. `kind` is the kind of failure, and the message is its report."""

    def __init__(self, report: str, kind: str = "") -> None:
        super().__init__(report)
        self.kind = kind


class CheckIncomplete(RuntimeError):
    """Nothing can be said: there is no such device, or a case was skipped. Never a pass."""


def unfit_system() -> str | None:
    if sys.platform == "linux":
        return None
    return f"checking needs Linux, for its guard pages and workers, and this is {sys.platform}"


def unknown(what: str, word: object, known: Iterable[str]) -> str:
    """Says that `word` is not known, and which known word is nearest."""
    choices = [str(choice) for choice in known]
    nearest = difflib.get_close_matches(str(word)[:80].lower(), choices, 1, cutoff=0)
    hint = f"; the nearest is {nearest[0]!r}" if nearest else ""
    return f"unknown {what} {word!r:.80}{hint} (known: {', '.join(choices) or 'none'})"


def user_traceback(error: BaseException) -> str:
    """The exception, and the innermost lines that led to it outside padcheck and pyopencl."""
    own = Path(__file__).resolve().parents[1]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<")
        and "/pyopencl/" not in frame.filename
        and not Path(frame.filename).resolve().is_relative_to(own)
    ]
    lines = ["".join(traceback.format_exception_only(error)).strip()]
    if isinstance(error, BadInput):  # which needs no name
        lines = [str(error)]
    elif isinstance(error, SyntaxError):  # which quotes its line
        lines = [f"{type(error).__name__}: {error}"]
    for frame in frames[-3:]:
        lines += f"at {frame.filename}:{frame.lineno}", f"{SOURCE_MARK}{frame.line}"
    return "\n".join(lines)
