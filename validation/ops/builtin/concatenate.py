"""concatenate: inputs that differ on one axis and in their quantization, and its sweeps."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from msgspec.structs import replace

from padcheck import reference
from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.validity.joining import concatenate_shapes
from padcheck.reference.validity.shapes import axis_number
from padcheck.validation.case.case import Case, QuantizationSpec, Shape, TensorSpec, with_extent
from padcheck.validation.case.features import Measures
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.operands.operand import Inputs
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import DENSE, PartialCase, on_axis
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler


@dataclass(frozen=True, kw_only=True)
class Offset(Argument):
    """Where the result begins on the axis of a larger output."""

    FORM: ClassVar[Any] = int
    IS_PLACEMENT: ClassVar[bool] = True

    def measures(self, value: int, call: Call) -> Measures:
        return {self.name: value}

    def window_axes(self, value: int, call: Call) -> Sequence[int]:
        return [axis_number(call.arguments["axis"], call.rank)]

    def start(self, value: int, call: Call) -> Shape:
        return with_extent((0,) * call.rank, self.window_axes(value, call)[0], value)

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> int:
        (axis,) = self.window_axes(0, call)
        is_small = call.size <= 1024 * call.shape[axis] and not fixed.inner_axes
        if is_small and sampler.may_be_window(axis, call.rank) and sampler.one_in(4):
            return sampler.pick((1, 2, 3, 5, 16, 17))
        return 0


def _joined(shape: Shape, axis: int, extents: Sequence[int]) -> PartialCase:
    return PartialCase(shape=shape, arguments={"axis": axis}, extents=extents)


def every_axis(sampler: Sampler) -> Iterator[PartialCase]:
    for rank in sampler.domain.ranks:
        for axis, count in itertools.product(range(rank), (1, 2, 3, 4, 5)):
            extents = [sampler.integer(1, 4) for _ in range(count)]
            yield _joined(sampler.distinct_extents(rank), axis, extents)


def input_counts(sampler: Sampler) -> Iterator[PartialCase]:
    for count in (*range(1, 19), 31, 32, 33, 64, 65, 129, 257):
        for alike in (True, False, False)[: 3 if count < 64 else 2]:
            shape = sampler.ending_in(sampler.pick((2, 3, 40 if count < 10 else 2)), 3)
            extents = [2 if alike else sampler.integer(1, 5) for _ in range(count)]
            yield PartialCase(shape=shape, extents=extents)
    yield PartialCase(shape=on_axis(sampler.rank(), 0, 2), extents=[1] * 1025, layouts=DENSE)


def pairs_of_widths(sampler: Sampler) -> Iterator[PartialCase]:
    """Tails in each part, and unaligned parts with an aligned sum, on the last axis and others."""
    widths = (1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 300)
    for first, second in itertools.product(widths, widths):
        shape = sampler.ending_in(sampler.integer(2, 5), sampler.integer(1, 4))
        axis = -1 - sampler.below(len(shape)) if sampler.one_in(3) else -1
        rest = [-(first + second) % 16 or 16] if sampler.one_in(3) else []
        yield _joined(shape, axis, [first, second, *rest])


def empty_inputs(sampler: Sampler) -> Iterator[PartialCase]:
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
) -> PartialCase:
    rank = sampler.rank()
    axis, shape = sampler.below(rank), on_axis(rank, sampler.below(rank), 1 << 8 * dtype.itemsize)
    fixed = _joined(shape, axis, [shape[axis]] * 2)
    fixed = fixed._replace(quantizations=[*sampler.shuffled([old, new]), new])
    return fixed._replace(dtype=dtype, layouts=DENSE, data="special", seed=0)


def requantization(sampler: Sampler) -> Iterator[PartialCase]:
    """Every code of a type, through ties, saturation at both ends, and a shift alone."""
    ratios = (0.5, 0.25, 1.5, 2.0, 1.0, 0.1, 1 / 3, 1.001, 1e-3, 300.0, 1e30, 1e-30)
    for dtype, ratio in itertools.product(_requantized_types(sampler), ratios):
        for variation in range(3 if dtype.itemsize == 1 else 1):
            old, new = (sampler.quantization(dtype) or QuantizationSpec(1.0) for _ in range(2))
            scale = new.scale if variation == 2 else 1.0
            yield _every_code(
                sampler, dtype, replace(old, scale=scale * ratio), replace(new, scale=scale)
            )


def nearly_equal_scales(sampler: Sampler) -> Iterator[PartialCase]:
    """One zero point, and scales so close that only the farthest codes move, by 0.6.

    A kernel that compares scales within any margin that matters copies these unchanged.
    """
    for dtype, scale in itertools.product(_requantized_types(sampler), (1.0, 1e-20)):
        low, high = dtype.limits
        zero_point = 0 if dtype.is_symmetric else low
        old = QuantizationSpec(scale * (1 - 0.6 / (high - zero_point)), zero_point)
        yield _every_code(sampler, dtype, old, QuantizationSpec(scale, zero_point))


def appended_rows(sampler: Sampler) -> Iterator[PartialCase]:
    """One slice beside very many, as a cache grows."""
    for dtype, length in itertools.product(sampler.one_type_of_each_size(), (64, 127, 512, 1023)):
        for width in 8, 64, 72:
            shape = sampler.ending_in(length, width)
            extents = sampler.pick(((length, 1), (length, 1), (1, length)))
            fixed = _joined(shape, max(len(shape) - 2, 0), extents)
            yield fixed._replace(dtype=dtype, layouts=DENSE if sampler.below(4) else None)


def _formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, start = resolved.arguments["axis"], 0
    for number, source in enumerate(resolved.inputs):
        i, extent = index[axis] - start, source.box.shape[axis]
        yield Read(number, [*index[:axis], i, *index[axis + 1 :]], (i >= 0) & (i < extent))
        start += extent


def _invalid(resolved: ResolvedCase) -> Iterator[tuple[str, Case]]:
    shape = resolved.call.shape
    twice = resolved.case.changed(
        inputs=resolved.case.inputs[:1] * 2, outputs=(TensorSpec((2 * shape[0], *shape[1:])),)
    )
    for offset in 1, -1, 1 << 64:
        yield "window_fits", twice.with_arguments(axis=0, offset=offset)


CONCATENATE = define(
    reference.concatenate,
    {
        "arrays": Inputs("*axis _ *rest", requantized=True),
        "axis": Axis(default=0),
        "offset": Offset(default=0),
    },
    shapes=concatenate_shapes,
    invalid=_invalid,
    formula=_formula,
    sweeps=(
        every_axis,
        input_counts,
        pairs_of_widths,
        empty_inputs,
        appended_rows,
        requantization,
        nearly_equal_scales,
    ),
    quick_cases=6000,
)
