"""Notices a target whose forked child returns into padcheck, and would answer for the worker."""

import contextlib
import os
import select

from padcheck.validation.case.errors import Misuse

# A child that neither ends nor returns in this time is taken for a helper that stays.
_WAIT_SECONDS = 0.25


class ForkGuard:
    def __init__(self) -> None:
        self._worker = os.getpid()
        self._pipe: tuple[int, int] | None = None
        os.register_at_fork(before=self._open)

    def _open(self) -> None:
        self._pipe = self._pipe or os.pipe()

    @property
    def is_child(self) -> bool:
        return os.getpid() != self._worker

    def returned(self) -> None:
        """Call whenever a target's code has ended."""
        if self._pipe is None:
            return
        (reading, writing), self._pipe = self._pipe, None
        if self.is_child:
            with contextlib.suppress(OSError):
                os.write(writing, b"!")
            os._exit(0)
        os.close(writing)
        has_returned = select.select([reading], [], [], _WAIT_SECONDS)[0] and os.read(reading, 1)
        os.close(reading)
        if has_returned:
            raise Misuse(
                "the target forked, and its child returned into padcheck;"
                " end the child with os._exit"
            )
