"""Cases of copy."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

from msgspec.structs import replace

from padcheck import device, reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.copying import check_copy
from padcheck.validation.cases.case import Case, Reader, Shape, TensorSpec
from padcheck.validation.cases.problem import Problem
from padcheck.validation.generation.sampler import Hints, Sampler, Sweep


class CopyCase(Case, frozen=True, kw_only=True, tag="copy"):
    PER_AXIS: ClassVar[tuple[str, ...]] = ("start",)

    start: Shape | None = None

    def output_shape(self) -> Shape:
        shape = super().output_shape()
        if self.start is None or len(self.start) != len(shape):
            return shape
        return tuple(
            max(first, 0) + extent for first, extent in zip(self.start, shape, strict=True)
        )

    def problem(self) -> Problem:
        infos = self.infos()
        output, start = check_copy(*self.one_source(infos), self.start)
        return Problem(self, infos, output.layout.window(start, infos[0].shape))

    def expected(self, problem: Problem, arrays: Sequence[Array]) -> Array:
        return reference.copy(arrays[0])

    def expected_in(self, problem: Problem, window: device.Window, read: Reader) -> Array:
        return read(0, list(map(range, *window)))

    def function(self, problem: Problem, xs: Sequence[Any], out: Any) -> Callable[[], Any]:
        return partial(device.copy, xs[0], out=out, start=self.start)

    def validate(self, infos: Sequence[reference.TensorInfo]) -> reference.Status:
        return device.Copy.validate(*self.one_source(infos), self.start)

    def configured(self, infos: Sequence[reference.TensorInfo], context: Any) -> device.Copy:
        operator = device.Copy()
        operator.configure(*self.one_source(infos), self.start, context=context)
        return operator

    @classmethod
    def draw(cls, sampler: Sampler, hints: Hints) -> Self:
        dtype, shape = sampler.dtype(hints), sampler.shape(hints)
        rank = len(shape)
        axes = hints.pins.get("window_axes", [])
        if not hints.pins and 0 < math.prod(shape) < 4096 and sampler.one_in(3):
            axes = sampler.shuffled(range(rank))[: sampler.integer(1, 2)]
        start, out_shape = [0] * rank, list(shape)
        for axis in axes:
            if sampler.may_be_window(axis, rank):
                start[axis] = sampler.pick((1, 0, 2, 17 if axis == rank - 1 else 1))
                out_shape[axis] += start[axis] + sampler.integer(start[axis] == 0, 2)
        quantization = sampler.quantization(dtype)
        source = sampler.tensor(shape, dtype, hints, quantization=quantization)
        output = sampler.tensor(tuple(out_shape), dtype, hints, is_output=True)
        if "same_layout" in hints.pins and output.element_strides:
            source = replace(output, quantization=quantization)
        return cls(
            dtype=dtype.value,
            inputs=(source,),
            output=output,
            start=None if tuple(out_shape) == shape else tuple(start),
            **sampler.contents(hints),
        )

    @classmethod
    def sweeps(cls) -> Sequence[Sweep]:
        return windows, equal_gaps

    @classmethod
    def huge(cls, sampler: Sampler, shape: Shape) -> Hints:
        return Hints(shape=shape, pins={"window_axes": [len(shape) - 1] if shape[-1] > 64 else []})

    def broken(self) -> Iterator[tuple[str, Case]]:
        shape = self.shapes[0]
        case = self.changed(output=TensorSpec(shape), start=None)
        yield "input_count", case.changed(inputs=())
        yield "output_shape", case.changed(output=TensorSpec((*shape[:-1], shape[-1] + 1)))
        yield "window_fits", case.changed(start=(0,) * (len(shape) + 1))
        for first in 1, -1, 1 << 64:
            yield "window_fits", case.changed(start=(0,) * (len(shape) - 1) + (first,))


def windows(sampler: Sampler) -> Iterator[Hints]:
    """A larger output on every subset of the last four axes."""
    for rank in sampler.domain.ranks:
        for larger in itertools.product((False, True), repeat=min(rank, 4)):
            axes = list(itertools.compress(range(rank)[-4:], larger))
            shape = sampler.ending_in(2, sampler.pick((3, 16, 21)), rank=rank)
            yield Hints(shape=shape, pins={"window_axes": axes})


def equal_gaps(sampler: Sampler) -> Iterator[Hints]:
    """Equal layouts tempt a kernel to copy the whole span, gaps and all."""
    for layout, _ in itertools.product(sampler.layout_names(is_output=True), range(6)):
        yield Hints(layouts=(layout, layout), pins={"same_layout": True})
