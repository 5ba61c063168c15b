"""Single changes to a case, through its dimensions, its operands and its arguments."""

import bisect
import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace

from padcheck.reference.dtypes import Array
from padcheck.validation.case.case import (
    DERIVED,
    Case,
    QuantizationSpec,
    Shape,
    TensorSpec,
    with_extent,
)
from padcheck.validation.case.domain import Domain
from padcheck.validation.ops.arguments.argument import (
    Missing,
    nearer_zero,
    smaller_numbers,
    without,
)
from padcheck.validation.ops.inside import admitted
from padcheck.validation.ops.operands.operand import RESULT, Operand
from padcheck.validation.ops.operands.values import MAX_LISTED, Values
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.patterns import Dims
from padcheck.validation.ops.resolved import ResolvedCase

Edit: TypeAlias = Callable[[Case], Case]

# With more operands than this, every try is slow, so their number is lessened first.
FEW_OPERANDS = 12
# The types that shrinking prefers, because their position data reads as 1, 2, 3.
PLAIN_TYPES = ("float32", "uint8")


class Edits:
    """The edits of one operator's cases. An edit leaves the rest of the case for `applied` to
    fit, and raises LookupError if an earlier one has removed what it changes."""

    def __init__(self, operator: Operator, domain: Domain) -> None:
        self._operator, self._domain = operator, domain

    def with_spec(self, at: int, keys: dict[str, Any], case: Case) -> Case:
        specs = [*case.inputs, *case.outputs]
        specs[at] = replace(specs[at], **keys)
        return self._operator.storing(case, specs)

    def _retyped(self, dtype: str, case: Case) -> Case:
        specs = [replace(spec, quantization=None) for spec in (*case.inputs, *case.outputs)]
        return self._operator.storing(case, specs).changed(dtype=dtype)

    def _with_dims(self, change: Dims, case: Case, keeps_end: bool = False) -> Case:
        """Every operand takes its new shape. Of their values, the first are kept, or the last."""
        old = self._operator.resolve(case)
        dims, specs = old.dims | change, []
        for (operand, spec), tensor in zip(old.stored, old.tensors, strict=False):
            if operand is not RESULT:
                loose = operand.pattern.loose(spec.shape or (), old.call.arguments)
                shape = operand.pattern.shape(dims, itertools.chain(loose, itertools.repeat(1)))
                strides = spec.element_strides if len(shape) == len(tensor.shape) else None
                is_pitched = self._domain.strides_of(operand.name) == "pitched"
                if strides and (is_pitched or operand.name in self._domain.dense_axes):
                    strides = _as_tight(strides, spec.shape or (), shape)
                spec = replace(spec, shape=shape, element_strides=strides, values=None)
            if isinstance(operand, Values) and math.prod(shape) <= MAX_LISTED:
                kept = _cropped(tensor.values, shape, keeps_end)
                spec = operand.listed(spec, operand.repaired(kept, operand.bounds_for(dims)))
            specs.append(spec)
        named = {name: dims[name] for name in self._operator.dimensions}
        return self._operator.storing(case, specs).changed(dimensions=named)

    def _resized(self, group: str, at: int, extent: int, case: Case) -> Case:
        extents = self._operator.resolve(case).dims[group]
        if at >= len(extents):
            raise IndexError(at)
        return self._with_dims({group: with_extent(extents, at, extent)}, case)

    def _without_axis(self, group: str, at: int, output_axis: int | None, case: Case) -> Case:
        """`output_axis` is the one that the results lose, if that is not the first input's."""
        operator, old = self._operator, self._operator.resolve(case)
        call, axes = old.call, list[int | None]()
        for operand, spec in old.stored:
            terms = (
                []
                if operand is RESULT
                else operand.pattern.of_axes(len(spec.shape or ()), call.arguments)
            )
            axes.append(next((n + at for n, x in enumerate(terms) if x.text == group), None))
        lead = axes[[operand for operand, _ in old.stored].index(operator.lead)]
        case = self._with_dims({group: without(old.dims[group], at)}, case)
        specs = [*case.inputs, *case.outputs]
        for number, (operand, spec) in enumerate(old.stored):
            axis = axes[number]
            if (
                operand is RESULT
                and (axis := lead if output_axis is None else output_axis) is not None
            ):
                specs[number] = replace(spec, shape=spec.shape and without(spec.shape, axis))
            if axis is not None and spec.element_strides:
                strides = without(spec.element_strides, axis)
                specs[number] = replace(specs[number], element_strides=strides)
        for name, kind in () if lead is None else operator.arguments.items():
            value = kind.without_axis(call.arguments[name], lead or 0, call.rank)
            case = case.with_arguments(**{name: value})
        return operator.storing(case, specs)

    def _of_dims(self, resolved: ResolvedCase) -> Iterator[list[Edit]]:
        case, arguments = resolved.case, self._operator.arguments
        groups = {name: value for name, value in resolved.dims.items() if isinstance(value, tuple)}
        for name in [name for name in resolved.dims if name not in {*groups, *arguments}]:
            allowed = self._domain.dims.get(name)
            smaller = nearer_zero(resolved.dims[name])
            if allowed:
                steps = nearer_zero(bisect.bisect_left(allowed, resolved.dims[name]))
                smaller = [allowed[step] for step in steps]
            ends = (False, True) if len(resolved.read) > len(resolved.sources) else (False,)
            yield [partial(self._with_dims, {name: n}, keeps_end=x) for n in smaller for x in ends]
        has_strides = case.output_shapes and any(spec.element_strides for spec in case.outputs)
        output_axes = [None, *range(len(case.output_shapes[-1]) if has_strides else 0)]
        for group, extents in groups.items():
            for at, extent in enumerate(extents):
                yield [partial(self._without_axis, group, at, each) for each in output_axes]
                yield [partial(self._resized, group, at, n) for n in nearer_zero(extent)]

    def _of_spec(self, at: int, operand: Operand, spec: TensorSpec) -> Iterator[list[Edit]]:
        def setting(key: str, values: list[Any]) -> list[Edit]:
            return [partial(self.with_spec, at, {key: value}) for value in values]

        if operand is RESULT or any(
            x.may_broadcast or x.text == "_" for x in operand.pattern.terms
        ):
            yield from (setting("shape", shapes) for shapes in smaller_numbers(spec.shape))
        yield [partial(self.with_spec, at, {"element_strides": None, "element_offset": None})]
        for key in "element_strides", "element_offset", "gaps":
            if value := getattr(spec, key):
                plain = getattr(DERIVED, key)
                yield from (setting(key, values) for values in ([plain], *smaller_numbers(value)))
        if spec.values:
            yield setting("values", [spec.values[1:] + spec.values[:1], spec.values[::-1]])
            yield from (setting("values", values) for values in smaller_numbers(spec.values)[:8])
        if spec.buffer is not None:
            yield setting("buffer", [None])
        if given := spec.quantization:
            points = [QuantizationSpec(given.scale, n) for n in nearer_zero(given.zero_point)]
            yield setting("quantization", [None, QuantizationSpec(1.0, given.zero_point), *points])

    def simpler(self, resolved: ResolvedCase) -> Iterator[list[Edit]]:
        """Single steps towards a simpler case, in lists of alternatives for one part of it."""

        def changing(**keys: Any) -> Edit:
            return lambda case: case.changed(**keys)

        def dense(case: Case) -> Case:
            specs = [x for operand, x in operator.stored(case) if operand is not RESULT]
            plain = (
                TensorSpec(x.shape, None, None, x.quantization, x.dtype, x.values) for x in specs
            )
            return operator.storing(case, list(plain))

        operator, case, inputs = self._operator, resolved.case, resolved.case.inputs
        for count in nearer_zero(len(inputs))[1:] if operator.takes_list else ():
            yield [changing(inputs=inputs[:count]), changing(inputs=inputs[-count:])]
        yield [dense, changing(outputs=case.outputs[: len(operator.in_outputs)])]
        yield from self._of_dims(resolved)
        for name, kind in operator.arguments.items():
            has_default = (
                kind.default is not Missing.REQUIRED and name not in operator.whole.choices
            )
            for values in (
                [kind.default] * has_default,
                *kind.smaller(resolved.call.arguments[name]),
            ):
                yield [partial(Case.with_arguments, **{name: value}) for value in values]
        yield [partial(self._retyped, dtype) for dtype in PLAIN_TYPES]
        plainest = "scattered" if self._domain.ulps else "position"
        yield [changing(data=plainest, seed=0), changing(data=plainest)]
        yield [changing(seed=seed) for seed in nearer_zero(case.seed)]
        stored = resolved.stored[: len(inputs) + len(case.outputs)]
        for at, (operand, spec) in enumerate(stored if len(stored) <= FEW_OPERANDS else ()):
            if operand.IS_LIST:
                yield [changing(inputs=without(inputs, at))]
            yield from self._of_spec(at, operand, spec)

    def _fitted(self, old: Case, case: Case) -> Case:
        """The case with arguments that suit its shapes, and as much spare room in its outputs."""
        operator = self._operator
        for name, kind in operator.arguments.items():
            call = operator.call(case)
            value = kind.fitted(call.arguments[name], call, self._domain.options)
            case = case.with_arguments(**{name: value})
        if not case.outputs or operator.returns_operand or not operator.shapes:
            return case
        before, after = (operator.canonical(x.changed(outputs=())) for x in (old, case))
        outputs = []
        for at, shape in enumerate(after.output_shapes):
            spec = (*case.outputs[at:], DERIVED)[0]
            if spec.shape:
                sizes = zip(shape, old.output_shapes[at], before.output_shapes[at], strict=True)
                spec = replace(spec, shape=tuple(n + room - least for n, room, least in sizes))
            outputs.append(spec)
        return case.changed(outputs=tuple(outputs))

    def applied(self, edit: Edit, case: Case) -> ResolvedCase | None:
        """The edited case, with whatever depends on the edit made to fit, if the domain has it."""
        operator, domain = self._operator, self._domain
        with contextlib.suppress(LookupError, ValueError, OverflowError, ZeroDivisionError):
            edited = edit(case)
            return admitted(operator, domain, operator.canonical(edited)) or admitted(
                operator, domain, operator.canonical(self._fitted(case, edited))
            )
        return None


def _as_tight(strides: Shape, old: Shape, new: Shape) -> Shape:
    """Strides for the `new` shape, in which an axis that had no gap still has none."""
    tight = list(strides)
    for axis in reversed(range(len(strides) - 1)):
        if strides[axis] == strides[axis + 1] * old[axis + 1]:
            tight[axis] = tight[axis + 1] * new[axis + 1]
    return tuple(tight)


def _cropped(values: Array | None, shape: Shape, keeps_end: bool) -> Array:
    assert values is not None
    if values.ndim == len(shape):
        values = values[tuple(slice(-n, None) if keeps_end else slice(n) for n in shape)]
    return np.resize(values, shape)
