"""Sorts the bytes that a run got wrong into a kind of failure."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.validation.checking.outcome import Kind
from padcheck.validation.checking.scene import Scene, Stage


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class Mismatch:
    """`wrong` and `unwritten` have the region's shape. `stray` holds addresses in the output's
    allocation, which may be negative or past its end."""

    def __init__(self, scene: Scene, stage: Stage, after: Sequence[Array]) -> None:
        self.scene, self.stage = scene, stage
        problem, bits = scene.problem, scene.dtype.bits
        self.after = [content.copy().view(bits) for content in after]
        self.before = [image.content.view(bits) for image in stage.images]
        self.fronts = [image.front // bits.itemsize for image in stage.images]
        self.wanted = stage.wanted.view(bits)
        self.changed_sources = [
            index
            for index in range(len(problem.sources))
            if (self.after[index] != self.before[index]).any()
        ]

        differs = self.after[-1] != self.wanted
        allocation = differs[self.fronts[-1] :]
        in_region = problem.region.view(allocation)
        self.wrong = in_region.copy()
        in_region[...] = False
        if problem.case.IN_PLACE:  # the valid region is in the box, but must not be written
            valid, flags = problem.output.layout, np.zeros_like(allocation)
            problem.region.view(flags)[...] = self.wrong
            valid.view(allocation)[...] = valid.view(flags)
            valid.view(flags)[...] = False
            self.wrong = problem.region.view(flags)
        self.stray = np.flatnonzero(differs) - self.fronts[-1]
        self.actual = self.region_of(self.after[-1])
        self.untouched = self.actual == self.region_of(self.before[-1])
        self.unwritten = self.wrong & self.untouched

    def region_of(self, image: Array) -> Array:
        return self.scene.problem.region.view(image[self.fronts[-1] :])

    def refine(self, other: Mismatch) -> None:
        """A wrong value can equal its poison by chance, but not the other poison as well."""
        self.unwritten &= other.untouched

    @property
    def kind(self) -> Kind:
        if self.changed_sources:
            return "input_modified"
        if self.stray.size:
            return "stray_write"
        return "unwritten" if (self.unwritten == self.wrong).all() else "wrong_value"

    @property
    def message(self) -> str:
        problem, parts = self.scene.problem, []
        for index in self.changed_sources[:3]:
            changed = int((self.after[index] != self.before[index]).sum())
            parts.append(f"{counted(changed, 'element')} in or beside input {index} changed")
        if self.stray.size:
            parts.append(
                f"{counted(self.stray.size, 'element')} written that must keep their bytes"
            )
        wrong, unwritten = int(self.wrong.sum()), int(self.unwritten.sum())
        to_write = problem.region.size - problem.output.size * problem.case.IN_PLACE
        if wrong > unwritten:
            parts.append(f"{wrong - unwritten:,} of {counted(to_write, 'element')} wrong")
        if unwritten:
            parts.append(f"{unwritten:,} of {counted(to_write, 'element')} never written")
        return "; ".join(parts)
