"""transpose, strided_slice, flip, roll, tile and reshape: each is one move between two views."""

from collections.abc import Sequence
from functools import partial

from padcheck.device.lowered import Lowered, Moves, Shaped, apply
from padcheck.device.move import Axis, Flat, Job, Move
from padcheck.device.opencl.choice import RESHAPES
from padcheck.device.tensor import AnyArray
from padcheck.device.views import permuted, sliced
from padcheck.device.window import Window
from padcheck.reference.layout import Layout, dense_strides
from padcheck.reference.tensor_info import MAX_RANK, TensorInfo
from padcheck.reference.validity.rearranging import (
    Bounds,
    flip_shapes,
    flipped_axes,
    least_shifts,
    permutation,
    reshape_shapes,
    roll_shapes,
    slices,
    strided_slice_shapes,
    tile_shapes,
    transpose_shapes,
)


def _lower_transpose(x: Layout, out: Layout, axes: Sequence[int] | None) -> Moves:
    return Moves([Move.between(0, permuted(x, permutation(axes, len(x.shape))), out)])


TRANSPOSE = partial(Lowered, transpose_shapes, _lower_transpose)


def transpose(
    x: AnyArray, axes: Sequence[int] | None = None, *, out: AnyArray | None = None
) -> AnyArray:
    """Axis i of the result is axis `axes[i]` of `x`. By default the axes are reversed."""
    return apply(TRANSPOSE, [x], out, axes=axes)


def _lower_strided_slice(
    x: Layout, out: Layout, start: Bounds, stop: Bounds, step: Bounds | None
) -> Moves:
    for axis, part in enumerate(slices(len(x.shape), start, stop, step)):
        x = sliced(x, axis, part)
    return Moves([Move.between(0, x, out)])


STRIDED_SLICE = partial(Lowered, strided_slice_shapes, _lower_strided_slice)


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


def _lower_flip(x: Layout, out: Layout, axes: Sequence[int] | None) -> Moves:
    for axis in flipped_axes(axes, len(x.shape)):
        x = sliced(x, axis, slice(None, None, -1))
    return Moves([Move.between(0, x, out)])


FLIP = partial(Lowered, flip_shapes, _lower_flip)


def flip(
    x: AnyArray, axes: Sequence[int] | None = None, *, out: AnyArray | None = None
) -> AnyArray:
    """`x` reversed along each of `axes`, by default all."""
    return apply(FLIP, [x], out, axes=axes)


def _lower_roll(x: Layout, out: Layout, shifts: Sequence[int]) -> Moves:
    axes = map(Axis, out.shape, out.strides, x.shape, x.strides, least_shifts(shifts, x.shape))
    return Moves([Move(0, tuple(axes), out.offset, x.offset, "wrap")])


ROLL = partial(Lowered, roll_shapes, _lower_roll, folds=True)


def roll(x: AnyArray, shifts: Sequence[int], *, out: AnyArray | None = None) -> AnyArray:
    """On each axis, element i goes to (i + shift) modulo the extent."""
    return apply(ROLL, [x], out, shifts=shifts)


def _lower_tile(x: Layout, out: Layout, repeats: Sequence[int]) -> Moves:
    wrapping = Move.between(0, x, out)._replace(mode="wrap")
    axes: list[Axis] = []
    for extent, out_stride, size, stride, _ in wrapping.axes:
        axes += (
            Axis(extent // size, out_stride * size, extent // size, 0),
            Axis(size, out_stride, size, stride),
        )
    plain = Move(0, tuple(axes), out.offset, x.offset, "wrap").simplified()
    return Moves([plain if len(plain.axes) <= MAX_RANK else wrapping])


TILE = partial(Lowered, tile_shapes, _lower_tile, folds=True)


def tile(x: AnyArray, repeats: Sequence[int], *, out: AnyArray | None = None) -> AnyArray:
    """`x` laid side by side `repeats[i]` times along each axis i."""
    return apply(TILE, [x], out, repeats=repeats)


def _fewest_axes(view: Layout) -> list[tuple[int, int]]:
    """The extents and strides that walk the view in C order."""
    move = Move.between(0, view, Layout(view.shape, dense_strides(view.shape), 0)).simplified()
    return [(axis.extent, axis.stride) for axis in move.axes]


def _common_axes(x: Layout, out: Layout) -> tuple[Axis, ...] | None:
    read, written = _fewest_axes(x), _fewest_axes(out)
    axes: list[Axis] = []
    while read:
        (size, stride), (extent, out_stride) = read.pop(), written.pop()
        common = min(size, extent)
        if max(size, extent) % common or len(axes) == MAX_RANK:
            return None
        axes.insert(0, Axis(common, out_stride, common, stride))
        if size > common:
            read.append((size // common, stride * common))
        if extent > common:
            written.append((extent // common, out_stride * common))
    return tuple(axes)


class _Reshape(Shaped):
    _variants = RESHAPES

    def _space(self, infos: Sequence[TensorInfo]) -> Sequence[int]:
        x, out = infos
        self._axes = _common_axes(x.layout, out.layout) if x.size else None
        return [axis.extent for axis in self._axes] if self._axes else [x.size]

    def _job(self, infos: Sequence[TensorInfo], window: Window) -> Job:
        x, out = (info.layout for info in infos)
        itemsize = infos[0].dtype.itemsize
        if not self._axes or not window.size:
            return Job(
                itemsize, (), flat=Flat(x, out, window.start[0], window.start[0] + window.size)
            )
        move = Move(0, self._axes, out.offset, x.offset).within(window).simplified()
        return Job(itemsize, (move,), flat=Flat(move.read, move.written, 0, move.size))


RESHAPE = partial(_Reshape, reshape_shapes)


def reshape(x: AnyArray, shape: Sequence[int], *, out: AnyArray | None = None) -> AnyArray:
    """The elements of `x`, in C order, in an array of `shape`. One extent may be -1."""
    return apply(RESHAPE, [x], out, shape=shape)
