"""gather and scatter. scatter works in place: what no index names keeps its data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.indexing import gather_shapes, scatter_shapes
from padcheck.validation.case.case import Case, Shape, TensorSpec, with_extent
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.indexed import Indexed
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import Operand, ResolvedCase, Role
from padcheck.validation.ops.sampler import Sampler


class Gathered(Indexed):
    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call, case: Case) -> Case:
        extent = self.indexed_extent(case, call)
        most = min(sampler.room(call.shape) // (call.size // (extent or 1)), 1 << 20)
        count = min(extent, most) if fixed.is_aimed or sampler.one_in(4) else sampler.extent(most)
        if not extent or (sampler.allows("empty") and sampler.one_in(30)):
            count = 0
        shape = [fixed.extents[0] if fixed.extents else count]
        for _ in range(min(sampler.pick((0, 0, 0, 1, 1, 2)), 8 - call.rank)):
            factor = sampler.pick([n for n in (4, 3, 2, 1) if shape[0] % n == 0])
            shape[:1] = shape[0] // factor, factor
        if shape == [1] and call.rank > 1 and sampler.one_in(2):
            shape = []
        (source,) = super().draw(sampler, fixed, call, case).inputs
        return case.changed(
            inputs=(source, self.draw_indices(sampler, fixed, tuple(shape), extent))
        )


def many_indices(sampler: Sampler) -> Iterator[PartialCase]:
    for count in *range(1, 35), 63, 64, 65, 255, 256, 257, 1023, 1025, 4099, 32769, 65537:
        for _ in range(3):
            extent = sampler.pick((1, 7, 300)) if count < 9999 else 7
            shape, axis = sampler.with_extent(extent)
            shape = shape if count < 9999 else tuple(n if n == 7 else 1 for n in shape)
            yield PartialCase(shape=shape, arguments={"axis": axis}, extents=[count])


def _gather_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, indices = resolved.arguments["axis"], resolved.inputs[1].indices
    assert indices is not None
    end = axis + indices.ndim
    taken = indices[tuple(index[axis:end])].astype("int64") % resolved.call.shape[axis]
    yield Read(0, [*index[:axis], taken, *index[end:]])


GATHER = Operator(
    "gather",
    reference.gather,
    gather_shapes,
    {"axis": Axis(default=0)},
    form=Gathered(),
    formula=_gather_formula,
    sweeps=(many_indices,),
)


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

    def partial_case(self, resolved: ResolvedCase) -> PartialCase:
        return super().partial_case(resolved)._replace(shape=resolved.outputs[0].box.shape)

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call, case: Case) -> Case:
        """The fixed shape is the output's, or nearly that of the updates."""
        axis = call.arguments["axis"]
        count = extent = call.shape[axis]
        if fixed.extents:
            count = min(fixed.extents[0], extent)
        elif extent and not fixed.is_aimed and sampler.one_in(2):
            count = sampler.pick((1, sampler.extent(extent), int(not sampler.allows("empty"))))
        elif call.size < 1 << 20:
            extent += sampler.integer(0, min(extent, 9))
        count = min(count, 1 << 20)
        updates = call._replace(shape=with_extent(call.shape, axis, count))
        (source,) = super().draw(sampler, fixed, updates, case).inputs
        indices = self.draw_indices(sampler, fixed, (count,), extent)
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


def _scatter_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, indices = resolved.arguments["axis"], resolved.inputs[1].indices
    yield Read(2, index)
    if indices is not None and indices.size:
        places = indices.astype("int64") % resolved.outputs[0].box.shape[axis]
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
    formula=_scatter_formula,
)
