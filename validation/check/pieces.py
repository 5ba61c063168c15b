"""What a run's memory must hold before and after, a piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.validation.case.data import cycle, scrambled
from padcheck.validation.case.outcome import Tolerance
from padcheck.validation.case.spelling import is_nan
from padcheck.validation.check.closeness import NAN_PAYLOADS, QUIETED_NANS, nans_alike
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.runtimes.runtime import Margins

_POISON_BYTES = 8 * 16381
_CHUNK_BYTES = 1 << 16
_FLOATS = {2: DataType.FLOAT16, 4: DataType.FLOAT32, 8: DataType.FLOAT64}


class Piece(NamedTuple):
    """Bytes of one block from `offset` on. Where nothing may change, `after` is `before`."""

    block: int
    offset: int
    before: Array
    after: Array


class Expectation(ABC):
    """`tolerated` has the tolerances that a run has needed so far."""

    def __init__(self, resolved: ResolvedCase, tolerance: Tolerance) -> None:
        self.resolved, self.tolerance, self.dtype = resolved, tolerance, resolved.dtype
        self.tolerated: set[str] = set()

    @property
    def is_all_undefined(self) -> bool:
        return False

    @abstractmethod
    def pieces(self, margins: Sequence[Margins], inverted: bool) -> Iterable[Piece]:
        """Every byte of every block and its canaries. Outputs hold poison, or its inverse."""

    def agrees(self, piece: Piece, actual: Array) -> bool:
        """A tolerated element becomes the wanted one, so that it is not shown as wrong either."""
        if same_bytes(actual, piece.after):
            return True
        if piece.after is piece.before:
            return False
        self._tolerate(piece, actual)
        return same_bytes(actual, piece.after)

    def _tolerate(self, piece: Piece, actual: Array) -> None:
        dtype = self.resolved.blocks[piece.block].dtype
        before, wanted, found = (x.view(dtype.bits) for x in (piece.before, piece.after, actual))
        # Only elements that had to change, did change, and are wrong.
        suspects = np.flatnonzero((found != wanted) & (before != wanted) & (found != before))
        was, now = wanted[suspects], found[suspects]
        tolerated = np.zeros(len(suspects), bool)
        if self.tolerance.any_nan:
            tolerated |= nans_alike(was, now, dtype)
            if tolerated.any():
                self.tolerated.add(NAN_PAYLOADS)
        # A kernel may move any type of a float's size as that float.
        if self.tolerance.quieted_nans and (as_float := _FLOATS.get(dtype.itemsize)):
            quieted = is_nan(was, as_float) & (now == was | 1 << as_float.fraction_bits - 1)
            if (quieted & ~tolerated).any():
                self.tolerated.add(QUIETED_NANS)
            tolerated |= quieted
        wanted[suspects[tolerated]] = now[tolerated]


@cache
def _poison_table(inverted: bool) -> Array:
    """No byte is 0 or 0xff, the usual stray values, and the two tables differ everywhere."""
    table = scrambled(np.arange(_POISON_BYTES) + (1 << 40)) % np.uint64(254) + np.uint64(1)
    poison: Array = table.astype(np.uint8)
    return ~poison if inverted else poison


def poison(block: int, address: int, count: int, inverted: bool) -> Array:
    """Differs from byte to byte and from block to block, so that copied poison shows too."""
    return cycle(_poison_table(inverted), 8 * 1021 * block + address, count)


def untouched(actual: Array, before: Array, own_poison: int | None) -> Array:
    """The elements that hold their poison still, or that of a tensor that the target allocated."""
    is_own = own_poison is not None and actual == int.from_bytes([own_poison] * actual.itemsize)
    return np.asarray((actual == before) | is_own)


def same_bytes(first: Array, second: Array) -> bool:
    """For contiguous arrays of one size. By chunks, so that nothing of their size is allocated."""
    first, second = (x.reshape(-1).view(np.uint8) for x in (first, second))
    chunks = (slice(at, at + _CHUNK_BYTES) for at in range(0, len(first), _CHUNK_BYTES))
    return all(first[chunk].tobytes() == second[chunk].tobytes() for chunk in chunks)
