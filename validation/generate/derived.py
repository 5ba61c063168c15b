"""Cases made from other cases: pairs that expose stale state, and calls that break one rule."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.case import DERIVED, Case, QuantizationSpec, TensorSpec, with_extent
from padcheck.validation.case.domain import RESULTS
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.inside import admitted
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.operands.values import Indices
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import DENSE, PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler

_BAD_INDEX_CASES = 12
# The elements that other arguments may grow a small case's twin to.
_MAX_TWIN = 1 << 18


def _near_twins(resolved: ResolvedCase, sampler: Sampler) -> Iterator[Case]:
    """Cases of the same input shapes that differ in one other way."""
    operator, case, call = resolved.operator, resolved.case, resolved.call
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
    specs = [*case.inputs, *case.outputs]
    for at, (operand, spec) in enumerate(resolved.stored[: len(specs)][:4]):
        plain = (
            TensorSpec(resolved.tensors[at].info.shape, None, None, spec.quantization, spec.dtype)
            if spec.shape
            else spec
        )
        is_written = operand.ROLE is not Role.SOURCE
        moved = sampler.tensor(plain, call.dtype, PartialCase(), operand.name, is_written)
        yield operator.storing(case, [*specs[:at], moved, *specs[at + 1 :]])
    if not case.outputs and len(case.output_shapes) == 1 and not operator.returns_operand:
        output = TensorSpec(case.output_shapes[0])
        yield case.changed(
            outputs=(sampler.tensor(output, call.dtype, PartialCase(), RESULTS, True),)
        )
    if call.dtype.is_quantized:
        first = replace(case.inputs[0], quantization=sampler.quantization(call.dtype))
        yield case.changed(inputs=(first, *case.inputs[1:]))
    else:
        yield case.changed(dtype=sampler.dtype(PartialCase()).value)


def stale_pairs(operator: Operator, sampler: Sampler, count: int) -> Iterator[ResolvedCase | None]:
    """Each case runs right after a near twin, whose arguments a cache might wrongly keep."""
    for mode in itertools.islice(itertools.cycle(sampler.domain.modes), count):
        shape = sampler.ending_in(sampler.integer(2, 9), sampler.integer(2, 40))
        if sampler.one_in(3):
            shape = (sampler.integer(2, 5 if len(shape) < 5 else 2),) * len(shape)
        fixed = PartialCase(arguments=mode, shape=shape, shows_constant=True)
        if first := draw(operator, sampler, fixed):
            for twin in map(operator.canonical, _near_twins(first, sampler)):
                if twin != first.case and twin.elements <= max(_MAX_TWIN, 4 * first.case.elements):
                    yield admitted(operator, sampler.domain, twin.changed(after=(first.case,)))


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


def _broken_operands(resolved: ResolvedCase) -> Iterator[tuple[str, Case]]:
    operator, case, shape = resolved.operator, resolved.case, resolved.call.shape

    def with_last(**keys: Any) -> Case:
        *others, last = case.outputs or [DERIVED] * len(case.output_shapes)
        return case.changed(outputs=(*others, replace(last, **keys)))

    yield "input_count", case.changed(inputs=() if operator.takes_list else case.inputs * 2)
    first = TensorSpec(shape, quantization=case.inputs[0].quantization)
    for other in {with_extent(shape, -1, shape[-1] + 1), (1, *shape)[-8:]} - {shape}:
        if operator.takes_list and len(shape) > 1:
            inputs = first, replace(first, shape=other)
            yield "inputs_agree", case.with_arguments(axis=0).changed(inputs=inputs, outputs=())
    if not resolved.inputs:  # the one tensor is the input too
        return
    result = resolved.outputs[-1].info.shape
    if not operator.returns_operand and operator.result_start(resolved.call) is None:
        yield "output_shape", with_last(shape=with_extent(result, -1, result[-1] + 1))
    if math.prod(result) > 1:
        yield "output_overlap", with_last(element_strides=(0,) * len(result))
    if not case.type.is_quantized:
        other_type = DataType.INT32 if case.type is DataType.UINT32 else DataType.UINT32
        yield "same_type", with_last(dtype=other_type.value)
    elif "requantize" not in operator.whole.options:
        yield "same_quantization", with_last(quantization=QuantizationSpec(123.0))


def _broken_indices(resolved: ResolvedCase, sampler: Sampler) -> Iterator[tuple[str, Case]]:
    """One index just past either end, or far past it."""
    for at, tensor in enumerate(resolved.inputs):
        operand = tensor.operand
        if isinstance(operand, Indices) and tensor.values is not None and tensor.values.size:
            (low, high), bound = tensor.dtype.limits, max(operand.bounds_for(resolved.dims))
            for index in {bound, -bound - 1, sampler.pick((high, low, bound + 64))} - {
                operand.skip
            }:
                if low <= index <= high and not 0 <= index < bound:
                    values, inputs = tensor.values.copy(), list(resolved.case.inputs)
                    values.flat[sampler.pick((0, -1, sampler.integer(0, values.size - 1)))] = index
                    inputs[at] = operand.listed(inputs[at], values)
                    yield "index_range", resolved.case.changed(inputs=tuple(inputs))


def refusals(operator: Operator, sampler: Sampler) -> Iterator[ResolvedCase]:
    """For each type, a valid case changed to break one rule at a time."""
    domain = sampler.domain
    dtypes = domain.dtypes if domain.invalid else ()
    if sampler.allows("checks_indices"):
        dtypes = (domain.dtypes * _BAD_INDEX_CASES)[:_BAD_INDEX_CASES]
    for dtype in sampler.shuffled(dtypes):
        fixed = PartialCase(dtype, shape=sampler.ending_in(3, 4), layouts=DENSE, data="position")
        resolved = draw(operator, sampler, fixed)
        if resolved is None or not all(tensor.given.size for tensor in resolved.tensors):
            continue
        case, call, broken = resolved.case, resolved.call, [*_broken_indices(resolved, sampler)]
        if domain.invalid:
            broken += *_broken_tensors(case), *_broken_operands(resolved)
            broken += operator.invalid(resolved) if operator.invalid else ()
            for name, kind in operator.arguments.items():
                for rule, value in kind.broken(call.arguments[name], call):
                    broken.append((rule, case.with_arguments(**{name: value})))
        for rule, invalid in sampler.shuffled(broken):
            refused = operator.canonical(invalid.changed(expect="reject", rule=rule))
            yield ResolvedCase(operator, refused, domain)
