"""Draws a valid case of any operator, inside a domain."""

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from padcheck.reference.dtypes import DataType
from padcheck.reference.layout import Layout, dense_strides
from padcheck.reference.rules import InvalidArgument
from padcheck.reference.tensor_info import EXTENTS, SIZE_LIMIT
from padcheck.validation.case.case import (
    DERIVED,
    Case,
    QuantizationSpec,
    TensorSpec,
    scaled_down,
    with_extent,
)
from padcheck.validation.case.domain import RESULTS
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.dimensions import Dimensions
from padcheck.validation.ops.inside import objection
from padcheck.validation.ops.operands.operand import In, Operand, Role
from padcheck.validation.ops.operands.values import Lengths, Values
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler

_ATTEMPTS = 12
# How many attempts keep all that is fixed. Later ones give up the shape, and then the rest.
_FAITHFUL_ATTEMPTS = 4
_MAX_GROWTH = 4
_ALWAYS_SMALL = 1 << 18
_MAX_MULTIPLIED = 1 << 14
_MAX_BYTES, _MAX_VALUES = 40 << 20, 1 << 22
# Position data of one byte, and special data of one or two, repeat after so many elements. That
# would hide a 16-bit index.
_SHORT_PERIOD = 1 << 16


def draw(
    operator: Operator, sampler: Sampler, fixed: PartialCase, attempts: int = _ATTEMPTS
) -> ResolvedCase | None:
    """A case that keeps what is fixed as far as the domain lets it, if one is found.

    A call that only the model can refuse may be among them.
    """
    too_large = []
    for attempt in range(attempts):
        with contextlib.suppress(InvalidArgument):
            resolved = drawn_once(operator, sampler, fixed)
            # A shape that is fixed may be large in itself, with a result of its own size.
            meant = math.prod(fixed.shape or ()) * resolved.dtype.itemsize * 17 // 8
            if fixed.is_huge or _bytes_needed(resolved) <= max(_MAX_BYTES, meant):
                return resolved
            too_large.append(resolved)
            fixed = _halved(fixed)
        if attempt == 2 * _FAITHFUL_ATTEMPTS and not fixed.is_huge:
            fixed = PartialCase()
        elif attempt >= _FAITHFUL_ATTEMPTS and not fixed.is_huge:
            fixed = nudged(fixed, sampler)
    return min(too_large, key=_bytes_needed, default=None)  # the domain may have no smaller one


def _bytes_needed(resolved: ResolvedCase) -> int:
    if resolved.operator.formula:
        return resolved.case.elements * resolved.dtype.itemsize
    # A user's model may pad each part of a ragged batch to the whole length.
    parts = [math.prod(x.shape) for x in resolved.read if isinstance(x.operand, Lengths)]
    return sum(math.prod(x.shape) * x.dtype.itemsize for x in resolved.read) * max([1, *parts])


def _halved(fixed: PartialCase) -> PartialCase:
    longest = max((n for n in fixed.dims.values() if isinstance(n, int)), default=0)
    dims = {name: -(-longest // 2) if n == longest else n for name, n in fixed.dims.items()}
    return fixed._replace(shape=fixed.shape and scaled_down(fixed.shape, 2), dims=dims)


def nudged(fixed: PartialCase, sampler: Sampler) -> PartialCase:
    """Towards what models tend to ask for: extents that are not tiny, and that divide well."""
    unit, shape = sampler.pick((2, 4, 6, 12)), list(sampler.shape(fixed))
    is_large = math.prod(shape) > _MAX_MULTIPLIED
    for axis in sampler.shuffled(range(len(shape)))[:2]:
        shape[axis] += 0 if is_large and shape[axis] < 4 * unit else -shape[axis] % unit
    if is_large:  # arguments that suited a small tensor may make too much of this one
        choices = sampler.domain.choices
        fixed = fixed._replace(arguments={n: x for n, x in fixed.arguments.items() if n in choices})
    return fixed._replace(shape=tuple(shape))


def drawn_once(operator: Operator, sampler: Sampler, fixed: PartialCase) -> ResolvedCase:
    """Raises InvalidArgument, with the reason, if this attempt fails."""
    domain, call = sampler.domain, _call(operator, sampler, fixed)
    data, seed = sampler.contents(fixed)
    inputs, outputs = _operands(operator, sampler, fixed, call)
    case = Case(
        op=operator.name,
        dtype=call.dtype.value,
        inputs=inputs,
        outputs=outputs,
        arguments=dict(call.arguments),
        dimensions={name: call.dims[name] for name in operator.dimensions},
        variant={n: fixed.variant.get(n, sampler.pick(v)) for n, v in domain.variants.items()},
        data=data,
        seed=seed,
    )
    case = operator.canonical(_with_results(operator, sampler, fixed, case))
    repeats_soon = call.dtype.itemsize <= {"position": 1, "special": 2}.get(data, 0)
    if repeats_soon and case.span > _SHORT_PERIOD:
        case = case.changed(data="random")
    resolved = ResolvedCase(operator, case, domain)
    if (domain.is_narrowed or not operator.formula) and (lack := objection(resolved)):
        raise InvalidArgument("declared_range", f"the domain lacks {lack}")
    return resolved


def _call(operator: Operator, sampler: Sampler, fixed: PartialCase) -> Call:
    """The type, the arguments and the dimensions."""
    domain = sampler.domain
    dtype, shape = sampler.dtype(fixed), sampler.shape(fixed)
    if most := domain.max_extent:
        shape = tuple(n if n <= most else most - sampler.below(min(most, 4)) for n in shape)
    if names := domain.axis_names:
        named = In(" ".join(names))
        extents = {**dict(zip(names[::-1], shape[::-1], strict=False)), **fixed.dims}
        extents = Dimensions(sampler, [named], names).draw(fixed, shape, extents)
        shape = named.pattern.shape(extents, ())
    arguments: dict[str, Any] = {}
    call = Call(dtype, shape, arguments)
    # The choices come first, since the other arguments may depend on them.
    for name in dict.fromkeys([*domain.choices, *operator.arguments]):
        kind = operator.arguments[name]
        if name in domain.arguments:
            arguments[name] = sampler.pick(domain.arguments[name])
            kind.resolved(arguments[name], call)
            continue
        value = (
            fixed.arguments[name] if name in fixed.arguments else kind.draw(sampler, fixed, call)
        )
        if domain.acts_on is not None:
            value = kind.confined(value, call, domain.axes(call.rank))
        arguments[name] = kind.fitted(value, call, domain.options)
        if name == operator.constant_name and name in fixed.arguments:
            kind.resolved(value, call)  # it may have been drawn for another type
    if operator.fit:
        call = call._replace(shape=operator.fit(call))
    dims = {name: value for name, value in arguments.items() if type(value) is int}
    dims |= operator.draw_dims(sampler, fixed, call) if operator.draw_dims else {}
    dims |= {name: value for name, value in fixed.dims.items() if name not in domain.axis_names}
    operator.lead.pattern.bind(call.shape, arguments, dims)
    if len(operator.operands) > 1 or operator.dimensions:
        dims = Dimensions(sampler, operator.operands, operator.dimensions).draw(
            fixed, call.shape, dims
        )
    loose = operator.lead.pattern.loose(call.shape, arguments)
    return call._replace(shape=operator.lead.pattern.shape(dims, loose), dims=dims)


def _operands(
    operator: Operator, sampler: Sampler, fixed: PartialCase, call: Call
) -> tuple[tuple[TensorSpec, ...], tuple[TensorSpec, ...]]:
    """Those under `inputs`, and those under `outputs`."""
    domain, specs = sampler.domain, dict[Operand, list[TensorSpec]]()
    typed = {(): TensorSpec(quantization=sampler.quantization(call.dtype))}
    alike = sampler.for_each(fixed, len(operator.operands))
    for operand, each in zip(operator.operands, alike, strict=True):
        types: Any = operand.dtypes
        if types not in typed:
            dtype = sampler.pick(types)
            typed[types] = TensorSpec(dtype=dtype.value, quantization=sampler.quantization(dtype))
        loose = (sampler.pick((1, 2, sampler.extent(9))) for _ in itertools.count())
        shape = call.shape if operand is operator.lead else operand.pattern.shape(call.dims, loose)
        if min(shape, default=1) < (not sampler.allows("empty")):
            raise EXTENTS.broken(f"{operand.name} would have the shape {list(shape)}")
        is_planned = not fixed.is_huge and operator.dimensions
        if isinstance(operand, Values) and is_planned and math.prod(shape) > _MAX_VALUES:
            raise SIZE_LIMIT.broken(f"{operand.name} would have over {_MAX_VALUES:,} values")
        specs[operand] = operand.draw(sampler, each, call, replace(typed[types], shape=shape))
    for names in domain.same_strides:
        group = [specs[operand] for operand in operator.operands if operand.name in names]
        model = max((each[0] for each in group), key=lambda spec: math.prod(spec.shape or ()))
        strides, offset = model.element_strides, model.element_offset
        for some in group:
            some[:] = [replace(x, element_strides=strides, element_offset=offset) for x in some]
    inputs = [spec for operand in operator.in_inputs for spec in specs[operand]]
    kinds = {(x.ROLE, x.dtypes, *x.pattern.terms) for x in operator.in_inputs}
    is_plain = not (
        domain.strided_by_name or domain.dense_axes or domain.same_strides or domain.packed
    )
    may_share = len(inputs) > 1 and len(kinds) == 1 and operator.in_inputs[0].ROLE is Role.SOURCE
    if may_share and is_plain and not fixed.is_aimed and sampler.one_in(6):
        ways = [_one_twice, _views_of_one, _from_one_start]
        inputs = sampler.pick(ways if domain.strided else ways[:1])(sampler, inputs)
    return tuple(inputs), tuple(specs[operand][0] for operand in operator.in_outputs)


def _with_results(operator: Operator, sampler: Sampler, fixed: PartialCase, case: Case) -> Case:
    call = operator.call(case)
    results = operator.result_shapes(case, call)
    if results is None:
        spec = sampler.result(fixed)
        return case if spec == DERIVED else case.changed(outputs=(*case.outputs, spec))
    # An extent of 0 counts as 1, since the strides of an empty tensor are limited too.
    grown = sum(math.prod(filter(None, result)) for result in results)
    if grown > max(_MAX_GROWTH * sampler.room(call.shape), _ALWAYS_SMALL, 2 * case.elements):
        raise SIZE_LIMIT.broken("the result would be too large")
    if any(0 in result for result in results) and not sampler.allows("empty"):
        raise EXTENTS.broken("the result would be empty")
    outputs = list(case.outputs)
    for result, each in zip(results, sampler.for_each(fixed, len(results)), strict=True):
        shape = operator.output_shape(result, call)
        if start := operator.result_start(call):
            for axis in [axis for axis, first in enumerate(start) if first]:
                shape = with_extent(shape, axis, shape[axis] + sampler.integer(0, 2))
        outputs.append(sampler.tensor(TensorSpec(shape), call.dtype, each, RESULTS, True))
    case = case.changed(outputs=tuple(outputs))
    is_alike = fixed.same_layout and not sampler.domain.is_narrowed
    if is_alike and case.shapes == [output.shape for output in outputs]:
        case = case.changed(inputs=(replace(outputs[0], quantization=case.inputs[0].quantization),))
    if "requantize" in operator.whole.options and call.dtype.is_quantized:
        specs = [*case.inputs, *outputs]
        pairs = zip(specs, _quantizations(sampler, fixed, case), strict=True)
        case = operator.storing(case, [replace(spec, quantization=q) for spec, q in pairs])
    return case


def _quantizations(
    sampler: Sampler, fixed: PartialCase, case: Case
) -> Sequence[QuantizationSpec | None]:
    """One for each input and one for the output. They may differ in only the scale or the zero."""
    count, common = len(case.inputs), case.inputs[0].quantization
    if fixed.quantizations:
        *olds, new = fixed.quantizations
        return [*itertools.islice(itertools.cycle(olds), count), new]
    pairs = [common] * (count + 1)
    if common and sampler.allows("requantize") and not fixed.is_huge and not sampler.one_in(4):
        for index in sampler.shuffled(range(count + 1))[: sampler.integer(1, 3)]:
            other = sampler.quantization(case.type) or common
            halves = replace(common, scale=other.scale), replace(other, scale=common.scale)
            pairs[index] = sampler.pick((other, other, *halves))
    return pairs


def _one_twice(sampler: Sampler, sources: list[TensorSpec]) -> list[TensorSpec]:
    first, second = sampler.shuffled(range(len(sources)))[:2]
    sources[first] = sources[second] = replace(sources[first], buffer=0)
    return sources


def _from_one_start(sampler: Sampler, sources: list[TensorSpec]) -> list[TensorSpec]:
    """Two views that differ only in their strides, as a matrix and its transpose do."""
    first, second = sampler.shuffled(range(len(sources)))[:2]
    layout = sampler.pick(("rows", "permuted", "gapped"))
    fixed = PartialCase(layouts=(layout, "dense"), offsets=(0, 0))
    other = sampler.tensor(TensorSpec(sources[first].shape), DataType.UINT8, fixed)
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
