"""reshape."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import dense_strides
from padcheck.reference.validity.reshape import reshape_shapes
from padcheck.validation.case.case import Shape, with_extent
from padcheck.validation.case.features import Count, Measures
from padcheck.validation.ops.arguments.argument import Argument, Call, without
from padcheck.validation.ops.hints import Hints
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Problem
from padcheck.validation.ops.sampler import Sampler


@dataclass(frozen=True, kw_only=True)
class NewShape(Argument):
    FORM: ClassVar[Any] = Shape

    def resolved(self, value: Shape, call: Call) -> Shape:
        return reshape_shapes([call.shape], value)[0]

    def measures(self, value: Shape, call: Call) -> Measures:
        return {
            "output rank": Count(len(value)),
            "with an extent of -1": -1 in value,
            "keeping the width": self.resolved(value, call)[-1] == call.shape[-1],
        }

    def draw(self, sampler: Sampler, hints: Hints, call: Call) -> Shape:
        """The axes split and merged, which a view may allow, or also in another order."""
        shape = sampler.shuffled(call.shape) if sampler.one_in(3) else list(call.shape)
        for _ in range(sampler.integer(1, 3)):
            at = sampler.below(len(shape))
            if len(shape) < 8 and sampler.one_in(2):
                factor = sampler.pick([n for n in range(17, 0, -1) if shape[at] % n == 0])
                shape[at : at + 1] = sampler.shuffled([factor, shape[at] // factor])
            else:
                shape[at : at + 2] = [math.prod(shape[at : at + 2])]
        if all(shape) and sampler.one_in(3):
            shape[sampler.below(len(shape))] = -1
        return tuple(shape)

    def fitted(self, value: Shape, call: Call, options: Sequence[str]) -> Shape:
        size, shape = math.prod(call.shape), []
        if math.prod(value) == size or -1 in value:
            return value
        for extent in value[:0:-1]:
            shape.append(math.gcd(size, extent) or 1)
            size //= shape[-1]
        return (size, *shape[::-1])

    def broken(self, value: Shape, call: Call) -> Iterator[tuple[str, Any]]:
        yield "same_size", with_extent(call.shape, 0, call.shape[0] + 1)
        yield "inferred_extent", (-1, -1)

    def smaller(self, value: Shape) -> list[list[Any]]:
        return [[without(value, at) for at in range(len(value))], *super().smaller(value)]


def _formula(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    strides = dense_strides(problem.arguments["shape"])
    number = sum((i * stride for i, stride in zip(index, strides, strict=True)), np.int64(0))
    positions = []
    for stride in dense_strides(problem.call.shape):
        positions.append(np.asarray(number // stride))
        number = number - positions[-1] * stride
    yield Read(0, positions)


RESHAPE = Operator(
    "reshape", reference.reshape, reshape_shapes, {"shape": NewShape()}, formula=_formula
)
