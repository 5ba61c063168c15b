"""Blocks for an agent. They are held here, and go there and back whole for each call."""

import os
import re
import signal
from collections.abc import Sequence
from typing import Any

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.errors import SOURCE_MARK, Unavailable, Unsupported
from padcheck.validation.case.outcome import Failed, Limited, Skipped
from padcheck.validation.runtimes.agent import Command
from padcheck.validation.runtimes.agent.frames import VERSION, Frame, Type
from padcheck.validation.runtimes.agent.link import Link
from padcheck.validation.runtimes.host import host_info, page_margins
from padcheck.validation.runtimes.runtime import (
    Abilities,
    DeviceInfo,
    Events,
    Guard,
    Margins,
    Request,
    Runtime,
)

# What the header keeps beside the blocks, at most.
_BYTES_FOR_A_BLOCK, _BYTES_FOR_A_CALL = 320, 1024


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
        # Here there are three copies of each block.
        memory, about = min(hello.memory or 2**63, host_info().memory // 4), hello.about
        name = f"an agent on {hello.machine}"
        if "device" in about:
            name = f"{about['device']}, through {name}"
        program = f"program {hello.program:016x}" if hello.program else "program unknown"
        driver = ", ".join(filter(None, [about.get("driver"), program]))
        self.info = DeviceInfo(name, driver, f"protocol {VERSION}", "agent", "", memory, memory)
        checks = "canaries and guard pages" if about.get("guards") == "pages" else "canaries"
        # One that does not say may have guards all the same, so its blocks lie against them.
        self.abilities = Abilities(f"{checks}, in the agent", about.get("guards") != "none")
        self.margins: list[Margins] = []
        self._images: list[Array] = []

    def with_images(self) -> Runtime:
        images = re.fullmatch(r"(\d{1,9}) (\d{1,9}) (.*)", self._hello.about.get("images", ""))
        if not images:
            raise Unavailable(f"the agent ({self._command}) does not say that it has images")
        self.abilities = self.abilities._replace(
            image_types=tuple(dtype for dtype in DataType if dtype in images[3].split()),
            max_image=(int(images[1]), int(images[2])),
        )
        return self

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        if not self.abilities.has_guards:
            requests = [request._replace(guard=Guard.NONE) for request in requests]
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
        needed = len(description) + sum(len(image) + _BYTES_FOR_A_BLOCK for image in self._images)
        if needed + _BYTES_FOR_A_CALL > self.info.memory:
            raise Limited.by_memory(self.info.memory)
        link, self._link = self._link, None
        assert link is not None
        frame = link.exchange(description, self._images)
        if frame.type not in (Type.DONE, Type.ERROR, Type.UNSUPPORTED):
            link.close()
            raise self._last_frame(link, frame)
        self._link = link
        if frame.type is Type.ERROR:
            if frame.text.startswith("the kernel does not build"):
                raise Failed("build_error", frame.text.replace("\n", f"\n{SOURCE_MARK}"))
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
        if frame.type is Type.SIGNAL and not frame.pair[0]:
            return Failed("crash", "the agent faulted or called exit during the case")
        if frame.type is Type.MISUSE:
            return link.misuse(f"says: {frame.text}")
        return link.misuse(f"answered a case with a {frame.type.name} frame that does not fit it")
