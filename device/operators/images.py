"""The depth and channel operators, and im2col, as moves between views of more axes."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Axis, Move
from padcheck.device.tensor import AnyArray
from padcheck.device.views import divided, permuted, sliced
from padcheck.reference.layout import Layout
from padcheck.reference.validity.borders import PaddingLike
from padcheck.reference.validity.images import (
    Slide,
    depth_arguments,
    depth_to_space_shapes,
    im2col_shapes,
    pack_channels_shapes,
    slides,
    space_to_depth_shapes,
    unpack_channels_shapes,
)
from padcheck.reference.validity.shapes import axis_number


def _views(space: Layout, depth: Layout, block: int, layout: str, order: str) -> list[Layout]:
    """Both tensors as (batch, row, row in the block, column, column in the block, channel)."""
    block, layout, order = depth_arguments(block, layout, order)
    if layout == "nchw":
        space, depth = permuted(space, (0, 2, 3, 1)), permuted(depth, (0, 2, 3, 1))
    rows, columns, channels = depth.shape[1], depth.shape[2], space.shape[3]
    space = divided(divided(space, 2, columns, block), 1, rows, block)
    if order == "dcr":
        return [space, permuted(divided(depth, 3, block, block, channels), (0, 1, 3, 2, 4, 5))]
    return [space, permuted(divided(depth, 3, channels, block, block), (0, 1, 4, 2, 5, 3))]


def _to_depth(x: Layout, out: Layout, block: int, layout: str, order: str) -> Moves:
    space, depth = _views(x, out, block, layout, order)
    return Moves([Move.between(0, space, depth).simplified()])


def _to_space(x: Layout, out: Layout, block: int, layout: str, order: str) -> Moves:
    space, depth = _views(out, x, block, layout, order)
    return Moves([Move.between(0, depth, space).simplified()])


SPACE_TO_DEPTH = partial(Lowered, space_to_depth_shapes, _to_depth)
DEPTH_TO_SPACE = partial(Lowered, depth_to_space_shapes, _to_space)


def space_to_depth(
    x: AnyArray,
    block: int,
    layout: str = "nchw",
    order: str = "dcr",
    *,
    out: AnyArray | None = None,
) -> AnyArray:
    """Each `block` by `block` square of pixels becomes the channels of one pixel."""
    return apply(SPACE_TO_DEPTH, [x], out, block=block, layout=layout, order=order)


def depth_to_space(
    x: AnyArray,
    block: int,
    layout: str = "nchw",
    order: str = "dcr",
    *,
    out: AnyArray | None = None,
) -> AnyArray:
    """The inverse of `space_to_depth`."""
    return apply(DEPTH_TO_SPACE, [x], out, block=block, layout=layout, order=order)


class _Taps(NamedTuple):
    """Neighbouring taps on one axis of the plane, at all places of the kernel."""

    taps: Axis
    places: Axis
    out_offset: int
    offset: int


def _groups(slide: Slide, stride: int, tap_stride: int, place_stride: int) -> Iterator[_Taps]:
    def inside(tap: int) -> range:
        """The places at which this tap lies on the source."""
        lag = slide.before - tap * slide.dilation
        first, stop = -(-lag // slide.stride), -(-(lag + slide.extent) // slide.stride)
        return range(max(first, 0), min(stop, slide.places))

    for read, group in itertools.groupby(range(slide.taps), inside):
        first, *others = group
        count, step = 1 + len(others), stride if read else 0
        yield _Taps(
            Axis(count, tap_stride, count, slide.dilation * step),
            Axis(slide.places, place_stride, len(read), slide.stride * step, read.start),
            first * tap_stride,
            (read.start * slide.stride + first * slide.dilation - slide.before) * step,
        )


def _lower(x: Layout, out: Layout, layout: str, **window: Any) -> Moves:
    channels_last = layout.lower() == "nhwc"
    x = permuted(x, (0, 3, 1, 2)) if channels_last else x
    n, c, *plane = x.shape
    down, across = slides(tuple(plane), **window)
    taps, places = (down.taps, across.taps), (down.places, across.places)
    # The output as (N, C, kh, kw, OH, OW), and the order of those axes in its memory.
    if channels_last:
        out = permuted(divided(divided(out, 2, *taps, c), 1, *places), (0, 5, 3, 4, 1, 2))
        order = [0, 4, 5, 2, 3, 1]
    else:
        out = divided(divided(out, 2, *places), 1, c, *taps)
        order = [0, 1, 2, 3, 4, 5]
    planes = Axis(n, out.strides[0], n, x.strides[0]), Axis(c, out.strides[1], c, x.strides[1])
    moves = []
    for rows, columns in itertools.product(
        _groups(down, x.strides[2], out.strides[2], out.strides[4]),
        _groups(across, x.strides[3], out.strides[3], out.strides[5]),
    ):
        axes = *planes, rows.taps, columns.taps, rows.places, columns.places
        out_offset = out.offset + rows.out_offset + columns.out_offset
        offset = x.offset + rows.offset + columns.offset
        moves.append(Move(0, tuple(axes[axis] for axis in order), out_offset, offset))
    return Moves(moves, order.index(2))


IM2COL = partial(Lowered, im2col_shapes, _lower)


def im2col(
    x: AnyArray,
    kernel: Sequence[int],
    stride: Sequence[int] = (1, 1),
    dilation: Sequence[int] = (1, 1),
    padding: PaddingLike = ((0, 0), (0, 0)),
    layout: str = "nchw",
    constant: Any = None,
    *,
    out: AnyArray | None = None,
) -> AnyArray:
    """The patch under each place of the kernel: (N, C*kh*kw, OH*OW), or (N, OH*OW, kh*kw*C)."""
    window = {"kernel": kernel, "stride": stride, "dilation": dilation, "padding": padding}
    return apply(IM2COL, [x], out, **window, layout=layout, constant=constant)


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
