"""Split: one move to each output."""

from collections.abc import Sequence
from functools import partial

from padcheck.device.lowered import Lowered, Moves, apply_to_all
from padcheck.device.move import Move
from padcheck.device.opencl.choice import MANY_OUTPUTS
from padcheck.device.tensor import AnyArray
from padcheck.device.views import sliced
from padcheck.reference.layout import Layout
from padcheck.reference.validity.output import OUTPUT_COUNT
from padcheck.reference.validity.shapes import axis_number
from padcheck.reference.validity.split import split_shapes


def _lower(x: Layout, *outs: Layout, sizes: Sequence[int], axis: int) -> Moves:
    axis = axis_number(axis, len(x.shape))
    moves, at = [], 0
    for number, out in enumerate(outs, start=1):
        part = sliced(x, axis, slice(at, at + out.shape[axis]))
        moves.append(Move.between(0, part, out)._replace(destination=number))
        at += out.shape[axis]
    return Moves(moves, axis)


SPLIT = partial(Lowered, split_shapes, _lower, variants=MANY_OUTPUTS)


def split(
    x: AnyArray, sizes: Sequence[int], axis: int = 0, *, out: list[AnyArray] | None = None
) -> list[AnyArray]:
    """Consecutive parts of `x` along `axis`, one of each size."""
    if out is not None and not (isinstance(out, list | tuple) and out):
        raise OUTPUT_COUNT.broken("out is not a list with one array for each size")
    parts = apply_to_all(SPLIT, [x], out, sizes=sizes, axis=axis)
    return parts if out is None else out
