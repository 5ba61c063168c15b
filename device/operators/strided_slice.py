"""Strided slice: one move from a sliced view."""

from functools import partial

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Move
from padcheck.device.tensor import AnyArray
from padcheck.device.views import sliced
from padcheck.reference.layout import Layout
from padcheck.reference.validity.strided_slice import Bounds, slices, strided_slice_shapes


def _lower(x: Layout, out: Layout, start: Bounds, stop: Bounds, step: Bounds | None) -> Moves:
    for axis, part in enumerate(slices(len(x.shape), start, stop, step)):
        x = sliced(x, axis, part)
    return Moves([Move.between(0, x, out)])


STRIDED_SLICE = partial(Lowered, strided_slice_shapes, _lower)


def strided_slice(
    x: AnyArray,
    start: Bounds,
    stop: Bounds,
    step: Bounds | None = None,
    *,
    out: AnyArray | None = None,
) -> AnyArray:
    """`x[start[0]:stop[0]:step[0], ...]`, with one entry for each axis."""
    return apply(STRIDED_SLICE, [x], out, start=start, stop=stop, step=step)
