"""split and stack."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.joining import split_shapes, stack_shapes
from padcheck.validation.case.case import Shape
from padcheck.validation.case.features import Count, Measures, part_measures
from padcheck.validation.ops.arguments.argument import Argument, Call, without
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.builtin.concatenate import input_counts
from padcheck.validation.ops.operands.operand import Inputs
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler


@dataclass(frozen=True, kw_only=True)
class Sizes(Argument):
    FORM: ClassVar[Any] = Shape

    def measures(self, value: Shape, call: Call) -> Measures:
        return part_measures(value) | {"outputs": Count(len(value))}

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Shape:
        left = call.shape[call.arguments["axis"]]
        count = min(sampler.pick((2, 2, 3, 3, 4, 1, 5, 9)), left)
        sizes = [0] if sampler.allows("empty") and sampler.one_in(10) else []
        unit = math.gcd(left, max(left // 8, 1)) if fixed.is_regular else 1
        if unit > 1 and sampler.one_in(2):  # whole units, with a run of equal parts among them
            equal = [unit * sampler.integer(1, max(left // unit // count, 1) + 1)] * (count - 1)
            if sum(equal) < left:
                odd = left - sum(equal)
                return (odd, *equal) if sampler.one_in(2) else (*equal, odd)
        is_even = sampler.one_in(2 if fixed.is_regular else 4) and not fixed.is_huge
        for others in range(count - 1, 0, -1):
            sizes.append(
                left // (others + 1) if is_even else sampler.extent(min(left - others, 999))
            )
            left -= sizes[-1]
        return tuple([*sizes, left] if is_even else sampler.shuffled([*sizes, left]))

    def fitted(self, value: Shape, call: Call, options: Sequence[str]) -> Shape:
        """The largest part takes up the difference."""
        at, extent = value.index(max(value)), call.shape[call.arguments["axis"]]
        return (*value[:at], value[at] + extent - sum(value), *value[at + 1 :])

    def sweep(self, sampler: Sampler) -> Iterator[PartialCase]:
        widths = 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65
        counts = *range(1, 19), 31, 32, 33, 65, 129
        lists: list[Shape] = [*itertools.product(widths, widths), *((2,) * n for n in counts)]
        lists += [tuple(sampler.integer(1, 4) for _ in range(n)) for n in counts]
        if sampler.allows("empty"):
            lists += itertools.product((0, 3), repeat=3)
        for sizes in lists:
            shape, axis = sampler.with_extent(sum(sizes))
            yield PartialCase(shape=shape, arguments={"axis": axis, "sizes": sizes})

    def broken(self, value: Shape, call: Call) -> Iterator[tuple[str, Any]]:
        for sizes in (), (*value, 1), (sum(value) + 1, -1):
            yield "sizes_add_up", sizes

    def smaller(self, value: Shape) -> list[list[Any]]:
        fewer = [value[:count] for count in range(1, len(value))]
        return [fewer, [without(value, at) for at in range(len(value))], *super().smaller(value)]


def _split_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, start = resolved.arguments["axis"], sum(resolved.arguments["sizes"][:output])
    yield Read(0, [*index[:axis], index[axis] + start, *index[axis + 1 :]])


SPLIT = define(
    reference.split,
    {"axis": Axis(default=0), "sizes": Sizes()},
    shapes=split_shapes,
    formula=_split_formula,
    gives_list=True,
)


def _stack_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis = resolved.arguments["axis"]
    for number in range(len(resolved.inputs)):
        yield Read(number, [*index[:axis], *index[axis + 1 :]], index[axis] == number)


STACK = define(
    reference.stack,
    {"arrays": Inputs("*shape"), "axis": Axis(default=0, extra=1)},
    shapes=stack_shapes,
    ranks=tuple(range(1, 8)),
    formula=_stack_formula,
    sweeps=(input_counts,),
)
