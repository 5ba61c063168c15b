"""One agent's process, and how it ended."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from functools import partial

from padcheck.reference.dtypes import Array
from padcheck.validation.case.errors import Misuse, Unavailable
from padcheck.validation.case.outcome import Failed, Skipped
from padcheck.validation.runtimes.agent import Command, frames
from padcheck.validation.runtimes.guards import die_with_parent
from padcheck.validation.runtimes.programs import missing_program

# No kernel raises these signals, and 255 is how ssh says that it lost the connection.
_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP, -signal.SIGINT, 255)
_SECONDS_TO_END = 2
_LOG_SHOWN = 600


def _last_words() -> str:
    """An agent's standard error is the worker's log."""
    with contextlib.suppress(OSError):
        start = max(os.fstat(2).st_size - _LOG_SHOWN, 0)
        return os.pread(2, _LOG_SHOWN, start).decode(errors="replace")
    return ""


class Link:
    def __init__(self, command: Command) -> None:
        self._command = command
        try:
            self._process = subprocess.Popen(
                command.words,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=command.folder,
                preexec_fn=partial(die_with_parent, os.getpid()),
            )
        except FileNotFoundError:
            raise missing_program(command.words[0]) from None
        except OSError as error:
            raise Unavailable(f"the agent ({command}) does not start: {error.strerror}") from None
        assert self._process.stdin and self._process.stdout
        self._to_agent, self._from_agent = self._process.stdin, self._process.stdout
        try:
            self.hello = frames.read_hello(self._from_agent)
        except frames.Garbled as error:
            raise self.misuse(str(error)) from None
        except EOFError:
            cause = f"the agent ({command}) {self._ending()} before it said hello"
            raise Unavailable(f"{cause}\n{_last_words()}".strip()) from None

    def exchange(self, call: bytes, images: Sequence[Array]) -> frames.Frame:
        sizes = list(map(len, images))
        with contextlib.suppress(BrokenPipeError):  # what it sent last says why
            self._to_agent.write(frames.begin_run(sizes, call))
            for image in images:
                self._to_agent.write(image.data)
            self._to_agent.flush()
        try:
            return frames.read_frame(self._from_agent, sum(sizes))
        except frames.Garbled as error:
            raise self.misuse(str(error)) from None
        except EOFError as error:
            cause = f"the agent {self._ending()} {error}"
            if self._status in _FROM_OUTSIDE:
                raise Skipped(f"{cause}, as when it is killed or its link is lost") from None
            raise Failed("crash", cause) from None

    def misuse(self, deed: str) -> Misuse:
        self.close()
        return Misuse(f"the agent ({self._command}) {deed}")

    def _ending(self) -> str:
        self._status = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._status = self._process.wait(_SECONDS_TO_END)
        self.close()
        if self._status is None:
            return "closed its output"
        if self._status < 0:
            return f"died ({signal.strsignal(-self._status)})"
        return f"exited with status {self._status}"

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._from_agent.close()
        with contextlib.suppress(BrokenPipeError):
            self._to_agent.close()
