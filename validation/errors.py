"""The failures that end a command early, and the exit statuses."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    CONFORMS = 0
    FAILS = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


class BadInput(ValueError):
    """Bad usage, or a file that cannot be used."""


class Unavailable(RuntimeError):
    """The device is missing or has stopped answering, so nothing can be said of it."""


def unknown(what: str, word: object, known: Iterable[str]) -> str:
    """Says that `word` is not known, and which known word is nearest."""
    choices = [str(choice) for choice in known]
    nearest = difflib.get_close_matches(str(word)[:80].lower(), choices, 1, cutoff=0)
    hint = f"; the nearest is {nearest[0]!r}" if nearest else ""
    return f"unknown {what} {word!r:.80}{hint} (known: {', '.join(choices) or 'none'})"
