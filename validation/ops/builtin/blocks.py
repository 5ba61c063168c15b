"""The block of space_to_depth, depth_to_space and pack_channels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.arguments.numbers import Integer
from padcheck.validation.ops.hints import Hints
from padcheck.validation.ops.sampler import Sampler


class Block(Integer):
    def draw(self, sampler: Sampler, hints: Hints, call: Call) -> int:
        if call.size > 1 << 16:
            return sampler.pick((2, 4, 3))
        if hints.is_regular:
            return sampler.pick((2, 2, 2, 4, 4, 4, 8, 3, 16))
        return sampler.pick((2, 4, 3, 2, 4, 8, super().draw(sampler, hints, call)))

    def broken(self, value: int, call: Call) -> Iterator[tuple[str, Any]]:
        yield "positive_block", 0
        yield "positive_block", -2
