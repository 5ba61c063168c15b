"""padcheck's own functions and users' targets as contestants, on memory without guards."""

from padcheck.validation.case.domain import ALLOCATOR_ALIGNMENT
from padcheck.validation.case.errors import BadInput
from padcheck.validation.case.outcome import Failed
from padcheck.validation.check.expected import ExpectedMemory
from padcheck.validation.check.pieces import Piece, same_bytes
from padcheck.validation.cli.bench.contestant import Contestant, Timing
from padcheck.validation.runtimes import open_runtime
from padcheck.validation.runtimes.agent import Command
from padcheck.validation.runtimes.runtime import Events, Request, Runtime
from padcheck.validation.targets.target import Target

# Few enough that each read reuses the memory of the one before.
_READ_BYTES = 8 << 20


def plain_runtime(arrays: str | Command, device: str | None) -> Runtime:
    if isinstance(arrays, Command):
        raise BadInput("a command target cannot be timed: the time would be its link's")
    runtime = open_runtime(arrays, device, Events())
    if runtime.queue is not None:
        from padcheck.validation.runtimes.opencl.memory import OpenCL

        return OpenCL(runtime.info, runtime.queue)
    return runtime


def _holds(runtime: Runtime, piece: Piece, memory: ExpectedMemory) -> bool:
    """Memory is read back whole only if it differs, which the memory may still excuse."""
    block, offset, _, after = piece
    parts = ((at, after[at : at + _READ_BYTES]) for at in range(0, len(after), _READ_BYTES))
    if all(same_bytes(runtime.read(block, offset + at, len(part)), part) for at, part in parts):
        return True
    return memory.agrees(piece, runtime.read(block, offset, len(after)))


def entered(
    memory: ExpectedMemory, target: Target, runtime: Runtime, *, is_own: bool
) -> tuple[Contestant, Timing]:
    """Place the workload, and make and check the first call."""
    resolved = memory.resolved
    requests = [
        Request(block.nbytes, alignment=ALLOCATOR_ALIGNMENT, slack=target.read_slack, whole=True)
        for block in resolved.blocks
    ]
    pieces = memory.pieces(runtime.place(requests), inverted=False)
    for piece in pieces:
        runtime.write(piece.block, piece.offset, piece.before)
    runtime.start()
    variant = {name: values[0] for name, values in target.domain.variants.items()}
    contestant = Contestant(target.bound(resolved, runtime, variant), lambda result: runtime.wait())
    first = contestant
    if not is_own:  # a target's run also stores what it returns, which the timed calls do not
        run = next(target.runs(resolved, runtime, None))
        first = contestant._replace(call=lambda: run.keep(run.launch()))
    wrong = Timing(note="wrong output", is_wrong=True)
    try:
        seconds = first.seconds(1)
    except Failed:
        return contestant, wrong
    if not all(_holds(runtime, piece, memory) for piece in pieces):
        return contestant, wrong
    return contestant, Timing(first_call=seconds)
