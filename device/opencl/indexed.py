"""Gather and scatter: one work-item for each element, with any strides and either index type."""

from __future__ import annotations

from padcheck.device.move import Job
from padcheck.device.opencl.launch import Launch, Program, Variant, divider, longs
from padcheck.reference.tensor_info import MAX_RANK

_GROUP = 128
_AXIS_FIELDS = 6


def _launches(job: Job) -> list[Launch] | None:
    if job.indexed is None:
        return None
    table, picked, indices, axis, index_type, scatters = job.indexed
    outer, inner = table.strides[:axis], table.strides[axis + 1 :]
    table_strides = [*outer, *[0] * len(indices.shape), *inner]
    index_strides = [*[0] * len(outer), *indices.strides, *[0] * len(inner)]
    axes = list(zip(picked.shape, picked.strides, table_strides, index_strides, strict=True))
    fields = [picked.size, scatters, index_type.itemsize, table.shape[axis], table.strides[axis]]
    fields += picked.offset, table.offset, indices.offset, len(axes)
    for extent, *strides in reversed(axes):
        fields += *divider(extent), *strides
    fields += [0] * (_AXIS_FIELDS * (MAX_RANK - len(axes)))
    program = Program.of("indexed", job.itemsize)
    return [Launch(program, picked.size, _GROUP, (0, 1), None, longs(*fields))]


INDEXED = Variant("indexed", _launches, lambda job, on_gpu: True)
