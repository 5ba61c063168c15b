"""Memory between two unreadable ranges, and a signal handler that says which one was hit."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import mmap
import os
import signal
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from padcheck.reference.dtypes import Array

PAGE = mmap.PAGESIZE
_LARGE_BYTES = 4 << 20

_libc = ctypes.CDLL(None, use_errno=True)
RELEASE_GIL = signal.SIGRTMIN + 7
_SA_SIGINFO, _SI_TKILL, _SS_DISABLE = 4, -6, 2
_PR_SET_PDEATHSIG = 1
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_installed: list[Any] = []  # the C side holds no reference to the handler


class _SignalAction(ctypes.Structure):
    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_ubyte * 128),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


class _SignalInfo(ctypes.Structure):
    _fields_ = (("header", ctypes.c_int * 3), ("address", ctypes.c_size_t))


class _Stack(ctypes.Structure):
    _fields_ = (("start", ctypes.c_void_p), ("flags", ctypes.c_int), ("size", ctypes.c_size_t))


def guarded_pages(pages: int, guard_bytes: int) -> Array:
    """Bytes that have a guard directly in front and directly behind."""
    size = pages * PAGE
    try:
        mapping = mmap.mmap(-1, size + 2 * guard_bytes, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except OSError as error:
        raise MemoryError(error.strerror) from None
    if size >= _LARGE_BYTES:  # as numpy does for its own arrays; it saves most page faults
        with contextlib.suppress(OSError):
            mapping.madvise(mmap.MADV_HUGEPAGE)
    whole = np.frombuffer(mapping, np.uint8)
    for start in 0, guard_bytes + size:
        address = ctypes.c_void_p(whole.ctypes.data + start)
        if _libc.mprotect(address, ctypes.c_size_t(guard_bytes), 0):
            raise MemoryError(f"no guard page: {os.strerror(ctypes.get_errno())}")
    return whole[guard_bytes : guard_bytes + size]


def _install(number: int, handle: Callable[[int, int, int], None]) -> None:
    action = _SignalAction(handler=_Handler(handle), flags=_SA_SIGINFO)
    _installed.append(action)
    _libc.sigaction(number, ctypes.byref(action), None)


def on_bad_access(report: Callable[[int], None], notice: int) -> None:
    """Call `report(address)` on a segmentation fault in any thread. The process still dies.

    That call needs the GIL, which the main thread may hold while it waits for the faulting one.
    So faulthandler, which needs none, first writes to the file `notice`. If no report follows,
    the parent sends RELEASE_GIL, whose handler runs in the main thread and sleeps.
    """

    def handle(number: int, info: int, context: int) -> None:
        _, _, code = (fault := _SignalInfo.from_address(info)).header
        if code == _SI_TKILL:  # passed on by faulthandler; on return the access faults again
            return
        try:
            report(fault.address)
        finally:
            _libc.signal(number, ctypes.c_void_p(0))
            os.kill(os.getpid(), number)

    faulthandler.disable()
    _install(signal.SIGSEGV, handle)
    _install(RELEASE_GIL, lambda number, info, context: time.sleep(60))
    faulthandler.enable(notice, all_threads=False)
    # faulthandler's own stack is too small for Python code.
    _libc.sigaltstack(ctypes.byref(_Stack(flags=_SS_DISABLE)), None)


def die_with_parent(parent: int) -> None:
    """Also when the parent is killed outright while a kernel here never ends."""
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
