"""copy, concatenate, stack and split: one move for each source or output."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from padcheck.device.backend import Backend
from padcheck.device.base import Operand, Operator, status_of
from padcheck.device.calls import call, exact
from padcheck.device.lowered import Lowered, Moves, apply, apply_to_all
from padcheck.device.move import Job, Move, Requantization
from padcheck.device.opencl.choice import MANY_OUTPUTS, MANY_SOURCES, ONE_SOURCE
from padcheck.device.tensor import AnyArray, as_array
from padcheck.device.views import sliced
from padcheck.device.window import Window
from padcheck.reference.dtypes import QuantizationLike, as_quantization, data_type
from padcheck.reference.layout import Layout
from padcheck.reference.rules import Status
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.joining import (
    check_concatenate,
    check_copy,
    input_list,
    input_quantizations,
    split_shapes,
    stack_shapes,
)
from padcheck.reference.validity.output import OUTPUT_COUNT
from padcheck.reference.validity.shapes import axis_number


class Copy(Operator):
    """The iteration space is the source's shape."""

    _variants = ONE_SOURCE

    @staticmethod
    def validate(
        source: TensorInfo, output: TensorInfo | None, start: Sequence[int] | None = None
    ) -> Status:
        return status_of(check_copy, source, output, start)

    def configure(
        self,
        source: Operand,
        output: Operand,
        start: Sequence[int] | None = None,
        *,
        context: Backend | None = None,
    ) -> None:
        self._start = start
        self._configure([source, output], context)

    def _check(self, infos: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        self._call = check_copy(infos[0], infos[1], self._start)
        return [self._call.output]

    def _space(self, infos: Sequence[TensorInfo]) -> Sequence[int]:
        return infos[0].shape

    def _job(self, infos: Sequence[TensorInfo], window: Window) -> Job:
        source, output = infos
        written = output.layout.window(self._call.start, source.shape)
        return Job.of(
            output.dtype.itemsize, [Move.between(0, source.layout, written).within(window)]
        )


def copy(
    x: AnyArray, *, out: AnyArray | None = None, start: Sequence[int] | None = None
) -> AnyArray:
    """`x` in a new array, in `out`, or in the window of `out` that begins at `start`."""

    def configure(operator: Copy, infos: Sequence[TensorInfo]) -> None:
        operator.configure(infos[0], infos[1], start)

    return call(Copy, configure, exact(start), [as_array(x)], out)


class _Concatenation(Operator):
    """The iteration space is the shape of the inputs together, without the offset."""

    _variants = MANY_SOURCES
    _arguments: tuple[int, int]

    def _check(self, infos: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        self._call = check_concatenate(infos[:-1], infos[-1], *self._arguments)
        return [self._call.output]

    def _space(self, infos: Sequence[TensorInfo]) -> Sequence[int]:
        shape = list(infos[-1].shape)
        shape[self._call.axis] = sum(info.shape[self._call.axis] for info in infos[:-1])
        return shape

    def _job(self, infos: Sequence[TensorInfo], window: Window) -> Job:
        *sources, output = infos
        _, axis, offset = self._call
        moves, at = [], 0
        for index, source in enumerate(sources):
            start = output.offset + (offset + at) * output.strides[axis]
            written = source.layout._replace(strides=output.strides, offset=start)
            move = Move.between(index, source.layout, written)
            old, new = source.quantization, output.quantization
            if old and new and old != new:
                move = move._replace(requantization=Requantization(output.dtype, old, new))
            moves.append(
                move.within(window.along(axis, window.start[axis] - at, window.stop[axis] - at))
            )
            at += source.shape[axis]
        return Job.of(output.dtype.itemsize, moves)


class Concatenate(_Concatenation):
    """Any number of inputs along any axis, requantized where they differ from the output."""

    @staticmethod
    def validate(
        sources: Sequence[TensorInfo], output: TensorInfo | None, axis: int = 0, offset: int = 0
    ) -> Status:
        return status_of(check_concatenate, sources, output, axis, offset)

    def configure(
        self,
        sources: Sequence[Operand],
        output: Operand,
        axis: int = 0,
        offset: int = 0,
        *,
        context: Backend | None = None,
    ) -> None:
        self._arguments = axis, offset
        self._configure([*input_list(sources), output], context)


class WidthConcatenate(_Concatenation):
    """One input into a wider output, from column `offset`."""

    @staticmethod
    def validate(source: TensorInfo, output: TensorInfo | None, offset: int = 0) -> Status:
        return status_of(check_concatenate, [source], output, -1, offset)

    def configure(
        self, source: Operand, output: Operand, offset: int = 0, *, context: Backend | None = None
    ) -> None:
        self._arguments = -1, offset
        self._configure([source, output], context)


def concatenate(
    arrays: Sequence[AnyArray],
    axis: int = 0,
    *,
    out: AnyArray | None = None,
    offset: int = 0,
    quantizations: Sequence[QuantizationLike] | None = None,
    out_quantization: QuantizationLike = None,
) -> AnyArray:
    """The arrays one after another along `axis`, from index `offset` of the output."""

    def configure(operator: Concatenate, infos: Sequence[TensorInfo]) -> None:
        pairs = input_quantizations(len(infos) - 1, quantizations)
        wanted = as_quantization(out_quantization) or (pairs[0] if pairs else None)
        for info, pair in zip(infos, [*pairs, wanted], strict=True):
            info.quantization = pair
            info.dtype = data_type(info.dtype, quantized=pair is not None)
        operator.configure(infos[:-1], infos[-1], axis, offset)

    arguments = exact((axis, offset, quantizations, out_quantization))
    return call(Concatenate, configure, arguments, [*map(as_array, input_list(arrays))], out)


def _lower_stack(*layouts: Layout, axis: int) -> Moves:
    *sources, out = layouts
    axis, moves = axis_number(axis, len(out.shape)), []
    for number, x in enumerate(sources):
        written = sliced(out, axis, slice(number, number + 1))
        read = Layout(written.shape, (*x.strides[:axis], 0, *x.strides[axis:]), x.offset)
        moves.append(Move.between(number, read, written))
    return Moves(moves, axis)


STACK = partial(Lowered, stack_shapes, _lower_stack, variants=MANY_SOURCES)


def stack(arrays: Sequence[AnyArray], axis: int = 0, *, out: AnyArray | None = None) -> AnyArray:
    """The arrays, all of one shape, along a new axis that is number `axis` of the result."""
    return apply(STACK, input_list(arrays), out, axis=axis)


def _lower_split(x: Layout, *outs: Layout, sizes: Sequence[int], axis: int) -> Moves:
    axis = axis_number(axis, len(x.shape))
    moves, at = [], 0
    for number, out in enumerate(outs, start=1):
        part = sliced(x, axis, slice(at, at + out.shape[axis]))
        moves.append(Move.between(0, part, out)._replace(destination=number))
        at += out.shape[axis]
    return Moves(moves, axis)


SPLIT = partial(Lowered, split_shapes, _lower_split, variants=MANY_OUTPUTS)


def split(
    x: AnyArray, sizes: Sequence[int], axis: int = 0, *, out: list[AnyArray] | None = None
) -> list[AnyArray]:
    """Consecutive parts of `x` along `axis`, one of each size."""
    if out is not None and not (isinstance(out, list | tuple) and out):
        raise OUTPUT_COUNT.broken("out is not a list with one array for each size")
    parts = apply_to_all(SPLIT, [x], out, {"sizes": sizes, "axis": axis})
    return parts if out is None else out
