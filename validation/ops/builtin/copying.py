"""copy. With `start`, its result is a window of a larger output."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from padcheck import reference
from padcheck.validation.case.case import Case, Shape, TensorSpec
from padcheck.validation.ops.arguments.argument import Argument, Call, without
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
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

    def start(self, value: Shape | None, call: Call) -> Shape | None:
        return value

    def without_axis(self, value: Shape | None, axis: int, rank: int) -> Shape | None:
        return value and without(value, axis)


def _invalid(resolved: ResolvedCase) -> Iterator[tuple[str, Case]]:
    case = resolved.case.changed(outputs=(TensorSpec(resolved.call.shape),))
    zeros = (0,) * (resolved.call.rank - 1)
    for start in (*zeros, 0, 0), (*zeros, 1), (*zeros, -1), (*zeros, 1 << 64):
        yield "window_fits", case.with_arguments(start=start)


COPY = define(
    reference.copy,
    {"start": Start(default=None)},
    shapes=lambda shapes: shapes,
    formula=lambda resolved, output, index: [Read(0, index)],
    invalid=_invalid,
    quick_cases=4000,
)
