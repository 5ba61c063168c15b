"""Pack and unpack channels: one move for the full blocks, and one for a last block that is not."""

from functools import partial
from typing import Any

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Move
from padcheck.device.tensor import AnyArray
from padcheck.device.views import divided, permuted, sliced
from padcheck.reference.layout import Layout
from padcheck.reference.validity.channels import pack_channels_shapes, unpack_channels_shapes
from padcheck.reference.validity.shapes import axis_number


def _pairs(plain: Layout, packed: Layout, axis: int) -> list[tuple[Layout, Layout]]:
    """The full blocks of both tensors, then any other, all with the packed tensor's axes."""
    block, rank = packed.shape[-1], len(packed.shape)
    full, rest = divmod(plain.shape[axis], block)
    lanes_last = [*range(axis + 1), *range(axis + 2, rank), axis + 1]
    head = divided(plain, axis, full, block)
    tail = divided(sliced(plain, axis, slice(full * block, None)), axis, min(rest, 1), rest)
    return [
        (permuted(head, lanes_last), sliced(packed, axis, slice(full))),
        (permuted(tail, lanes_last), sliced(packed, axis, slice(full, None))),
    ]


def _pack(x: Layout, out: Layout, block: int, axis: int) -> Moves:
    axis = axis_number(axis, len(x.shape))
    return Moves([Move.between(0, plain, packed) for plain, packed in _pairs(x, out, axis)], axis)


def _unpack(x: Layout, out: Layout, channels: int, axis: int) -> Moves:
    axis = axis_number(axis, len(out.shape))
    return Moves([Move.between(0, packed, plain) for plain, packed in _pairs(out, x, axis)], axis)


PACK_CHANNELS = partial(Lowered, pack_channels_shapes, _pack)
UNPACK_CHANNELS = partial(Lowered, unpack_channels_shapes, _unpack)


def pack_channels(
    x: AnyArray, block: int, axis: int = 1, constant: Any = None, *, out: AnyArray | None = None
) -> AnyArray:
    """Channel c goes to c // block on `axis`, and to lane c % block of a new last axis."""
    return apply(PACK_CHANNELS, [x], out, block=block, axis=axis, constant=constant)


def unpack_channels(
    x: AnyArray, channels: int, axis: int = 1, *, out: AnyArray | None = None
) -> AnyArray:
    """The inverse of `pack_channels` on the same `axis`. The spare lanes are dropped."""
    return apply(UNPACK_CHANNELS, [x], out, channels=channels, axis=axis)
