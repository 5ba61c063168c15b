"""Whole rings in one launch: by the element on a GPU, by blocks of rows on a CPU."""

from __future__ import annotations

from padcheck.device.move import Job, Move
from padcheck.device.opencl import rows
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div, divider, longs, walk

_GROUP = 256
_ROWS_PER_ITEM = 256


def _ring_fields(ring: Move) -> tuple[int, list[int]]:
    """The number of planes, and the fields of a Ring followed by the Walk over the planes."""
    *outer, y, x = ring.axes
    planes = ring._replace(axes=tuple(outer)).simplified()
    sides = [y.extent, y.before, y.size, y.stride, x.extent, x.before, x.size, x.stride]
    return planes.size, [*sides, *walk(planes, planes.axes)]


def _by_element(job: Job) -> list[Launch] | None:
    if job.ring is None:
        return None
    *_, y, x = job.ring.axes
    planes, fields = _ring_fields(job.ring)
    each = y.extent * x.extent - y.size * x.size
    beside = max(x.extent - x.size, 1)
    plan = longs(planes * each, *divider(each), *divider(x.extent), *divider(beside), *fields)
    program = Program.of("ring_elements", job.itemsize)
    return [Launch(program, planes * each, _GROUP, (), (), plan)]


def _by_rows(job: Job) -> list[Launch] | None:
    if job.ring is None:
        return None
    planes, fields = _ring_fields(job.ring)
    blocks = ceil_div(job.ring.axes[-2].size, _ROWS_PER_ITEM) or 1
    stack = ceil_div(_ROWS_PER_ITEM, job.ring.axes[-2].extent)
    plan = longs(_ROWS_PER_ITEM, stack, planes, *divider(blocks), *fields)
    program = Program.of("ring_rows", job.itemsize)
    return [Launch(program, ceil_div(planes, stack) * blocks, rows.GROUP, (), (), plan)]


RING_ELEMENTS = Variant("ring_elements", _by_element, lambda job, on_gpu: on_gpu)
RING_ROWS = Variant("ring_rows", _by_rows, lambda job, on_gpu: not on_gpu)
