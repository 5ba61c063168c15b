"""Stack: one move from each input."""

from collections.abc import Sequence
from functools import partial

from padcheck.device.lowered import Lowered, Moves, apply
from padcheck.device.move import Move
from padcheck.device.opencl.choice import MANY_SOURCES
from padcheck.device.tensor import AnyArray
from padcheck.device.views import sliced
from padcheck.reference.layout import Layout
from padcheck.reference.validity.concatenate import input_list
from padcheck.reference.validity.shapes import axis_number
from padcheck.reference.validity.stack import stack_shapes


def _lower(*layouts: Layout, axis: int) -> Moves:
    *sources, out = layouts
    axis, moves = axis_number(axis, len(out.shape)), []
    for number, x in enumerate(sources):
        written = sliced(out, axis, slice(number, number + 1))
        read = Layout(written.shape, (*x.strides[:axis], 0, *x.strides[axis:]), x.offset)
        moves.append(Move.between(number, read, written))
    return Moves(moves, axis)


STACK = partial(Lowered, stack_shapes, _lower, variants=MANY_SOURCES)


def stack(arrays: Sequence[AnyArray], axis: int = 0, *, out: AnyArray | None = None) -> AnyArray:
    """The arrays, all of one shape, along a new axis that is number `axis` of the result."""
    return apply(STACK, input_list(arrays), out, axis=axis)
