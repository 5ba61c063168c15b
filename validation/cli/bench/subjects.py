"""padcheck's own functions and users' targets as contestants, on memory without guards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.errors import BadInput
from padcheck.validation.case.outcome import Failed
from padcheck.validation.check.pieces import Piece
from padcheck.validation.cli.bench.contestant import Contestant, Timing
from padcheck.validation.cli.bench.images import Images, same_bytes
from padcheck.validation.runtimes import open_runtime
from padcheck.validation.runtimes.agent import Command
from padcheck.validation.runtimes.host import HostRuntime
from padcheck.validation.runtimes.runtime import Events, Margins, Request, Runtime
from padcheck.validation.targets.target import ALLOCATOR_ALIGNMENT, Target

# Few enough that each read reuses the memory of the one before.
_READ_BYTES = 8 << 20


class _PlainHost(HostRuntime):
    """Ordinary numpy arrays, as the host's peers have."""

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        self._arrays = [np.empty(request.size + request.slack, np.uint8) for request in requests]
        return [Margins(0, request.slack) for request in requests]

    def write(self, block: int, offset: int, content: Array) -> None:
        self._arrays[block][offset : offset + len(content)] = content

    def read(self, block: int, offset: int, count: int) -> Array:
        return self._arrays[block][offset : offset + count]

    def allocation(self, block: int) -> Any:
        return self._arrays[block]

    def view(self, block: int, layout: Layout, dtype: DataType) -> Any:
        memory = self._arrays[block]
        return layout.view(memory[: len(memory) - len(memory) % dtype.itemsize].view(dtype.storage))


def plain_runtime(arrays: str | Command, device: str | None) -> Runtime:
    if isinstance(arrays, Command):
        raise BadInput("a command target cannot be timed: the time would be its link's")
    runtime = open_runtime(arrays, device, Events())
    if runtime.queue is not None:
        from padcheck.validation.runtimes.opencl.memory import OpenCL

        return OpenCL(runtime.info, runtime.queue)
    return _PlainHost() if type(runtime) is HostRuntime else runtime


def _holds(runtime: Runtime, piece: Piece, scene: Images) -> bool:
    """Memory is read back whole only if it differs, which the scene may still excuse."""
    block, offset, _, after = piece
    parts = ((at, after[at : at + _READ_BYTES]) for at in range(0, len(after), _READ_BYTES))
    if all(same_bytes(runtime.read(block, offset + at, len(part)), part) for at, part in parts):
        return True
    return scene.agrees(piece, runtime.read(block, offset, len(after)))


def entered(
    scene: Images, target: Target, runtime: Runtime, *, is_own: bool
) -> tuple[Contestant, Timing]:
    """Place the workload, and make and check the first call."""
    problem = scene.problem
    requests = [
        Request(block.nbytes, alignment=ALLOCATOR_ALIGNMENT, slack=target.read_slack, whole=True)
        for block in problem.blocks
    ]
    pieces = scene.pieces(runtime.place(requests), inverted=False)
    for piece in pieces:
        runtime.write(piece.block, piece.offset, piece.before)
    runtime.start()
    contestant = Contestant(target.bound(problem, runtime), lambda result: runtime.wait())
    first = contestant
    if not is_own:  # a target's run also stores what it returns, which the timed calls do not
        first = contestant._replace(call=next(target.runs(problem, runtime, None)).launch)
    wrong = Timing(note="wrong output", is_wrong=True)
    try:
        seconds = first.seconds(1)
    except Failed:
        return contestant, wrong
    if not all(_holds(runtime, piece, scene) for piece in pieces):
        return contestant, wrong
    return contestant, Timing(first_call=seconds)
