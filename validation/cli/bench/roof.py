"""Plain copies that move as many bytes as a workload does. The fastest is the roof."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from padcheck.device.host.scheduler import usable_cores
from padcheck.reference.dtypes import Array, DataType
from padcheck.validation.case.data import PERIOD, Data
from padcheck.validation.cli.bench.contestant import Contestant

_GROUP = 256
# A longer copy is no faster, and would only take the workload's memory.
_MAX_BYTES = 1 << 30
_DATA = Data(DataType.UINT8, "random", 0, 0)


@cache
def _kernel(context: Any) -> Any:
    import pyopencl as cl

    source = (resources.files(__package__) / "roof.cl").read_text(encoding="utf-8")
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return cl.Kernel(cl.Program(context, source).build(), "roof")


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores())


def _on_host(data: Array) -> list[Contestant]:
    copied = np.empty_like(data)
    shares = [np.array_split(each, usable_cores()) for each in (copied, data)]
    return [
        Contestant(lambda: np.copyto(copied, data)),
        Contestant(lambda: list(_threads().map(np.copyto, *shares))),
    ]


def _on_device(queue: Any, size: int) -> list[Contestant]:
    import pyopencl as cl

    source, output = (cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size) for _ in range(2))
    # The data repeats anyway, and doubles faster on the device than it travels there.
    filled = min(PERIOD, size)
    cl.enqueue_copy(queue, source, _DATA.run(0, filled))
    while count := min(filled, size - filled):
        cl.enqueue_copy(queue, source, source, byte_count=count, dst_offset=filled).wait()
        filled += count
    kernel, items = _kernel(queue.context), (size // 16,)
    group = (min(_GROUP, queue.device.max_work_group_size),)
    return [
        Contestant(lambda: kernel(queue, items, group, output, source), cl.Event.wait),
        Contestant(lambda: cl.enqueue_copy(queue, output, source), cl.Event.wait),
    ]


def roof_copies(queue: Any, moved_bytes: int) -> tuple[list[Contestant], int]:
    """The copies, on an OpenCL queue or else on the host, and the bytes that each moves."""
    size = max(min(moved_bytes // 2, _MAX_BYTES) // (16 * _GROUP), 1) * 16 * _GROUP
    return _on_host(_DATA.run(0, size)) if queue is None else _on_device(queue, size), 2 * size
