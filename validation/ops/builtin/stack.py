"""stack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.stack import stack_shapes
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Problem
from padcheck.validation.ops.several import Several, input_counts


def _formula(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis = problem.arguments["axis"]
    for number in range(len(problem.inputs)):
        yield Read(number, [*index[:axis], *index[axis + 1 :]], index[axis] == number)


STACK = Operator(
    "stack",
    reference.stack,
    stack_shapes,
    {"axis": Axis(default=0, extra=1)},
    ranks=tuple(range(1, 8)),
    form=Several(),
    formula=_formula,
    sweeps=(input_counts,),
)
