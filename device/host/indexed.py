"""The host kernel for gather and scatter."""

from collections.abc import Sequence

from padcheck.device.move import Indexed
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.indices import check_indices


def _indices(indexed: Indexed, memories: Sequence[Array]) -> Array:
    return indexed.indices.view(memories[1].view(indexed.index_type.storage))


def require_valid_indices(indexed: Indexed, memories: Sequence[Array]) -> None:
    check_indices(_indices(indexed, memories), indexed.extent, distinct=indexed.scatters)


def move_indexed(indexed: Indexed, memories: Sequence[Array]) -> None:
    indices = _indices(indexed, memories)
    chosen: tuple[slice | Array, ...] = (*[slice(None)] * indexed.axis, indices)
    if indexed.scatters:
        indexed.table.view(memories[-1])[chosen] = indexed.picked.view(memories[0])
        return
    table, out = indexed.table.view(memories[0]), indexed.picked.view(memories[-1])
    if table.flags.c_contiguous and table.flags.aligned and out.flags.c_contiguous:
        # Of any other table take() makes a copy, and in its default mode of the output too.
        table.take(indices, indexed.axis, out, mode="wrap")
    else:
        out[...] = table[chosen]
