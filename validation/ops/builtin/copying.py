"""copy. With `start`, its result is a window of a larger output."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from padcheck import reference
from padcheck.reference.tensor_info import TensorInfo, region_inside
from padcheck.validation.case.case import Case, Shape, TensorSpec, with_extent
from padcheck.validation.ops.arguments.argument import Argument, Call, without
from padcheck.validation.ops.form import Form
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import Operand, Role
from padcheck.validation.ops.sampler import Sampler


def _start(sampler: Sampler, axes: Sequence[int], rank: int) -> Shape | None:
    start = [0] * rank
    axes = [axis for axis in axes if sampler.may_be_window(axis, rank)]
    for axis in axes:
        start[axis] = sampler.pick((1, 0, 2, 17 if axis == rank - 1 else 1))
    return tuple(start) if axes else None


@dataclass(frozen=True, kw_only=True)
class Start(Argument):
    FORM: ClassVar[Any] = Shape | None
    IS_PLACEMENT: ClassVar[bool] = True

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Shape | None:
        if fixed.is_huge and call.shape[-1] > 64:
            return _start(sampler, [call.rank - 1], call.rank)
        if fixed.is_aimed or fixed.same_layout or call.size >= 4096 or not sampler.one_in(3):
            return None
        axes = sampler.shuffled(range(call.rank))[: sampler.integer(1, 2)]
        return _start(sampler, axes, call.rank)

    def sweep(self, sampler: Sampler) -> Iterator[PartialCase]:
        """A larger output on every subset of the last four axes."""
        for rank in sampler.domain.ranks:
            for larger in itertools.product((False, True), repeat=min(rank, 4)):
                start = _start(sampler, list(itertools.compress(range(rank)[-4:], larger)), rank)
                shape = sampler.ending_in(2, sampler.pick((3, 16, 21)), rank=rank)
                yield PartialCase(shape=shape, arguments={"start": start})

    def without_axis(self, value: Shape | None, axis: int, rank: int) -> Shape | None:
        return value and without(value, axis)


@dataclass(frozen=True)
class Windowed(Form):
    def output_frame(self, result: Shape, call: Call) -> Shape:
        start = call.arguments["start"]
        if start is None or len(start) != len(result):
            return result
        return tuple(max(first, 0) + extent for first, extent in zip(start, result, strict=True))

    def output(self, info: TensorInfo, result: Shape, call: Call) -> Operand:
        if call.arguments["start"] is None:
            return super().output(info, result, call)
        box = info.layout.window(*region_inside(call.arguments["start"], result, info.shape))
        return Operand(Role.OUTPUT, info, box, box)

    def draw_outputs(
        self, sampler: Sampler, fixed: PartialCase, call: Call, case: Case, results: Sequence[Shape]
    ) -> Case:
        shape = self.output_frame(results[0], call)
        if start := call.arguments["start"]:
            axes = [axis for axis in range(call.rank) if sampler.may_be_window(axis, call.rank)]
            for axis in [axis for axis in axes if start[axis]] or axes[-1:]:
                shape = with_extent(shape, axis, shape[axis] + sampler.integer(0, 2))
        return super().draw_outputs(sampler, fixed, call, case, [shape])

    def broken(self, case: Case, call: Call) -> Iterator[tuple[str, Case]]:
        case = case.changed(outputs=(TensorSpec(call.shape),), output_shapes=(call.shape,))
        yield from super().broken(case.with_arguments(start=None), call)
        zeros = (0,) * (call.rank - 1)
        for start in (*zeros, 0, 0), (*zeros, 1), (*zeros, -1), (*zeros, 1 << 64):
            yield "window_fits", case.with_arguments(start=start)


COPY = Operator(
    "copy",
    reference.copy,
    lambda shapes: shapes,
    {"start": Start(default=None)},
    form=Windowed(),
    formula=lambda resolved, output, index: [Read(0, index)],
    quick_cases=4000,
    own_cases=3100,
)
