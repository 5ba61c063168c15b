"""Whether a case is inside a target's domain."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from padcheck.reference.layout import dense_strides
from padcheck.reference.rules import InvalidArgument
from padcheck.validation.case.case import Case, Shape
from padcheck.validation.case.domain import STRIDE_LEVELS, Domain, stride_level
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.operands.values import Values
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.resolved import ResolvedCase


def admitted(operator: Operator, domain: Domain, case: Case) -> ResolvedCase | None:
    """The canonical case resolved, if it is valid and inside the domain."""
    resolved = ResolvedCase(operator, case, domain)
    if case.op != domain.op:
        return None
    if case.expect == "reject" and not resolved.has_bad_index:
        return resolved if domain.invalid else None
    with contextlib.suppress(InvalidArgument):
        return None if objection(resolved) else resolved
    return None


def objection(resolved: ResolvedCase) -> str | None:
    """What the target would have to declare to be given this case, or None."""
    domain, rank = resolved.domain, resolved.call.rank
    if rank not in domain.ranks:  # its tensors may not even be packed
        return f"rank {rank}"
    resolved.checked()
    return next(itertools.chain(_of_call(domain, resolved), _of_tensors(domain, resolved)), None)


def _of_call(domain: Domain, resolved: ResolvedCase) -> Iterator[str]:
    call, case, kinds = resolved.call, resolved.case, resolved.operator.arguments
    if call.dtype not in domain.dtypes:
        yield f"type {call.dtype}"
    given = {**call.arguments, **case.variant}
    for name, values in (domain.choices | domain.variants).items():
        if given.get(name, values[0]) not in values:
            yield f"{name} {given[name]}"
    for name, values in domain.arguments.items():
        if not is_among(kinds[name], resolved.arguments[name], values, call):
            yield f"{name} {call.arguments[name]}"
    if domain.input_counts and len(case.inputs) not in domain.input_counts:
        yield f"{len(case.inputs)} inputs"
    for name, kind in kinds.items():
        yield from (f"{x}=True" for x in kind.needs(call.arguments[name], call) - {*domain.options})
        for axis in () if domain.acts_on is None else kind.touched(call.arguments[name], call):
            if axis not in domain.axes(call.rank):
                yield f"{name} on axis {axis}"
    extents = list(case.dimensions.items())
    for operand, spec in resolved.stored if domain.axis_names else ():
        if operand is resolved.operator.lead:
            extents += zip(domain.axis_names, spec.shape or (), strict=True)
    yield from (f"{name} {n}" for name, n in extents if n not in domain.dims.get(name, [n]))


def _of_tensors(domain: Domain, resolved: ResolvedCase) -> Iterator[str]:
    needed, strides = {"requantize"} if resolved.requantizes else set(), dict[object, Shape]()
    for tensor in resolved.tensors:
        name = tensor.operand.name
        if isinstance(tensor.operand, Values) and tensor.values is not None:
            needed |= set() if resolved.has_bad_index else tensor.operand.needs(tensor.values)
        if not tensor.given.size:
            needed.add("empty")
        if domain.max_extent and max(tensor.shape, default=0) > domain.max_extent:
            yield f"extents over {domain.max_extent:,}"
        if tensor.info.allocation * tensor.dtype.itemsize > (domain.max_bytes or math.inf):
            yield f"operands of over {domain.max_bytes:,} bytes"
        if (packed := domain.packed.get(name)) and packed.image:
            height, width, _ = packed.stored_shape(tensor.shape)
            if width > domain.max_image[0] or height > domain.max_image[1]:
                yield f"images of {width:,} by {height:,} pixels"
        view = tensor.box if tensor.role is Role.OUTPUT else tensor.info.footprint
        if tensor.role is Role.OUTPUT and not domain.writes_output:
            continue
        if (level := stride_level(view)) > STRIDE_LEVELS.index(domain.strides_of(name)):
            yield f"strided={STRIDE_LEVELS[level]!r}" + f" for {name}" * bool(
                domain.strided_by_name
            )
        count = domain.dense_axes.get(name, 0)
        if count and view.strides[-count:] != dense_strides(view.shape[-count:]):
            yield f"gaps in the last {count} axes of {name}"
        for names in domain.same_strides:
            if name in names and strides.setdefault(names, view.strides) != view.strides:
                yield f"different strides for {' and '.join(names)}"
    yield from (f"{option}=True" for option in sorted(needed.difference(domain.options)))


def is_among(kind: Argument, resolved: Any, values: tuple[Any, ...], call: Call) -> bool:
    for value in values:
        with contextlib.suppress(InvalidArgument):
            other = kind.resolved(value, call)
            is_element = isinstance(other, np.generic)
            if other.tobytes() == resolved.tobytes() if is_element else other == resolved:
                return True
    return False
