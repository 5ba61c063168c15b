"""Any reshape: one work-item for each element, which finds its place in both views by division."""

from padcheck.device.move import Job
from padcheck.device.opencl.launch import Launch, Program, Variant, longs
from padcheck.reference.layout import Layout
from padcheck.reference.tensor_info import MAX_RANK

_GROUP = 128


def _view(layout: Layout) -> list[int]:
    fields = [layout.offset, len(layout.shape)]
    for extent, stride in zip(layout.shape[::-1], layout.strides[::-1], strict=True):
        fields += extent, stride
    return fields + [0, 0] * (MAX_RANK - len(layout.shape))


def _launches(job: Job) -> list[Launch] | None:
    if job.flat is None:
        return None
    read, written, start, stop = job.flat
    plan = longs(start, stop, *_view(read), *_view(written))
    return [Launch(Program.of("flat", job.itemsize), stop - start, _GROUP, (0,), (), plan)]


FLAT = Variant("flat", _launches, lambda job, on_gpu: True)
