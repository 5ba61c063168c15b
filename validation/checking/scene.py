"""The memory of one case before a run, and what it must be afterwards."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.validation.cases.data import cycle, scrambled
from padcheck.validation.cases.problem import Problem
from padcheck.validation.checking.memory import Image, Memory, Placement

_POISON_BYTES = 8 * 16381


@cache
def _poison_table(inverted: bool) -> Array:
    """No byte is 0 or 0xff, the usual stray values, and the two tables differ everywhere."""
    table = scrambled(np.arange(_POISON_BYTES) + (1 << 40)) % np.uint64(254) + np.uint64(1)
    poison: Array = table.astype(np.uint8)
    return ~poison if inverted else poison


def poison(slot: int, address: int, count: int, inverted: bool) -> Array:
    """Differs from byte to byte and from tensor to tensor, so that copied poison shows too."""
    return cycle(_poison_table(inverted), 8 * 1021 * slot + address, count)


def spoil(view: Array, expected: Array) -> None:
    """Make poison differ from the expected result, so that no unwritten element looks right."""
    clashes = view == expected
    if clashes.any():
        view[clashes] ^= 0x55


class Stage(NamedTuple):
    """One image for each tensor, the output last, and what the output's must become."""

    images: list[Image]
    wanted: Array


class Scene:
    """`tolerant` accepts either neighbour where a requantized value is nearly a tie."""

    def __init__(self, problem: Problem, tolerant: bool) -> None:
        self.problem = problem
        self.dtype = dtype = problem.output.dtype
        self.tolerant = tolerant
        self.allocations = [
            data.run(0, info.allocation)
            for data, info in zip(problem.data(), problem.inputs, strict=True)
        ]
        self.arrays = [
            info.layout.view(allocation.view(dtype.storage))
            for info, allocation in zip(problem.inputs, self.allocations, strict=True)
        ]
        self.expected = problem.case.expected(problem, self.arrays).view(dtype.bits)

    @cached_property
    def _neighbours(self) -> list[Array]:
        results = self.problem.case.alternatives(self.problem, self.arrays)
        return [result.view(self.dtype.bits) for result in results]

    def elements(self, content: Array, image: Image) -> Array:
        """The allocation within an image's bytes."""
        return content[image.front : image.front + image.size].view(self.dtype.bits)

    def stage(self, memory: Memory, placement: Placement, inverted: bool) -> Stage:
        problem, images = self.problem, []
        for slot, info in enumerate(problem.infos):
            size = info.allocation * self.dtype.itemsize
            is_source = slot < len(problem.inputs)
            front, back = memory.margins(size, placement if is_source else Placement.CANARIES)
            images.append(Image(poison(slot, -front, front + size + back, inverted), front, size))
        for image, allocation in zip(images[:-1], self.allocations, strict=False):
            self.elements(image.content, image)[:] = allocation
        output = images[-1]
        before = self.elements(output.content, output)
        spoil(problem.region.view(before), self.expected)
        if problem.case.IN_PLACE:
            problem.output.layout.view(before)[...] = self.arrays[0].view(self.dtype.bits)
        wanted = output.content.copy()
        problem.region.view(self.elements(wanted, output))[...] = self.expected
        return Stage(images, wanted)

    def matches(self, stage: Stage, after: Sequence[Array]) -> bool:
        """Whether every byte is as it must be. A tolerated neighbour becomes the wanted value."""
        if not _same(after[-1], stage.wanted):
            output = stage.images[-1]
            actual = self.problem.region.view(self.elements(after[-1], output))
            wanted = self.problem.region.view(self.elements(stage.wanted, output))
            for neighbour in (
                self._neighbours if self.tolerant and self.problem.case.has_tolerance else ()
            ):
                np.copyto(wanted, neighbour, where=actual == neighbour)
            if not _same(after[-1], stage.wanted):
                return False
        return all(
            _same(now, image.content) for now, image in zip(after[:-1], stage.images, strict=False)
        )


def _same(first: Array, second: Array) -> bool:
    if len(first) < 1 << 16:
        return first.tobytes() == second.tobytes()
    return np.array_equal(first, second)
