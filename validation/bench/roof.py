"""Plain copies that move as many bytes as a workload does. The fastest is the roof."""

from __future__ import annotations

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import resources

import numpy as np
import pyopencl as cl

from padcheck.device.host.scheduler import usable_cores
from padcheck.reference.dtypes import DataType
from padcheck.validation.bench.contestant import Contestant
from padcheck.validation.cases.data import Data

_GROUP = 256


@cache
def _kernel(context: cl.Context) -> cl.Kernel:
    source = (resources.files(__package__) / "roof.cl").read_text(encoding="utf-8")
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return cl.Kernel(cl.Program(context, source).build(), "roof")


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores())


def roof_copies(
    queue: cl.CommandQueue | None, moved_bytes: int
) -> tuple[dict[str, Contestant], int]:
    """The copies, and the bytes that each reads and writes."""
    size = max(moved_bytes // 2 // (16 * _GROUP), 1) * 16 * _GROUP
    data = Data(DataType.UINT8, "random", 0, 0).run(0, size)
    if queue is None:
        copied = np.empty_like(data)
        shares = [np.array_split(each, usable_cores()) for each in (copied, data)]
        return {
            "one thread": Contestant(lambda: np.copyto(copied, data)),
            "all threads": Contestant(lambda: list(_threads().map(np.copyto, *shares))),
        }, 2 * size
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    source, output = (cl.Buffer(queue.context, flags, hostbuf=data) for _ in range(2))
    kernel, items = _kernel(queue.context), (size // 16,)
    group = (min(_GROUP, queue.device.max_work_group_size),)
    return {
        "copy kernel": Contestant(
            lambda: kernel(queue, items, group, output, source), cl.Event.wait
        ),
        "buffer copy": Contestant(lambda: cl.enqueue_copy(queue, output, source), cl.Event.wait),
    }, 2 * size
