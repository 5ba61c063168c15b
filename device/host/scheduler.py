"""The host back end: splits a job into parts, and gives them to threads."""

import itertools
import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TypeAlias

from padcheck.device.backend import Prepared, Work
from padcheck.device.host.blocks import blocks_of, corresponding_moves
from padcheck.device.host.flat import copy_flat
from padcheck.device.host.folds import first_periods, gather_folds, has_few_blocks, repeat_periods
from padcheck.device.host.indexed import move_indexed, require_valid_indices
from padcheck.device.host.sweeps import sweeps_of
from padcheck.device.host.threads import run_together
from padcheck.device.move import Indexed, Job, Move
from padcheck.device.opencl.launch import Variant
from padcheck.device.tensor import Tensor
from padcheck.reference.dtypes import Array

# Takes the flat memories of the sources and the outputs.
Step: TypeAlias = Callable[[Sequence[Array]], None]

_WINDOW_BYTES = 2 << 20
_PARTS_PER_THREAD = 4
_MIN_THREAD_BYTES = 1 << 20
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
        job = work.job(work.window)
        count = min(job.size * work.itemsize // _MIN_THREAD_BYTES, self.threads) or 1
        if forced == "threads":
            count = max(count, _FORCED_PARTS)
        if job.moves and forced != "gather" and all(map(_is_blocks, job.moves)):
            parts, used = _in_sweeps(job, count), "blocks"
        else:
            parts, used = _in_windows(work, count, forced == "gather")
        if forced == "blocks" and used == "gather":
            return None
        if forced == "gather" and any(move.mode == "constant" for move in job.moves):
            return None
        threads = min(count, self.threads, len(parts))
        return Prepared(forced or used, partial(_run, parts, threads, job.indexed))


def _is_blocks(move: Move) -> bool:
    return move.mode == "constant" or (first_periods(move) == move and has_few_blocks(move))


def _in_sweeps(job: Job, threads: int) -> list[list[Step]]:
    blocks = [block for move in corresponding_moves(job) for block in blocks_of(move)]
    share = math.ceil(job.size / threads)
    parts: list[list[Step]] = []
    for sweep in sweeps_of(blocks, job.itemsize, share):
        count = min(math.ceil(sweep.size * _PARTS_PER_THREAD / share), sweep.tiles)
        cuts = _cuts(sweep.tiles, count if threads > 1 else 1)
        parts += ([partial(sweep.run, start, stop)] for start, stop in cuts)
    return parts


def _in_windows(work: Work, threads: int, gathers: bool) -> tuple[list[list[Step]], str]:
    """For what is not only blocks. What these steps allocate is as small as their window."""
    count = max(work.job(work.window).size * work.itemsize // _WINDOW_BYTES, threads)
    parts, used = [], "blocks"
    for window in work.window.parts(math.ceil(work.window.size / count) or 1):
        job = work.job(window)
        steps = _steps_without_moves(job)
        for move in job.moves:
            corner = move if gathers else first_periods(move)
            if gathers or not has_few_blocks(corner):
                steps.append(partial(gather_folds, corner))
                used = "gather"
            else:
                sweeps = sweeps_of(blocks_of(corner), job.itemsize, corner.size)
                steps += (partial(sweep.run, 0, sweep.tiles) for sweep in sweeps)
            if corner != move:
                steps.append(partial(repeat_periods, move.written, corner))
        parts.append(steps)
    return parts, used


def _steps_without_moves(job: Job) -> list[Step]:
    if job.indexed and job.size:
        return [partial(move_indexed, job.indexed)]
    if job.flat and job.size and not job.moves:
        return [partial(copy_flat, job.flat)]
    return []


def _cuts(total: int, count: int) -> Iterator[tuple[int, int]]:
    return itertools.pairwise(total * part // count for part in range(count + 1))


def _run(
    parts: Sequence[Sequence[Step]],
    threads: int,
    indexed: Indexed | None,
    tensors: Sequence[Tensor],
) -> None:
    memories = [tensor.memory.view(tensor.info.dtype.bits) for tensor in tensors]
    if indexed:
        require_valid_indices(indexed, memories)
    if threads <= 1:
        for step in itertools.chain.from_iterable(parts):
            step(memories)
        return
    # Each thread has a contiguous share, so that no two of them fault in the same page.
    shares = [deque(parts[start:stop]) for start, stop in _cuts(len(parts), threads)]
    run_together([partial(_run_share, share, shares, memories) for share in shares])


def _run_share(
    own: deque[Sequence[Step]], shares: Sequence[deque[Sequence[Step]]], memories: Sequence[Array]
) -> None:
    """Then the ends of the others' shares, since a thread may start late or be held up."""
    for take in own.popleft, *(share.pop for share in shares):
        while True:
            try:
                steps = take()
            except IndexError:
                break
            for step in steps:
                step(memories)


@cache
def _scheduler_of(process: int) -> Scheduler:
    return Scheduler()


def default_scheduler() -> Scheduler:
    """One for each process, since a forked child may be given other cores."""
    return _scheduler_of(os.getpid())
