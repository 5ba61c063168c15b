"""tile."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.tile import tile_shapes
from padcheck.validation.case.case import Shape, scaled_down
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.arguments.numbers import PerAxis
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Problem
from padcheck.validation.ops.sampler import Sampler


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


def _formula(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    yield Read(0, [i - i // n * n for i, n in zip(index, problem.call.shape, strict=True)])


TILE = Operator(
    "tile",
    reference.tile,
    tile_shapes,
    {"repeats": Repeats(0, 9, neutral=1)},
    fit=_fit,
    formula=_formula,
)
