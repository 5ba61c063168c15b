"""The axis along which a work-item repeats itself, in the kernels that go by the element."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from padcheck.device.opencl.launch import ceil_div, divider

# Elements for each work-item: they share the index arithmetic, and their loads overlap.
BATCH = 8


class Batch(NamedTuple):
    """A batch's elements lie `steps` apart on axis number `axis`, which has `extent`."""

    axis: int
    inner: int
    steps: int
    extent: int

    def fields(self) -> list[int]:
        """A Batch of kernels/batch.cl."""
        return [*divider(self.inner), *divider(self.steps), self.extent]


def batch_of(extents: Sequence[int], allowed: Sequence[int], size: int = BATCH) -> Batch:
    """`extents` run outermost first. With no `allowed` axis, each batch is one element.

    The outermost axis that is long enough is best, since neighbours then stay neighbours.
    """
    if not allowed:
        return Batch(0, math.prod(extents[1:]), extents[0], extents[0])
    axis = max(allowed, key=lambda axis: min(extents[axis], 4 * size))
    extent = extents[axis]
    return Batch(axis, math.prod(extents[axis + 1 :]), ceil_div(extent, size), extent)
