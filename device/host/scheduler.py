"""The host back end: splits a window into parts that fit the cache, and gives them to threads."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from padcheck.device.backend import Prepared, Work
from padcheck.device.host.flat import copy_flat
from padcheck.device.host.indexed import move_indexed, require_valid_indices
from padcheck.device.host.kernels import Step, block_steps, gather_step, has_few_blocks
from padcheck.device.move import Indexed, Job, Move
from padcheck.device.opencl.launch import Variant
from padcheck.device.tensor import Tensor
from padcheck.reference.dtypes import Array

_PART_BYTES = 8 << 20
_LEAST_THREAD_BYTES = 1 << 20
_FORCED_PARTS = 3


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


class Scheduler:
    """Pass one as `context` to choose the number of threads; the default is one for each core."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = usable_cores() if threads is None else threads
        self._pool = ThreadPoolExecutor(self.threads, "padcheck")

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
                if not _suits(move, forced):
                    return None
                if forced == "gather" or not has_few_blocks(move):
                    steps.append(gather_step(move))
                    used = "gather"
                else:
                    steps += block_steps(move, work.itemsize)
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
        shares = [parts[cuts[share] : cuts[share + 1]] for share in range(count)]
        others = [self._pool.submit(_run_parts, share, memories) for share in shares[1:]]
        try:
            _run_parts(shares[0], memories)
        finally:
            for other in others:
                other.result()


def _steps_without_moves(job: Job) -> list[Step]:
    if job.indexed and job.size:
        return [partial(move_indexed, job.indexed)]
    if job.flat and job.size and not job.moves:
        return [partial(copy_flat, job.flat)]
    return []


def _suits(move: Move, forced: str | None) -> bool:
    if forced == "gather":
        return move.mode != "constant"
    return forced != "blocks" or has_few_blocks(move)


def _run_parts(parts: Sequence[Sequence[Step]], memories: Sequence[Array]) -> None:
    for steps in parts:
        for step in steps:
            step(memories)


@cache
def _scheduler_of(process: int) -> Scheduler:
    return Scheduler()


def default_scheduler() -> Scheduler:
    """One for each process: a forked child has none of its parent's threads."""
    return _scheduler_of(os.getpid())
