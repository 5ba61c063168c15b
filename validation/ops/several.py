"""The form of operators that take several sources of one shape."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout, dense_strides
from padcheck.validation.case.case import (
    Case,
    QuantizationSpec,
    Shape,
    TensorSpec,
    scaled_down,
    with_extent,
)
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.form import Form, for_each_operand
from padcheck.validation.ops.partial_case import DENSE, PartialCase, on_axis
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler


@dataclass(frozen=True)
class Several(Form):
    """With no fixed `count`, the function takes the sources as one list."""

    count: int | None = None

    def apply(
        self, function: Callable[..., Any], arrays: Sequence[Array], arguments: Mapping[str, Any]
    ) -> Any:
        return function(*arrays, **arguments) if self.count else function(arrays, **arguments)

    def partial_case(self, resolved: ResolvedCase) -> PartialCase:
        return PartialCase(shape=resolved.call.shape, extents=[1] * len(resolved.inputs))

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call, case: Case) -> Case:
        most = max(sampler.room(call.shape) // call.size, 2)
        count = self.count or self._count(sampler, fixed, most)
        quantization = sampler.quantization(call.dtype)
        shape = scaled_down(call.shape, count) if call.size > 1 << 20 else call.shape
        inputs = self._sources(sampler, fixed, call, [shape] * count, [quantization] * count)
        return case.changed(inputs=inputs)

    def _count(self, sampler: Sampler, fixed: PartialCase, most: int) -> int:
        counts = sampler.domain.input_counts
        if fixed.extents and (not counts or len(fixed.extents) in counts):
            return len(fixed.extents)
        if counts:
            return sampler.pick(counts)
        usual = (2, 2, 2, 3, 4) if fixed.is_regular else (2, 2, 2, 3, 3, 4, 5, 1, 9)
        return 2 if fixed.pitch else min(sampler.pick(usual), most)

    def _sources(
        self,
        sampler: Sampler,
        fixed: PartialCase,
        call: Call,
        shapes: Sequence[Shape],
        quantizations: Sequence[QuantizationSpec | None],
    ) -> tuple[TensorSpec, ...]:
        if len(shapes) > 2 and not fixed.layouts and sampler.one_in(2):
            fixed = fixed._replace(layouts=DENSE)  # or many inputs would never all be dense
        sources = [
            sampler.tensor(shape, call.dtype, each, quantization=quantization)
            for shape, each, quantization in zip(
                shapes, for_each_operand(sampler, fixed, len(shapes)), quantizations, strict=True
            )
        ]
        if len(sources) > 1 and not fixed.is_aimed and sampler.one_in(6):
            ways = [_one_twice, _views_of_one, _from_one_start]
            sources = sampler.pick(ways if sampler.domain.strided else ways[:1])(sampler, sources)
        return tuple(sources)

    def broken(self, case: Case, call: Call) -> Iterator[tuple[str, Case]]:
        yield from super().broken(case, call)
        first = TensorSpec(call.shape, quantization=case.inputs[0].quantization)
        on_first_axis = case.with_arguments(axis=0)
        for other in with_extent(call.shape, -1, call.shape[-1] + 1), (1, *call.shape)[-8:]:
            inputs = first, replace(first, shape=other)
            if other != call.shape:
                yield "inputs_agree", on_first_axis.changed(inputs=inputs, outputs=())


def _one_twice(sampler: Sampler, sources: list[TensorSpec]) -> list[TensorSpec]:
    first, second = sampler.shuffled(range(len(sources)))[:2]
    sources[first] = sources[second] = replace(sources[first], buffer=0)
    return sources


def _from_one_start(sampler: Sampler, sources: list[TensorSpec]) -> list[TensorSpec]:
    """Two views that differ only in their strides, as a matrix and its transpose do."""
    first, second = sampler.shuffled(range(len(sources)))[:2]
    fixed = PartialCase(
        layouts=(sampler.pick(("rows", "permuted", "gapped")), "dense"), offsets=(0, 0)
    )
    other = sampler.tensor(sources[first].shape or (), DataType.UINT8, fixed)
    sources[first] = replace(sources[first], buffer=0)
    sources[second] = replace(sources[first], element_strides=other.element_strides)
    return sources


def _views_of_one(sampler: Sampler, sources: list[TensorSpec]) -> list[TensorSpec]:
    """One after another, in any order, as the parts of a split; or overlapping."""
    end, overlaps = 0, sampler.one_in(3)
    for at in sampler.shuffled(range(len(sources))) if sampler.one_in(2) else range(len(sources)):
        shape = sources[at].shape or ()
        low, high = Layout(shape, sources[at].element_strides or dense_strides(shape), 0).reach
        sources[at] = replace(sources[at], element_offset=end - low, buffer=0)
        end += 1 if overlaps else high - low
    return sources


def input_counts(sampler: Sampler) -> Iterator[PartialCase]:
    for count in (*range(1, 19), 31, 32, 33, 64, 65, 129, 257):
        for alike in (True, False, False)[: 3 if count < 64 else 2]:
            height = sampler.pick((2, 3, 40 if count < 10 else 2))
            extents = [2 if alike else sampler.integer(1, 5) for _ in range(count)]
            yield PartialCase(
                shape=sampler.ending_in(height, sampler.integer(2, 3)), extents=extents
            )
    yield PartialCase(shape=on_axis(sampler.rank(), 0, 2), extents=[1] * 1025, layouts=DENSE)
