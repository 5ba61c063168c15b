"""Where a case's tensors live while it runs. Every byte around them is known and is read back."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyopencl as cl

from padcheck.reference.dtypes import Array
from padcheck.validation.checking.devices import Device
from padcheck.validation.checking.guards import GUARD_BYTES, PAGE, guarded_pages

CANARY_BYTES = 4096
_LEAST_CANARY_BEFORE_GUARD = 1024
_MOST_PAGES_KEPT = 32


class Placement(Enum):
    """Which end of an allocation touches a guard page. Elsewhere there are canaries."""

    CANARIES = 0
    FRONT = 1
    BACK = 2


class Image(NamedTuple):
    """The bytes of an allocation, which starts at `front`, together with its canaries."""

    content: Array
    front: int
    size: int


class Memory(Protocol):
    has_guards: bool

    def margins(self, size: int, placement: Placement) -> tuple[int, int]:
        """How many canary bytes go before and after an allocation of this size."""

    def load(self, images: Sequence[Image]) -> list[Any]:
        """The allocations, as numpy arrays or OpenCL buffers."""

    def read(self) -> list[Array]:
        """Wait for the device, and give the images as they are now."""


def base_alignment(queue: cl.CommandQueue | None) -> int:
    return max(queue.device.mem_base_addr_align // 8, 16) if queue else 16


class GuardedMemory:
    """Host pages between guards, for numpy and for CPU devices that work on them directly."""

    has_guards = True

    def __init__(self, queue: cl.CommandQueue | None) -> None:
        self._queue = queue
        # A misaligned base would crash a valid kernel that casts it to a vector pointer.
        self._alignment = base_alignment(queue) if queue else 1
        self._kept = lru_cache(maxsize=1024)(lambda slot, pages: guarded_pages(pages))
        self._loaded: list[tuple[Array, Image]] = []

    def margins(self, size: int, placement: Placement) -> tuple[int, int]:
        if placement is Placement.CANARIES:
            front = _LEAST_CANARY_BEFORE_GUARD
            return front, front + -(2 * front + size) % PAGE
        spare = -size % PAGE if size else PAGE
        back = spare if placement is Placement.FRONT else -size % self._alignment
        return spare - back, back

    def load(self, images: Sequence[Image]) -> list[Any]:
        self._loaded, allocations = [], []
        for slot, image in enumerate(images):
            count = len(image.content) // PAGE
            pages = self._kept(slot, count) if count <= _MOST_PAGES_KEPT else guarded_pages(count)
            pages[:] = image.content
            self._loaded.append((pages, image))
            allocations.append(self._handle(pages[image.front : image.front + image.size]))
        return allocations

    def _handle(self, allocation: Array) -> Any:
        if self._queue is None:
            return allocation
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        return (
            cl.Buffer(self._queue.context, flags, hostbuf=allocation) if allocation.size else None
        )

    def read(self) -> list[Array]:
        if self._queue:
            self._queue.finish()
        return [pages for pages, _ in self._loaded]

    def is_shared(self) -> bool:
        """Whether the device really works on these pages, and not on a copy of them."""
        assert self._queue
        images = []
        for value, placement in enumerate((Placement.FRONT, Placement.BACK), 1):
            front, back = self.margins(37, placement)
            images.append(Image(np.full(front + 37 + back, value, np.uint8), front, 37))
        source, output = self.load(images)
        self._loaded[0][0][:37] = 3
        cl.enqueue_copy(self._queue, output, source)
        return bool((self.read()[1] == 3).sum() == 37)

    def guard_at(self, address: int) -> tuple[int, int] | None:
        """The image whose guard holds this address, and the address within its allocation."""
        for index, (pages, image) in enumerate(self._loaded):
            offset = address - pages.ctypes.data
            if -GUARD_BYTES <= offset < len(pages) + GUARD_BYTES:
                return index, offset - image.front
        return None


class ArenaMemory:
    """Sub-buffers of one device buffer: one write and one read for a whole run."""

    has_guards = False

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._canary = max(CANARY_BYTES, base_alignment(queue))
        self._arena = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 1 << 20)
        self._ends: list[int] = []
        self._writing: cl.Event | None = None

    def margins(self, size: int, placement: Placement) -> tuple[int, int]:
        return self._canary, self._canary + -size % self._canary

    def load(self, images: Sequence[Image]) -> list[Any]:
        content = np.concatenate([image.content for image in images])
        if content.size > self._arena.size:
            self._arena = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, content.size)
        self._writing = cl.enqueue_copy(self._queue, self._arena, content, is_blocking=False)
        self._ends, allocations, start = [], [], 0
        for image in images:
            origin = start + image.front
            allocations.append(
                self._arena.get_sub_region(origin, image.size) if image.size else None
            )
            start += len(image.content)
            self._ends.append(start)
        return allocations

    def read(self) -> list[Array]:
        content = np.empty(self._ends[-1], np.uint8)
        cl.enqueue_copy(self._queue, content, self._arena)
        return [content[a:b] for a, b in zip([0, *self._ends], self._ends, strict=False)]


class ExactMemory:
    """A buffer of exactly each allocation. The simulator overlooks overruns of a sub-buffer."""

    has_guards = False

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._buffers: list[cl.Buffer | None] = []

    def margins(self, size: int, placement: Placement) -> tuple[int, int]:
        return 0, 0

    def load(self, images: Sequence[Image]) -> list[Any]:
        context, flags = self._queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self._buffers = [
            cl.Buffer(context, flags, hostbuf=image.content) if image.size else None
            for image in images
        ]
        return list(self._buffers)

    def read(self) -> list[Array]:
        self._queue.finish()
        contents = [np.empty(buffer.size if buffer else 0, np.uint8) for buffer in self._buffers]
        for content, buffer in zip(contents, self._buffers, strict=True):
            if buffer:
                cl.enqueue_copy(self._queue, content, buffer)
        return contents


def device_memory(device: Device) -> Memory:
    if device.queue is None:
        return GuardedMemory(None)
    if device.info.type == "simulator":
        return ExactMemory(device.queue)
    if device.info.type == "cpu" and base_alignment(device.queue) <= _LEAST_CANARY_BEFORE_GUARD:
        guarded = GuardedMemory(device.queue)
        if guarded.is_shared():
            return guarded
    return ArenaMemory(device.queue)
