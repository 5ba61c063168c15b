"""space_to_depth and depth_to_space."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.depth import depth_to_space_shapes, space_to_depth_shapes
from padcheck.validation.case.case import Shape, scaled_down
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.arguments.numbers import Choice
from padcheck.validation.ops.builtin.blocks import Block
from padcheck.validation.ops.hints import Hints
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Problem
from padcheck.validation.ops.sampler import Sampler

_T = TypeVar("_T")


class DividingBlock(Block):
    def broken(self, value: int, call: Call) -> Iterator[tuple[str, Any]]:
        yield from super().broken(value, call)
        yield "block_divides", max(call.shape) + 1


def as_nchw(values: Sequence[_T], layout: str) -> list[_T]:
    return [values[layout.index(letter)] for letter in "nchw"]


def in_layout(nchw: Sequence[_T], layout: str) -> list[_T]:
    return [nchw["nchw".index(letter)] for letter in layout]


def image(sampler: Sampler, hints: Hints) -> Hints:
    layout = sampler.pick(sampler.domain.choices["layout"])
    channels = sampler.pick((3, 3, 4, 8, 16, 32, 1))
    plane = (sampler.pick((4, 6, 7, 8, 8, 16, 16, 32 if channels < 8 else 5)) for _ in range(2))
    shape = in_layout([sampler.integer(1, 2), channels, *plane], layout)
    return hints.with_arguments(layout=layout)._replace(shape=tuple(shape))


def _fit(powers: Shape, call: Call) -> Shape:
    """Each extent becomes a multiple of a power of the block, and the whole not much larger."""
    units = [call.arguments["block"] ** p for p in in_layout(powers, call.arguments["layout"])]

    def rounded(shape: Shape) -> Shape:
        return tuple(n + -n % unit for n, unit in zip(shape, units, strict=True))

    growth = math.prod(rounded(call.shape)) // call.size
    return rounded(scaled_down(call.shape, growth) if call.size > 1 << 12 else call.shape)


def _to_depth(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    block, layout, order = problem.arguments.values()
    (n, depth, h, w), channels = as_nchw(index, layout), problem.call.shape[layout.index("c")]
    place, c = divmod(depth, channels) if order == "dcr" else divmod(depth, block**2)[::-1]
    yield Read(0, in_layout([n, c, h * block + place // block, w * block + place % block], layout))


def _to_space(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    block, layout, order = problem.arguments.values()
    (n, c, h, w), channels = as_nchw(index, layout), problem.outputs[0].box.shape[layout.index("c")]
    place = h % block * block + w % block
    depth = place * channels + c if order == "dcr" else c * block**2 + place
    yield Read(0, in_layout([n, depth, h // block, w // block], layout))


_ARGUMENTS = {
    "block": DividingBlock(1, 16),
    "layout": Choice("nchw", "nhwc", default="nchw"),
    "order": Choice("dcr", "crd", default="dcr"),
}
SPACE_TO_DEPTH = Operator(
    "space_to_depth",
    reference.space_to_depth,
    space_to_depth_shapes,
    _ARGUMENTS,
    ranks=(4,),
    fit=partial(_fit, (0, 0, 1, 1)),
    formula=_to_depth,
    typical=image,
)
DEPTH_TO_SPACE = Operator(
    "depth_to_space",
    reference.depth_to_space,
    depth_to_space_shapes,
    _ARGUMENTS,
    ranks=(4,),
    fit=partial(_fit, (0, 2, 0, 0)),
    formula=_to_space,
    typical=image,
)
