"""The host kernel for gather and scatter."""

from collections.abc import Sequence

import numpy as np

from padcheck.device.move import Indexed
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.indexing import check_indices


def _indices(indexed: Indexed, memories: Sequence[Array]) -> Array:
    return indexed.indices.view(memories[1].view(indexed.index_type.storage))


def require_valid_indices(indexed: Indexed, memories: Sequence[Array]) -> None:
    check_indices(_indices(indexed, memories), indexed.extent, distinct=indexed.scatters)


def _in_whole_rows(table: Array, picked: Array, inner_axes: int) -> tuple[Array, Array]:
    """With each contiguous last axis as one opaque element, which numpy indexes much faster."""
    if not inner_axes or not table.strides[-1] == picked.strides[-1] == table.itemsize:
        return table, picked
    row = np.dtype((np.void, table.shape[-1] * table.itemsize))
    return table.view(row)[..., 0], picked.view(row)[..., 0]


def move_indexed(indexed: Indexed, memories: Sequence[Array]) -> None:
    indices, inner_axes = _indices(indexed, memories), len(indexed.table.shape) - indexed.axis - 1
    chosen: tuple[slice | Array, ...] = (*[slice(None)] * indexed.axis, indices)
    if indexed.scatters:
        table, updates = indexed.table.view(memories[-1]), indexed.picked.view(memories[0])
        table, updates = _in_whole_rows(table, updates, inner_axes)
        table[chosen] = updates
        return
    table, out = indexed.table.view(memories[0]), indexed.picked.view(memories[-1])
    if table.flags.c_contiguous and table.flags.aligned and out.flags.c_contiguous:
        # Of any other table take() makes a copy, and in its default mode of the output too.
        table.take(indices, indexed.axis, out, mode="wrap")
    else:
        out[...] = table[chosen]
