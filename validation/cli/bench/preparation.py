"""The host's work on workloads: data, golden results and byte counts, on all cores at once."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from more_itertools import constrained_batches

from padcheck.device.host.scheduler import usable_cores
from padcheck.validation.case.outcome import Tolerance
from padcheck.validation.check.expected import ExpectedMemory
from padcheck.validation.cli.bench.traffic import moved_bytes
from padcheck.validation.cli.bench.workloads import Workload
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.model import evaluate
from padcheck.validation.runtimes.host import HostRuntime
from padcheck.validation.runtimes.runtime import Margins
from padcheck.validation.targets.own import own_target

# A workload needs about four times its tensors' bytes, and other programs need memory too.
_MEMORY_SHARE = 1 / 16


class Ready(NamedTuple):
    workload: Workload
    memory: ExpectedMemory
    moved_bytes: int
    has_roof: bool


def _ready(workload: Workload) -> Ready:
    own = own_target(workload.case.op)
    resolved = own.operator.resolve(workload.case)
    operator = own.operator_for(resolved, HostRuntime())
    job = operator._jobs(operator.window)
    moved, memory = moved_bytes(resolved, job), ExpectedMemory(evaluate(resolved), Tolerance())
    memory.pieces([Margins(0, 0)] * len(resolved.blocks), inverted=False)  # the memory keeps them
    return Ready(workload, memory, moved, moved > 0 and job.ring is None)


def _tensor_bytes(workload: Workload) -> int:
    return OPERATORS[workload.case.op].resolve(workload.case).nbytes


def each_ready(workloads: Sequence[Workload]) -> Iterator[Ready]:
    """In order. A batch is finished before any of it is handed out, so no timing is disturbed."""
    room = int(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") * _MEMORY_SHARE)
    most = 2 * usable_cores()
    for batch in constrained_batches(workloads, room, most, get_len=_tensor_bytes, strict=False):
        with ThreadPoolExecutor(usable_cores()) as threads:
            finished = list(threads.map(_ready, batch))
        while finished:
            yield finished.pop(0)
