"""A lock for state that a forked child goes on using."""

import os
import sys
import threading
import weakref
from collections.abc import Callable


def after_fork(renew: Callable[[], None]) -> None:
    """Call `renew` in every forked child, which has none of its parent's other threads."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=renew)


class ForkSafeLock:
    """`current` is free in a child, even if another thread of the parent held it at the fork."""

    def __init__(self) -> None:
        self.renew()
        _locks.add(self)

    def renew(self) -> None:
        self.current = threading.Lock()


_locks: weakref.WeakSet[ForkSafeLock] = weakref.WeakSet()


def _renew_all() -> None:
    for lock in _locks:
        lock.renew()


after_fork(_renew_all)
