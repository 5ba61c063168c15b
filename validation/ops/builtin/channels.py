"""pack_channels and unpack_channels."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.channels import pack_channels_shapes, unpack_channels_shapes
from padcheck.validation.case.case import Shape, scaled_down
from padcheck.validation.case.features import Count, Measures
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.arguments.constant import Constant
from padcheck.validation.ops.builtin.blocks import Block
from padcheck.validation.ops.hints import Hints
from padcheck.validation.ops.operator import Operator, Read
from padcheck.validation.ops.resolved import Problem
from padcheck.validation.ops.sampler import Sampler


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

    def draw(self, sampler: Sampler, hints: Hints, call: Call) -> int:
        spare = sampler.integer(0, max(call.shape[-1] - 1, 0)) if sampler.below(3) else 0
        return self._lanes(call) - (min(spare, 1) if hints.is_huge else spare)

    def fitted(self, value: int, call: Call, options: Sequence[str]) -> int:
        return max(min(value, self._lanes(call)), self._lanes(call) - call.shape[-1] + 1, 0)

    def _lanes(self, call: Call) -> int:
        blocks: int = call.shape[:-1][call.arguments["axis"]]
        return blocks * call.shape[-1]

    def broken(self, value: int, call: Call) -> Iterator[tuple[str, Any]]:
        yield "channels_fit", self._lanes(call) + 1
        yield "channels_fit", self._lanes(call) - call.shape[-1]


def every_remainder(sampler: Sampler) -> Iterator[Hints]:
    for block, whole in itertools.product(range(1, 17), (0, 2)):
        for remainder in range(1, block + 1):
            shape, axis = sampler.with_extent(whole * block + remainder)
            yield Hints(shape=shape, arguments={"axis": axis, "block": block})


def every_block(sampler: Sampler) -> Iterator[Hints]:
    for block in range(1, 17):
        for _ in range(2 * block):
            yield Hints(shape=sampler.ending_in(sampler.integer(1, 5), block))


def _packed_image(sampler: Sampler, hints: Hints) -> Hints:
    if 5 not in sampler.domain.ranks:
        return hints
    batch, blocks, height, width = (sampler.integer(1, most) for most in (3, 4, 8, 16))
    return hints._replace(shape=(batch, blocks, height, width, sampler.pick((4, 4, 8, 16))))


def _fit(call: Call) -> Shape:
    """Spare lanes must not multiply a large tensor."""
    growth = call.arguments["block"] // (call.shape[call.arguments["axis"]] or 1)
    return scaled_down(call.shape, growth) if call.size > 1 << 20 else call.shape


def _packed(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis, block = problem.arguments["axis"], problem.arguments["block"]
    channel = index[axis] * block + index[-1]
    positions = [*index[:axis], channel, *index[axis + 1 : -1]]
    yield Read(0, positions, channel < problem.call.shape[axis])


def _unpacked(problem: Problem, output: int, index: Sequence[Array]) -> Iterator[Read]:
    axis = problem.arguments["axis"]
    block, lane = divmod(index[axis], problem.call.shape[-1])
    yield Read(0, [*index[:axis], block, *index[axis + 1 :], lane])


PACK_CHANNELS = Operator(
    "pack_channels",
    reference.pack_channels,
    pack_channels_shapes,
    {"block": PackedBlock(1, 32), "axis": Axis(default=1), "constant": Constant()},
    ranks=tuple(range(1, 8)),
    fit=_fit,
    formula=_packed,
    sweeps=(every_remainder,),
)
UNPACK_CHANNELS = Operator(
    "unpack_channels",
    reference.unpack_channels,
    unpack_channels_shapes,
    {"axis": Axis(default=1, extra=-1), "channels": Channels()},
    ranks=tuple(range(2, 9)),
    formula=_unpacked,
    sweeps=(every_block,),
    typical=_packed_image,
)
