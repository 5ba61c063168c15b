"""The host kernel for a reshape that no strides express."""

from collections.abc import Iterator, Sequence

import numpy as np

from padcheck.device.move import Flat
from padcheck.reference.dtypes import Array


def copy_flat(flat: Flat, memories: Sequence[Array]) -> None:
    """Through a dense array, which is as small as the scheduler's parts."""
    read, written = flat.read.view(memories[0]), flat.written.view(memories[-1])
    dense = np.empty(flat.stop - flat.start, read.dtype)
    for box, part in _boxes(read, flat.start, dense):
        part[...] = box
    for box, part in _boxes(written, flat.start, dense):
        box[...] = part


def _boxes(view: Array, start: int, dense: Array) -> Iterator[tuple[Array, Array]]:
    """The elements of `view` from number `start` on, in boxes, each with its part of `dense`."""
    row = view.size // len(view)
    while dense.size:
        index, inside = divmod(start, row)
        if inside or dense.size < row:
            count = min(row - inside, dense.size)
            yield from _boxes(view[index], inside, dense[:count])
        else:
            box = view[index : index + dense.size // row]
            count = box.size
            yield box, dense[:count].reshape(box.shape)
        start, dense = start + count, dense[count:]
