"""pad: its padding as a kind of argument, and its sweeps."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.borders import PAD_MODES, PADDING_FORM, pad_shapes
from padcheck.validation.case.case import Shape
from padcheck.validation.case.features import Count, Measures
from padcheck.validation.ops.arguments.argument import (
    Call,
    EachAxis,
    touched_axes,
)
from padcheck.validation.ops.arguments.constant import Constant
from padcheck.validation.ops.arguments.numbers import Choice
from padcheck.validation.ops.builtin.borders import Pairs, border_zone, padded_read
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import PartialCase, on_axis
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler

Pair = tuple[int, int]
_STEPS = (1, "late"), (-1, "early")


def _one_fold(kept: int, mode: str) -> float:
    return {"reflect": kept - 1, "symmetric": kept, "wrap": kept}.get(mode, math.inf)


def _kept(extent: int, pair: Pair) -> int:
    return extent + min(pair[0], 0) + min(pair[1], 0)


@dataclass(frozen=True, kw_only=True)
class Padding(EachAxis):
    FORM: ClassVar[Any] = tuple[Pair, ...]
    OPTIONS: ClassVar[tuple[str, ...]] = ("wide", "cropping")

    @property
    def idle(self) -> Pair:
        return 0, 0

    def canonical(self, value: Pairs, call: Call) -> Pairs:
        return value or ((0, 0),) * call.rank

    def needs(self, value: Pairs, call: Call) -> set[str]:
        needed = set()
        for extent, pair in zip(call.shape, value, strict=True):
            if min(pair) < 0:
                needed.add("cropping")
            if max(pair) > max(_one_fold(_kept(extent, pair), call.arguments["mode"]), 0):
                needed.add("wide")
        return needed

    def measures(self, value: Pairs, call: Call) -> Measures:
        (top, bottom), (left, right) = [(0, 0), *value][-2:]
        needed = self.needs(value, call)
        axes = [axis for axis, pair in enumerate(value) if any(pair)]
        folded = [n for n, pair in zip(call.shape, value, strict=True) if max(pair) > 0]
        return touched_axes("padding", call, axes) | {
            "left": Count(left),
            "right": Count(right),
            "top": top,
            "bottom": bottom,
            "left plus width": left + call.shape[-1],
            "left minus right": left - right,
            "top minus bottom": top - bottom,
            "greatest amount": max(map(max, value)),
            "least padded extent": min(folded, default=0),
            "padded alike on both sides": all(before == after for before, after in value),
            "wide": "wide" in needed,
            "cropped": "cropping" in needed,
        }

    def along(self, value: Pairs, call: Call, axis: int) -> Measures:
        pair, kept = value[axis], _kept(call.shape[axis], value[axis])
        return {
            "padded": max(pair) > 0,
            "cropped": min(pair) < 0,
            "wide": max(pair) > max(_one_fold(kept, call.arguments["mode"]), 0),
            "before": pair[0],
            "after": pair[1],
            "amount": max(pair),
            "extent after cropping": kept,
        }

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Pairs:
        shape, size, room = call.shape, call.size, sampler.room(call.shape)
        if fixed.is_huge:
            return [(0, 0) if n == 1 or (n > 64 > shape[-1]) else (2, 1) for n in shape]
        axes = list(sampler.free_axes(fixed, call.rank))
        if fixed.is_regular:
            return _regular(sampler, axes, call)
        style = sampler.below(4)
        if style == 0:
            axes = axes[-2:]
        elif style == 1:
            axes = [axis for axis in axes if sampler.one_in(2)]
        may_crop = sampler.allows("cropping") and not fixed.is_aimed and size < 1 << 14
        padding = [(0, 0)] * call.rank
        for axis in sampler.shuffled(axes):
            extent = shape[axis] or 1
            most = max((room * extent // size - extent) // 2, 2 if extent > 64 else 0)
            before = _amount(sampler, shape[axis], most, may_crop)
            after = before if sampler.one_in(5) else _amount(sampler, shape[axis], most, may_crop)
            padding[axis] = before, after
            size = size // extent * max(extent + before + after, extent)
        if fixed.shows_constant:
            padding[sampler.free_axes(fixed, call.rank)[-1]] = (
                sampler.integer(1, 2),
                sampler.pick((1, 3, 18)),
            )
        return padding

    def fitted(self, value: Pairs, call: Call, options: Sequence[str]) -> Pairs:
        axes = zip(call.shape, value, strict=False)
        return tuple(_nearest_allowed(*axis, call.arguments["mode"], options) for axis in axes)

    def broken(self, value: Pairs, call: Call) -> Iterator[tuple[str, Any]]:
        width, others = call.shape[-1], ((0, 0),) * (call.rank - 1)
        yield "padding_form", (*value, (1, 1))
        yield "crop_fits", (*others, (-width, -1))
        if call.arguments["mode"] != "constant":
            yield "something_to_repeat", (*others, (-width, 1))
            yield "something_to_repeat", (*others, (2, -width - 1))
        for amount in 1 << 40, (1 << 63) - 1, 1 << 63, (1 << 64) - width:
            yield "size_limit", (*others, (amount, amount))

    def mistakes(self, value: Pairs, call: Call) -> Iterator[tuple[str, Any]]:
        yield "before and after are swapped", tuple((after, before) for before, after in value)
        for axis, (step, word) in itertools.product(range(-call.rank, 0), _STEPS):
            padding = list(value)
            padding[axis] = padding[axis][0] + step, padding[axis][1] - step
            yield f"the source is placed one {word} on axis {axis} (a shift by one)", tuple(padding)

    def zone(self, value: Pairs, call: Call, index: Sequence[int]) -> str:
        return border_zone(index, call.shape, value)


def _regular(sampler: Sampler, free: Sequence[int], call: Call) -> Pairs:
    """The plane of an image, channels first or last, or its rows alone."""
    usual = (1, 2, 3, 4, 8, 16) if call.size < 1 << 13 else (1, 2, 3, 4)
    planes = free[-3:-1] if call.shape[-1] <= 4 else free[-2:]
    axes = sampler.pick((planes, planes, planes, free[-1:], free[-2:], free[-3:-1])) or free
    one, other = sampler.pick(usual), sampler.pick(usual)
    pairs = (one, one), (one, one), (one, other), (other, one), (0, one), (one, 0)
    pair = sampler.pick(pairs)
    is_uniform = sampler.one_in(2)
    return [
        (0, 0) if axis not in axes else pair if is_uniform else sampler.pick(pairs)
        for axis in range(call.rank)
    ]


def _nearest_allowed(extent: int, pair: Pair, mode: str, options: Sequence[str]) -> Pair:
    """The nearest amounts that are valid, and that the target has declared."""
    before, after = pair
    least_left = 0 if "empty" in options else 1
    kept = _kept(extent, pair)
    if (
        "cropping" not in options
        or extent + before + after < least_left
        or (mode != "constant" and kept <= 0 < max(pair))
    ):
        before, after, kept = max(before, 0), max(after, 0), extent
    most = math.inf if "wide" in options else _one_fold(kept, mode)
    if mode != "constant" and kept <= 0:
        most = 0
    return int(min(before, most)), int(min(after, most))


def _amount(sampler: Sampler, extent: int, most: int, may_crop: bool) -> int:
    style = sampler.below(10)
    if style < 5:
        return sampler.integer(0, min(most, 4))
    if style < 7:
        return min(max(extent * sampler.pick((1, 1, 2, 3)) + sampler.pick((-1, 0, 1, -2)), 0), most)
    if style == 9 and may_crop:
        return -sampler.integer(1, extent + 1)
    return sampler.extent(most) if most else 0


def _on_one_axis(shape: Shape, axis: int, pair: Pair, **mode: str) -> PartialCase:
    padding = [(0, 0)] * len(shape)
    padding[axis] = pair
    return PartialCase(shape=shape, arguments={**mode, "padding": padding})


def folds(sampler: Sampler) -> Iterator[PartialCase]:
    for mode, n in itertools.product(sampler.domain.modes, (1, 2, 3, 4, 5, 8, 17)):
        for amount in sorted(
            {n - 1, n, n + 1, 2 * n - 2, 2 * n - 1, 2 * n, 2 * n + 1, 3 * n + 1, 7 * n}
        ):
            for pair in (amount, 0), (0, amount), (amount, n // 2 + 1):
                yield _on_one_axis(*sampler.with_extent(n), pair, **mode)


def subsets_of_axes(sampler: Sampler) -> Iterator[PartialCase]:
    for rank in sampler.domain.ranks:
        pairs = ((1, 2), (2, 1), (1, 1), (0, 1), (1, 0))[0 if rank < 6 else 3 :]
        for padded in itertools.product((False, True), repeat=rank):
            for mode in sampler.domain.modes if rank < 6 else [{}]:
                padding = [sampler.pick(pairs) if is_padded else (0, 0) for is_padded in padded]
                shape = sampler.distinct_extents(rank)
                yield PartialCase(shape=shape, arguments={**mode, "padding": padding})


def widths_by_amounts(sampler: Sampler) -> Iterator[PartialCase]:
    """Tails in the amounts and in the output, and unaligned parts with an aligned sum."""
    amounts = (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65)
    for width, amount in itertools.product((*range(1, 19), 31, 32, 33, 64, 70), amounts):
        aligned = -(width + amount) % sampler.pick((4, 16, 64))
        pair = amount, sampler.pick((0, aligned, aligned + 1, sampler.pick(amounts)))
        for sides in pair, pair[::-1]:
            yield _on_one_axis(sampler.ending_in(width), -1, sides)


def long_amounts(sampler: Sampler) -> Iterator[PartialCase]:
    """Amounts past 8 and 16 bits, within one fold and over many."""
    for mode, amount in itertools.product(
        sampler.domain.modes, (128, 256, 300, 1025, 32768, 65537)
    ):
        for extent, pair in (
            (amount + 1, (amount, 1)),
            (amount + 2, (0, amount)),
            (3, (amount, amount)),
        ):
            rank = sampler.rank()
            axis = rank - 1 - sampler.below(rank)
            fixed = _on_one_axis(on_axis(rank, axis, extent), axis, pair, **mode)
            yield fixed._replace(dtype=sampler.narrowest_type())


def crops(sampler: Sampler) -> Iterator[PartialCase]:
    if sampler.allows("cropping"):
        for mode, n in itertools.product(sampler.domain.modes, (2, 5, 37)):
            # n - 1 and n lie between the extents after and before the crop.
            for crop, other in itertools.product((1, n - 1, n, n + 1), (0, -1, 2, n - 1, n, n + 2)):
                pair = sampler.pick(((-crop, other), (other, -crop)))
                yield _on_one_axis(*sampler.with_extent(n), pair, **mode)


def _shapes(shapes: Sequence[Shape], padding: Pairs, mode: str) -> list[Shape]:
    if len(padding) == 1 < len(shapes[0]):  # a case file has no short forms
        raise PADDING_FORM.broken(f"there is 1 pair for {len(shapes[0])} axes")
    return pad_shapes(shapes, padding, mode)


def _formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    padding, mode = resolved.arguments["padding"], resolved.arguments["mode"]
    return padded_read(index, resolved.call.shape, padding, mode)


PAD = define(
    reference.pad,
    {
        "padding": Padding(default=()),
        "mode": Choice(*PAD_MODES, default="constant"),
        "constant": Constant(mode="constant"),
    },
    shapes=_shapes,
    formula=_formula,
    sweeps=(folds, subsets_of_axes, widths_by_amounts, long_amounts, crops),
    quick_cases=10_500,
)
