"""Whole rings in one launch: by the element on a GPU, by blocks of rows on a CPU."""

from padcheck.device.move import Job, Move
from padcheck.device.opencl import rows
from padcheck.device.opencl.elements import in_batches
from padcheck.device.opencl.gaps import SECTOR
from padcheck.device.opencl.launch import Launch, Program, Variant, ceil_div, divider, longs, walk

_GROUP = 256
# Planes for each work-item, by element size. With fewer, memory is written more in its own order.
_PLANES = {1: 16, 2: 8, 4: 4, 8: 2}
# Narrow sides of rows that are further apart than this gain nothing from a fetch or a batch.
_MAX_NEAR_PITCH = 512
_ROWS_PER_ITEM = 256


def _planes(ring: Move) -> Move:
    return ring._replace(axes=ring.axes[:-2]).simplified()


def _ring_fields(ring: Move, planes: Move) -> list[int]:
    """A Ring, and the Walk over the planes."""
    *_, y, x = ring.axes
    sides = [y.extent, y.before, y.size, y.stride, x.extent, x.before, x.size, x.stride]
    return [*sides, *walk(planes, planes.axes)]


def _by_element(job: Job) -> list[Launch] | None:
    if job.ring is None:
        return None
    *_, y, x = job.ring.axes
    each = y.extent * x.extent - y.size * x.size
    beside = max(x.extent - x.size, 1)
    is_near = beside * job.itemsize >= SECTOR or y.stride * job.itemsize <= _MAX_NEAR_PITCH
    batch, planes = in_batches(_planes(job.ring), _PLANES[job.itemsize] if is_near else 1)
    step = batch.steps * planes.axes[batch.axis].out_stride
    fetches = x.stride == 1 and is_near
    fields = [planes.size * each, *batch.fields(), step, fetches]
    fields += *divider(each), *divider(x.extent), *divider(beside), *_ring_fields(job.ring, planes)
    program = Program.of("ring_elements", job.itemsize, BATCH=_PLANES[job.itemsize])
    return [Launch(program, planes.size * each, _GROUP, (), (), longs(*fields))]


def _by_rows(job: Job) -> list[Launch] | None:
    if job.ring is None:
        return None
    planes = _planes(job.ring)
    blocks = ceil_div(job.ring.axes[-2].size, _ROWS_PER_ITEM) or 1
    stack = ceil_div(_ROWS_PER_ITEM, job.ring.axes[-2].extent)
    shares = _ROWS_PER_ITEM, stack, planes.size, *divider(blocks)
    plan = longs(*shares, *_ring_fields(job.ring, planes))
    program = Program.of("ring_rows", job.itemsize)
    return [Launch(program, ceil_div(planes.size, stack) * blocks, rows.GROUP, (), (), plan)]


RING_ELEMENTS = Variant("ring_elements", _by_element, lambda job, on_gpu: on_gpu)
RING_ROWS = Variant("ring_rows", _by_rows, lambda job, on_gpu: not on_gpu)
