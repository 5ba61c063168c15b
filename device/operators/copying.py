"""Copy: any layout to any layout."""

from __future__ import annotations

from collections.abc import Sequence

from padcheck.device.backend import Backend
from padcheck.device.base import Operand, Operator, status_of
from padcheck.device.calls import call, exact
from padcheck.device.move import Job, Move
from padcheck.device.opencl.choice import ONE_SOURCE
from padcheck.device.tensor import AnyArray, as_array
from padcheck.device.window import Window
from padcheck.reference.rules import Status
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.copying import check_copy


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
