"""The measures that plans cover: of a case's operands, and from the kinds of its arguments."""

import math
from collections.abc import Sequence

from padcheck.reference.dtypes import DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.features import Count, Extent, Measures, Size
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.resolved import Operand, ResolvedCase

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


def _placement(side: str, operands: Sequence[Operand]) -> Measures:
    views, size = [operand.box for operand in operands[:16]], operands[0].info.dtype.itemsize
    start = math.gcd(*(view.offset * size for view in views))
    return {
        f"{side} layout": max(map(layout_class, views), key=_LAYOUTS.index),
        f"{side} start": "at 0" if not start else "unaligned" if start % 16 else "on 16 bytes",
    }


def measures(operator: Operator, resolved: ResolvedCase) -> Measures:
    call, dtype, sources = resolved.call, resolved.dtype, resolved.sources
    height, width = (1, *call.shape)[-2:]
    found: Measures = {
        "element size": str(dtype.itemsize),
        "type class": _type_class(dtype),
        "rank class": str(min(call.rank, 6)),
        "width": Extent(width),
        "height": Extent(height),
        "elements": Size(math.prod(call.shape)),
        "empty": not all(operand.given.size for operand in (*resolved.inputs, *resolved.outputs)),
        "data": resolved.case.data,
        **_placement("source", sources),
        **_placement("output", resolved.outputs),
    }
    if operator.form.sources != 1:
        found["inputs"] = Count(len(sources))
        found["in one buffer"] = len({x.block for x in sources}) < len(sources)
    if len(resolved.read) > len(sources):
        found |= _placement("index", resolved.inputs[1:])
    found |= operator.form.measures(resolved)
    for name, kind in operator.arguments.items():
        found |= kind.measures(call.arguments[name], call)
    return found
