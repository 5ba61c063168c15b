"""The form of operators whose second input holds indices into an axis."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from padcheck.reference.dtypes import Array
from padcheck.reference.rules import InvalidArgument
from padcheck.reference.tensor_info import SIZE_LIMIT, TensorInfo
from padcheck.reference.validity.indexing import (
    INDEX_RANGE,
    INDEX_TYPES,
    check_indices,
    require_index_type,
)
from padcheck.validation.case.case import Case, Shape, TensorSpec
from padcheck.validation.case.data import seeded_indices
from padcheck.validation.case.features import Count, Measures
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.form import Form
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import Operand, ResolvedCase, Role
from padcheck.validation.ops.sampler import Sampler

_MAX_INDICES = 1 << 26
_MAX_LISTED = 300


@dataclass(frozen=True)
class Indexed(Form):
    OPTIONS: ClassVar[tuple[str, ...]] = ("negative_indices",)
    DISTINCT: ClassVar[bool] = False

    count: int | None = 2

    @property
    def sources(self) -> int:
        return 1

    def indexed_extent(self, case: Case, call: Call) -> int:
        extent: int = call.shape[call.arguments["axis"]]
        return extent

    def inputs(self, case: Case, call: Call, infos: Sequence[TensorInfo]) -> list[Operand]:
        source, info = infos
        require_index_type(info.dtype)
        if info.rank or info.strides or info.offset < 0:  # a lone index has no axes
            info.check()
        if max(info.size, info.allocation) > _MAX_INDICES:
            raise SIZE_LIMIT.broken("a case's indices span at most 2^26 elements")
        extent = self.indexed_extent(case, call)
        indices = self._values(case.inputs[1], info, case.seed, extent)
        check_indices(indices, extent, self.DISTINCT)
        operand = Operand.whole(Role.INDEX, info)._replace(indices=indices)
        return [Operand.whole(Role.SOURCE, source), operand]

    def _values(self, spec: TensorSpec, info: TensorInfo, seed: int, extent: int) -> Array:
        """Read back through their layout, in which several may be one element."""
        low, high = info.dtype.limits
        view = info.layout.view(np.zeros(info.allocation, info.dtype.storage))
        if spec.values is None:
            seeded = seeded_indices(seed, info.size, min(extent, high), self.DISTINCT)
            view[...] = seeded.reshape(info.shape)
            return view
        if not all(low <= value <= high for value in spec.values):
            raise INDEX_RANGE.broken(f"an index does not fit {info.dtype}")
        if len(spec.values) == info.size:
            view[...] = np.reshape(spec.values, info.shape)
        if tuple(view.ravel().tolist()) != spec.values:
            cause = f"shape {list(info.shape)} with strides {list(info.strides)}"
            raise InvalidArgument("index_values", f"{cause} cannot hold these values")
        return view

    def needs(self, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> set[str]:
        indices = inputs[1].indices
        return {"negative_indices"} if indices is not None and (indices < 0).any() else set()

    def measures(self, resolved: ResolvedCase) -> Measures:
        info, indices = resolved.inputs[1].info, resolved.inputs[1].indices
        assert indices is not None
        extent = self.indexed_extent(resolved.case, resolved.call)
        places = indices.ravel()[:4096].astype(np.int64) % max(extent, 1)
        return {
            "index type": info.dtype.value,
            "index rank": Count(info.rank),
            "indices": Count(info.size),
            "indexed extent": extent,
            "greatest index": int(places.max(initial=-1)),
            "least index as written": int(indices.min(initial=extent)),
            "with a negative index": bool((indices < 0).any()),
            "with a repeated index": len(np.unique(places)) < len(places),
            "with the last index": bool((places == extent - 1).any()),
            "with indices in a run": bool((np.diff(places) == 1).all()),
        }

    def partial_case(self, resolved: ResolvedCase) -> PartialCase:
        return PartialCase(shape=resolved.call.shape, extents=[resolved.inputs[1].box.size])

    def draw_indices(
        self, sampler: Sampler, fixed: PartialCase, shape: Shape, extent: int
    ) -> TensorSpec:
        dtype = sampler.pick(INDEX_TYPES) if extent < 2**31 else INDEX_TYPES[-1]
        layouts = sampler.pick((fixed.layouts, None, ("gapped", "dense")))
        fixed = fixed._replace(pitch=0, layouts=layouts)
        spec = sampler.tensor(shape, dtype, fixed, may_overlap=not self.DISTINCT)
        spec, count = replace(spec, dtype=dtype.value), math.prod(shape)
        style = sampler.below(8)
        if not extent or (style < 2 and count > 16) or count > _MAX_LISTED:
            return spec
        if style in (2, 6, 7):  # a run, as when rows are taken from a cache or added to one
            values = (np.arange(count) + sampler.pick((0, extent - count, 1))) % extent
            if style > 2 and count > 3:  # one that is a run only at a glance
                at = sampler.integer(1, count - 3)
                values[at : at + 2] = values[at : at + 2][::-1].copy()
        else:
            values = seeded_indices(sampler.below(100), count, extent, self.DISTINCT)
            values = np.roll(values if style % 2 else extent - 1 - values, sampler.below(3))
        if style == 3 and not self.DISTINCT:
            values[1::2] = values[:-1:2]
        if sampler.allows("negative_indices") and sampler.one_in(3):
            values[:: sampler.integer(1, 2)] -= extent
        info = spec.info(dtype)
        view = info.layout.view(np.zeros(info.allocation, np.int64))
        view[...] = values.reshape(shape)
        return replace(spec, values=tuple(view.ravel().tolist()))

    def broken(self, case: Case, call: Call) -> Iterator[tuple[str, Case]]:
        source, indices = case.inputs
        shape, extent = indices.shape or (), self.indexed_extent(case, call)
        yield "input_count", case.changed(inputs=(source,))
        yield "index_type", case.changed(inputs=(source, TensorSpec(shape, dtype="uint8")))
        for index in extent, -extent - 1:
            outside = TensorSpec(shape, dtype="int64", values=(index,) * math.prod(shape))
            yield "index_range", case.changed(inputs=(source, outside))

    def repaired(self, case: Case, call: Call) -> Case:
        source, indices = case.inputs
        if indices.values is None:
            return case
        extent = max(self.indexed_extent(case, call), 1)
        kept = indices.values[: math.prod(indices.shape or ())]
        values = tuple(max(min(index, extent - 1), -extent) for index in kept)
        return case.changed(inputs=(source, replace(indices, values=values)))
