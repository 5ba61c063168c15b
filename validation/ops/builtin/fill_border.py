"""fill_border. Its one input is the valid region, and it works in place on the ring around that."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from msgspec.structs import replace

from padcheck import reference
from padcheck.reference import BorderSize, TensorInfo
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout
from padcheck.reference.validity.borders import BORDER_MODES, check_fill_border
from padcheck.validation.case.case import Case, Shape, TensorSpec
from padcheck.validation.case.features import Count, Measures
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.arguments.constant import Constant
from padcheck.validation.ops.arguments.numbers import Choice
from padcheck.validation.ops.builtin.borders import Pairs, border_zone, padded_read
from padcheck.validation.ops.operands.operand import InOut
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import GUARD_ALIGNMENT, Sampler

Sides = tuple[int, ...]


def _four(sides: int | Sides) -> Sides:
    numbers = (sides,) if isinstance(sides, int) else sides
    return numbers * (4 // len(numbers)) if len(numbers) in (1, 2) else numbers


def _around(shape: Shape, sides: Sides) -> Shape:
    if len(shape) < 2 or len(sides) != 4:
        return shape
    return (*shape[:-2], shape[-2] + sides[0] + sides[2], shape[-1] + sides[1] + sides[3])


def _border(call: Call) -> Sides:
    return _four(call.arguments["border"])


def _halo(call: Call) -> Sides:
    return _border(call) if call.arguments["halo"] is None else _four(call.arguments["halo"])


def _padding(call: Call) -> Pairs:
    top, right, bottom, left = _border(call)
    return [(0, 0)] * (call.rank - 2) + [(top, bottom), (left, right)]


@dataclass(frozen=True, kw_only=True)
class Border(Argument):
    FORM: ClassVar[Any] = int | Sides

    def canonical(self, value: int | Sides, call: Call) -> Sides:
        return _four(value)

    def resolved(self, value: int | Sides, call: Call) -> Sides:
        return _four(value)

    def measures(self, value: Sides, call: Call) -> Measures:
        top, right, bottom, left = _four(value)
        return {
            "top": Count(top),
            "right": Count(right),
            "bottom": bottom,
            "left": Count(left),
            "ring elements": math.prod(_around(call.shape, _four(value))) - math.prod(call.shape),
            "left minus right": left - right,
            "top minus bottom": top - bottom,
            "with a corner": bool((top or bottom) and (left or right)),
            "with equal sides": top == right == bottom == left,
            "with a wider halo": _halo(call) != _four(value),
        }

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Sides:
        *outer, height, width = call.shape
        if fixed.is_huge:
            return int(height > 1), 1, 0, 2
        if fixed.is_regular:
            return _four(
                tuple(sampler.pick((1, 1, 2, 3, 4, 8)) for _ in range(sampler.pick((1, 1, 2, 4))))
            )
        planes, room, most = math.prod(filter(None, outer)), sampler.room(call.shape), 1
        while most < 64 and planes * (height + 4 * most) * (width + 4 * most) <= room:
            most *= 2
        least = 1 if fixed.shows_constant or fixed.data else 0
        drawn = [
            sampler.extent(most) if sampler.one_in(3) else sampler.integer(least, min(most + 1, 3))
            for _ in range(4)
        ]
        return _four(tuple(drawn[: sampler.pick((4, 4, 4, 2, 1))]))

    def fitted(self, value: Sides, call: Call, options: Sequence[str]) -> Sides:
        """There is no edge to repeat on an axis of nothing."""
        if call.arguments["mode"] != "replicate":
            return value
        return tuple(side if n else 0 for side, n in zip(value, call.shape[-2:] * 2, strict=False))

    def touched(self, value: Sides, call: Call) -> Collection[int]:
        return [axis for axis, pair in enumerate(_padding(call)) if any(pair)]

    def confined(self, value: Sides, call: Call, axes: Sequence[int]) -> Sides:
        sides = zip(_four(value), (call.rank - 2, call.rank - 1) * 2, strict=True)
        return tuple(side if axis in axes else 0 for side, axis in sides)

    def broken(self, value: Sides, call: Call) -> Iterator[tuple[str, Any]]:
        yield "border_form", (1, 1, 1)
        yield "border_form", (1, -1, 1, 1)

    def mistakes(self, value: Sides, call: Call) -> Iterator[tuple[str, Any]]:
        top, right, bottom, left = value
        if call.arguments["halo"] is not None:
            yield "the whole halo is filled", call.arguments["halo"]
            yield "left and right are swapped", (top, left, bottom, right)

    def zone(self, value: Sides, call: Call, index: Sequence[int]) -> str:
        return border_zone(index, call.shape, _padding(call))


@dataclass(frozen=True, kw_only=True)
class Halo(Argument):
    """What is allocated around the valid region; by default the border."""

    FORM: ClassVar[Any] = int | Sides | None
    IS_PLACEMENT: ClassVar[bool] = True

    def canonical(self, value: int | Sides | None, call: Call) -> Sides | None:
        return None if _halo(call) == _border(call) else _halo(call)

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Sides | None:
        is_large = math.prod(_around(call.shape, (2,) * 4)) >= 1 << 17
        if fixed.whole_pages or is_large or not sampler.one_in(2):
            return None
        return tuple(side + sampler.pick((0, 1, 2, 3)) for side in _border(call))


class Ringed(InOut):
    """A case gives the valid region's shape, and strides and an offset that place the halo."""

    def allocated(self, shape: Shape, call: Call) -> Shape:
        return _around(shape, _halo(call))

    def taken(self, shape: Shape, call: Call) -> Shape:
        return _around(shape, _border(call))

    def info(self, spec: TensorSpec, call: Call) -> TensorInfo:
        info = replace(spec, element_offset=None).info(call.dtype, BorderSize(_halo(call)))
        if spec.element_offset is not None and len(info.strides) == info.rank:
            shift = spec.element_offset - info.footprint.offset
            info.offset += shift
            info.allocation += shift
        return info

    def box(self, info: TensorInfo, call: Call) -> Layout:
        return check_fill_border(info, _border(call), call.arguments["mode"], None).ringed

    def draw(
        self, sampler: Sampler, fixed: PartialCase, call: Call, spec: TensorSpec
    ) -> list[TensorSpec]:
        shape, (top, right, bottom, left) = call.shape, _border(call)
        if fixed.whole_pages and not sampler.domain.axis_names:
            row_bytes = (left + shape[-1] + right) * call.dtype.itemsize
            rows = GUARD_ALIGNMENT // math.gcd(row_bytes, GUARD_ALIGNMENT)
            shape = (*shape[:-2], -(top + bottom) % rows or rows, shape[-1])
        whole = replace(spec, shape=self.allocated(shape, call))
        return [replace(x, shape=shape) for x in super().draw(sampler, fixed, call, whole)]


def _invalid(resolved: ResolvedCase) -> Iterator[tuple[str, Case]]:
    plain = TensorSpec(resolved.call.shape, quantization=resolved.case.inputs[0].quantization)
    case = resolved.case.changed(inputs=(plain,)).with_arguments(halo=None)
    empty, overlapping = replace(plain, shape=(0, 4)), (0,) * resolved.call.rank
    yield "rank", case.changed(inputs=(replace(plain, shape=(4,)),))
    yield "output_overlap", case.changed(inputs=(replace(plain, element_strides=overlapping),))
    yield "size_limit", case.with_arguments(border=1 << 63)
    replicated = case.with_arguments(border=1, mode="replicate")
    yield "something_to_repeat", replicated.changed(inputs=(empty,))
    for side in range(4):
        border = tuple(1 + (each == side) for each in range(4))
        yield "ring_fits", case.with_arguments(border=border, halo=1)


def unequal_sides(sampler: Sampler) -> Iterator[PartialCase]:
    """Every mix of absent, thin and thicker sides, down to an interior of one element."""
    borders = itertools.product((0, 1, 3), repeat=4)
    for border, mode in itertools.product(borders, sampler.domain.modes):
        thin = sampler.pick(((1, 1), (1, 4), (5, 1)))
        for tail in thin, (sampler.integer(2, 4), sampler.integer(2, 9)):
            yield PartialCase(shape=sampler.ending_in(*tail), arguments={**mode, "border": border})


def thick_sides(sampler: Sampler) -> Iterator[PartialCase]:
    """One side around a vector's length, or past 8 and 16 bits."""
    amounts = 4, 7, 8, 9, 15, 16, 17, 32, 33, 65, 128, 257, 65537
    for side, amount, mode in itertools.product(range(4), amounts, sampler.domain.modes):
        border = [sampler.integer(0, 2 if amount < 999 else 0) for _ in range(4)]
        border[side] = amount
        shape = sampler.ending_in(2, 3) if amount < 999 else (1,) * (sampler.rank() - 1) + (2,)
        dtype = None if amount < 999 else sampler.narrowest_type()
        yield PartialCase(dtype, {**mode, "border": tuple(border)}, shape)


def _formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    mode, padding = resolved.arguments["mode"], _padding(resolved.call)
    if mode == "undefined":
        yield Read(0, index)
        return
    fold = "edge" if mode == "replicate" else "constant"
    for _, valid, where in padded_read(index, resolved.call.shape, padding, fold):
        yield Read(0, [i + before for i, (before, _) in zip(valid, padding, strict=True)], where)


FILL_BORDER = define(
    reference.fill_border,
    {
        "x": Ringed("*shape"),
        "border": Border(default=0),
        "halo": Halo(default=None),
        "mode": Choice(*BORDER_MODES, default="constant", rare="undefined"),
        "constant": Constant(mode="constant"),
    },
    ranks=tuple(range(2, 9)),
    shapes=lambda shapes, border, mode: shapes,
    returns_operand=True,
    formula=_formula,
    sweeps=(unequal_sides, thick_sides),
    invalid=_invalid,
    quick_cases=5900,
)
