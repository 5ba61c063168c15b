"""transpose."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.transpose import transpose_shapes
from padcheck.validation.arguments.axes import Permutation
from padcheck.validation.problems.operator import Operator, Read
from padcheck.validation.problems.problem import Problem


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
