"""The forms that every operator is reduced to before a back end sees it. Most need only `Move`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from padcheck.device.window import Window
from padcheck.reference.dtypes import DataType, Quantization
from padcheck.reference.layout import Layout


class Axis(NamedTuple):
    """Output index i < `extent` reads source index i - `before`, folded into `size`."""

    extent: int
    out_stride: int
    size: int
    stride: int
    before: int = 0

    @property
    def is_plain(self) -> bool:
        return self.before == 0 and self.size == self.extent

    @property
    def is_contiguous(self) -> bool:
        return self.out_stride == self.stride == 1

    def holds(self, inner: Axis) -> bool:
        """Whether one step of this axis is exactly one pass over `inner`, which is plain."""
        return (
            inner.is_plain
            and self.out_stride == inner.extent * inner.out_stride
            and (self.size <= 1 or self.stride == inner.extent * inner.stride)
        )

    def merged(self, inner: Axis) -> Axis:
        """This axis and one that it holds, as one."""
        n = inner.extent
        return Axis(self.extent * n, inner.out_stride, self.size * n, inner.stride, self.before * n)


class Requantization(NamedTuple):
    dtype: DataType
    old: Quantization
    new: Quantization


class Move(NamedTuple):
    """Fills a box of tensor `destination` from tensor `source`. Axes run outermost first."""

    source: int
    axes: tuple[Axis, ...]
    out_offset: int
    offset: int
    mode: str = "constant"
    constant: int = 0
    requantization: Requantization | None = None
    destination: int = -1

    @classmethod
    def between(cls, source: int, read: Layout, written: Layout) -> Move:
        """From one view to another of its rank. If their shapes are equal, a plain copy."""
        axes = map(Axis, written.shape, written.strides, read.shape, read.strides)
        return cls(source, tuple(axes), written.offset, read.offset)

    @property
    def size(self) -> int:
        return math.prod(axis.extent for axis in self.axes)

    @property
    def written(self) -> Layout:
        shape, strides = zip(*(axis[:2] for axis in self.axes), strict=True)
        return Layout(shape, strides, self.out_offset)

    @property
    def read(self) -> Layout:
        shape, strides = zip(*(axis[2:4] for axis in self.axes), strict=True)
        return Layout(shape, strides, self.offset)

    def within(self, window: Window) -> Move:
        """The part of this move that lies in `window`, which may stick out of it."""
        out_offset, axes = self.out_offset, []
        for (extent, out_stride, size, stride, before), start, stop in zip(
            self.axes, window.start, window.stop, strict=True
        ):
            start = max(start, 0)
            out_offset += start * out_stride
            extent = max(min(stop, extent) - start, 0)
            axes.append(Axis(extent, out_stride, size, stride, before - start))
        return Move(self.source, tuple(axes), out_offset, *self[3:])

    def simplified(self) -> Move:
        """The same move on as few axes as possible, in the output's memory order."""
        offset, fills, kept = self.offset, self.mode == "constant", []
        for extent, out_stride, size, stride, before in self.axes:
            if fills or (before <= 0 and extent - before <= size):
                # No fold looks past what the output shows, so the rest of the source is dropped.
                first, last = max(-before, 0), min(extent - before, size)
                if first < last:
                    offset += first * stride
                    size, before = last - first, max(before, 0)
                else:
                    size = before = 0
            if extent > 1 or size != 1 or before:
                kept.append(Axis(extent, out_stride, size, stride if size > 1 else 1, before))
        kept.sort(key=lambda axis: abs(axis.out_stride) if axis.extent > 1 else math.inf)
        merged = kept[:1] or [Axis(1, 1, 1, 1)]
        for axis in kept[1:]:
            inner = merged[-1]
            if (fills or axis.is_plain) and axis.holds(inner):
                merged[-1] = axis.merged(inner)
            else:
                merged.append(axis)
        return Move(self.source, tuple(reversed(merged)), self.out_offset, offset, *self[4:])


class Flat(NamedTuple):
    """Copies elements `start` to `stop`, counted in C order, between views of any two shapes."""

    read: Layout
    written: Layout
    start: int
    stop: int


class Indexed(NamedTuple):
    """A gather or a scatter. The tensors are the source, the indices and the output.

    `table` is the view whose `axis` the indices choose from. `picked` has the indices' axes in the
    place of that one: a gather writes it, and a scatter reads it.
    """

    table: Layout
    picked: Layout
    indices: Layout
    axis: int
    index_type: DataType
    scatters: bool

    @property
    def extent(self) -> int:
        return self.table.shape[self.axis]

    def within(self, window: Window) -> Indexed:
        """The part that lies in a window of `picked`."""
        start, shape = window.start, window.shape
        first, last = self.axis, self.axis + len(self.indices.shape)
        return self._replace(
            table=self.table.window(
                (*start[:first], 0, *start[last:]), (*shape[:first], self.extent, *shape[last:])
            ),
            picked=self.picked.window(start, shape),
            indices=self.indices.window(start[first:last], shape[first:last]),
        )


class Job(NamedTuple):
    """What one window of one operator comes to: simplified moves that write distinct elements.

    `ring` is set where the moves are whole rings, in place: it is one move, not simplified, over
    the planes with their rings, of which only the elements outside the source are to be written.
    `flat` is likewise all of a reshape's work; there are no moves where strides cannot express it.
    A gather or a scatter has no moves, but `indexed`.
    `boxes` are the moves before they were simplified, when their axes still corresponded.
    """

    itemsize: int
    moves: tuple[Move, ...]
    ring: Move | None = None
    flat: Flat | None = None
    indexed: Indexed | None = None
    boxes: tuple[Move, ...] = ()

    @property
    def size(self) -> int:
        """How many elements are moved."""
        if self.indexed:
            return self.indexed.picked.size
        if self.flat:
            return self.flat.stop - self.flat.start
        return sum(move.size for move in self.moves)

    @classmethod
    def of(cls, itemsize: int, moves: Iterable[Move], ring: Move | None = None) -> Job:
        boxes = tuple(move for move in moves if move.size)
        return cls(itemsize, tuple(box.simplified() for box in boxes), ring, boxes=boxes)
