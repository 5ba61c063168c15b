"""transpose."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.transpose import transpose_shapes
from padcheck.validation.ops.arguments.axes import Permutation
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Problem


def _formula(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axes = problem.arguments["axes"]
    yield Read(0, [index[axes.index(axis)] for axis in range(len(axes))])


TRANSPOSE = Operator(
    "transpose",
    reference.transpose,
    transpose_shapes,
    {"axes": Permutation(default=None)},
    formula=_formula,
)
