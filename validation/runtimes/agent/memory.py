"""Blocks for an agent. They are held here, and go there and back whole for each call."""

import os
import signal
from collections.abc import Sequence
from typing import Any

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.errors import Unavailable, Unsupported
from padcheck.validation.case.outcome import Failed, Skipped
from padcheck.validation.runtimes.agent import Command
from padcheck.validation.runtimes.agent.frames import VERSION, Frame, Type
from padcheck.validation.runtimes.agent.link import Link
from padcheck.validation.runtimes.host import host_info, page_margins
from padcheck.validation.runtimes.runtime import (
    Abilities,
    DeviceInfo,
    Events,
    Margins,
    Request,
    Runtime,
)


class GuardHit(Exception):
    """`offset` counts bytes from the block's first."""

    def __init__(self, block: int, offset: int) -> None:
        self.block, self.offset = block, offset


class AgentRuntime(Runtime):
    """An agent that has ended is started again for the next run."""

    def __init__(self, command: Command, events: Events) -> None:
        self._command, self._events = command, events
        self._link: Link | None = Link(command)
        self._hello = hello = self._link.hello
        for word in command.words:
            if os.path.isfile(path := os.path.join(command.folder, word)):
                events.used(path)
        # It gets half of its machine. Here there are three copies of each block.
        memory = min(hello.memory // 2 or 2**63, host_info().memory // 4)
        program = f"program {hello.program:016x}" if hello.program else "program unknown"
        self.info = DeviceInfo(
            f"an agent on {hello.machine}",
            program,
            f"protocol {VERSION}",
            "agent",
            "",
            memory,
            memory,
        )
        self.abilities = Abilities("canaries and guard pages, in the agent", has_guards=True)
        self.margins: list[Margins] = []
        self._images: list[Array] = []

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        self.margins = [page_margins(request, self._hello.page) for request in requests]
        self._images = [
            np.empty(front + request.size + back, np.uint8)
            for request, (front, back) in zip(requests, self.margins, strict=True)
        ]
        return self.margins

    def write(self, block: int, offset: int, content: Array) -> None:
        self._images[block][offset : offset + len(content)] = content

    def read(self, block: int, offset: int, count: int) -> Array:
        return self._images[block][offset : offset + count]

    def allocation(self, block: int) -> Any:
        raise NotImplementedError("only the agent can reach its memory")

    def view(self, block: int, layout: Layout, dtype: DataType) -> Any:
        raise NotImplementedError("only the agent can reach its memory")

    def start(self) -> None:
        if self._link is None:
            with self._events.building():  # a slow link is not the kernel's time
                self._link = Link(self._command)
            if self._link.hello != self._hello:
                raise Unavailable(f"the agent ({self._command}) changed during the run")

    def call(self, description: bytes) -> None:
        """Returns only when the blocks hold what the agent left in them."""
        link, self._link = self._link, None
        assert link is not None
        frame = link.exchange(description, self._images)
        if frame.type not in (Type.DONE, Type.ERROR, Type.UNSUPPORTED):
            link.close()
            raise self._last_frame(link, frame)
        self._link = link
        if frame.type is Type.ERROR:
            raise Failed("error", f"the agent's function returned: {frame.text}")
        if frame.type is Type.UNSUPPORTED:
            raise Unsupported
        ends = np.cumsum([len(image) for image in self._images])
        parts = np.split(np.frombuffer(frame.payload, np.uint8), ends[:-1])
        for image, part in zip(self._images, parts, strict=True):
            image[:] = part

    def _last_frame(self, link: Link, frame: Frame) -> Exception:
        if frame.type is Type.NO_MEMORY:
            return Skipped("the agent had not enough free memory")
        if frame.type is Type.GUARD and 0 <= frame.pair[0] < len(self.margins):
            block, offset = frame.pair
            return GuardHit(block, offset - self.margins[block].front)
        if frame.type is Type.SIGNAL and frame.pair[0] in signal.valid_signals():
            return Failed("crash", f"the agent died: {signal.strsignal(frame.pair[0])}")
        if frame.type is Type.MISUSE:
            return link.misuse(f"says: {frame.text}")
        return link.misuse(f"answered a case with a {frame.type.name} frame that does not fit it")
