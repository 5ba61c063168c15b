"""The measures that plans cover: of a case's operands, and from the kinds of its arguments."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence

from padcheck.reference.dtypes import DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.case import DERIVED
from padcheck.validation.case.features import Count, Extent, Measures, Size, part_measures
from padcheck.validation.ops.operands.operand import RESULT, Role
from padcheck.validation.ops.operands.values import Values
from padcheck.validation.ops.resolved import Placed, ResolvedCase

# From the tamest to the wildest. Several operands count as their wildest.
_LAYOUTS = ("dense", "pitched", "gapped", "permuted", "overlapping", "reversed")


def _type_class(dtype: DataType) -> str:
    if dtype.is_quantized or dtype.is_float:
        return "quantized" if dtype.is_quantized else "float"
    return {"b": "bool", "c": "complex", "i": "signed", "u": "unsigned"}[dtype.storage.kind]


def layout_class(view: Layout) -> str:
    axes = [(stride, n) for stride, n in zip(view.strides, view.shape, strict=True) if n > 1]
    if not axes or 0 in view.shape:
        return "dense"
    if min(axes)[0] < 0:
        return "reversed"
    span, has_gaps = 1, False
    for stride, extent in sorted(axes):
        if stride < span:
            return "overlapping"
        has_gaps |= stride > span
        span = stride * extent
    if axes != sorted(axes, reverse=True):
        return "permuted"
    if view.strides[-1] > 1 and view.shape[-1] > 1:
        return "gapped"
    return "pitched" if has_gaps else "dense"


def _placement(side: str, tensors: Sequence[Placed]) -> Measures:
    views, size = [tensor.box for tensor in tensors[:16]], tensors[0].dtype.itemsize
    start = math.gcd(*(view.offset * size for view in views))
    return {
        f"{side} layout": max(map(layout_class, views), key=_LAYOUTS.index),
        f"{side} start": "at 0" if not start else "unaligned" if start % 16 else "on 16 bytes",
    }


def named(prefix: str, found: Measures) -> Measures:
    return {prefix + name: value for name, value in found.items()}


def sides(resolved: ResolvedCase) -> dict[str, Sequence[Placed]]:
    """The tensors whose layouts count together, under the word that measures use for them."""
    if resolved.operator.dimensions:
        return {tensor.name: [tensor] for tensor in resolved.tensors}
    indices = [tensor for tensor in resolved.inputs if tensor.role is Role.INDEX]
    groups = {"source": resolved.sources, "output": resolved.outputs, "index": indices}
    return {side: tensors for side, tensors in groups.items() if tensors}


def _of_operands(resolved: ResolvedCase) -> Iterator[Measures]:
    operator, sources = resolved.operator, resolved.sources
    yield from itertools.starmap(_placement, sides(resolved).items())
    if not resolved.has_results:
        spec = next((spec for operand, spec in resolved.stored if operand is RESULT), DERIVED)
        yield {"with a strided result": spec != DERIVED}
    if operator.takes_list or sum(x.ROLE is Role.SOURCE for x in operator.operands) > 1:
        is_shared = len({tensor.block for tensor in sources}) < len(sources)
        yield {"inputs": Count(len(sources)), "in one buffer": is_shared}
    if operator.takes_list and (loose := operator.lead.pattern.loose)(
        sources[0].shape, arguments := resolved.call.arguments
    ):
        yield part_measures([loose(source.shape, arguments)[0] for source in sources])
    if "requantize" in operator.whole.options:
        yield {"requantized": resolved.requantizes}
    for tensor in resolved.read:
        operand = tensor.operand
        if isinstance(operand, Values) and tensor.values is not None:
            found = operand.measures(tensor.values, operand.bounds_for(resolved.dims))
            yield found if operator.formula else named(f"{operand.name} ", found)
        elif operand.dtypes:
            yield {f"{operand.name} type": tensor.dtype.value}
        if any(term.may_broadcast for term in operand.pattern.terms):
            loose_extents = operand.pattern.loose(tensor.shape, resolved.call.arguments)
            yield {f"{operand.name} broadcast": 1 in loose_extents}


def measures(resolved: ResolvedCase) -> Measures:
    operator, call, dtype = resolved.operator, resolved.call, resolved.dtype
    found: Measures = {name: Extent(n) for name, n in resolved.named_extents.items()}
    for name, value in resolved.case.variant.items():
        found[name] = value if isinstance(value, str) else json.dumps(value)
    height, width = (1, 1, *call.shape)[-2:]
    usual: Measures = {
        "element size": str(dtype.itemsize),
        "type class": _type_class(dtype),
        "rank class": str(min(call.rank, 6)),
        **({} if operator.dimensions else {"width": Extent(width), "height": Extent(height)}),
        "elements": Size(math.prod(call.shape)),
        "empty": not all(tensor.given.size for tensor in resolved.tensors),
        "data": resolved.case.data,
    }
    for more in _of_operands(resolved):
        usual |= more
    for name, kind in operator.arguments.items():
        usual |= kind.measures(call.arguments[name], call)
    return found | usual | found  # the user's own names come first, and prevail
