"""Several tensors in unlike layouts on a GPU: each move runs as the variant that suits it."""

from collections.abc import Iterator, Sequence
from functools import partial

from padcheck.device.move import Job, Move
from padcheck.device.opencl.joined import JOINED, as_matrix
from padcheck.device.opencl.launch import Launch, Variant

_MIN_JOINED_BYTES = 128


def _parts(job: Job) -> Iterator[Job]:
    """Each move alone, but matrices of one height and with long rows together."""
    by_height: dict[int, list[Move]] = {}
    for move in job.moves:
        matrix = as_matrix(move)
        if matrix and matrix[1] * job.itemsize >= _MIN_JOINED_BYTES:
            by_height.setdefault(matrix[0].extent, []).append(move)
        else:
            yield Job.of(job.itemsize, [move])
    yield from (Job.of(job.itemsize, moves) for moves in by_height.values())


def _launches(variants: Sequence[Variant], job: Job) -> list[Launch] | None:
    if len(job.moves) == 1:
        return None
    launches: list[Launch] = []
    for part in _parts(job):
        suited = (x.launches(part) for x in (JOINED, *variants) if x.suits(part, True))
        launches += next(filter(None, suited))
    return launches


def apart(variants: Sequence[Variant]) -> Variant:
    """`variants` are those for a single move."""
    return Variant("apart", partial(_launches, variants), lambda job, on_gpu: on_gpu, True)
