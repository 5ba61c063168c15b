"""concatenate: inputs that differ on one axis and in their quantization, and its sweeps."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from msgspec.structs import replace

from padcheck import reference
from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.tensor_info import TensorInfo, region_inside
from padcheck.reference.validity.joining import concatenate_shapes
from padcheck.reference.validity.output import require_shape
from padcheck.validation.case.case import Case, QuantizationSpec, Shape, TensorSpec, with_extent
from padcheck.validation.case.features import Measures, part_measures
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.partial_case import DENSE, PartialCase, on_axis
from padcheck.validation.ops.resolved import Operand, ResolvedCase, Role
from padcheck.validation.ops.sampler import Sampler
from padcheck.validation.ops.several import Several, input_counts


@dataclass(frozen=True, kw_only=True)
class Offset(Argument):
    """Where the result begins on the axis of a larger output. It is drawn with the output."""

    FORM: ClassVar[Any] = int
    IS_PLACEMENT: ClassVar[bool] = True

    def measures(self, value: int, call: Call) -> Measures:
        return {self.name: value}

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> int:
        return 0


@dataclass(frozen=True)
class Joined(Several):
    OPTIONS: ClassVar[tuple[str, ...]] = ("requantize",)

    def output_frame(self, result: Shape, call: Call) -> Shape:
        axis = call.arguments["axis"]
        return with_extent(result, axis, max(call.arguments["offset"], 0) + result[axis])

    def output(self, info: TensorInfo, result: Shape, call: Call) -> Operand:
        axis, offset = call.arguments["axis"], call.arguments["offset"]
        room = info.shape[axis] if info.rank == call.rank else 0
        require_shape(info, with_extent(result, axis, room))
        start = with_extent((0,) * call.rank, axis, offset)
        box = info.layout.window(*region_inside(start, result, info.shape))
        return Operand(Role.OUTPUT, info, box, box)

    def needs(self, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> set[str]:
        wanted = outputs[0].info.quantization
        return {"requantize"} if any(x.info.quantization != wanted for x in inputs) else set()

    def measures(self, resolved: ResolvedCase) -> Measures:
        extents = [source.box.shape[resolved.arguments["axis"]] for source in resolved.inputs]
        return part_measures(extents) | {"requantized": resolved.requantizes}

    def partial_case(self, resolved: ResolvedCase) -> PartialCase:
        extents = [source.box.shape[resolved.arguments["axis"]] for source in resolved.inputs]
        pairs = [x.info.quantization for x in (*resolved.inputs, *resolved.outputs)]
        quantizations = [QuantizationSpec(*pair) for pair in pairs if pair]
        return PartialCase(shape=resolved.call.shape, extents=extents, quantizations=quantizations)

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call, case: Case) -> Case:
        axis, extents = call.arguments["axis"], self._extents(sampler, fixed, call)
        *olds, new = _quantizations(sampler, fixed, call.dtype, len(extents))
        shapes = [with_extent(call.shape, axis, extent) for extent in extents]
        inputs = self._sources(sampler, fixed, call, shapes, olds)
        return case.changed(inputs=inputs, outputs=(TensorSpec(quantization=new),))

    def _extents(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Sequence[int]:
        """The fixed shape is one of the inputs, or is cut where another would be too much."""
        extent = call.shape[call.arguments["axis"]]
        spare = sampler.room(call.shape) // (call.size // (extent or 1)) - extent
        others = self._count(sampler, fixed, max(spare + 1, 2)) - 1
        if fixed.extents:
            return list(itertools.islice(itertools.cycle(fixed.extents), others + 1))
        if spare < others:
            small = 1 if sampler.one_in(2) else max(extent // (others + 2), 1)
            return [max(extent - others * small, 1), *[small] * others]
        if fixed.is_regular:
            usual = [n for n in (extent, extent, 1, 1, 4, 8, 16, 32, 64) if n * others <= spare]
            extents = [extent, *(sampler.pick(usual) for _ in range(others))]
            if sampler.one_in(3):  # a row for a cache, or planes that are interleaved
                extents = [sampler.pick((extent, extent, 1)), *[1] * others]
            elif others > 1 and extent > 1 and extent * 3 <= spare and sampler.one_in(3):
                extents = [extent, extent - 1, extent + 1, extent]  # equal only at a glance
            return extents[::-1] if sampler.one_in(4) else extents
        alike = fixed.whole_pages or (extent * others <= spare and sampler.one_in(5))
        most = min(spare // max(others, 1), 8 if fixed.inner_axes else spare)
        extents = [extent, *(extent if alike else sampler.extent(most) for _ in range(others))]
        if others and sampler.allows("empty") and sampler.one_in(12):
            extents[-1] = 0
        return sampler.shuffled(extents)

    def draw_outputs(
        self, sampler: Sampler, fixed: PartialCase, call: Call, case: Case, results: Sequence[Shape]
    ) -> Case:
        (shape,), axis = results, call.arguments["axis"] % call.rank
        is_small = math.prod(with_extent(shape, axis, 1)) <= 1024 and not fixed.inner_axes
        may_be_window = is_small and sampler.may_be_window(axis, call.rank)
        if may_be_window and (len(case.inputs) == 1 or sampler.one_in(5)):
            offset, spare = sampler.pick((0, 1, 2, 3, 5, 16, 17)), sampler.pick((0, 1, 4))
            shape = with_extent(shape, axis, offset + shape[axis] + spare)
            case = case.with_arguments(offset=offset)
        new = case.outputs[0].quantization
        output = sampler.tensor(shape, call.dtype, fixed, is_output=True, quantization=new)
        return case.changed(outputs=(output,))

    def broken(self, case: Case, call: Call) -> Iterator[tuple[str, Case]]:
        joined = with_extent(call.shape, 0, 2 * call.shape[0])
        case = case.changed(inputs=case.inputs[:1] * 2, output_shapes=(joined,), outputs=())
        case = case.with_arguments(axis=0, offset=0)
        yield from super().broken(case, call)
        for offset in 1, -1, 1 << 64:
            filled = case.changed(outputs=(TensorSpec(joined),))
            yield "window_fits", filled.with_arguments(offset=offset)


def _quantizations(
    sampler: Sampler, fixed: PartialCase, dtype: DataType, count: int
) -> Sequence[QuantizationSpec | None]:
    """One for each input and one for the output. They may differ in only the scale or the zero."""
    if fixed.quantizations and dtype.is_quantized:
        *olds, new = fixed.quantizations
        return [*itertools.islice(itertools.cycle(olds), count), new]
    common = sampler.quantization(dtype)
    pairs = [common] * (count + 1)
    if common and sampler.allows("requantize") and not fixed.is_huge and not sampler.one_in(4):
        for index in sampler.shuffled(range(count + 1))[: sampler.integer(1, 3)]:
            other = sampler.quantization(dtype) or common
            halves = replace(common, scale=other.scale), replace(other, scale=common.scale)
            pairs[index] = sampler.pick((other, other, *halves))
    return pairs


def _joined(shape: Shape, axis: int, extents: Sequence[int]) -> PartialCase:
    return PartialCase(shape=shape, arguments={"axis": axis}, extents=extents)


def every_axis(sampler: Sampler) -> Iterator[PartialCase]:
    for rank in sampler.domain.ranks:
        for axis, count in itertools.product(range(rank), (1, 2, 3, 4, 5)):
            extents = [sampler.integer(1, 4) for _ in range(count)]
            yield _joined(sampler.distinct_extents(rank), axis, extents)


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


CONCATENATE = Operator(
    "concatenate",
    reference.concatenate,
    concatenate_shapes,
    {"axis": Axis(default=0), "offset": Offset(default=0)},
    form=Joined(),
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
    own_cases=4800,
)
