"""Reshape: one move where both views' axes divide into common ones, and else a flat copy."""

from collections.abc import Sequence
from functools import partial

from padcheck.device.lowered import Shaped, apply
from padcheck.device.move import Axis, Flat, Job, Move
from padcheck.device.opencl.choice import RESHAPES
from padcheck.device.tensor import AnyArray
from padcheck.device.window import Window
from padcheck.reference.layout import Layout, dense_strides
from padcheck.reference.tensor_info import MAX_RANK, TensorInfo
from padcheck.reference.validity.reshape import reshape_shapes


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
