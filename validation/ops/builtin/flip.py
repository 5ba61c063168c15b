"""flip."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.flip import flip_shapes
from padcheck.validation.ops.arguments.axes import Axes
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Problem


def _formula(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axes, shape = problem.arguments["axes"], problem.call.shape
    yield Read(0, [shape[axis] - 1 - i if axis in axes else i for axis, i in enumerate(index)])


FLIP = Operator("flip", reference.flip, flip_shapes, {"axes": Axes(default=None)}, formula=_formula)
