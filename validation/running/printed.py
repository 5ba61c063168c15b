"""What a worker's targets print. It is kept in memory, so a full disk cannot fail a print."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import sys

_MOST_BYTES = 16 << 20


def new_log() -> int:
    descriptor = os.memfd_create("padcheck-log")
    # Or a write after the log is emptied would land behind a run of zeros.
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)
    return descriptor


def last_words(log: int, count: int) -> str:
    size = os.fstat(log).st_size
    return os.pread(log, count, max(size - count, 0)).decode(errors="replace")


def trim(log: int) -> None:
    if os.fstat(log).st_size > _MOST_BYTES:
        os.ftruncate(log, 0)


def take(log: int, count: int) -> str:
    """The start of what was printed since the last call. A target may have closed any stream."""
    with contextlib.suppress(OSError, ValueError, AttributeError):
        sys.stdout.flush()
    if count:
        ctypes.CDLL(None).fflush(None)
    with contextlib.suppress(OSError):
        if os.fstat(log).st_size:
            text = os.pread(log, count, 0).decode(errors="replace")
            os.ftruncate(log, 0)
            return text
    return ""
