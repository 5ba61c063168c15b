"""roll."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.roll import least_shifts, roll_shapes
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.arguments.numbers import PerAxis
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Problem
from padcheck.validation.ops.sampler import Sampler


class Shifts(PerAxis):
    def _on_axis(self, sampler: Sampler, call: Call, axis: int) -> int:
        n = call.shape[axis] or 1
        laps = n * sampler.pick((1, 1, 2, 5)) + sampler.pick((1, 0, -1))
        shift = sampler.pick((1, sampler.extent(n), sampler.extent(n), n // 2, laps))
        return -shift if sampler.one_in(2) else shift


def _formula(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    shape = problem.call.shape
    shifts = least_shifts(problem.arguments["shifts"], shape)
    yield Read(0, [i - s + n * (i < s) for i, s, n in zip(index, shifts, shape, strict=True)])


ROLL = Operator("roll", reference.roll, roll_shapes, {"shifts": Shifts(-6, 6)}, formula=_formula)
