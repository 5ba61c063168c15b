"""Whether a case is inside a target's domain."""

import contextlib
from typing import Any

import numpy as np

from padcheck.reference.rules import InvalidArgument
from padcheck.validation.case.case import Case
from padcheck.validation.case.domain import FREEDOMS, Domain, freedom_needed
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.resolved import ResolvedCase, Role


def admits(operator: Operator, domain: Domain, case: Case) -> bool:
    """For a canonical case, which may be invalid."""
    if case.op != domain.op or case.expect == "reject":
        return case.op == domain.op and domain.invalid
    try:
        return objection(operator, domain, operator.resolve(case)) is None
    except InvalidArgument:
        return False


def objection(operator: Operator, domain: Domain, resolved: ResolvedCase) -> str | None:
    """What the target would have to declare to be given this resolved, or None."""
    call, operands = resolved.call, [*resolved.inputs, *resolved.outputs]
    if call.dtype not in domain.dtypes:
        return f"type {call.dtype}"
    for name, values in domain.choices.items():
        if call.arguments[name] not in values:
            return f"{name} {call.arguments[name]}"
    if call.rank not in domain.ranks:
        return f"rank {call.rank}"
    for name, values in domain.arguments.items():
        if not is_among(operator.arguments[name], resolved.arguments[name], values, call):
            return f"{name} {call.arguments[name]}"
    if domain.input_counts and len(resolved.case.inputs) not in domain.input_counts:
        return f"{len(resolved.case.inputs)} inputs"
    if domain.max_extent and any(n > domain.max_extent for x in operands for n in x.box.shape):
        return f"extents over {domain.max_extent:,}"
    needed = operator.form.needs(resolved.inputs, resolved.outputs)
    for name, kind in operator.arguments.items():
        needed |= kind.needs(call.arguments[name], call)
    if not all(operand.given.size for operand in operands):
        needed.add("empty")
    if missing := sorted(needed.difference(domain.options)):
        return f"{missing[0]}=True"
    if domain.strided is not True:
        views = [operand.info.footprint for operand in resolved.read]
        if domain.writes_output:
            views += [output.box for output in resolved.outputs if output.role is Role.OUTPUT]
        if (freedom := max(map(freedom_needed, views))) > FREEDOMS.index(domain.strided):
            return f"strided={FREEDOMS[freedom]!r}"
    return None


def is_among(kind: Argument, resolved: Any, values: tuple[Any, ...], call: Call) -> bool:
    for value in values:
        with contextlib.suppress(InvalidArgument):
            other = kind.resolved(value, call)
            is_element = isinstance(other, np.generic)
            if other.tobytes() == resolved.tobytes() if is_element else other == resolved:
                return True
    return False
