"""scatter. Its output is in place: what no index names keeps its data."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.scatter import scatter_shapes
from padcheck.validation.case.case import Case, Shape, TensorSpec, with_extent
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.hints import Hints
from padcheck.validation.ops.indexed import Indexed
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Operand, Problem, Role
from padcheck.validation.ops.sampler import Sampler


class Scattered(Indexed):
    DISTINCT: ClassVar[bool] = True

    def taken_shapes(self, case: Case, call: Call) -> list[Shape]:
        given = case.outputs[0].shape if case.outputs else None
        return [*case.shapes, call.shape if given is None else given]

    def output_frame(self, result: Shape, call: Call) -> Shape:
        return call.shape

    def indexed_extent(self, case: Case, call: Call) -> int:
        extent: int = self.taken_shapes(case, call)[-1][call.arguments["axis"]]
        return extent

    def output(self, info: TensorInfo, result: Shape, call: Call) -> Operand:
        return Operand.whole(Role.IN_PLACE, info)

    def apply(
        self, function: Callable[..., Any], arrays: Sequence[Array], arguments: Mapping[str, Any]
    ) -> Any:
        return function(*arrays[:2], **arguments, out=arrays[2].copy())

    def hints(self, problem: Problem) -> Hints:
        return super().hints(problem)._replace(shape=problem.outputs[0].box.shape)

    def draw(self, sampler: Sampler, hints: Hints, call: Call, case: Case) -> Case:
        """The hinted shape is the output's, or nearly that of the updates."""
        axis = call.arguments["axis"]
        count = extent = call.shape[axis]
        if hints.extents:
            count = min(hints.extents[0], extent)
        elif extent and not hints.is_aimed and sampler.one_in(2):
            count = sampler.pick((1, sampler.extent(extent), int(not sampler.allows("empty"))))
        elif call.size < 1 << 20:
            extent += sampler.integer(0, min(extent, 9))
        count = min(count, 1 << 20)
        updates = call._replace(shape=with_extent(call.shape, axis, count))
        (source,) = super().draw(sampler, hints, updates, case).inputs
        indices = self.draw_indices(sampler, hints, (count,), extent)
        output = TensorSpec(with_extent(call.shape, axis, extent))
        return case.changed(inputs=(source, indices), outputs=(output,))

    def broken(self, case: Case, call: Call) -> Iterator[tuple[str, Case]]:
        yield from super().broken(case, call)
        source, count = case.inputs[0], call.shape[call.arguments["axis"]]
        yield "updates_fit", case.changed(inputs=(source, TensorSpec((count + 1,), dtype="int32")))
        if count > 1:
            twice = TensorSpec((count,), dtype="int32", values=(0,) * count)
            yield "distinct_indices", case.changed(inputs=(source, twice))

    def repaired(self, case: Case, call: Call) -> Case:
        indices = replace(case.inputs[1], shape=(call.shape[call.arguments["axis"]],))
        return super().repaired(case.changed(inputs=(case.inputs[0], indices)), call)


def _formula(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, indices = problem.arguments["axis"], problem.inputs[1].indices
    yield Read(2, index)
    if indices is not None and indices.size:
        places = indices.astype("int64") % problem.outputs[0].box.shape[axis]
        first, updates = index[axis].flat[0], np.full(index[axis].size, -1)
        here = np.flatnonzero((places >= first) & (places < first + updates.size))
        updates[places[here] - first] = here
        updates = updates.reshape(index[axis].shape)
        yield Read(0, [*index[:axis], updates, *index[axis + 1 :]], updates >= 0)


SCATTER = Operator(
    "scatter",
    reference.scatter,
    scatter_shapes,
    {"axis": Axis(default=0)},
    form=Scattered(),
    formula=_formula,
)
