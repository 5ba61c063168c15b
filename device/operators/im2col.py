"""im2col: one move for each group of the kernel's taps that meet the padding at the same places."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Axis, Move
from padcheck.device.opencl.choice import PATCHES
from padcheck.device.tensor import AnyArray
from padcheck.device.views import divided, permuted
from padcheck.reference.layout import Layout
from padcheck.reference.validity.im2col import Slide, im2col_shapes, slides
from padcheck.reference.validity.pad import PaddingLike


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


IM2COL = partial(Lowered, im2col_shapes, _lower, variants=PATCHES)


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
