"""Time as it would pass on an idle machine, so that a busy one gives the same answers later."""

import contextlib
import math
import time
from pathlib import Path

# However busy the machine, a deadline comes after so many times its seconds.
_MAX_SLOWDOWN = 8


def _ran_and_waited() -> tuple[int, int]:
    """The nanoseconds that this process has had a core for, and has queued for one."""
    with contextlib.suppress(OSError):
        ran, waited, *_ = Path("/proc/thread-self/schedstat").read_text().split()
        return int(ran), int(waited)
    return 0, 0


class Deadline:
    """So many seconds from now, stretched by the share of its time that this process queues, as
    its workers then do too. It comes at `latest` on the real clock all the same."""

    def __init__(self, seconds: float, latest: float = math.inf) -> None:
        self._seconds, self._latest = seconds, latest
        self._began, self._before = time.monotonic(), _ran_and_waited()

    def is_past(self, share: float = 1) -> bool:
        now, seconds = time.monotonic(), share * self._seconds
        if now - self._began < seconds:
            return now > self._latest
        ran, waited = (
            x - before for x, before in zip(_ran_and_waited(), self._before, strict=True)
        )
        slowdown = min(1 + waited / max(ran, 1), _MAX_SLOWDOWN)
        return now > self._latest or now - self._began >= seconds * slowdown
