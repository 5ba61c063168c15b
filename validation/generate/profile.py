"""All that a trigger can say of a case. Of two measures that tell the same, the first is used."""

import math
from collections.abc import Iterator, Sequence

from padcheck.reference.layout import Layout
from padcheck.validation.case.conditions import Profile
from padcheck.validation.case.features import Measures
from padcheck.validation.generate.contents import Contents
from padcheck.validation.generate.measures import layout_class, measures, named, sides
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.resolved import Placed, ResolvedCase

# Of very many inputs or outputs, only so many at each end are members.
_FIRST_PARTS, _LAST_PARTS = 20, 4


def _extents(shape: Sequence[int], itemsize: int) -> Measures:
    *outer, height, width = (1, 1, *shape)
    found: Measures = {
        "rank": len(shape),
        "width": width,
        "height": height,
        "elements": math.prod(shape),
        "first extent": (*shape, 1)[0],
        "planes": math.prod(outer),
        "rows": math.prod(outer) * height,
        "row bytes": width * itemsize,
        "plane elements": height * width,
        "bytes": math.prod(shape) * itemsize,
        "shorter side": min(height, width),
    }
    if len(shape) > 2:
        found["second extent"], found["third extent from the end"] = shape[1], shape[-3]
    return found


def _memory_order(view: Layout) -> str:
    axes = [axis for axis, extent in enumerate(view.shape) if extent > 1]
    by_stride = sorted(axes, key=lambda axis: -abs(view.strides[axis]))
    if by_stride == axes:
        return "row-major"
    if by_stride == axes[::-1]:
        return "column-major"
    return "channels-last" if by_stride[:-1] == sorted(by_stride[:-1]) else "other"


def _has_gaps(view: Layout) -> bool:
    low, high = view.reach
    return high - low > view.size


def _placement(operands: Sequence[Placed]) -> Measures:
    """Several operands count as their worst."""
    views, size = [operand.box for operand in operands], operands[0].info.dtype.itemsize
    offset = math.gcd(*(view.offset for view in views))
    strides = [s for x in views for s, n in zip(x.strides, x.shape, strict=True) if n > 1]
    with_rows = [view for view in views if view.shape[-2:-1] > (1,) and len(view.shape) > 1]
    least = min(stride for view in views for stride in (*view.strides, 1))
    pitch = max((abs(view.strides[-2]) for view in with_rows), default=0)
    return {
        "with gaps": any(map(_has_gaps, views)),
        "order": _memory_order(views[0]),
        "offset": offset,
        "offset in bytes": offset * size,
        "pitch": pitch,
        "pitch in bytes": pitch * size,
        "gap after a row": max((x.strides[-2] - x.shape[-1] for x in with_rows), default=0),
        "last stride": max(((1, *view.strides)[-1] for view in views), key=lambda s: abs(s - 1)),
        "largest stride": max(map(abs, strides), default=0),
        "with a negative stride": least < 0,
        "with all strides positive": least > 0,
        "end": max(view.reach[1] for view in views),
    }


def _axes(resolved: ResolvedCase) -> Iterator[Measures]:
    call = resolved.call
    source = next(x for x in resolved.read if x.operand is resolved.operator.lead)
    for axis, extent in enumerate(call.shape):
        found: Measures = {"number": axis, "from the end": call.rank - 1 - axis, "extent": extent}
        if names := resolved.domain.axis_names:
            found = {"name": names[axis]} | found
        for name, kind in resolved.operator.arguments.items():
            found |= kind.along(call.arguments[name], call, axis)
        if not source.packed:
            found["source stride"] = source.box.strides[axis]
        for output in resolved.outputs[:1]:
            if len(output.shape) == call.rank:
                found["output extent"] = output.shape[axis]
                found |= {} if output.packed else {"output stride": output.box.strides[axis]}
        yield found


def _parts(
    resolved: ResolvedCase, parts: Sequence[Placed], contents: Contents
) -> Iterator[Measures]:
    kinds = resolved.operator.arguments.items()
    axes = [resolved.arguments[n] for n, kind in kinds if isinstance(kind, Axis) and not kind.extra]
    start, first, left = 0, parts[0].box, sum(part.box.size for part in parts)
    for number, part in enumerate(parts):
        view, size = part.box, part.info.dtype.itemsize
        extent = math.prod(math.prod(part.shape[axis : axis + 1]) for axis in axes)
        left -= view.size
        if number < _FIRST_PARTS or number >= len(parts) - _LAST_PARTS:
            found: Measures = {"number": number, "empty": not view.size}
            if axes:
                step = math.prod(part.shape[axes[0] + 1 :]) * size
                found |= {"extent": extent, "start": start, "extent in bytes": extent * size}
                found |= {"bytes from the axis on": extent * step, "start in bytes": start * step}
            yield found | {
                "last": number == len(parts) - 1,
                "elements": view.size,
                "layout": layout_class(view),
                "order": _memory_order(view),
                "offset in bytes": view.offset * size,
                "shaped like the first": view.shape == first.shape,
                "strided like the first": view.strides == first.strides,
                "elements after it": left,
                **(contents.requantization(number) if part.role is Role.SOURCE else {}),
            }
        start += extent


def outline(resolved: ResolvedCase) -> Measures:
    """The measures of the whole case that need no data."""
    operator, call, dtype, planned = (
        resolved.operator,
        resolved.call,
        resolved.dtype,
        measures(resolved),
    )
    del planned["rank class"]
    leading = *resolved.named_extents, *operator.whole.choices, "element size", "type class"
    whole: Measures = {name: planned[name] for name in leading}
    whole |= {
        "type": dtype.value,
        "rank": call.rank,
        "with output": not resolved.is_empty,
        **planned,
    }
    if not operator.dimensions:
        whole |= _extents(call.shape, dtype.itemsize) | planned
        whole["square"] = whole["height"] == whole["width"]
        whole["with equal extents"] = len(set(call.shape)) == 1
    for output in () if operator.dimensions else resolved.outputs[:1]:
        if len(names := resolved.domain.axis_names) == len(output.shape):
            whole |= named("output ", dict(zip(names, output.shape, strict=True)))
        whole |= named("output ", _extents(output.shape, dtype.itemsize))
        whole["output elements"] = sum(math.prod(each.shape) for each in resolved.outputs)
        if isinstance(axis := resolved.arguments.get("axis"), int):
            whole["output bytes from axis on"] = math.prod(output.shape[axis:]) * dtype.itemsize
        whole["keeping the shape"] = output.shape == call.shape
        is_alike = resolved.read[0].box.strides == output.box.strides
        whole["with the same strides on both sides"] = is_alike
    for side, tensors in sides(resolved).items():
        if (packed := tensors[0].packed) and packed.image:  # which a launch's size follows
            whole[f"{side} image height"], whole[f"{side} image width"], _ = tensors[0].box.shape
        if operator.dimensions:
            whole[f"{side} bytes"] = tensors[0].box.size * tensors[0].dtype.itemsize
        if resolved.domain.strides_of(side) if operator.dimensions else not packed:
            whole |= named(f"{side} ", _placement(tensors[:_FIRST_PARTS]))
    whole["source allocation in bytes"] = resolved.blocks[0].nbytes
    if resolved.constant is not None:  # as a fill by bytes needs
        different = set(resolved.constant.to_bytes(dtype.itemsize))
        whole["with a constant of equal bytes"] = len(different) == 1
    if quantization := resolved.case.inputs[0].quantization:
        whole["zero point"] = quantization.zero_point
    return whole


def profile(resolved: ResolvedCase, most: int = 1 << 22) -> Profile:
    """A case of more than `most` elements has no measures of its data. One of a user's operator
    has those of its results only once the model has run."""
    contents = Contents(resolved, most)
    whole = outline(resolved) | contents.measures()
    members = [named("some axis: ", each) for each in _axes(resolved)]
    for name, parts, are_several in (
        ("some input: ", resolved.inputs, "inputs" in whole and not resolved.operator.dimensions),
        ("some output: ", resolved.outputs, resolved.gives_list),
    ):
        if are_several:
            members += [named(name, each) for each in _parts(resolved, parts, contents)]
    return Profile(whole, members or [{}])
