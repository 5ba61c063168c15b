"""gather and scatter. scatter works in place: what no index names keeps its data."""

from collections.abc import Iterator, Sequence

import numpy as np

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.indexing import gather_shapes, scatter_shapes
from padcheck.validation.case.case import Case, TensorSpec
from padcheck.validation.case.domain import RESULTS
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.operands.operand import In, InOut
from padcheck.validation.ops.operands.values import Indices
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.patterns import Dims
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler


def _picks(sampler: Sampler, fixed: PartialCase, call: Call) -> Dims:
    """The shape of gather's indices."""
    extent = call.shape[call.arguments["axis"]]
    most = min(sampler.room(call.shape) // (call.size // (extent or 1)), 1 << 20)
    count = min(extent, most) if fixed.is_aimed or sampler.one_in(4) else sampler.extent(most)
    if not extent or (sampler.allows("empty") and sampler.one_in(30)):
        count = 0
    shape = [fixed.extents[0] if fixed.extents else count]
    keeps_rank = RESULTS in sampler.domain.packed
    for _ in range(0 if keeps_rank else min(sampler.pick((0, 0, 0, 1, 1, 2)), 8 - call.rank)):
        factor = sampler.pick([n for n in (4, 3, 2, 1) if shape[0] % n == 0])
        shape[:1] = shape[0] // factor, factor
    is_lone = shape == [1] and call.rank > 1 and not keeps_rank and sampler.one_in(2)
    return {"*picks": () if is_lone else tuple(shape)}


def _bad_indices(resolved: ResolvedCase) -> Iterator[tuple[str, Case]]:
    case, (source, indices) = resolved.case, resolved.case.inputs
    yield "index_type", case.changed(inputs=(source, TensorSpec(indices.shape, dtype="uint8")))
    if case.op == "scatter":
        count = resolved.dims["count"]
        yield "updates_fit", case.changed(inputs=(source, TensorSpec((count + 1,), dtype="int32")))
        if count > 1:
            twice = TensorSpec((count,), dtype="int32", values=(0,) * count)
            yield "distinct_indices", case.changed(inputs=(source, twice))


def many_indices(sampler: Sampler) -> Iterator[PartialCase]:
    for count in *range(1, 35), 63, 64, 65, 255, 256, 257, 1023, 1025, 4099, 32769, 65537:
        for _ in range(3):
            extent = sampler.pick((1, 7, 300)) if count < 9999 else 7
            shape, axis = sampler.with_extent(extent)
            shape = shape if count < 9999 else tuple(n if n == 7 else 1 for n in shape)
            yield PartialCase(shape=shape, arguments={"axis": axis}, extents=[count])


def _gather_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, indices = resolved.arguments["axis"], resolved.inputs[1].values
    assert indices is not None
    end = axis + indices.ndim
    taken = indices[tuple(index[axis:end])].astype("int64") % resolved.call.shape[axis]
    yield Read(0, [*index[:axis], taken, *index[end:]])


GATHER = define(
    reference.gather,
    {
        "x": In("*axis extent *rest"),
        "indices": Indices("*picks", below="extent", negative=True),
        "axis": Axis(default=0),
    },
    shapes=gather_shapes,
    draw_dims=_picks,
    formula=_gather_formula,
    sweeps=(many_indices,),
    invalid=_bad_indices,
)


def _count_and_extent(sampler: Sampler, fixed: PartialCase, call: Call) -> Dims:
    """The shape that was drawn is the output's, or nearly that of the updates."""
    count = extent = call.shape[call.arguments["axis"]]
    if extent and not fixed.is_aimed and not sampler.domain.dims and sampler.one_in(2):
        count = sampler.pick((1, sampler.extent(extent), int(not sampler.allows("empty"))))
    elif call.size < 1 << 20:
        extent += sampler.integer(0, min(extent, 9))
    return {"count": min(count, 1 << 20), "extent": extent}


def _scatter_formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, indices = resolved.arguments["axis"], resolved.inputs[1].values
    yield Read(2, index)
    if indices is not None and indices.size:
        places = indices.astype("int64") % resolved.outputs[0].box.shape[axis]
        first, updates = index[axis].flat[0], np.full(index[axis].size, -1)
        here = np.flatnonzero((places >= first) & (places < first + updates.size))
        updates[places[here] - first] = here
        updates = updates.reshape(index[axis].shape)
        yield Read(0, [*index[:axis], updates, *index[axis + 1 :]], updates >= 0)


SCATTER = define(
    reference.scatter,
    {
        "updates": In("*axis count *rest"),
        "indices": Indices("count", below="extent", distinct=True, negative=True),
        "out": InOut("*axis extent *rest"),
        "axis": Axis(default=0),
    },
    shapes=scatter_shapes,
    returns_operand=True,
    draw_dims=_count_and_extent,
    formula=_scatter_formula,
    invalid=_bad_indices,
)
