"""Other views of the same memory, from which operators make their moves."""

from collections.abc import Sequence

from padcheck.reference.layout import Layout, dense_strides
from padcheck.reference.validity.shapes import replaced


def permuted(view: Layout, axes: Sequence[int]) -> Layout:
    shape, strides = zip(*((view.shape[axis], view.strides[axis]) for axis in axes), strict=True)
    return Layout(shape, strides, view.offset)


def sliced(view: Layout, axis: int, part: slice) -> Layout:
    kept, stride = range(view.shape[axis])[part], view.strides[axis]
    return Layout(
        replaced(view.shape, axis, len(kept)),
        replaced(view.strides, axis, stride * kept.step),
        view.offset + stride * kept.start,
    )


def divided(view: Layout, axis: int, *extents: int) -> Layout:
    """The start of one axis, as several axes in C order."""
    strides = [step * view.strides[axis] for step in dense_strides(extents)]
    return Layout(
        replaced(view.shape, axis, *extents), replaced(view.strides, axis, *strides), view.offset
    )
