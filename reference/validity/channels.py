"""Valid calls of pack_channels and unpack_channels. `axis` is an axis of the unpacked tensor."""

from collections.abc import Sequence

from padcheck.reference.rules import Rule, whole_number
from padcheck.reference.validity.shapes import (
    Shape,
    axis_number,
    checked_shape,
    only_shape,
    positive_block,
    replaced,
)

CHANNELS_FIT = Rule("channels_fit", "The channels need exactly the packed tensor's blocks.")


def pack_channels_shapes(shapes: Sequence[Shape], block: int, axis: int = 1) -> list[Shape]:
    shape = only_shape(shapes)
    axis, block = axis_number(axis, len(shape)), positive_block(block)
    return [checked_shape((*replaced(shape, axis, -(-shape[axis] // block)), block))]


def unpack_channels_shapes(shapes: Sequence[Shape], channels: int, axis: int = 1) -> list[Shape]:
    shape = only_shape(shapes, least_rank=2)
    axis, block = axis_number(axis, len(shape) - 1), positive_block(shape[-1])
    channels = whole_number(channels, "channels")
    if channels < 0 or -(-channels // block) != shape[axis]:
        raise CHANNELS_FIT.broken(f"{channels} channels are not {shape[axis]} blocks of {block}")
    return [replaced(shape[:-1], axis, channels)]
