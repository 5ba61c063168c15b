"""The base of the operators that have only a function: a shapes function, and a lowering."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Self

from padcheck.device.backend import Backend
from padcheck.device.base import Operator
from padcheck.device.calls import call_with_outputs, exact
from padcheck.device.move import Job, Move
from padcheck.device.opencl.choice import ONE_SOURCE
from padcheck.device.opencl.launch import Variant
from padcheck.device.tensor import AnyArray, as_array
from padcheck.device.window import Window
from padcheck.reference.constants import constant_bits
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.output import (
    checked_output,
    require_output_count,
    require_same_quantization,
    require_same_type,
    require_shape,
)
from padcheck.reference.validity.shapes import Shape


class Moves(NamedTuple):
    """Moves of one rank. In the iteration space they lie one after another along `axis`."""

    moves: Sequence[Move]
    axis: int = 0


class Shaped(Operator):
    """An operator that keeps type and quantization, and whose `shapes` function judges a call."""

    def __init__(self, shapes: Callable[..., list[Shape]], arguments: Mapping[str, Any]) -> None:
        super().__init__()
        self._shapes = shapes
        self._arguments = {**_defaults(shapes), **arguments}
        self._constant = self._arguments.pop("constant", None)

    def configure(
        self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo], context: Backend | None
    ) -> Self:
        """With no `outputs`, they are all worked out."""
        operands = self._operands(inputs, outputs)
        self._out_shapes = self._shapes([info.shape for info in operands], **self._arguments)
        outputs = outputs or [TensorInfo() for _ in self._out_shapes]
        require_output_count(len(outputs), len(self._out_shapes))
        self._output_count = len(outputs)
        self._configure([*inputs, *outputs], context)
        return self

    def _operands(
        self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]
    ) -> Sequence[TensorInfo]:
        """The tensors whose shapes the `shapes` function takes."""
        return inputs

    def _check(self, infos: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        first = infos[0]
        for source in infos[: -self._output_count]:
            source.check()
            require_same_type(first, source)
            require_same_quantization(first, source)
        self._fill = constant_bits(self._constant, first.dtype, first.quantization)
        outputs = []
        for given, shape in zip(infos[-self._output_count :], self._out_shapes, strict=True):
            outputs.append(checked_output(given, first, shape))
            require_shape(outputs[-1], shape)
        return outputs


class Lowered(Shaped):
    """`lower(*layouts, **arguments)` gives the moves, for a valid call with something to write."""

    def __init__(
        self,
        shapes: Callable[..., list[Shape]],
        lower: Callable[..., Moves],
        arguments: Mapping[str, Any],
        *,
        variants: Sequence[Variant] = ONE_SOURCE,
        folds: bool = False,
    ) -> None:
        super().__init__(shapes, arguments)
        self._lower, self._variants, self._folds = lower, variants, folds

    def _space(self, infos: Sequence[TensorInfo]) -> Sequence[int]:
        if not any(info.size for info in infos[-self._output_count :]):
            self._moves = Moves([])
            return [0]
        # Lowered once, at offset 0, since a run may bring tensors at other offsets.
        layouts = [info.layout._replace(offset=0) for info in infos]
        moves, axis = self._moves = self._lower(*layouts, **self._arguments)
        extents = list(zip(*(move.written.shape for move in moves), strict=True))
        return [sum(each) if a == axis else max(each) for a, each in enumerate(extents)]

    def _job(self, infos: Sequence[TensorInfo], window: Window) -> Job:
        moves, axis = self._moves
        parts, at = [], 0
        for move in moves:
            placed = move._replace(
                offset=move.offset + infos[move.source].offset,
                out_offset=move.out_offset + infos[move.destination].offset,
                constant=self._fill,
            )
            own = window.along(axis, window.start[axis] - at, window.stop[axis] - at)
            parts.append(placed.within(own))
            at += move.axes[axis].extent
        return Job.of(infos[-1].dtype.itemsize, parts)


@cache
def _defaults(function: Callable[..., object]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def apply_to_all(
    kind: Callable[[Mapping[str, Any]], Shaped],
    sources: Sequence[AnyArray],
    outs: Sequence[AnyArray] | None,
    arguments: Mapping[str, Any],
) -> list[AnyArray]:
    """Run the operator that `kind(arguments)` makes, on arrays."""

    def configure(inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]) -> Operator:
        return kind(arguments).configure(inputs, outputs, None)

    key = kind, exact([*arguments.values()])
    return call_with_outputs(configure, key, [*map(as_array, sources)], outs or ())


def apply(
    kind: Callable[[Mapping[str, Any]], Shaped],
    sources: Sequence[AnyArray],
    out: AnyArray | None,
    **arguments: Any,
) -> AnyArray:
    """`apply_to_all`, for an operator with one output."""
    return apply_to_all(kind, sources, None if out is None else [out], arguments)[0]
