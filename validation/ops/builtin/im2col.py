"""im2col."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.images import im2col_shapes, slides
from padcheck.validation.case.case import Shape, scaled_down
from padcheck.validation.case.features import Count, Measures
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.arguments.constant import Constant
from padcheck.validation.ops.arguments.numbers import Choice
from padcheck.validation.ops.builtin.borders import Pairs
from padcheck.validation.ops.builtin.images import as_nchw, image, in_layout
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler


@dataclass(frozen=True, kw_only=True)
class HeightAndWidth(Argument):
    FORM: ClassVar[Any] = Shape

    usual: Shape

    def measures(self, value: Shape, call: Call) -> Measures:
        return {
            f"{self.name} height": value[0],
            f"{self.name} width": Count(value[1]),
            f"with a square {self.name}": value[0] == value[1],
        }

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Shape:
        usual = self.usual[:3] if call.size > 1 << 14 else self.usual
        height = sampler.pick(usual)
        return height, sampler.pick(usual) if sampler.one_in(
            6 if fixed.is_regular else 2
        ) else height

    def broken(self, value: Shape, call: Call) -> Iterator[tuple[str, Any]]:
        yield "positive_kernel", (1, 0)
        yield "one_per_axis", (1, 1, 1)
        if self.name == "kernel":
            yield "kernel_fits", (1, 999)

    def mistakes(self, value: Shape, call: Call) -> Iterator[tuple[str, Any]]:
        yield f"the height and width of {self.name} are swapped", value[::-1]


@dataclass(frozen=True, kw_only=True)
class PlanePadding(Argument):
    FORM: ClassVar[Any] = tuple[tuple[int, int], tuple[int, int]]

    def measures(self, value: Pairs, call: Call) -> Measures:
        (top, bottom), (left, right) = value
        return {
            "top": top,
            "bottom": bottom,
            "left": left,
            "right": right,
            "padded": any(map(any, value)),
            "padded alike on both sides": (top, left) == (bottom, right),
        }

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Pairs:
        if sampler.one_in(2 if fixed.is_regular else 4):
            return tuple((taps // 2, taps // 2) for taps in call.arguments["kernel"])
        most = 0 if sampler.one_in(3) and not fixed.shows_constant else sampler.pick((2, 2, 5))
        top, bottom, left, right = (sampler.integer(0, most) for _ in range(4))
        return (top, bottom), (left + fixed.shows_constant, right)

    def broken(self, value: Pairs, call: Call) -> Iterator[tuple[str, Any]]:
        yield "no_crop", ((0, 0), (-1, 99))

    def mistakes(self, value: Pairs, call: Call) -> Iterator[tuple[str, Any]]:
        yield "before and after are swapped", tuple(pair[::-1] for pair in value)


def _fit(call: Call) -> Shape:
    """A plane that the kernel fits. A large shape is taken as the output's size."""
    kernel, stride, dilation, padding, layout = (call.arguments[name] for name in _GEOMETRY)
    growth = math.prod(kernel) // math.prod(stride)
    n, c, *plane = as_nchw(scaled_down(call.shape, growth if call.size > 1 << 14 else 1), layout)
    for at in range(2):
        plane[at] = max(plane[at], (kernel[at] - 1) * dilation[at] + 1 - sum(padding[at]))
    return tuple(in_layout([n, c, *plane], layout))


def strides_by_dilations(sampler: Sampler) -> Iterator[PartialCase]:
    pairs = list(itertools.product((1, 2, 3), repeat=2))
    for stride, dilation, mode in itertools.product(pairs, pairs, sampler.domain.modes):
        extents = [2, sampler.integer(1, 4), sampler.integer(4, 12), sampler.integer(4, 12)]
        arguments = {**mode, "stride": stride, "dilation": dilation}
        yield PartialCase(shape=tuple(in_layout(extents, mode["layout"])), arguments=arguments)


def _formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    *geometry, layout = (resolved.arguments[name] for name in _GEOMETRY)
    _, channels, height, width = as_nchw(resolved.call.shape, layout)
    down, across = slides((height, width), *geometry)
    if layout == "nchw":
        (c, tap), place = divmod(index[1], down.taps * across.taps), index[2]
    else:
        (tap, c), place = divmod(index[2], channels), index[1]
    y = place // across.places * down.stride + (tap // across.taps * down.dilation - down.before)
    x = place % across.places * across.stride + (
        tap % across.taps * across.dilation - across.before
    )
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    yield Read(0, in_layout([index[0], c, y, x], layout), inside)


_GEOMETRY = "kernel", "stride", "dilation", "padding", "layout"
IM2COL = define(
    reference.im2col,
    {
        "kernel": HeightAndWidth(usual=(3, 1, 2, 3, 3, 4, 5, 7)),
        "stride": HeightAndWidth(default=(1, 1), usual=(1, 1, 2, 1, 2, 3, 4)),
        "dilation": HeightAndWidth(default=(1, 1), usual=(1, 1, 2, 1, 1, 3)),
        "padding": PlanePadding(default=((0, 0), (0, 0))),
        "layout": Choice("nchw", "nhwc", default="nchw"),
        "constant": Constant(),
    },
    shapes=im2col_shapes,
    ranks=(4,),
    fit=_fit,
    formula=_formula,
    typical=image,
    sweeps=(strides_by_dilations,),
)
