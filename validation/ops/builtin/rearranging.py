"""transpose, flip, roll, tile and reshape."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import dense_strides
from padcheck.reference.validity.rearranging import (
    flip_shapes,
    least_shifts,
    reshape_shapes,
    roll_shapes,
    tile_shapes,
    transpose_shapes,
)
from padcheck.validation.case.case import Shape, scaled_down, with_extent
from padcheck.validation.case.features import Count, Measures
from padcheck.validation.ops.arguments.argument import Argument, Call, without
from padcheck.validation.ops.arguments.axes import Axes, Permutation
from padcheck.validation.ops.arguments.numbers import PerAxis
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler


def _transpose_formula(
    resolved: ResolvedCase, output: int, index: Sequence[Array]
) -> Iterator[Read]:
    axes = resolved.arguments["axes"]
    yield Read(0, [index[axes.index(axis)] for axis in range(len(axes))])


TRANSPOSE = define(
    reference.transpose,
    {"axes": Permutation(default=None)},
    shapes=transpose_shapes,
    formula=_transpose_formula,
)


def _flip_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axes, shape = resolved.arguments["axes"], resolved.call.shape
    yield Read(0, [shape[axis] - 1 - i if axis in axes else i for axis, i in enumerate(index)])


FLIP = define(
    reference.flip, {"axes": Axes(default=None)}, shapes=flip_shapes, formula=_flip_formula
)


class Shifts(PerAxis):
    def _on_axis(self, sampler: Sampler, call: Call, axis: int) -> int:
        n = call.shape[axis] or 1
        laps = n * sampler.pick((1, 1, 2, 5)) + sampler.pick((1, 0, -1))
        shift = sampler.pick((1, sampler.extent(n), sampler.extent(n), n // 2, laps))
        return -shift if sampler.one_in(2) else shift


def _roll_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    shape = resolved.call.shape
    shifts = least_shifts(resolved.arguments["shifts"], shape)
    yield Read(0, [i - s + n * (i < s) for i, s, n in zip(index, shifts, shape, strict=True)])


ROLL = define(reference.roll, {"shifts": Shifts(-6, 6)}, shapes=roll_shapes, formula=_roll_formula)


class Repeats(PerAxis):
    def _on_axis(self, sampler: Sampler, call: Call, axis: int) -> int:
        if sampler.allows("empty") and sampler.one_in(40):
            return 0
        return sampler.extent(300 if call.size < 64 else 9) if call.size < 2048 else 2

    def broken(self, value: Shape, call: Call) -> Iterator[tuple[str, Any]]:
        yield from super().broken(value, call)
        yield "repeat_count", (-1, *value[1:])
        yield "size_limit", (1 << 62,) * call.rank


def _fit(call: Call) -> Shape:
    """A large shape is taken as the output's."""
    growth = math.prod(call.arguments["repeats"])
    return scaled_down(call.shape, growth) if call.size > 1 << 20 else call.shape


def _tile_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    yield Read(0, [i - i // n * n for i, n in zip(index, resolved.call.shape, strict=True)])


TILE = define(
    reference.tile,
    {"repeats": Repeats(0, 9, neutral=1)},
    shapes=tile_shapes,
    fit=_fit,
    formula=_tile_formula,
)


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

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Shape:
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


def _reshape_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    strides = dense_strides(resolved.arguments["shape"])
    number = sum((i * stride for i, stride in zip(index, strides, strict=True)), np.int64(0))
    positions = []
    for stride in dense_strides(resolved.call.shape):
        positions.append(np.asarray(number // stride))
        number = number - positions[-1] * stride
    yield Read(0, positions)


RESHAPE = define(
    reference.reshape, {"shape": NewShape()}, shapes=reshape_shapes, formula=_reshape_formula
)
