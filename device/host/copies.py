"""One block of one tile, in the form that numpy copies fastest.

numpy's innermost loop runs along the output's smallest stride, and costs much more to enter than
to repeat. So short rows become single wide elements, and short axes are looped over in Python.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from padcheck.device.host.blocks import Block
from padcheck.device.lookup import lookup_table
from padcheck.device.move import Axis, Move
from padcheck.reference.dtypes import Array

Write: TypeAlias = Callable[[Array, Array], None]

# What numpy takes, in the time of one strided element: for a call, to enter its innermost loop,
# for an element of an odd size or alignment, and to come back to a cache line in a far row.
_CALL = 2500
_ROW = 18
_ODD_ELEMENT = 10
_RETURN = 15
_FAR_ROW_BYTES = 256
_FAST_TYPES = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)} | {16: np.dtype("c16")}
_SHORT_ROW_BYTES = 256
_CACHE_LINE = 64
# The first-level cache. Lines that are a multiple of a way apart compete for one set.
_CACHE_BYTES = 32 << 10
_CACHE_WAY_BYTES = 4 << 10


class _View(NamedTuple):
    """In bytes."""

    shape: Sequence[int]
    strides: Sequence[int]
    offset: int


class Copy(NamedTuple):
    """`write` takes one tile of both views. `constants` stands for the source of a fill."""

    write: Write
    dtype: np.dtype[Any]
    destination: int
    written: _View
    source: int
    read: _View
    constants: Array | None

    def views(self, memories: Sequence[Array]) -> tuple[Array, Array]:
        """The axes of the grid of tiles come first."""
        memory = memories[self.source] if self.constants is None else self.constants
        shape, strides, offset = self.written
        out = np.ndarray(shape, self.dtype, memories[self.destination], offset, strides)
        shape, strides, offset = self.read
        return out, np.ndarray(shape, self.dtype, memory, offset, strides)


class _Form(NamedTuple):
    """Elements of `width` bytes on `axes` with strides in bytes. Python loops over the `last`."""

    width: int
    axes: Sequence[Axis]
    last: int = 0

    @property
    def inner(self) -> Axis:
        return self.axes[-1 - self.last]

    def cost(self, alignment: int) -> float:
        size = math.prod(axis.extent for axis in self.axes)
        calls = math.prod(axis.extent for axis in self.axes[len(self.axes) - self.last :])
        each: float = (
            1 if self.width in _FAST_TYPES and not alignment % self.width else _ODD_ELEMENT
        )
        if self.inner.out_stride == self.width and self.inner.stride in (0, self.width):
            each = self.width / 32  # in vector moves
        # Only a fill has a wide element to write in its place.
        if abs(self.inner.out_stride) >= _FAR_ROW_BYTES and not self.inner.stride:
            each += _RETURN * (calls - 1) / calls
        return calls * _CALL + size / self.inner.extent * _ROW + size * each


def copy_of(block: Block, grid: Sequence[Axis], itemsize: int) -> Copy:
    """`block` is the first tile, and `grid` leads to the others."""
    move = (_through_the_gaps(block.move) if block.may_spill else block.move).simplified()
    grid = [_in_bytes(axis, itemsize) for axis in grid]
    form = _Form(itemsize, [_in_bytes(axis, itemsize) for axis in move.axes])
    offsets = move.out_offset * itemsize, move.offset * itemsize
    write: Write = _assign
    if move.requantization:
        write = partial(_look_up, lookup_table(move.requantization))
    elif move.size * _ROW > _CALL:
        steps = [
            step for axis in (*grid, *form.axes[:-1]) for step in (axis.out_stride, axis.stride)
        ]
        form = _best_form(form, math.gcd(*offsets, *steps), block.fills)
        write = _writer(form)
    split = len(form.axes) - form.last
    axes = *grid, *form.axes[split:], *form.axes[:split]
    shape, out_strides, _, strides, _ = zip(*axes, strict=True)
    constants = None
    if block.fills:
        constants = np.full(form.width // itemsize, move.constant, _FAST_TYPES[itemsize])
    dtype = _FAST_TYPES.get(form.width) or np.dtype((np.void, form.width))
    written, read = _View(shape, out_strides, offsets[0]), _View(shape, strides, offsets[1])
    return Copy(write, dtype, move.destination, written, move.source, read, constants)


def _through_the_gaps(move: Move) -> Move:
    """Rows that are equally far apart in both tensors, as one run. So it is for a tap of im2col."""
    *outer, rows, columns = move.axes
    length = (rows.extent - 1) * rows.stride + columns.extent
    return move._replace(axes=(*outer, Axis(length, 1, length, 1)))


def _in_bytes(axis: Axis, itemsize: int) -> Axis:
    return Axis(axis.extent, axis.out_stride * itemsize, axis.extent, axis.stride * itemsize)


def _best_form(plain: _Form, alignment: int, fills: bool) -> _Form:
    """`alignment` divides the place of every row in both tensors."""
    forms, (*outer, row) = [plain], plain.axes
    length = row.extent * plain.width
    is_dense = row.out_stride == plain.width and (fills or row.stride == plain.width)
    if outer and is_dense and length <= _SHORT_ROW_BYTES:
        forms.append(_Form(length, outer))
        if plain.width < (width := math.gcd(length, alignment, max(_FAST_TYPES))) < length:
            words = Axis(length // width, width, length // width, 0 if fills else width)
            forms.append(_Form(width, [*outer, words]))
    choices = [form._replace(last=last) for form in forms for last in range(len(form.axes))]
    return min(choices, key=lambda form: form.cost(alignment))


def _writer(form: _Form) -> Write:
    split = len(form.axes) - form.last
    looped, inside = form.axes[split:], form.axes[:split]
    write: Write = _assign
    if looped:
        write = partial(_assign_each, list(itertools.product(*(range(x.extent) for x in looped))))
    if not _clashes(inside):
        return write
    return partial(_staged, write, *_spread([*looped, *inside], form.inner, form.width))


def _clashes(axes: Sequence[Axis]) -> bool:
    """Whether the source's cache lines leave the cache before the next row reads them again."""
    *outer, row = axes
    is_read_again = any(0 < abs(axis.stride) < _CACHE_LINE // 2 for axis in outer)
    spacing = math.gcd(row.stride, _CACHE_WAY_BYTES)
    return is_read_again and spacing > _CACHE_LINE and row.extent * spacing > _CACHE_BYTES


def _spread(axes: Sequence[Axis], row: Axis, width: int) -> tuple[int, list[int]]:
    """The size and strides of a buffer in the source's order, with `row` an odd number of lines."""
    size, strides = width, [0] * len(axes)
    for number in sorted(range(len(axes)), key=lambda number: abs(axes[number].stride)):
        if axes[number] is row:
            size = (math.ceil(size / _CACHE_LINE) | 1) * _CACHE_LINE
        strides[number] = size
        size *= axes[number].extent
    return size, strides


def _staged(write: Write, size: int, strides: Sequence[int], out: Array, values: Array) -> None:
    buffer = np.ndarray(values.shape, values.dtype, np.empty(size, np.uint8), 0, strides)
    buffer[...] = values
    write(out, buffer)


def _assign(out: Array, values: Array) -> None:
    out[...] = values


def _assign_each(columns: Sequence[tuple[int, ...]], out: Array, values: Array) -> None:
    for column in columns:
        out[column] = values[column]


def _look_up(table: Array, out: Array, codes: Array) -> None:
    table.take(codes, out=out, mode="clip")
