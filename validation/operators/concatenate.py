"""Cases of concatenate."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace

from padcheck import device, reference
from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.golden.concatenate import requantize
from padcheck.reference.validity.concatenate import check_concatenate
from padcheck.validation.cases.case import Case, QuantizationSpec, Reader, Shape, TensorSpec
from padcheck.validation.cases.problem import Problem
from padcheck.validation.generation.sampler import Hints, Sampler, Sweep
from padcheck.validation.generation.sweeps import DENSE, on_axis


def _with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis:][1:])


class ConcatenateCase(Case, frozen=True, kw_only=True, tag="concatenate"):
    OPTIONS: ClassVar[tuple[str, ...]] = ("requantize",)
    AXIS_KEYS: ClassVar[tuple[str, ...]] = ("axis",)
    QUICK_CASES: ClassVar[int] = 4800

    axis: int = 0
    offset: int = 0

    def _ends(self) -> list[int]:
        """Where each input ends on the axis, without the offset."""
        inside = [shape for shape in self.shapes if -len(shape) <= self.axis < len(shape)]
        return list(itertools.accumulate(shape[self.axis] for shape in inside))

    def output_shape(self) -> Shape:
        shape = super().output_shape()
        if not -len(shape) <= self.axis < len(shape):
            return shape
        return _with_extent(shape, self.axis, max(self.offset, 0) + self._ends()[-1])

    def problem(self) -> Problem:
        infos = self.infos()
        output, axis, offset = check_concatenate(infos[:-1], infos[-1], self.axis, self.offset)
        start = _with_extent((0,) * output.rank, axis, offset)
        region = output.layout.window(start, _with_extent(output.shape, axis, self._ends()[-1]))
        return Problem(self, infos, region, arguments={"axis": axis})

    def expected(self, problem: Problem, arrays: Sequence[Array]) -> Array:
        return reference.concatenate(
            arrays,
            self.axis,
            quantizations=[source.quantization for source in problem.sources],
            out_quantization=problem.output.quantization,
        )

    @property
    def has_tolerance(self) -> bool:
        return bool(self.options_needed())

    def alternatives(self, problem: Problem, arrays: Sequence[Array]) -> list[Array]:
        """Libraries break ties differently."""
        return [
            np.concatenate(
                [_converted(problem, i, x, lean) for i, x in enumerate(arrays)], self.axis
            )
            for lean in (-1, 1)
        ]

    def expected_in(self, problem: Problem, window: device.Window, read: Reader) -> Array:
        parts = []
        for index, (start, stop) in enumerate(itertools.pairwise([0, *self._ends()])):
            low, high = max(window.start[self.axis], start), min(window.stop[self.axis], stop)
            if low < high:
                inside = window.along(self.axis, low - start, high - start)
                codes = read(index, list(map(range, *inside))).view(self.type.storage)
                parts.append(_converted(problem, index, codes, 0))
        return np.concatenate([part.view(self.type.bits) for part in parts], self.axis)

    def function(self, problem: Problem, xs: Sequence[Any], out: Any) -> Callable[[], Any]:
        pairs = [source.quantization for source in problem.sources]
        keys: dict[str, Any] = {
            "quantizations": pairs,
            "out_quantization": problem.output.quantization,
        }
        return partial(device.concatenate, xs, self.axis, out=out, offset=self.offset, **keys)

    def validate(self, infos: Sequence[reference.TensorInfo]) -> reference.Status:
        return device.Concatenate.validate(infos[:-1], infos[-1], self.axis, self.offset)

    def configured(
        self, infos: Sequence[reference.TensorInfo], context: Any
    ) -> device.Concatenate | device.WidthConcatenate:
        if len(infos) == 2 and self.axis in (-1, infos[0].rank - 1):
            by_width = device.WidthConcatenate()
            by_width.configure(infos[0], infos[1], self.offset, context=context)
            return by_width
        operator = device.Concatenate()
        operator.configure(infos[:-1], infos[-1], self.axis, self.offset, context=context)
        return operator

    def options_needed(self) -> set[str]:
        wanted = self.output.quantization or self.inputs[0].quantization
        return {"requantize"} if any(x.quantization != wanted for x in self.inputs) else set()

    def zone(self, index: Sequence[int]) -> str:
        return f"the part from input {bisect.bisect(self._ends(), index[self.axis])}"

    def mistakes(self) -> Iterator[tuple[str, Case]]:
        if self.options_needed():
            wanted = self.output.quantization or self.inputs[0].quantization
            inputs = tuple(replace(spec, quantization=wanted) for spec in self.inputs)
            yield "the codes are copied without requantizing", self.changed(inputs=inputs)

    @classmethod
    def draw(cls, sampler: Sampler, hints: Hints) -> Self:
        dtype, shape = sampler.dtype(hints), sampler.shape(hints)
        rank = len(shape)
        inner = min(hints.pins.get("inner_axes", rank), rank) or 1
        axis = hints.pins.get("axis", rank - 1 - sampler.below(inner))
        extents = hints.pins.get("extents") or _extents(sampler, shape, axis, hints)
        *olds, new = hints.pins.get("quantizations") or _quantizations(sampler, dtype, len(extents))
        if "same_quantization" in hints.pins:
            olds = [new] * len(olds)
        if len(extents) > 2 and not hints.layouts and sampler.one_in(2):
            hints = hints._replace(layouts=DENSE)  # or many inputs would never all be dense
        inputs = tuple(
            sampler.tensor(_with_extent(shape, axis, extent), dtype, hints, quantization=old)
            for extent, old in zip(extents, olds, strict=True)
        )
        offset = spare = 0
        is_small = (
            math.prod(_with_extent(shape, axis, 1)) <= 1024 and "inner_axes" not in hints.pins
        )
        if (
            sampler.may_be_window(axis, rank)
            and is_small
            and (len(inputs) == 1 or sampler.one_in(5))
        ):
            offset, spare = sampler.pick((0, 1, 2, 3, 5, 16, 17)), sampler.pick((0, 1, 4))
        out_shape = _with_extent(shape, axis, offset + sum(extents) + spare)
        return cls(
            dtype=dtype.value,
            inputs=inputs,
            output=sampler.tensor(out_shape, dtype, hints, is_output=True, quantization=new),
            axis=axis - rank if sampler.one_in(4) else axis,
            offset=offset,
            **sampler.contents(hints),
        )

    @classmethod
    def sweeps(cls) -> Sequence[Sweep]:
        shapes = every_axis, input_counts, pairs_of_widths, empty_inputs
        return *shapes, requantization, nearly_equal_scales

    @classmethod
    def huge(cls, sampler: Sampler, shape: Shape) -> Hints:
        return _joined(shape, -1, [shape[-1] - 3, 3], same_quantization=True)

    def broken(self) -> Iterator[tuple[str, Case]]:
        first, shape = (
            TensorSpec(self.shapes[0], quantization=self.inputs[0].quantization),
            self.shapes[0],
        )
        case = self.changed(inputs=(first, first), output=TensorSpec(), axis=0, offset=0)
        joined = case.output_shape()
        yield "input_count", case.changed(inputs=())
        yield "axis_range", case.changed(axis=len(shape))
        yield "axis_range", case.changed(axis=-len(shape) - 1)
        for other in _with_extent(shape, -1, shape[-1] + 1), shape[:-1]:
            yield "inputs_agree", case.changed(inputs=(first, replace(first, shape=other)))
        yield (
            "output_shape",
            case.changed(output=TensorSpec(_with_extent(joined, -1, shape[-1] + 1))),
        )
        yield "window_fits", case.changed(output=TensorSpec(joined), offset=1)
        yield "window_fits", case.changed(output=TensorSpec(joined), offset=-1)
        yield "window_fits", case.changed(output=TensorSpec(joined), offset=1 << 64)


def _converted(problem: Problem, index: int, codes: Array, lean: int) -> Array:
    old, new = problem.sources[index].quantization, problem.output.quantization
    return requantize(codes, old, new, lean) if old and new and old != new else codes


def _extents(sampler: Sampler, shape: Shape, axis: int, hints: Hints) -> list[int]:
    """The hinted shape is one of the inputs, or is cut in two where another would be too much."""
    extent, across = shape[axis], math.prod(filter(None, _with_extent(shape, axis, 1)))
    spare = sampler.room(shape) // across - extent
    if spare < 1:
        return [extent // 3, extent - extent // 3] if extent > 2 else [extent]
    others = 1 if hints.pitch else min(sampler.pick((1, 1, 1, 2, 2, 3, 4, 0, 8)), spare)
    alike = "whole_pages" in hints.pins or (extent * others <= spare and sampler.one_in(5))
    most = min(spare // max(others, 1), 8 if "inner_axes" in hints.pins else spare)
    extents = [extent if alike else sampler.extent(most) for _ in range(others)]
    if sampler.allows("empty") and sampler.one_in(12):
        extents.append(0)
    return sampler.shuffled([extent, *extents])


def _quantizations(sampler: Sampler, dtype: DataType, count: int) -> list[QuantizationSpec | None]:
    """One for each input and one for the output. They may differ in only the scale or the zero."""
    common = sampler.quantization(dtype)
    pairs = [common] * (count + 1)
    if common and sampler.allows("requantize") and not sampler.one_in(4):
        for index in sampler.shuffled(range(count + 1))[: sampler.integer(1, 3)]:
            other = sampler.quantization(dtype) or common
            halves = replace(common, scale=other.scale), replace(other, scale=common.scale)
            pairs[index] = sampler.pick((other, other, *halves))
    return pairs


def _joined(shape: Shape, axis: int, extents: Sequence[int], **pins: Any) -> Hints:
    return Hints(shape=shape, pins={"axis": axis % len(shape), "extents": extents, **pins})


def every_axis(sampler: Sampler) -> Iterator[Hints]:
    for rank in sampler.domain.ranks:
        for axis, count in itertools.product(range(rank), (1, 2, 3, 4, 5)):
            shape = sampler.shuffled([2, 3, 4, 5][:rank] if rank < 5 else [2] * (rank - 1) + [3])
            yield _joined(tuple(shape), axis, [sampler.integer(1, 4) for _ in range(count)])


def input_counts(sampler: Sampler) -> Iterator[Hints]:
    for count in (*range(1, 19), 31, 32, 33, 64, 65, 129, 257):
        for alike in (True, False, False)[: 3 if count < 64 else 2]:
            shape = sampler.ending_in(
                sampler.pick((2, 3, 40 if count < 10 else 2)), sampler.integer(2, 3)
            )
            extents = [2 if alike else sampler.integer(1, 5) for _ in range(count)]
            yield _joined(shape, -1 - sampler.below(len(shape)), extents)
    shape = on_axis(sampler.rank(), 0, 2)
    yield _joined(shape, -1 - sampler.below(len(shape)), [1] * 1025)._replace(layouts=DENSE)


def pairs_of_widths(sampler: Sampler) -> Iterator[Hints]:
    """Tails in each part, and unaligned parts with an aligned sum, on the last axis and others."""
    widths = (1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 300)
    for first, second in itertools.product(widths, widths):
        shape = sampler.ending_in(sampler.integer(2, 5), sampler.integer(1, 4))
        axis = -1 - sampler.below(len(shape)) if sampler.one_in(3) else -1
        rest = [-(first + second) % 16 or 16] if sampler.one_in(3) else []
        yield _joined(shape, axis, [first, second, *rest])


def empty_inputs(sampler: Sampler) -> Iterator[Hints]:
    for count in (1, 2, 3, 4) if sampler.allows("empty") else ():
        for present, _ in itertools.product(itertools.product((0, 1), repeat=count), range(2)):
            shape = sampler.ending_in(2, 3)
            extents = [there * sampler.integer(1, 5) for there in present]
            yield _joined(shape, sampler.below(len(shape)), extents)


def _requantized_types(sampler: Sampler) -> list[DataType]:
    dtypes = sampler.domain.dtypes if sampler.allows("requantize") else ()
    return [dtype for dtype in dtypes if dtype.is_quantized]


def _every_code(
    sampler: Sampler, dtype: DataType, old: QuantizationSpec, new: QuantizationSpec
) -> Hints:
    rank = sampler.rank()
    axis, shape = sampler.below(rank), on_axis(rank, sampler.below(rank), 1 << 8 * dtype.itemsize)
    pairs = [*sampler.shuffled([old, new]), new]
    hints = _joined(shape, axis, [shape[axis]] * 2, quantizations=pairs)
    return hints._replace(dtype=dtype, layouts=DENSE, data="special", seed=0)


def requantization(sampler: Sampler) -> Iterator[Hints]:
    """Every code of a type, through ties, saturation at both ends, and a shift alone."""
    ratios = (0.5, 0.25, 1.5, 2.0, 1.0, 0.1, 1 / 3, 1.001, 1e-3, 300.0, 1e30, 1e-30)
    for dtype, ratio in itertools.product(_requantized_types(sampler), ratios):
        for variation in range(3 if dtype.itemsize == 1 else 1):
            old, new = (sampler.quantization(dtype) or QuantizationSpec(1.0) for _ in range(2))
            scale = new.scale if variation == 2 else 1.0
            yield _every_code(
                sampler, dtype, replace(old, scale=scale * ratio), replace(new, scale=scale)
            )


def nearly_equal_scales(sampler: Sampler) -> Iterator[Hints]:
    """One zero point, and scales so close that only the farthest codes move, by 0.6.

    A kernel that compares scales within any margin that matters copies these unchanged.
    """
    for dtype, scale in itertools.product(_requantized_types(sampler), (1.0, 1e-20)):
        low, high = dtype.limits
        zero_point = 0 if dtype.is_symmetric else low
        old = QuantizationSpec(scale * (1 - 0.6 / (high - zero_point)), zero_point)
        yield _every_code(sampler, dtype, old, QuantizationSpec(scale, zero_point))
