"""gather."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.gather import gather_shapes
from padcheck.validation.case.case import Case
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.hints import Hints
from padcheck.validation.ops.indexed import Indexed
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Problem
from padcheck.validation.ops.sampler import Sampler


class Gathered(Indexed):
    def draw(self, sampler: Sampler, hints: Hints, call: Call, case: Case) -> Case:
        extent = self.indexed_extent(case, call)
        most = min(sampler.room(call.shape) // (call.size // (extent or 1)), 1 << 20)
        count = min(extent, most) if hints.is_aimed or sampler.one_in(4) else sampler.extent(most)
        if not extent or (sampler.allows("empty") and sampler.one_in(30)):
            count = 0
        shape = [hints.extents[0] if hints.extents else count]
        for _ in range(min(sampler.pick((0, 0, 0, 1, 1, 2)), 8 - call.rank)):
            factor = sampler.pick([n for n in (4, 3, 2, 1) if shape[0] % n == 0])
            shape[:1] = shape[0] // factor, factor
        if shape == [1] and call.rank > 1 and sampler.one_in(2):
            shape = []
        (source,) = super().draw(sampler, hints, call, case).inputs
        return case.changed(
            inputs=(source, self.draw_indices(sampler, hints, tuple(shape), extent))
        )


def many_indices(sampler: Sampler) -> Iterator[Hints]:
    for count in *range(1, 35), 63, 64, 65, 255, 256, 257, 1023, 1025, 4099, 32769, 65537:
        for _ in range(3):
            extent = sampler.pick((1, 7, 300)) if count < 9999 else 7
            shape, axis = sampler.with_extent(extent)
            shape = shape if count < 9999 else tuple(n if n == 7 else 1 for n in shape)
            yield Hints(shape=shape, arguments={"axis": axis}, extents=[count])


def _formula(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, indices = problem.arguments["axis"], problem.inputs[1].indices
    assert indices is not None
    end = axis + indices.ndim
    taken = indices[tuple(index[axis:end])].astype("int64") % problem.call.shape[axis]
    yield Read(0, [*index[:axis], taken, *index[end:]])


GATHER = Operator(
    "gather",
    reference.gather,
    gather_shapes,
    {"axis": Axis(default=0)},
    form=Gathered(),
    formula=_formula,
    sweeps=(many_indices,),
)
