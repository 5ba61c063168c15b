"""Makes a failing case smaller, through its operands and the kinds of its arguments.

Candidates are tried smallest first. Those that pass are cheap, while each crash or hang costs a
worker, and the first that fails is already the largest step.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

from msgspec.structs import replace

from padcheck.reference.rules import InvalidArgument
from padcheck.validation.arguments.argument import Missing, nearer_zero, smaller_numbers, without
from padcheck.validation.cases.case import DERIVED, Case, QuantizationSpec, TensorSpec, with_extent
from padcheck.validation.problems.inside import admits
from padcheck.validation.problems.operator import Operator
from padcheck.validation.sampling.domain import Domain

Edit: TypeAlias = Callable[[Case], Case]

_MOST_SINGLE_EDITS = 500
_WALKS = 150
# With more operands than this, every try is slow, so their number is lessened first.
_FEW_OPERANDS = 12
# Their position data reads as 1, 2, 3; a fault that stays in one does not depend on the type.
_PLAIN_TYPES = ("float32", "uint8")


def _with_specs(case: Case, specs: list[TensorSpec]) -> Case:
    count = len(case.inputs)
    return case.changed(inputs=tuple(specs[:count]), outputs=tuple(specs[count:]))


def _with_spec(at: int, keys: dict[str, Any], case: Case) -> Case:
    specs = [*case.inputs, *case.outputs]
    specs[at] = replace(specs[at], **keys)
    return _with_specs(case, specs)


def _retyped(dtype: str, case: Case) -> Case:
    specs = [replace(spec, quantization=None) for spec in (*case.inputs, *case.outputs)]
    return _with_specs(case, specs).changed(dtype=dtype)


def _less_axis(spec: TensorSpec, axis: int) -> TensorSpec:
    shape, strides = (x and without(x, axis) for x in (spec.shape, spec.element_strides))
    return replace(spec, shape=shape, element_strides=strides)


def _without_axis(operator: Operator, axis: int, output_axis: int, case: Case) -> Case:
    call, sources = operator.call(case), operator.form.sources or len(case.inputs)
    kinds = operator.arguments.items()
    return case.changed(
        inputs=(*(_less_axis(x, axis) for x in case.inputs[:sources]), *case.inputs[sources:]),
        outputs=tuple(_less_axis(spec, output_axis) for spec in case.outputs),
        arguments={n: kind.without_axis(call.arguments[n], axis, call.rank) for n, kind in kinds},
    )


def _resized(axis: int, change: int, places: range, case: Case) -> Case:
    """These operands, and the outputs whose shapes are spelled out."""
    specs = [*case.inputs, *case.outputs]
    for at in {*places, *range(len(case.inputs), len(specs))}:
        if shape := specs[at].shape:
            specs[at] = replace(specs[at], shape=with_extent(shape, axis, shape[axis] + change))
    return _with_specs(case, specs)


def _spec_edits(at: int, spec: TensorSpec) -> Iterator[list[Edit]]:
    def setting(key: str, values: list[Any]) -> list[Edit]:
        return [partial(_with_spec, at, {key: value}) for value in values]

    yield [partial(_with_spec, at, {"element_strides": None, "element_offset": None})]
    for key, value in (
        ("element_strides", spec.element_strides),
        ("element_offset", spec.element_offset),
    ):
        if value is not None:
            yield from (setting(key, values) for values in ([None], *smaller_numbers(value)))
    if spec.values:
        yield setting("values", [None, spec.values[1:] + spec.values[:1], spec.values[::-1]])
        yield from (setting("values", values) for values in smaller_numbers(spec.values)[:8])
    if spec.buffer is not None:
        yield setting("buffer", [None])
    if given := spec.quantization:
        points = [QuantizationSpec(given.scale, point) for point in nearer_zero(given.zero_point)]
        yield setting("quantization", [None, QuantizationSpec(1.0, given.zero_point), *points])


def _edits(operator: Operator, case: Case) -> Iterator[list[Edit]]:
    """Single steps towards a simpler case, in lists of alternatives for one part of it."""

    def changing(**keys: Any) -> Edit:
        return lambda case: case.changed(**keys)

    def resizing(axis: int, extent: int, places: range) -> list[Edit]:
        return [
            partial(_resized, axis, smaller - extent, places) for smaller in nearer_zero(extent)
        ]

    call, inputs, specs = operator.call(case), case.inputs, [*case.inputs, *case.outputs]
    sources = range(operator.form.sources or len(inputs))
    yield [partial(_retyped, dtype) for dtype in _PLAIN_TYPES]
    yield [changing(data="position", seed=0), changing(data="position"), changing(outputs=())]
    yield [changing(seed=seed) for seed in nearer_zero(case.seed)]
    plain = tuple(
        TensorSpec(x.shape, None, None, x.quantization, x.dtype, x.values) for x in inputs
    )
    yield [changing(inputs=plain)]
    for axis, extent in enumerate(call.shape):
        has_strides = any(spec.element_strides for spec in case.outputs)
        output_axes = range(len(case.output_shapes[0])) if has_strides else [axis]
        yield [partial(_without_axis, operator, axis, each) for each in output_axes]
        yield resizing(axis, extent, sources)
    for count in () if operator.form.count else nearer_zero(len(inputs))[1:]:
        yield [changing(inputs=inputs[:count]), changing(inputs=inputs[-count:])]
    for at, spec in enumerate(specs if len(specs) <= _FEW_OPERANDS else ()):
        yield from _spec_edits(at, spec)
        if at < len(inputs) and not operator.form.count:
            yield [changing(inputs=without(inputs, at))]
        for axis, extent in enumerate(spec.shape or () if len(specs) > 1 else ()):
            yield resizing(axis, extent, range(at, at + 1))
            yield [partial(_with_spec, at, {"shape": without(spec.shape or (), axis)})]
    for name, kind in operator.arguments.items():
        defaults = (
            []
            if kind.default is Missing.REQUIRED or name in operator.whole.choices
            else [kind.default]
        )
        for values in defaults, *kind.smaller(call.arguments[name]):
            yield [partial(Case.with_arguments, **{name: value}) for value in values]


def _applied(operator: Operator, domain: Domain, edit: Edit, case: Case) -> Case | None:
    """The edited case, with whatever depends on the edit made to fit, if that is in the domain."""
    try:
        edited = operator.canonical(edit(case))
        if admits(operator, domain, edited):
            return edited
        edited = edit(case)
        for name, kind in operator.arguments.items():
            call = operator.call(edited)
            edited = edited.with_arguments(
                **{name: kind.fitted(call.arguments[name], call, domain.options)}
            )
        edited = operator.form.repaired(edited, operator.call(edited))
        if operator.gives_list:
            count = len(operator.result_shapes(edited.changed(outputs=()), operator.call(edited)))
            edited = edited.changed(outputs=(*edited.outputs, *[DERIVED] * count)[:count])
        edited = operator.canonical(edited)
    except (InvalidArgument, LookupError, TypeError, ValueError, ZeroDivisionError):
        return None  # an earlier edit removed what this one changes
    return edited if admits(operator, domain, edited) else None


def _leaves(node: Any) -> Iterator[Any]:
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _leaves(child)
    else:
        yield node


def complexity(case: Case) -> tuple[int, ...]:
    values = list(_leaves(case.changed(after=()).to_json()))
    numbers = sum(abs(value) for value in values if isinstance(value, int))
    odd_floats = sum(isinstance(value, float) and value != 1 for value in values)
    # An empty tensor is a special case, not a simple one.
    return case.elements or 3, len(values), numbers + odd_floats, case.dtype not in _PLAIN_TYPES


def _candidates(
    operator: Operator, domain: Domain, case: Case, chance: random.Random
) -> Iterator[Case]:
    def step(edit: Edit, start: Case) -> Case | None:
        """Earlier cases get the same edit: a stale cache is often keyed by what they share."""
        smaller = _applied(operator, domain, edit, start)
        earlier = (_applied(operator, domain, edit, each) or each for each in start.after)
        return smaller and smaller.changed(after=tuple(earlier))

    edits = [alternatives for alternatives in _edits(operator, case) if alternatives]
    singles = [edit for alternatives in edits for edit in alternatives]
    for edit in chance.sample(singles, min(len(singles), _MOST_SINGLE_EDITS)):
        if smaller := step(edit, case):
            yield smaller
    # Several edits at once get past a fault that needs two numbers to change together.
    for _ in range(_WALKS if len(case.inputs) <= _FEW_OPERANDS else 0):
        reached = case
        for alternatives in chance.sample(edits, min(len(edits), chance.randint(2, 8))):
            if smaller := step(
                alternatives[int(len(alternatives) * chance.random() ** 3)], reached
            ):
                reached = smaller
                yield smaller


def shrink(
    operator: Operator, domain: Domain, case: Case, fails: Callable[[Case], bool], deadline: float
) -> list[Case]:
    """Ever smaller cases that fail, beginning with `case`."""
    chain, tried, chance = [case], {case.id}, random.Random(case.id)
    while case.expect != "reject" and time.monotonic() < deadline:
        fresh = {each.id: each for each in _candidates(operator, domain, case, chance)}
        ranked = sorted((complexity(each), key) for key, each in fresh.items() if key not in tried)
        current = complexity(case)
        for size, key in ranked:
            if size >= current or time.monotonic() > deadline:
                return chain
            tried.add(key)
            if fails(fresh[key]):
                case = fresh[key]
                chain.append(case)
                break
        else:
            break
    return chain
