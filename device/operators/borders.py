"""pad and fill_border. A pad that adds nothing simplifies to a plain move, and runs as a copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from padcheck.device.backend import Backend
from padcheck.device.base import Operand, Operator, status_of
from padcheck.device.calls import call, exact
from padcheck.device.move import Axis, Job, Move
from padcheck.device.opencl.choice import ONE_SOURCE, RINGS
from padcheck.device.tensor import AnyArray, as_array
from padcheck.device.window import Window
from padcheck.reference.border import BorderLike
from padcheck.reference.rules import Status
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.borders import (
    PaddingLike,
    check_fill_border,
    check_pad,
    inside_ring,
)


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


class FillBorder(Operator):
    """The iteration space is the valid region together with its ring."""

    _variants = RINGS
    _folds = True

    @staticmethod
    def validate(
        tensor: TensorInfo, border: BorderLike, mode: str = "constant", constant: Any = None
    ) -> Status:
        return status_of(check_fill_border, tensor, border, mode, constant)

    def configure(
        self,
        tensor: Operand,
        border: BorderLike,
        mode: str = "constant",
        constant: Any = None,
        *,
        context: Backend | None = None,
    ) -> None:
        self._arguments = border, mode, constant
        self._configure([tensor], context)

    def _check(self, infos: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        self._call = check_fill_border(infos[0], *self._arguments)
        return infos

    def _space(self, infos: Sequence[TensorInfo]) -> Sequence[int]:
        return self._call.ringed.shape

    def _job(self, infos: Sequence[TensorInfo], window: Window) -> Job:
        fill = self._call._replace(output=infos[0])
        itemsize = fill.output.dtype.itemsize
        if fill.mode == "undefined":
            return Job(itemsize, ())
        valid, ringed = fill.valid, fill.ringed
        top, _, _, left = fill.border
        before = [0] * (fill.output.rank - 2) + [top, left]
        axes = tuple(map(Axis, ringed.shape, ringed.strides, valid.shape, valid.strides, before))
        mode = "edge" if fill.mode == "replicate" else "constant"
        whole = Move(0, axes, ringed.offset, valid.offset, mode, fill.constant)

        bottom, right = top + valid.shape[-2], left + valid.shape[-1]
        *_, y0, x0 = window.start
        *_, y1, x1 = window.stop
        beside = window.along(-2, max(y0, top), min(y1, bottom))
        strips = [
            window.along(-2, y0, min(y1, top)),
            window.along(-2, max(y0, bottom), y1),
            beside.along(-1, x0, min(x1, left)),
            beside.along(-1, max(x0, right), x1),
        ]
        ring = whole.within(window) if window.shape[-2:] == ringed.shape[-2:] else None
        return Job.of(itemsize, map(whole.within, strips), ring)


def fill_border(
    x: AnyArray, border: BorderLike, mode: str = "constant", constant: Any = None
) -> AnyArray:
    """Fill the outermost ring (top, right, bottom, left) of each plane of `x`, and return `x`."""

    def configure(operator: FillBorder, infos: Sequence[TensorInfo]) -> None:
        operator.configure(inside_ring(infos[0], border), border, mode, constant)

    return call(FillBorder, configure, exact((border, mode, constant)), [], x)
