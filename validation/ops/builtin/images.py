"""The depth and channel operators, which move blocks of an image."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.images import (
    depth_to_space_shapes,
    pack_channels_shapes,
    space_to_depth_shapes,
    unpack_channels_shapes,
)
from padcheck.validation.case.case import Shape, scaled_down
from padcheck.validation.case.features import Count, Measures
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.arguments.constant import Constant
from padcheck.validation.ops.arguments.numbers import Choice, Integer
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler


class Block(Integer):
    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> int:
        if call.size > 1 << 16:
            return sampler.pick((2, 4, 3))
        if fixed.is_regular:
            return sampler.pick((2, 2, 2, 4, 4, 4, 8, 3, 16))
        return sampler.pick((2, 4, 3, 2, 4, 8, super().draw(sampler, fixed, call)))

    def broken(self, value: int, call: Call) -> Iterator[tuple[str, Any]]:
        yield "positive_block", 0
        yield "positive_block", -2


_T = TypeVar("_T")


class DividingBlock(Block):
    def broken(self, value: int, call: Call) -> Iterator[tuple[str, Any]]:
        yield from super().broken(value, call)
        yield "block_divides", max(call.shape) + 1


def as_nchw(values: Sequence[_T], layout: str) -> list[_T]:
    return [values[layout.index(letter)] for letter in "nchw"]


def in_layout(nchw: Sequence[_T], layout: str) -> list[_T]:
    return [nchw["nchw".index(letter)] for letter in layout]


def image(sampler: Sampler, fixed: PartialCase) -> PartialCase:
    layout = sampler.pick(sampler.domain.choices["layout"])
    channels = sampler.pick((3, 3, 4, 8, 16, 32, 1))
    plane = (sampler.pick((4, 6, 7, 8, 8, 16, 16, 32 if channels < 8 else 5)) for _ in range(2))
    shape = in_layout([sampler.integer(1, 2), channels, *plane], layout)
    return fixed.with_arguments(layout=layout)._replace(shape=tuple(shape))


def _depth_fit(powers: Shape, call: Call) -> Shape:
    """Each extent becomes a multiple of a power of the block, and the whole not much larger."""
    units = [call.arguments["block"] ** p for p in in_layout(powers, call.arguments["layout"])]

    def rounded(shape: Shape) -> Shape:
        return tuple(n + -n % unit for n, unit in zip(shape, units, strict=True))

    growth = math.prod(rounded(call.shape)) // call.size
    return rounded(scaled_down(call.shape, growth) if call.size > 1 << 12 else call.shape)


def _to_depth(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    block, layout, order = resolved.arguments.values()
    (n, depth, h, w), channels = as_nchw(index, layout), resolved.call.shape[layout.index("c")]
    place, c = divmod(depth, channels) if order == "dcr" else divmod(depth, block**2)[::-1]
    yield Read(0, in_layout([n, c, h * block + place // block, w * block + place % block], layout))


def _to_space(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    block, layout, order = resolved.arguments.values()
    (n, c, h, w), channels = (
        as_nchw(index, layout),
        resolved.outputs[0].box.shape[layout.index("c")],
    )
    place = h % block * block + w % block
    depth = place * channels + c if order == "dcr" else c * block**2 + place
    yield Read(0, in_layout([n, depth, h // block, w // block], layout))


_ARGUMENTS = {
    "block": DividingBlock(1, 16),
    "layout": Choice("nchw", "nhwc", default="nchw"),
    "order": Choice("dcr", "crd", default="dcr"),
}
SPACE_TO_DEPTH = define(
    reference.space_to_depth,
    _ARGUMENTS,
    shapes=space_to_depth_shapes,
    ranks=(4,),
    fit=partial(_depth_fit, (0, 0, 1, 1)),
    formula=_to_depth,
    typical=image,
)
DEPTH_TO_SPACE = define(
    reference.depth_to_space,
    _ARGUMENTS,
    shapes=depth_to_space_shapes,
    ranks=(4,),
    fit=partial(_depth_fit, (0, 2, 0, 0)),
    formula=_to_space,
    typical=image,
)


class PackedBlock(Block):
    def measures(self, value: int, call: Call) -> Measures:
        spare = -call.shape[call.arguments["axis"]] % value
        return {"block": Count(value), "spare lanes": Count(spare)}


@dataclass(frozen=True, kw_only=True)
class Channels(Argument):
    """How many lanes of the packed tensor are in use: all of the last block, or some."""

    FORM: ClassVar[Any] = int

    def measures(self, value: int, call: Call) -> Measures:
        return {"channels": value, "spare lanes": Count(self._lanes(call) - value)}

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> int:
        spare = sampler.integer(0, max(call.shape[-1] - 1, 0)) if sampler.below(3) else 0
        return self._lanes(call) - (min(spare, 1) if fixed.is_huge else spare)

    def fitted(self, value: int, call: Call, options: Sequence[str]) -> int:
        return max(min(value, self._lanes(call)), self._lanes(call) - call.shape[-1] + 1, 0)

    def _lanes(self, call: Call) -> int:
        blocks: int = call.shape[:-1][call.arguments["axis"]]
        return blocks * call.shape[-1]

    def broken(self, value: int, call: Call) -> Iterator[tuple[str, Any]]:
        yield "channels_fit", self._lanes(call) + 1
        yield "channels_fit", self._lanes(call) - call.shape[-1]


def every_remainder(sampler: Sampler) -> Iterator[PartialCase]:
    for block, whole in itertools.product(range(1, 17), (0, 2)):
        for remainder in range(1, block + 1):
            shape, axis = sampler.with_extent(whole * block + remainder)
            yield PartialCase(shape=shape, arguments={"axis": axis, "block": block})


def every_block(sampler: Sampler) -> Iterator[PartialCase]:
    for block in range(1, 17):
        for _ in range(2 * block):
            yield PartialCase(shape=sampler.ending_in(sampler.integer(1, 5), block))


def _packed_image(sampler: Sampler, fixed: PartialCase) -> PartialCase:
    if 5 not in sampler.domain.ranks:
        return fixed
    batch, blocks, height, width = (sampler.integer(1, most) for most in (3, 4, 8, 16))
    return fixed._replace(shape=(batch, blocks, height, width, sampler.pick((4, 4, 8, 16))))


def _channels_fit(call: Call) -> Shape:
    """Spare lanes must not multiply a large tensor."""
    growth = call.arguments["block"] // (call.shape[call.arguments["axis"]] or 1)
    return scaled_down(call.shape, growth) if call.size > 1 << 20 else call.shape


def _packed(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, block = resolved.arguments["axis"], resolved.arguments["block"]
    channel = index[axis] * block + index[-1]
    positions = [*index[:axis], channel, *index[axis + 1 : -1]]
    yield Read(0, positions, channel < resolved.call.shape[axis])


def _unpacked(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis = resolved.arguments["axis"]
    block, lane = divmod(index[axis], resolved.call.shape[-1])
    yield Read(0, [*index[:axis], block, *index[axis + 1 :], lane])


PACK_CHANNELS = define(
    reference.pack_channels,
    {"block": PackedBlock(1, 32), "axis": Axis(default=1), "constant": Constant()},
    shapes=pack_channels_shapes,
    ranks=tuple(range(1, 8)),
    fit=_channels_fit,
    formula=_packed,
    sweeps=(every_remainder,),
)
UNPACK_CHANNELS = define(
    reference.unpack_channels,
    {"axis": Axis(default=1, extra=-1), "channels": Channels()},
    shapes=unpack_channels_shapes,
    ranks=tuple(range(2, 9)),
    formula=_unpacked,
    sweeps=(every_block,),
    typical=_packed_image,
)
