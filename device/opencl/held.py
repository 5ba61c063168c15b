"""Keeps host memory alive while a kernel uses it. The driver holds only what it allocated."""

import contextlib
import threading
import time
from collections.abc import Sequence

import pyopencl as cl

from padcheck.device.locks import ForkSafeLock

# Calls that follow within this time share one thread, since starting one costs more than a call.
_BATCH_SECONDS = 0.02


class _Holder:
    def __init__(self) -> None:
        self._lock = ForkSafeLock()
        self._held: list[tuple[cl.Event, Sequence[object]]] = []
        self._is_running = False

    def hold(self, event: cl.Event, memories: Sequence[object]) -> None:
        with self._lock.current:
            self._held.append((event, memories))
            if not self._is_running:
                # Not a daemon, so that the interpreter does not free the memory at its exit.
                threading.Thread(target=self._release, daemon=False).start()
                self._is_running = True

    def _release(self) -> None:
        while True:
            time.sleep(_BATCH_SECONDS)
            with self._lock.current:
                batch, self._held = self._held, []
                self._is_running = bool(batch)
            if not batch:
                return
            while batch:
                with contextlib.suppress(cl.Error):  # the caller's own wait raises it too
                    batch[-1][0].wait()
                batch.pop()


hold_until_done = _Holder().hold
