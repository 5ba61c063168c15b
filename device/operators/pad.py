"""Pad. With nothing to add, its move simplifies to a plain one and runs the copy kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from padcheck.device.backend import Backend
from padcheck.device.base import Operand, Operator, status_of
from padcheck.device.calls import call, exact
from padcheck.device.move import Axis, Job, Move
from padcheck.device.opencl.choice import ONE_SOURCE
from padcheck.device.tensor import AnyArray, as_array
from padcheck.device.window import Window
from padcheck.reference.rules import Status
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.pad import PaddingLike, check_pad


class Pad(Operator):
    """The iteration space is the output's shape."""

    _variants = ONE_SOURCE
    _folds = True

    @staticmethod
    def validate(
        source: TensorInfo,
        output: TensorInfo | None,
        padding: PaddingLike,
        mode: str = "constant",
        constant: Any = None,
    ) -> Status:
        return status_of(check_pad, source, output, padding, mode, constant)

    def configure(
        self,
        source: Operand,
        output: Operand,
        padding: PaddingLike,
        mode: str = "constant",
        constant: Any = None,
        *,
        context: Backend | None = None,
    ) -> None:
        self._arguments = padding, mode, constant
        self._configure([source, output], context)

    def _check(self, infos: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        self._call = check_pad(infos[0], infos[1], *self._arguments)
        return [self._call.output]

    def _job(self, infos: Sequence[TensorInfo], window: Window) -> Job:
        source, output = infos
        _, padding, mode, constant = self._call
        offset, axes = source.offset, []
        for extent, out_stride, size, stride, (before, after) in zip(
            output.shape, output.strides, source.shape, source.strides, padding, strict=True
        ):
            kept = max(size + min(before, 0) + min(after, 0), 0)
            if kept:
                offset -= min(before, 0) * stride
            axes.append(Axis(extent, out_stride, kept, stride, max(before, 0)))
        move = Move(0, tuple(axes), output.offset, offset, mode, constant)
        return Job.of(output.dtype.itemsize, [move.within(window)])


def pad(
    x: AnyArray,
    padding: PaddingLike,
    mode: str = "constant",
    constant: Any = None,
    *,
    out: AnyArray | None = None,
) -> AnyArray:
    """`x` with (before, after) elements added to each axis. Negative amounts crop."""

    def configure(operator: Pad, infos: Sequence[TensorInfo]) -> None:
        operator.configure(infos[0], infos[1], padding, mode, constant)

    return call(Pad, configure, exact((padding, mode, constant)), [as_array(x)], out)
