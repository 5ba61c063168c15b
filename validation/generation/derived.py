"""Cases made from other cases: pairs that expose stale state, and calls that break one rule."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from padcheck.reference.dtypes import DataType
from padcheck.reference.rules import InvalidArgument
from padcheck.validation.cases.case import Case, QuantizationSpec, TensorSpec
from padcheck.validation.generation.sampler import Hints, Sampler, hard_constants


def _near_twins(case: Case, sampler: Sampler) -> Iterator[Case]:
    """Cases of the same shapes that differ in one other way."""
    dtype = case.type
    yield case.changed(seed=case.seed + 1)
    yield from (other for _, other in case.mistakes())
    if hasattr(case, "constant"):
        yield case.changed(constant=sampler.pick(hard_constants(dtype)))
    if not case.IN_PLACE:
        shape = case.output.shape or case.output_shape()
        quantization = case.output.quantization
        output = sampler.tensor(shape, dtype, Hints(), is_output=True, quantization=quantization)
        yield case.changed(output=output)
        inputs = [
            sampler.tensor(spec.shape or (), dtype, Hints(), quantization=spec.quantization)
            for spec in case.inputs
        ]
        yield case.changed(inputs=tuple(inputs))
    if dtype.is_quantized:
        inputs = [replace(case.inputs[0], quantization=sampler.quantization(dtype))]
        yield case.changed(inputs=(*inputs, *case.inputs[1:]))
    else:
        yield case.changed(dtype=sampler.dtype(Hints()).value)


def stale_pairs(kind: type[Case], sampler: Sampler, count: int) -> Iterator[Case]:
    """Each case runs right after a near twin, whose arguments a cache might wrongly keep."""
    for _ in range(count):
        tail = sampler.integer(2, 9), sampler.integer(2, 40)
        first = kind.draw(sampler, Hints(shape=sampler.ending_in(*tail))).canonical()
        for twin in _near_twins(first, sampler):
            try:
                twin = twin.canonical()
                if twin != first and sampler.domain.admits(twin):
                    yield twin.changed(after=(first,))
            except InvalidArgument:
                continue


def _broken_tensors(case: Case) -> Iterator[tuple[str, Case]]:
    def with_first(spec: TensorSpec) -> Case:
        return case.changed(inputs=(spec, *case.inputs[1:]))

    first, shape, dtype = case.inputs[0], case.shapes[0], case.type
    plain = TensorSpec(shape, quantization=first.quantization)
    yield "rank", with_first(replace(plain, shape=(1,) * (9 - len(shape)) + shape))
    yield "rank", with_first(replace(plain, shape=()))
    yield "extents", with_first(replace(plain, shape=(*shape[:-1], -1)))
    yield "strides", with_first(replace(plain, element_strides=(1,) * (len(shape) + 1)))
    yield "size_limit", with_first(replace(plain, shape=(*shape[:-1], (1 << 40) + 1)))
    yield "size_limit", with_first(replace(plain, shape=(*shape[:-1], 1 << 64)))
    yield "inside_allocation", with_first(replace(plain, element_offset=-1))
    if dtype.is_quantized:
        low, high = (0, 0) if dtype.is_symmetric else dtype.limits
        yield "quantized_type", with_first(TensorSpec(shape))
        for scale in 0.0, -1.0, 1e-60, 1e60:
            yield (
                "positive_scale",
                with_first(TensorSpec(shape, quantization=QuantizationSpec(scale))),
            )
        for point in low - 1, high + 1:
            yield (
                "zero_point",
                with_first(replace(plain, quantization=QuantizationSpec(1.0, point))),
            )
    else:
        yield "quantized_type", with_first(replace(plain, quantization=QuantizationSpec(1.0)))


def _broken_output(case: Case) -> Iterator[tuple[str, Case]]:
    dtype, shape = case.type, case.output.shape or case.output_shape()
    overlapping = (0,) * len(shape)
    if case.IN_PLACE:
        inputs = (replace(case.inputs[0], element_strides=overlapping, element_offset=None),)
        yield "output_overlap", case.changed(inputs=inputs)
        return
    yield "output_overlap", case.changed(output=TensorSpec(shape, overlapping))
    if not dtype.is_quantized:
        other = DataType.INT32 if dtype is DataType.UINT32 else DataType.UINT32
        yield "same_type", case.changed(output=replace(case.output, dtype=other.value))
    elif "requantize" not in case.OPTIONS:
        output = replace(case.output, quantization=QuantizationSpec(123.0))
        yield "same_quantization", case.changed(output=output)


def _broken_constants(case: Case) -> Iterator[tuple[str, Case]]:
    dtype = case.type
    if hasattr(case, "constant"):
        low, high = (-(10**310), 10**310) if dtype.is_float else dtype.limits
        unfit = [low - 1, high + 1, hex(1 << 8 * dtype.itemsize)]
        for constant in unfit if dtype.is_float else [*unfit, 0.5, "nan", "inf"]:
            yield "constant_fits", case.changed(constant=constant)


def refusals(kind: type[Case], sampler: Sampler) -> Iterator[Case]:
    """For each type, a valid case changed to break one rule at a time."""
    for dtype in sampler.domain.dtypes if sampler.domain.invalid else ():
        hints = Hints(dtype, shape=sampler.ending_in(3, 4), pins={"keep_all": True})
        case = kind.draw(sampler, hints).canonical()
        for breaks in _broken_tensors, _broken_output, _broken_constants, kind.broken:
            for rule, broken in breaks(case):
                yield broken.changed(expect="reject", rule=rule).canonical()
