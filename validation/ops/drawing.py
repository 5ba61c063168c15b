"""Draws a valid case of any operator, inside a domain."""

import contextlib
import math
from typing import Any

from padcheck.reference.rules import InvalidArgument
from padcheck.validation.case.case import Case, Shape
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.inside import admits
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.sampler import Sampler

_ATTEMPTS = 12
# How many attempts keep all that is fixed. Later ones give up the shape, and then the rest.
_FAITHFUL_ATTEMPTS = 4
_MAX_GROWTH = 4
_ALWAYS_SMALL = 1 << 18
# Position data of one byte, and special data of one or two, repeat after so many elements. That
# would hide a 16-bit index.
_SHORT_PERIOD = 1 << 16


def draw(
    operator: Operator, sampler: Sampler, fixed: PartialCase, attempts: int = _ATTEMPTS
) -> Case | None:
    """A canonical case that keeps what is fixed as far as the domain lets it, if one is found."""
    for attempt in range(attempts):
        with contextlib.suppress(InvalidArgument):
            if case := _attempt(operator, sampler, fixed):
                return case
        if attempt == 2 * _FAITHFUL_ATTEMPTS and not fixed.is_huge:
            fixed = PartialCase()
        elif attempt >= _FAITHFUL_ATTEMPTS and fixed.shape and not fixed.is_huge:
            fixed = fixed._replace(shape=_nudged(fixed.shape, sampler))
    return None


def refusal(operator: Operator, sampler: Sampler, fixed: PartialCase) -> str:
    """Why the operator refuses a case that keeps what is fixed. Nothing, if it takes one."""
    try:
        _attempt(operator, sampler, fixed)
    except InvalidArgument as refused:
        return refused.message
    return ""


def _nudged(shape: Shape, sampler: Sampler) -> Shape:
    """Towards what functions tend to ask for: extents that are not tiny, and that divide well."""
    unit = sampler.pick((2, 4, 6, 12))
    nudged = list(shape)
    for axis in sampler.shuffled(range(len(shape)))[:2]:
        nudged[axis] += -nudged[axis] % unit
    return tuple(nudged)


def _attempt(operator: Operator, sampler: Sampler, fixed: PartialCase) -> Case | None:
    domain = sampler.domain
    dtype, shape = sampler.dtype(fixed), sampler.shape(fixed)
    if most := domain.max_extent:
        shape = tuple(n if n <= most else most - sampler.below(min(most, 4)) for n in shape)
    call = _with_arguments(operator, sampler, fixed, Call(dtype, shape, {}))
    if operator.fit:
        call = call._replace(shape=operator.fit(call))
    data, seed = sampler.contents(fixed)
    case = Case(op=operator.name, dtype=dtype.value, inputs=(), data=data, seed=seed)
    case = operator.form.draw(sampler, fixed, call, case.with_arguments(**call.arguments))
    results = operator.result_shapes(case, operator.call(case))
    # An extent of 0 counts as 1, since the strides of an empty tensor are limited too.
    spans = [math.prod(filter(None, result)) for result in results]
    if sum(spans) > max(_MAX_GROWTH * sampler.room(shape), _ALWAYS_SMALL):
        return None
    if any(0 in result for result in results) and not sampler.allows("empty"):
        return None
    case = operator.form.draw_outputs(sampler, fixed, call, case, results)
    case = operator.canonical(case, results)
    repeats = dtype.itemsize <= {"position": 1, "special": 2}.get(data, 0)
    if repeats and sum(spec.info(dtype).allocation for spec in case.inputs) > _SHORT_PERIOD:
        case = case.changed(data="random")
    is_narrowed = domain.max_extent or domain.arguments or domain.input_counts
    return case if not is_narrowed or admits(operator, domain, case) else None


def _with_arguments(operator: Operator, sampler: Sampler, fixed: PartialCase, call: Call) -> Call:
    """The choices come first, since the other arguments may depend on them."""
    domain = sampler.domain
    arguments: dict[str, Any] = {}
    call = call._replace(arguments=arguments)
    for name in dict.fromkeys([*domain.choices, *operator.arguments]):
        kind = operator.arguments[name]
        if name in domain.arguments:
            arguments[name] = sampler.pick(domain.arguments[name])
            kind.resolved(arguments[name], call)
        else:
            is_fixed = name in fixed.arguments
            value = fixed.arguments[name] if is_fixed else kind.draw(sampler, fixed, call)
            arguments[name] = kind.fitted(value, call, domain.options)
    return call
