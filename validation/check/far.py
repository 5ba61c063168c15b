"""Checks a small case whose rows lie gigabytes apart, without touching the memory between them.

Its *twin* is the same case with those rows close together. The twin says what memory must hold,
and `Spread` moves each of its rows, with the poison on both sides of it, to its real place.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout
from padcheck.validation.case.case import FAR_BYTES
from padcheck.validation.case.outcome import Limited, Skipped
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.runtimes.runtime import Margins, Request, Runtime, Wrapping

# Elements of poison that each row keeps on either side.
_BORDER = 512


class _Rows(NamedTuple):
    """The far rows of one block: how many there are, and their pitches in bytes."""

    rows: int
    near: int
    far: int
    # The byte at which the second begins in the twin, with its border.
    second: int


def twin_of(resolved: ResolvedCase) -> tuple[ResolvedCase, dict[int, _Rows]] | None:
    """The twin and the far rows of each block, if there are any and they have this form."""
    if resolved.nbytes <= FAR_BYTES:
        return None
    specs, rows = [spec for _, spec in resolved.stored], {}
    for at, (spec, tensor) in enumerate(zip(specs, resolved.tensors, strict=False)):
        (shape, strides, offset), size = tensor.info.footprint, tensor.dtype.itemsize
        if tensor.info.allocation * size > FAR_BYTES:
            axis = next(axis for axis, extent in enumerate((*shape, 2)) if extent > 1)
            span = Layout(shape[axis + 1 :], strides[axis + 1 :], 0).reach[1] + 2 * _BORDER
            if (
                axis == len(shape)
                or min(strides) < 0
                or spec.buffer is not None
                or 64 * (span + offset) > strides[axis]
            ):
                return None
            near = span + (strides[axis] - span) % 64
            specs[at] = replace(spec, element_strides=(*[0] * axis, near, *strides[axis + 1 :]))
            second = (offset + near - _BORDER) * size
            rows[tensor.block] = _Rows(shape[axis], near * size, strides[axis] * size, second)
    case = resolved.operator.storing(resolved.case, specs)
    return (dataclasses.replace(resolved, case=case), rows) if rows else None


class Spread(Wrapping):
    """Takes the twin's blocks, and holds the real ones."""

    def __init__(self, inner: Runtime, rows: dict[int, _Rows]) -> None:
        super().__init__(inner)
        self._rows = rows

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        real = list(requests)
        for block, (count, near, far, _) in self._rows.items():
            real[block] = real[block]._replace(size=real[block].size + (count - 1) * (far - near))
        try:
            self._margins = self._inner.place(real)
        except Exception as error:
            if isinstance(error, MemoryError) or isinstance(self.classify(error), Skipped):
                raise Limited("there is no room for offsets of several GiB") from None
            raise
        return self._margins

    def _parts(self, block: int, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """Ranges of the twin's bytes, each with how much further on it really lies."""
        count, near, far, second = self._rows.get(block, _Rows(1, 0, 0, 0))
        cuts = [self._margins[block].front + second + row * near for row in range(count - 1)]
        for row, (low, high) in enumerate(itertools.pairwise([start, *cuts, stop])):
            yield low, high, row * (far - near)

    def write(self, block: int, offset: int, content: Array) -> None:
        for low, high, shift in self._parts(block, offset, offset + len(content)):
            super().write(block, low + shift, content[low - offset : high - offset])

    def read(self, block: int, offset: int, count: int) -> Array:
        parts = self._parts(block, offset, offset + count)
        return np.concatenate(
            [self._inner.read(block, low + shift, high - low) for low, high, shift in parts]
        )
