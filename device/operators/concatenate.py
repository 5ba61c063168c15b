"""Concatenate, and its one-input case on the last axis."""

from __future__ import annotations

from collections.abc import Sequence

from padcheck.device.backend import Backend
from padcheck.device.base import Operand, Operator, status_of
from padcheck.device.calls import call, exact
from padcheck.device.move import Job, Move, Requantization
from padcheck.device.opencl.choice import MANY_SOURCES
from padcheck.device.tensor import AnyArray, as_array
from padcheck.device.window import Window
from padcheck.reference.dtypes import QuantizationLike, as_quantization, data_type
from padcheck.reference.rules import Status
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.concatenate import (
    check_concatenate,
    input_list,
    input_quantizations,
)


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
    return call(Concatenate, configure, arguments, [as_array(x) for x in input_list(arrays)], out)
