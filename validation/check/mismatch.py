"""Sorts the bytes that a run got wrong into a kind of failure."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout
from padcheck.validation.case.outcome import Kind
from padcheck.validation.case.spelling import counted
from padcheck.validation.check.closeness import nans_alike
from padcheck.validation.check.expected import ExpectedMemory
from padcheck.validation.check.pieces import Piece, untouched
from padcheck.validation.runtimes.runtime import Margins


@dataclass
class Image:
    """One block with its canaries, in elements. The block begins at `front`."""

    front: int
    before: Array
    wanted: Array
    after: Array

    def view(self, layout: Layout, image: Array) -> Array:
        return layout.view(image[self.front :])


@dataclass
class OutputFaults:
    """Each array has the shape of the output's box."""

    number: int
    expected: Array
    actual: Array
    wrong: Array
    untouched: Array


class Mismatch:
    """`outside` has, for each block, the addresses that had to keep their bytes and did not.
    Faults of the `waived` kinds are left out. `own_poison` is the byte in what the target has
    allocated itself and not written."""

    def __init__(
        self,
        memory: ExpectedMemory,
        margins: Sequence[Margins],
        pieces: Sequence[Piece],
        after: Sequence[Array],
        waived: Collection[Kind] = (),
        own_poison: int | None = None,
    ) -> None:
        self.memory, self.resolved, self._waived = memory, memory.resolved, waived
        self.images: list[Image] = []
        for block, (front, _), piece, actual in zip(
            self.resolved.blocks, margins, pieces, after, strict=True
        ):
            memory.agrees(piece, actual)
            contents = (
                x.view(block.dtype.bits) for x in (piece.before, piece.after, actual.copy())
            )
            self.images.append(Image(front // block.dtype.itemsize, *contents))
        differences = [image.after != image.wanted for image in self.images]
        self.outputs, self._to_write = [], 0
        for number, output in enumerate(self.resolved.outputs):
            image, to_write = self.images[output.block], memory.to_write[number]
            differs = image.view(output.box, differences[output.block])
            wrong = differs.copy() if to_write is None else differs & to_write
            differs &= ~wrong
            expected, actual, before = (
                image.view(output.box, each) for each in (image.wanted, image.after, image.before)
            )
            left = untouched(actual, before, own_poison)
            self.outputs.append(OutputFaults(number, expected, actual, wrong, left))
            self._to_write += wrong.size if to_write is None else int(to_write.sum())
        self.outside = {
            block: np.flatnonzero(differs) - self.images[block].front
            for block, differs in enumerate(differences)
            if differs.any() and self._kind_outside(block) not in waived
        }

    def _kind_outside(self, block: int) -> Kind:
        return "stray_write" if self.resolved.blocks[block].is_written else "input_modified"

    @property
    def is_waived(self) -> bool:
        return not self.outside and (not any(self._counts()) or self.kind in self._waived)

    @property
    def first_wrong(self) -> OutputFaults:
        return next((each for each in self.outputs if each.wrong.any()), self.outputs[0])

    def _counts(self) -> tuple[int, int]:
        unwritten = sum(int((each.wrong & each.untouched).sum()) for each in self.outputs)
        return sum(int(each.wrong.sum()) for each in self.outputs) - unwritten, unwritten

    @property
    def has_unwritten(self) -> bool:
        return self._counts()[1] > 0

    def _differs_only_in_nans(self, faults: OutputFaults) -> bool:
        expected, actual = faults.expected[faults.wrong], faults.actual[faults.wrong]
        return bool(nans_alike(expected, actual, self.resolved.outputs[faults.number].dtype).all())

    def refine(self, other: Mismatch) -> None:
        """A wrong value can equal its poison by chance, but not the other poison as well."""
        for mine, theirs in zip(self.outputs, other.outputs, strict=True):
            mine.untouched &= theirs.untouched

    @property
    def kind(self) -> Kind:
        if kinds := set(map(self._kind_outside, self.outside)):
            return "input_modified" if "input_modified" in kinds else "stray_write"
        return "wrong_value" if self._counts()[0] else "unwritten"

    @property
    def message(self) -> str:
        parts, (wrong, unwritten) = [], self._counts()
        for number, addresses in list(self.outside.items())[:3]:
            block, elements = self.resolved.blocks[number], counted(addresses.size, "element")
            if block.is_written:
                parts.append(f"{elements} written that must keep their bytes")
            else:
                parts.append(f"{elements} in or beside {block.name} changed")
        if wrong:
            parts.append(f"{wrong:,} of {counted(self._to_write, 'element')} wrong")
            if all(map(self._differs_only_in_nans, self.outputs)):
                parts.append("each is a NaN with other bits, which nan_payloads=False allows")
        if unwritten:
            parts.append(f"{unwritten:,} of {counted(self._to_write, 'element')} never written")
        return "; ".join(parts)
