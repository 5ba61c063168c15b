"""Calls on large tensors, and on small ones that lie far apart.

Kernels take other paths for large tensors: chunks, threads, staging, streaming stores. A fault
there needs the size and one more condition, so each large call is a small one that has grown, and
keeps its type, its layouts and often its arguments.
"""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from padcheck.validation.case.case import Case
from padcheck.validation.case.domain import Domain
from padcheck.validation.generate.covering import balanced
from padcheck.validation.generate.typical import typical_call
from padcheck.validation.generate.variations import like
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.inside import admitted
from padcheck.validation.ops.operands.values import Values
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import DENSE, PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler

_THRESHOLDS = 1024, 4096, 16384, 65536
# Powers of two, for the largest operand's bytes. Repeats make the cheaper ones more likely.
_LOG2_BYTES = 16, 17, 18, 18, 19, 19, 20, 20, 20, 20, 21, 21, 22, 22, 23, 24
_PITCHES = 4096, 4096, 8192, 16384, 1024, 2048, 65536
_MAX_BYTES = 24 << 20
# Indices, lengths and masks are dear to make and to check, so each counts as so many elements.
_WEIGHT_OF_A_VALUE = 16
_FAR_CASES = 6


class _Growth:
    """The extents of a case as they grow: its named dimensions, or else its first input's."""

    def __init__(self, resolved: ResolvedCase, sampler: Sampler) -> None:
        self._resolved, self._sampler = resolved, sampler
        self.names = list(resolved.named_extents)
        self.extents = [n or 1 for n in resolved.named_extents.values() or resolved.call.shape]
        self.free = [at for at in range(len(self.extents)) if len(self._allowed(at)) > 8]

    def _allowed(self, at: int) -> Sequence[int]:
        return self._sampler.extents_of(self.names[at] if self.names else "")

    def set(self, at: int, extent: int) -> None:
        allowed = self._allowed(at)
        self.extents[at] = allowed[
            min(bisect.bisect_left(allowed, max(extent, 1)), len(allowed) - 1)
        ]

    @property
    def elements(self) -> int:
        operator = self._resolved.operator
        if not operator.dimensions:
            return math.prod(self.extents)
        dims = self._resolved.dims | dict(zip(self.names, self.extents, strict=True))
        return max(
            math.prod(x.pattern.shape(dims, itertools.repeat(2)))
            * (_WEIGHT_OF_A_VALUE if isinstance(x, Values) else 1)
            for x in operator.operands
        )

    def grow(self, axes: Sequence[int], elements: int) -> None:
        """To just over so many elements, with extents that are round, or nearly, or neither."""
        sampler = self._sampler
        for left, at in zip(range(len(axes), 0, -1), axes, strict=True):
            for _ in range(1 if left > 1 else 3):  # a dimension may not be in the largest operand
                factor = max(elements / max(self.elements, 1), 1) ** (1 / left)
                extent = min(math.ceil(self.extents[at] * factor), elements)
                if extent > self.extents[at]:
                    extent += -extent % sampler.pick((1, 16, 64, 64)) if extent > 32 else 0
                    self.set(at, extent + sampler.pick((0, 0, 0, 1, 3, 7)) * (extent > 32))


def _grown(resolved: ResolvedCase, sampler: Sampler) -> PartialCase:
    fixed, growth, size = like(resolved), _Growth(resolved, sampler), resolved.dtype.itemsize
    elements = (1 << sampler.pick(_LOG2_BYTES)) * sampler.integer(100, 140) // 100 // size
    axes, style = growth.free, sampler.below(8)
    if axes and style < 2:  # one long axis, at a threshold before or after the operator's work
        at = sampler.pick((axes[-1], sampler.pick(axes)))
        for other in axes:
            growth.set(other, min(max(growth.extents[other], 2), 3 if len(axes) > 2 else 9))
        growth.set(at, sampler.pick(_THRESHOLDS) + sampler.pick((0, 1, 1, -1, -2, 5, 17, 100)))
    elif len(axes) > 1 and style == 2:  # many rows that fall into the same cache sets
        pitch = sampler.pick(_PITCHES) // size
        growth.set(
            axes[-1], pitch if fixed.layouts == DENSE else growth.extents[axes[-1]] + pitch // 2
        )
        growth.grow(axes[-2:-1], max(elements, 64 * pitch))
        fixed = fixed._replace(pitch=pitch)
    else:
        some = (
            axes[-2:],
            axes[-2:],
            axes[-3:],
            sampler.shuffled(axes)[:2],
            sampler.shuffled(axes)[:1],
        )
        growth.grow(sampler.shuffled(sampler.pick(some)), elements)
    most = min(sampler.domain.max_bytes or _MAX_BYTES, _MAX_BYTES)
    for at in sorted(axes, key=growth.extents.__getitem__):
        if growth.elements * size > most:
            growth.set(at, growth.extents[at] * most // (growth.elements * size))
    kept = {*sampler.domain.choices, resolved.operator.constant_name}
    keeps_all = sampler.one_in(2) and not fixed.dims
    return fixed._replace(
        shape=fixed.shape if resolved.operator.dimensions else tuple(growth.extents),
        dims=dict(zip(growth.names, growth.extents, strict=False)),
        arguments={name: x for name, x in fixed.arguments.items() if keeps_all or name in kept},
        extents=None,
        is_regular=sampler.one_in(3),
    )


def may_be_large(operator: Operator, domain: Domain) -> bool:
    axes = max(len(operator.dimensions), *domain.ranks)
    widest = max(dtype.itemsize for dtype in domain.dtypes)
    most = min(domain.max_bytes or math.inf, widest * (domain.max_extent or math.inf) ** axes)
    return bool(most > 1 << _LOG2_BYTES[0])


def large(operator: Operator, sampler: Sampler) -> PartialCase:
    small = balanced(sampler) if sampler.one_in(2) else typical_call(operator, sampler)
    if sampler.one_in(3):
        small = small._replace(layouts=DENSE, offsets=None)
    shape = tuple(min(n or 1, sampler.pick((3, 5, 40))) for n in small.shape or ())
    resolved = draw(operator, sampler, small._replace(shape=shape))
    return _grown(resolved, sampler) if resolved else small


def _spread_out(resolved: ResolvedCase, at: int, reach: int) -> Case | None:
    """The case with one tensor's outermost stride so wide that its last row lies past `reach`."""
    operator, case, (operand, spec) = resolved.operator, resolved.case, resolved.stored[at]
    shape, strides, _ = resolved.tensors[at].info.footprint
    axis = next((axis for axis, extent in enumerate(shape) if extent > 1), None)
    if axis is None or isinstance(operand, Values) or min(strides) < 0:
        return None
    stride = -(-reach // (shape[axis] - 1)) + 64
    wide = (*[stride * shape[axis]] * axis, stride, *strides[axis + 1 :])
    alike = next((x for x in resolved.domain.same_strides if operand.name in x), ())
    specs = [
        replace(other, element_strides=wide) if n == at or each.name in alike else other
        for n, (each, other) in enumerate(resolved.stored)
    ]
    return operator.canonical(operator.storing(case, specs)) if spec.buffer is None else None


def far_cases(operator: Operator, sampler: Sampler) -> Iterator[ResolvedCase | None]:
    """Few elements, at offsets that do not fit 31 or 32 bits."""
    dtype = sampler.narrowest_type()
    for turn in range(_FAR_CASES if sampler.domain.strided else 0):
        shape = sampler.ending_in(sampler.integer(2, 3), sampler.pick((5, 16, 19)))
        dims = {name: sampler.integer(2, 3) for name in operator.dimensions}
        fixed = PartialCase(
            dtype, shape=shape, dims=dims, layouts=("rows", "rows"), data="position"
        )
        if resolved := draw(operator, sampler, fixed):
            names = [operand.name for operand, _ in resolved.stored[: len(resolved.tensors)]]
            places = [at for at, name in enumerate(names) if sampler.domain.strides_of(name)] or [0]
            at = places[-1] if turn % 2 else sampler.pick(places[:-1] or places)
            # In elements where 8 GiB hold that, and otherwise in bytes.
            reach = min(
                1 << 31 + (turn in (2, 3)), (1 << 33) // resolved.tensors[at].dtype.itemsize
            )
            case = _spread_out(resolved, at, reach)
            yield admitted(operator, sampler.domain, case) if case else None
