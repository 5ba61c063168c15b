"""Cases made from other cases: pairs that expose stale state, and calls that break one rule."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.case import DERIVED, Case, QuantizationSpec, TensorSpec
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.inside import admits
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import DENSE, PartialCase
from padcheck.validation.ops.sampler import Sampler


def _near_twins(operator: Operator, case: Case, sampler: Sampler) -> Iterator[Case]:
    """Cases of the same input shapes that differ in one other way."""
    call, sources = operator.call(case), case.inputs[: operator.form.sources]
    indices = case.inputs[len(sources) :]
    for name, kind in operator.arguments.items():
        values = [kind.draw(sampler, PartialCase(), call) for _ in range(6)]
        fitted = (kind.fitted(value, call, sampler.domain.options) for value in values)
        twins = [operator.canonical(case.with_arguments(**{name: value})) for value in fitted]
        twins = [twin for twin in twins if twin != case]
        yield from twins[:1]
        # A cache may well have the output's shape in its key.
        yield from [twin for twin in twins[1:] if twin.output_shapes == case.output_shapes][:1]
    yield case.changed(seed=case.seed + 1)
    yield from sampler.shuffled(other for _, other in operator.mistakes(case))[:2]
    outputs = [
        sampler.tensor(s, call.dtype, PartialCase(), is_output=True) for s in case.output_shapes
    ]
    yield case.changed(outputs=tuple(outputs))
    moved = [
        sampler.tensor(spec.shape or (), call.dtype, PartialCase(), quantization=spec.quantization)
        for spec in sources
    ]
    yield case.changed(inputs=(*moved, *indices))
    if indices:
        yield case.changed(inputs=(*sources, replace(indices[0], values=None)), seed=case.seed + 1)
    if call.dtype.is_quantized:
        first = replace(case.inputs[0], quantization=sampler.quantization(call.dtype))
        yield case.changed(inputs=(first, *case.inputs[1:]))
    else:
        yield case.changed(dtype=sampler.dtype(PartialCase()).value)


def stale_pairs(operator: Operator, sampler: Sampler, count: int) -> Iterator[Case]:
    """Each case runs right after a near twin, whose arguments a cache might wrongly keep."""
    for mode in itertools.islice(itertools.cycle(sampler.domain.modes), count):
        shape = sampler.ending_in(sampler.integer(2, 9), sampler.integer(2, 40))
        if sampler.one_in(3):
            shape = (sampler.integer(2, 5 if len(shape) < 5 else 2),) * len(shape)
        if first := draw(
            operator, sampler, PartialCase(arguments=mode, shape=shape, shows_constant=True)
        ):
            for twin in map(operator.canonical, _near_twins(operator, first, sampler)):
                if twin != first and admits(operator, sampler.domain, twin):
                    yield twin.changed(after=(first,))


def _broken_tensors(case: Case) -> Iterator[tuple[str, Case]]:
    def with_first(spec: TensorSpec) -> Case:
        return case.changed(inputs=(spec, *case.inputs[1:]))

    first, shape, dtype = case.inputs[0], case.shapes[0], case.type
    plain = TensorSpec(shape, quantization=first.quantization)
    yield "rank", with_first(replace(plain, shape=(1,) * (9 - len(shape)) + shape))
    yield "rank", with_first(replace(plain, shape=()))
    yield "extents", with_first(replace(plain, shape=(*shape[:-1], -1)))
    yield "strides", with_first(replace(plain, element_strides=(1,) * (len(shape) + 1)))
    yield "size_limit", with_first(replace(plain, shape=(*shape[:-1], (1 << 40) + 1)))
    yield "size_limit", with_first(replace(plain, shape=(*shape[:-1], 1 << 64)))
    yield "inside_allocation", with_first(replace(plain, element_offset=-1))
    if dtype.is_quantized:
        low, high = (0, 0) if dtype.is_symmetric else dtype.limits
        yield "quantized_type", with_first(TensorSpec(shape))
        for scale in 0.0, -1.0, 1e-60, 1e60:
            yield (
                "positive_scale",
                with_first(TensorSpec(shape, quantization=QuantizationSpec(scale))),
            )
        for point in low - 1, high + 1:
            yield (
                "zero_point",
                with_first(replace(plain, quantization=QuantizationSpec(1.0, point))),
            )
    else:
        yield "quantized_type", with_first(replace(plain, quantization=QuantizationSpec(1.0)))


def _broken_output(operator: Operator, case: Case) -> Iterator[tuple[str, Case]]:
    def with_last(**keys: Any) -> Case:
        *others, last = case.outputs or [DERIVED] * len(case.output_shapes)
        return case.changed(outputs=(*others, replace(last, **keys)))

    if not operator.resolve(case).inputs:  # the one tensor is the input too
        return
    if math.prod(shape := case.output_shapes[-1]) > 1:
        yield "output_overlap", with_last(element_strides=(0,) * len(shape))
    if not case.type.is_quantized:
        other = DataType.INT32 if case.type is DataType.UINT32 else DataType.UINT32
        yield "same_type", with_last(dtype=other.value)
    elif "requantize" not in operator.form.OPTIONS:
        yield "same_quantization", with_last(quantization=QuantizationSpec(123.0))


def refusals(operator: Operator, sampler: Sampler) -> Iterator[Case]:
    """For each type, a valid case changed to break one rule at a time."""
    for dtype in sampler.shuffled(sampler.domain.dtypes) if sampler.domain.invalid else ():
        fixed = PartialCase(dtype, shape=sampler.ending_in(3, 4), layouts=DENSE, data="position")
        case = draw(operator, sampler, fixed)
        if case is None or not all(map(math.prod, [*case.shapes, *case.output_shapes])):
            continue
        call = operator.call(case)
        broken = [*_broken_tensors(case), *_broken_output(operator, case)]
        broken += operator.form.broken(case, call)
        for name, kind in operator.arguments.items():
            for rule, value in kind.broken(call.arguments[name], call):
                broken.append((rule, case.with_arguments(**{name: value})))
        for rule, invalid in sampler.shuffled(broken):
            yield operator.canonical(invalid.changed(expect="reject", rule=rule))
