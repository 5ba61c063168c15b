"""The host back end: splits a window into parts that fit the cache, and gives them to threads."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from functools import cache, partial

from padcheck.device.backend import Prepared, Work
from padcheck.device.host.flat import copy_flat
from padcheck.device.host.indexed import move_indexed, require_valid_indices
from padcheck.device.host.kernels import Step, block_steps, gather_step, has_few_blocks
from padcheck.device.host.periods import first_periods, repeat_periods
from padcheck.device.host.threads import run_together
from padcheck.device.move import Indexed, Job
from padcheck.device.opencl.launch import Variant
from padcheck.device.tensor import Tensor
from padcheck.reference.dtypes import Array

_PART_BYTES = 8 << 20
_LEAST_THREAD_BYTES = 1 << 20
_FORCED_PARTS = 3


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # macOS and Windows have none
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Scheduler:
    """Pass one as `context` to choose the number of threads; the default is one for each core."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = usable_cores() if threads is None else threads
        if self.threads < 1:
            raise ValueError(f"a scheduler needs 1 thread or more, not {threads}")

    def variant_names(self, variants: Sequence[Variant], folds: bool) -> list[str]:
        """`threads` is the usual choice of kernels, but split however small the window is."""
        return ["blocks", "gather", "threads"] if folds else ["blocks", "threads"]

    def prepare(self, work: Work, forced: str | None) -> Prepared | None:
        whole = work.job(work.window)
        written = whole.size * work.itemsize
        count = max(written // _PART_BYTES, min(written // _LEAST_THREAD_BYTES, self.threads), 1)
        if forced == "threads":
            count = max(count, _FORCED_PARTS)
        most = max(-(-work.window.size // count), 1)
        parts, used = [], "blocks"
        for window in work.window.parts(most):
            job = work.job(window)
            steps = _steps_without_moves(job)
            for move in job.moves:
                corner = move if forced == "gather" else first_periods(move)
                if forced == "gather" or not has_few_blocks(corner):
                    if forced == "blocks" or move.mode == "constant":
                        return None
                    steps.append(gather_step(corner))
                    used = "gather"
                else:
                    steps += block_steps(corner, work.itemsize)
                if corner != move:
                    steps.append(partial(repeat_periods, move.written, corner))
            parts.append(steps)
        return Prepared(forced or used, partial(self._run, parts, whole.indexed))

    def _run(
        self, parts: Sequence[Sequence[Step]], indexed: Indexed | None, tensors: Sequence[Tensor]
    ) -> None:
        memories = [tensor.memory.view(tensor.info.dtype.bits) for tensor in tensors]
        if indexed:
            require_valid_indices(indexed, memories)
        count = min(self.threads, len(parts))
        if count == 1:
            _run_parts(parts, memories)
            return
        # Each thread takes a contiguous share, so that no two of them fault in the same page.
        cuts = [len(parts) * share // count for share in range(count + 1)]
        shares = [parts[start:stop] for start, stop in itertools.pairwise(cuts)]
        run_together([partial(_run_parts, share, memories) for share in shares])


def _steps_without_moves(job: Job) -> list[Step]:
    if job.indexed and job.size:
        return [partial(move_indexed, job.indexed)]
    if job.flat and job.size and not job.moves:
        return [partial(copy_flat, job.flat)]
    return []


def _run_parts(parts: Sequence[Sequence[Step]], memories: Sequence[Array]) -> None:
    for steps in parts:
        for step in steps:
            step(memories)


@cache
def _scheduler_of(process: int) -> Scheduler:
    return Scheduler()


def default_scheduler() -> Scheduler:
    """One for each process, since a forked child may be given other cores."""
    return _scheduler_of(os.getpid())
