"""Cases of pad."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

from padcheck import device, reference
from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import MAX_RANK
from padcheck.reference.validity.pad import MODES, PADDING_FORM, check_pad
from padcheck.validation.cases.case import Case, Reader, Shape, TensorSpec
from padcheck.validation.cases.problem import Problem
from padcheck.validation.cases.spelling import Constant
from padcheck.validation.generation.sampler import Hints, Sampler, Sweep
from padcheck.validation.generation.sweeps import narrowest_type, on_axis
from padcheck.validation.operators.borders import border_zone, padded_indices

Pair = tuple[int, int]


def _one_fold(kept: int, mode: str) -> float:
    return {"reflect": kept - 1, "symmetric": kept, "wrap": kept}.get(mode, math.inf)


def _kept(extent: int, pair: Pair) -> int:
    return extent + min(pair[0], 0) + min(pair[1], 0)


class PadCase(Case, frozen=True, kw_only=True, tag="pad"):
    MODES: ClassVar[tuple[str, ...]] = MODES
    OPTIONS: ClassVar[tuple[str, ...]] = ("wide", "cropping")
    PER_AXIS: ClassVar[tuple[str, ...]] = ("padding",)
    QUICK_CASES: ClassVar[int] = 8400

    padding: tuple[Pair, ...] = ()
    mode: str = "constant"
    constant: Constant = None

    def output_shape(self) -> Shape:
        shape = super().output_shape()
        if len(shape) != len(self.padding):
            return shape
        return tuple(n + sum(pair) for n, pair in zip(shape, self.padding, strict=True))

    def canonical(self) -> Self:
        case = super().canonical()
        return case if case.padding else case.changed(padding=((0, 0),) * len(case.output_shape()))

    def _arguments(self, infos: Sequence[reference.TensorInfo]) -> tuple[Any, ...]:
        source, output = self.one_source(infos)
        if len(self.padding) == 1 < source.rank <= MAX_RANK:  # a case file has no short forms
            raise PADDING_FORM.broken(f"{len(self.padding)} pairs for {source.rank} axes")
        # The shape worked out from a crop that is too deep would be refused first, as negative.
        derived = self.output.shape is None and min(output.shape, default=0) < 0
        return (
            source,
            None if derived else output,
            self.padding,
            self.mode,
            self.constant_argument(),
        )

    def problem(self) -> Problem:
        infos = self.infos()
        call = check_pad(*self._arguments(infos))
        arguments = {"padding": self.padding, "mode": self.mode}
        return Problem(self, infos, call.output.layout, call.constant, arguments)

    def expected(self, problem: Problem, arrays: Sequence[Array]) -> Array:
        return reference.pad(arrays[0], self.padding, self.mode, problem.scalar)

    def expected_in(self, problem: Problem, window: device.Window, read: Reader) -> Array:
        return read(0, padded_indices(window, self.shapes[0], self.padding, self.mode))

    def function(self, problem: Problem, xs: Sequence[Any], out: Any) -> Callable[[], Any]:
        return partial(device.pad, xs[0], self.padding, self.mode, problem.scalar, out=out)

    def validate(self, infos: Sequence[reference.TensorInfo]) -> reference.Status:
        return device.Pad.validate(*self._arguments(infos))

    def configured(self, infos: Sequence[reference.TensorInfo], context: Any) -> device.Pad:
        operator = device.Pad()
        source, _, *arguments = self._arguments(infos)
        operator.configure(source, infos[-1], *arguments, context=context)
        return operator

    def options_needed(self) -> set[str]:
        needed = set()
        for extent, pair in zip(self.shapes[0], self.padding, strict=True):
            if min(pair) < 0:
                needed.add("cropping")
            if max(pair) > max(_one_fold(_kept(extent, pair), self.mode), 0):
                needed.add("wide")
        return needed

    def zone(self, index: Sequence[int]) -> str:
        return border_zone(index, self.shapes[0], self.padding)

    def mistakes(self) -> Iterator[tuple[str, Case]]:
        yield from super().mistakes()
        swapped = tuple((after, before) for before, after in self.padding)
        yield "before and after are swapped", self.changed(padding=swapped)
        for axis, step in itertools.product(range(len(self.padding)), (1, -1)):
            padding = list(self.padding)
            padding[axis] = padding[axis][0] + step, padding[axis][1] - step
            text = f"the source is placed one {'late' if step > 0 else 'early'}"
            yield (
                f"{text} on axis {axis - len(padding)} (a shift by one)",
                self.changed(padding=tuple(padding)),
            )

    @classmethod
    def draw(cls, sampler: Sampler, hints: Hints) -> Self:
        dtype, mode, shape = sampler.dtype(hints), sampler.mode(hints), sampler.shape(hints)
        wanted = hints.pins.get("padding") or _padding(sampler, shape, hints)
        padding = tuple(
            _in_domain(sampler, *axis, mode) for axis in zip(shape, wanted, strict=True)
        )
        out_shape = tuple(n + sum(pair) for n, pair in zip(shape, padding, strict=True))
        return cls(
            dtype=dtype.value,
            inputs=(sampler.tensor(shape, dtype, hints, quantization=sampler.quantization(dtype)),),
            output=sampler.tensor(out_shape, dtype, hints, is_output=True),
            padding=padding,
            mode=mode,
            constant=sampler.constant(dtype, mode, hints),
            **sampler.contents(hints),
        )

    @classmethod
    def sweeps(cls) -> Sequence[Sweep]:
        return folds, subsets_of_axes, widths_by_amounts, long_amounts, crops

    @classmethod
    def huge(cls, sampler: Sampler, shape: Shape) -> Hints:
        padding = [(0, 0) if n == 1 or (n > 64 and shape[-1] < 64) else (2, 1) for n in shape]
        return Hints(shape=shape, pins={"padding": padding})

    def broken(self) -> Iterator[tuple[str, Case]]:
        def last(pair: Pair, **keys: Any) -> Case:
            return self.changed(padding=(*self.padding[:-1], pair), output=TensorSpec(), **keys)

        width, shape = self.shapes[0][-1], self.output_shape()
        yield "input_count", self.changed(inputs=self.inputs * 2)
        yield "padding_form", self.changed(padding=(*self.padding, (1, 1)))
        yield "crop_fits", last((-width, -1))
        yield "something_to_repeat", last((-width, 1), mode="edge")
        yield "something_to_repeat", last((2, -width - 1), mode="wrap")
        for amount in 1 << 40, (1 << 63) - 1, 1 << 63, (1 << 64) - width:
            yield "size_limit", last((amount, amount))
        for change in 1, -1:
            yield "output_shape", self.changed(output=TensorSpec((*shape[:-1], shape[-1] + change)))


def _in_domain(sampler: Sampler, extent: int, pair: Pair, mode: str) -> Pair:
    """The nearest amounts that are valid, and that the target has declared."""
    before, after = pair
    least_left = 0 if sampler.allows("empty") else 1
    kept = _kept(extent, pair)
    if (
        not sampler.allows("cropping")
        or extent + before + after < least_left
        or (mode != "constant" and kept <= 0 < max(pair))
    ):
        before, after, kept = max(before, 0), max(after, 0), extent
    most = math.inf if sampler.allows("wide") else _one_fold(kept, mode)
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


def _padding(sampler: Sampler, shape: Shape, hints: Hints) -> list[Pair]:
    rank, size, room = len(shape), math.prod(filter(None, shape)), sampler.room(shape)
    axes = list(range(max(rank - hints.pins.get("inner_axes", rank), 0), rank))
    style = sampler.below(4)
    if style == 0:
        axes = axes[-2:]
    elif style == 1:
        axes = [axis for axis in axes if sampler.one_in(2)]
    # Sweeps that aim at particular elements must not have them cropped away.
    may_crop = sampler.allows("cropping") and not hints.pins and not hints.data and size < 1 << 14
    padding = [(0, 0)] * rank
    for axis in sampler.shuffled(axes):
        extent = shape[axis] or 1
        most = max((room * extent // size - extent) // 2, 2 if extent > 64 else 0)
        before = _amount(sampler, shape[axis], most, may_crop)
        after = before if sampler.one_in(5) else _amount(sampler, shape[axis], most, may_crop)
        padding[axis] = before, after
        size = size // extent * max(extent + before + after, extent)
    if "constant" in hints.pins:
        padding[-1] = sampler.integer(1, 2), sampler.pick((1, 3, 18))
    return padding


def _on_one_axis(shape: Shape, axis: int, pair: Pair, mode: str | None) -> Hints:
    padding = [(0, 0)] * len(shape)
    padding[axis] = pair
    return Hints(mode=mode, shape=shape, pins={"padding": padding})


def _with_extent(sampler: Sampler, extent: int) -> tuple[Shape, int]:
    """A small shape that has this extent on some axis, and that axis."""
    shape = list(sampler.ending_in(sampler.integer(2, 3)))
    axis = len(shape) - 1 - sampler.below(len(shape))
    shape[axis] = extent
    return tuple(shape), axis


def folds(sampler: Sampler) -> Iterator[Hints]:
    for mode, n in itertools.product(sampler.domain.modes, (1, 2, 3, 4, 5, 8, 17)):
        for amount in sorted(
            {n - 1, n, n + 1, 2 * n - 2, 2 * n - 1, 2 * n, 2 * n + 1, 3 * n + 1, 7 * n}
        ):
            for pair in (amount, 0), (0, amount), (amount, n // 2 + 1):
                yield _on_one_axis(*_with_extent(sampler, n), pair, mode)


def subsets_of_axes(sampler: Sampler) -> Iterator[Hints]:
    for rank in sampler.domain.ranks:
        extents = [2, 3, 4, 5][:rank] if rank < 5 else [2] * (rank - 1) + [3]
        pairs = ((1, 2), (2, 1), (1, 1), (0, 1), (1, 0))[0 if rank < 6 else 3 :]
        for padded in itertools.product((False, True), repeat=rank):
            for mode in sampler.domain.modes if rank < 6 else [None]:
                padding = [sampler.pick(pairs) if is_padded else (0, 0) for is_padded in padded]
                shape = tuple(sampler.shuffled(extents))
                yield Hints(mode=mode, shape=shape, pins={"padding": padding})


def widths_by_amounts(sampler: Sampler) -> Iterator[Hints]:
    """Tails in the amounts and in the output, and unaligned parts with an aligned sum."""
    amounts = (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65)
    for width, amount in itertools.product((*range(1, 19), 31, 32, 33, 64, 70), amounts):
        aligned = -(width + amount) % sampler.pick((4, 16, 64))
        pair = amount, sampler.pick((0, aligned, aligned + 1, sampler.pick(amounts)))
        for sides in pair, pair[::-1]:
            yield _on_one_axis(sampler.ending_in(width), -1, sides, None)


def long_amounts(sampler: Sampler) -> Iterator[Hints]:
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
            hints = _on_one_axis(on_axis(rank, axis, extent), axis, pair, mode)
            yield hints._replace(dtype=narrowest_type(sampler))


def crops(sampler: Sampler) -> Iterator[Hints]:
    if sampler.allows("cropping"):
        for mode, n in itertools.product(sampler.domain.modes, (2, 5, 37)):
            for crop, other in itertools.product((1, n - 1, n, n + 1), (0, -1, 2, n + 2)):
                pair = sampler.pick(((-crop, other), (other, -crop)))
                yield _on_one_axis(*_with_extent(sampler, n), pair, mode)
