"""The host: numpy arrays on pages between guards."""

import os
import platform
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from padcheck.device.host.scheduler import usable_cores
from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.runtimes.guards import PAGE, guarded_pages
from padcheck.validation.runtimes.runtime import (
    Abilities,
    DeviceInfo,
    Guard,
    Margins,
    Request,
    Runtime,
    require_alike,
)

HOST = "host"
MIN_CANARY = 1024
_MAX_PAGES_KEPT = 32
# A guard is address space only. It is wide, so that an index that is off by whole rows still
# lands in it, but not for each of a thousand inputs: address space can be limited too.
_WIDE_GUARD, _NARROW_GUARD = 4 << 20, 64 << 10
_WIDELY_GUARDED = 8


class _Placed(NamedTuple):
    pages: Array
    front: int
    size: int
    guard_bytes: int


def host_info() -> DeviceInfo:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    threads = f"{platform.machine()}, {usable_cores()} threads"
    return DeviceInfo(HOST, f"numpy {np.__version__}", threads, HOST, HOST, memory, memory)


def page_margins(request: Request, page: int = PAGE) -> Margins:
    """The canaries that fill a block's pages, with one end against a guard if that is asked for."""
    size, slack = request.size, request.slack
    if request.guard is Guard.NONE:
        front, back = max(MIN_CANARY, request.alignment), MIN_CANARY + slack
        return Margins(front, back + -(front + size + back) % page)
    spare = -(size + slack) % page if size + slack else page
    back = spare if request.guard is Guard.FRONT else -(size + slack) % request.alignment
    return Margins(spare - back, slack + back)


class HostRuntime(Runtime):
    def __init__(self) -> None:
        self.info = host_info()
        self.abilities = Abilities("canaries and guard pages", has_guards=True)
        # Mapping pages costs more than a small case does.
        self._kept = {
            guard: lru_cache(most)(lambda slot, pages, guard=guard: guarded_pages(pages, guard))
            for guard, most in ((_WIDE_GUARD, 64), (_NARROW_GUARD, 1100))
        }
        self._placed: list[_Placed] = []

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        self._placed, margins = [], list(map(page_margins, requests))
        for at, (request, (front, back)) in enumerate(zip(requests, margins, strict=True)):
            slot = -1 if at == len(requests) - 1 else at
            guard = _WIDE_GUARD if slot < _WIDELY_GUARDED else _NARROW_GUARD
            pages = self._pages(slot, (front + request.size + back) // PAGE, guard)
            self._placed.append(_Placed(pages, front, request.size + request.slack, guard))
        return margins

    def _pages(self, slot: int, count: int, guard: int) -> Array:
        try:
            if count <= _MAX_PAGES_KEPT:
                return self._kept[guard](slot, count)
            return guarded_pages(count, guard)
        except MemoryError:
            for kept in self._kept.values():
                kept.cache_clear()
            return guarded_pages(count, guard)

    def write(self, block: int, offset: int, content: Array) -> None:
        self._placed[block].pages[offset : offset + len(content)] = content

    def read(self, block: int, offset: int, count: int) -> Array:
        return self._placed[block].pages[offset : offset + count]

    def allocation(self, block: int) -> Any:
        pages, front, size, _ = self._placed[block]
        return pages[front : front + size]

    def view(self, block: int, layout: Layout, dtype: DataType) -> Any:
        pages, front, size, _ = self._placed[block]
        return layout.view(pages[front : front + size - size % dtype.itemsize].view(dtype.storage))

    def dense(self, block: int, layout: Layout, dtype: DataType) -> Any:
        return np.ascontiguousarray(self.view(block, layout, dtype))

    def store(self, block: int, layout: Layout, dtype: DataType, result: Array) -> None:
        view = self.view(block, layout, dtype)
        if (result.shape, result.dtype) != (view.shape, view.dtype):
            require_alike(result.shape, result.dtype, view)
        bits = f"u{view.itemsize}"
        view.view(bits)[...] = result.view(bits)

    def guard_at(self, address: int) -> tuple[int, int] | None:
        for block, (pages, front, _, guard_bytes) in enumerate(self._placed):
            offset = address - pages.ctypes.data
            if -guard_bytes <= offset < len(pages) + guard_bytes:
                return block, offset - front
        return None
