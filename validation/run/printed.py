"""What a worker's targets print. It is kept in memory, so a full disk cannot fail a print."""

import contextlib
import ctypes
import fcntl
import os
import sys
from collections.abc import Callable, Iterator

_MAX_BYTES = 16 << 20
_MAX_SET_ASIDE = 1000


def new_log() -> int:
    descriptor = os.memfd_create("padcheck-log")
    # Or a write after the log is emptied would land behind a run of zeros.
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)
    return descriptor


def last_words(log: int, count: int) -> str:
    size = os.fstat(log).st_size
    return os.pread(log, count, max(size - count, 0)).decode(errors="replace")


@contextlib.contextmanager
def set_aside(log: int, receive: Callable[[str], None]) -> Iterator[None]:
    """What is printed meanwhile goes to `receive`, and leaves the log."""
    start = os.fstat(log).st_size
    try:
        yield
    finally:
        if text := os.pread(log, _MAX_SET_ASIDE, start).decode(errors="replace").strip():
            os.ftruncate(log, start)
            receive(text)


def trim(log: int) -> None:
    if os.fstat(log).st_size > _MAX_BYTES:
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
