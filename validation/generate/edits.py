"""Single changes to a case, through its operands and the kinds of its arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

from msgspec.structs import replace

from padcheck.reference.rules import InvalidArgument
from padcheck.validation.case.case import DERIVED, Case, QuantizationSpec, TensorSpec, with_extent
from padcheck.validation.case.domain import Domain
from padcheck.validation.ops.arguments.argument import (
    Missing,
    nearer_zero,
    smaller_numbers,
    without,
)
from padcheck.validation.ops.inside import admits
from padcheck.validation.ops.operator import Operator

Edit: TypeAlias = Callable[[Case], Case]

# With more operands than this, every try is slow, so their number is lessened first.
FEW_OPERANDS = 12
# Their position data reads as 1, 2, 3; a fault that stays in one does not depend on the type.
PLAIN_TYPES = ("float32", "uint8")


def _with_specs(case: Case, specs: list[TensorSpec]) -> Case:
    count = len(case.inputs)
    return case.changed(inputs=tuple(specs[:count]), outputs=tuple(specs[count:]))


def with_spec(at: int, keys: dict[str, Any], case: Case) -> Case:
    specs = [*case.inputs, *case.outputs]
    specs[at] = replace(specs[at], **keys)
    return _with_specs(case, specs)


def retyped(dtype: str, case: Case) -> Case:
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
        return [partial(with_spec, at, {key: value}) for value in values]

    yield [partial(with_spec, at, {"element_strides": None, "element_offset": None})]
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


def simpler(operator: Operator, case: Case) -> Iterator[list[Edit]]:
    """Single steps towards a simpler case, in lists of alternatives for one part of it."""

    def changing(**keys: Any) -> Edit:
        return lambda case: case.changed(**keys)

    def resizing(axis: int, extent: int, places: range) -> list[Edit]:
        return [
            partial(_resized, axis, smaller - extent, places) for smaller in nearer_zero(extent)
        ]

    call, inputs, specs = operator.call(case), case.inputs, [*case.inputs, *case.outputs]
    sources = range(operator.form.sources or len(inputs))
    yield [partial(retyped, dtype) for dtype in PLAIN_TYPES]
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
    for at, spec in enumerate(specs if len(specs) <= FEW_OPERANDS else ()):
        yield from _spec_edits(at, spec)
        if at < len(inputs) and not operator.form.count:
            yield [changing(inputs=without(inputs, at))]
        for axis, extent in enumerate(spec.shape or () if len(specs) > 1 else ()):
            yield resizing(axis, extent, range(at, at + 1))
            yield [partial(with_spec, at, {"shape": without(spec.shape or (), axis)})]
    for name, kind in operator.arguments.items():
        defaults = (
            []
            if kind.default is Missing.REQUIRED or name in operator.whole.choices
            else [kind.default]
        )
        for values in defaults, *kind.smaller(call.arguments[name]):
            yield [partial(Case.with_arguments, **{name: value}) for value in values]


def applied(operator: Operator, domain: Domain, edit: Edit, case: Case) -> Case | None:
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
