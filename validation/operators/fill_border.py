"""Cases of fill_border."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace

from padcheck import device, reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.fill_border import MODES, check_fill_border
from padcheck.reference.validity.output import OUTPUT_SHAPE
from padcheck.validation.cases.case import Case, Reader, Shape, TensorSpec
from padcheck.validation.cases.problem import Problem
from padcheck.validation.cases.spelling import Constant
from padcheck.validation.generation.sampler import GUARD_ALIGNMENT, Hints, Sampler, Sweep
from padcheck.validation.generation.sweeps import narrowest_type
from padcheck.validation.operators.borders import border_zone, padded_indices

Sides = tuple[int, ...]


def _four(sides: int | Sides) -> Sides:
    numbers = (sides,) if isinstance(sides, int) else sides
    return numbers * (4 // len(numbers)) if len(numbers) in (1, 2) else numbers


def _around(shape: Shape, sides: Sides) -> Shape:
    if len(shape) < 2 or len(sides) != 4:
        return shape
    return (*shape[:-2], shape[-2] + sides[0] + sides[2], shape[-1] + sides[1] + sides[3])


class FillBorderCase(Case, frozen=True, kw_only=True, tag="fill_border"):
    """The input is the valid region. Its strides and offset place the halo's first element."""

    MODES: ClassVar[tuple[str, ...]] = MODES
    LEAST_RANK: ClassVar[int] = 2
    IN_PLACE: ClassVar[bool] = True
    QUICK_CASES: ClassVar[int] = 4700

    border: int | Sides = 0
    halo: int | Sides | None = None
    mode: str = "constant"
    constant: Constant = None

    @property
    def _padding(self) -> list[tuple[int, int]]:
        top, right, bottom, left = _four(self.border)
        return [(0, 0)] * (len(self.shapes[0]) - 2) + [(top, bottom), (left, right)]

    def _allocated(self, shape: Shape) -> Shape:
        return _around(shape, _four(self.border if self.halo is None else self.halo))

    def output_shape(self) -> Shape:
        return self._allocated(super().output_shape())

    def canonical(self) -> Self:
        border = _four(self.border)
        halo = None if self.halo is None or _four(self.halo) == border else _four(self.halo)
        return super().canonical().changed(border=border, halo=halo)

    def infos(self) -> list[reference.TensorInfo]:
        self.one_source([reference.TensorInfo()])
        if self.output != TensorSpec():
            raise OUTPUT_SHAPE.broken("fill_border works in place, and has no separate output")
        spec = self.inputs[0]
        halo = reference.BorderSize(self.border if self.halo is None else self.halo)
        info = replace(spec, element_offset=None).info(self.dtype, halo)
        if spec.element_offset is not None and len(info.strides) == info.rank:
            shift = spec.element_offset - info.footprint.offset
            info.offset += shift
            info.allocation += shift
        return [info]

    def problem(self) -> Problem:
        infos = self.infos()
        call = check_fill_border(infos[0], self.border, self.mode, self.constant_argument())
        region = call.valid if self.mode == "undefined" else call.ringed
        arguments = {"border": tuple(call.border), "mode": self.mode}
        return Problem(self, infos, region, call.constant, arguments, handed=call.ringed)

    def expected(self, problem: Problem, arrays: Sequence[Array]) -> Array:
        if self.mode == "undefined":
            return reference.fill_border(arrays[0], 0, self.mode)
        top, _, _, left = _four(self.border)
        height, width = arrays[0].shape[-2:]
        ringed = np.zeros(problem.region.shape, self.type.bits)
        ringed[..., top : top + height, left : left + width] = arrays[0].view(self.type.bits)
        return reference.fill_border(
            ringed.view(arrays[0].dtype), self.border, self.mode, problem.scalar
        )

    def expected_in(self, problem: Problem, window: device.Window, read: Reader) -> Array:
        if self.mode == "undefined":
            return read(0, list(map(range, *window)))
        mode = "edge" if self.mode == "replicate" else "constant"
        return read(0, padded_indices(window, self.shapes[0], self._padding, mode))

    def function(self, problem: Problem, xs: Sequence[Any], out: Any) -> Callable[[], Any]:
        return partial(device.fill_border, out, self.border, self.mode, problem.scalar)

    def validate(self, infos: Sequence[reference.TensorInfo]) -> reference.Status:
        return device.FillBorder.validate(
            infos[0], self.border, self.mode, self.constant_argument()
        )

    def configured(self, infos: Sequence[reference.TensorInfo], context: Any) -> device.FillBorder:
        operator = device.FillBorder()
        operator.configure(
            infos[0], self.border, self.mode, self.constant_argument(), context=context
        )
        return operator

    def zone(self, index: Sequence[int]) -> str:
        return border_zone(index, self.shapes[0], self._padding)

    def mistakes(self) -> Iterator[tuple[str, Case]]:
        yield from super().mistakes()
        top, right, bottom, left = _four(self.border)
        if self.halo is not None:
            yield "the whole halo is filled", self.changed(border=self.halo)
            yield "left and right are swapped", self.changed(border=(top, left, bottom, right))

    @classmethod
    def draw(cls, sampler: Sampler, hints: Hints) -> Self:
        dtype, mode, shape = sampler.dtype(hints), sampler.mode(hints), sampler.shape(hints)
        if mode == "undefined" and not hints.mode and not sampler.one_in(3):
            mode = sampler.mode(hints)  # it has the least to get wrong
        top, right, bottom, left = hints.pins.get("border") or _border(sampler, shape, hints)
        if mode == "replicate" and shape[-2] == 0:
            top = bottom = 0
        if mode == "replicate" and shape[-1] == 0:
            left = right = 0
        halo = border = top, right, bottom, left
        if "whole_pages" in hints.pins:
            rows = GUARD_ALIGNMENT // math.gcd(
                (left + shape[-1] + right) * dtype.itemsize, GUARD_ALIGNMENT
            )
            shape = (*shape[:-2], -(top + bottom) % rows or rows, shape[-1])
        elif math.prod(_around(shape, (2,) * 4)) < 1 << 17 and sampler.one_in(2):
            top, right, bottom, left = (side + sampler.pick((0, 1, 2, 3)) for side in border)
            halo = top, right, bottom, left
        quantization = sampler.quantization(dtype)
        spec = sampler.tensor(
            _around(shape, halo), dtype, hints, quantization=quantization, in_place=True
        )
        return cls(
            dtype=dtype.value,
            inputs=(replace(spec, shape=shape),),
            border=border,
            halo=halo,
            mode=mode,
            constant=sampler.constant(dtype, mode, hints),
            **sampler.contents(hints),
        )

    @classmethod
    def sweeps(cls) -> Sequence[Sweep]:
        return unequal_sides, thick_sides

    @classmethod
    def huge(cls, sampler: Sampler, shape: Shape) -> Hints:
        return Hints(shape=shape, pins={"border": (0, 1, 0, 2) if shape[-2] == 1 else (1, 1, 0, 2)})

    def broken(self) -> Iterator[tuple[str, Case]]:
        plain = TensorSpec(self.shapes[0], quantization=self.inputs[0].quantization)
        case = self.changed(inputs=(plain,), halo=None)
        yield "input_count", case.changed(inputs=(plain, plain))
        yield "rank", case.changed(inputs=(replace(plain, shape=(4,)),))
        yield "border_form", case.changed(border=(1, 1, 1))
        yield "border_form", case.changed(border=(1, -1, 1, 1))
        yield "size_limit", case.changed(border=1 << 63)
        empty = replace(plain, shape=(0, 4))
        yield "something_to_repeat", case.changed(inputs=(empty,), border=1, mode="replicate")
        for side in range(4):
            yield "ring_fits", case.changed(border=tuple(1 + (s == side) for s in range(4)), halo=1)


def _border(sampler: Sampler, shape: Shape, hints: Hints) -> Sides:
    planes, room = math.prod(filter(None, shape[:-2])), sampler.room(shape)
    height, width = shape[-2:]
    most = 1
    while most < 64 and planes * (height + 4 * most) * (width + 4 * most) <= room:
        most *= 2
    least = 1 if "constant" in hints.pins or hints.data else 0
    drawn = [
        sampler.extent(most) if sampler.one_in(3) else sampler.integer(least, min(most + 1, 3))
        for _ in range(4)
    ]
    return _four(tuple(drawn[: sampler.pick((4, 4, 4, 2, 1))]))


def unequal_sides(sampler: Sampler) -> Iterator[Hints]:
    """Every mix of absent, thin and thicker sides, down to an interior of one element."""
    for border, mode in itertools.product(
        itertools.product((0, 1, 3), repeat=4), sampler.domain.modes
    ):
        for tail in (
            sampler.pick(((1, 1), (1, 4), (5, 1))),
            (sampler.integer(2, 4), sampler.integer(2, 9)),
        ):
            yield Hints(mode=mode, shape=sampler.ending_in(*tail), pins={"border": border})


def thick_sides(sampler: Sampler) -> Iterator[Hints]:
    """One side around a vector's length, or past 8 and 16 bits."""
    for side, amount in itertools.product(
        range(4), (4, 7, 8, 9, 15, 16, 17, 32, 33, 65, 128, 257, 65537)
    ):
        for mode in sampler.domain.modes:
            border = [sampler.integer(0, 2 if amount < 999 else 0) for _ in range(4)]
            border[side] = amount
            shape = sampler.ending_in(2, 3) if amount < 999 else (1,) * (sampler.rank() - 1) + (2,)
            dtype = None if amount < 999 else narrowest_type(sampler)
            yield Hints(dtype, mode, shape, pins={"border": border})
