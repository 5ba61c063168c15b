"""The bits that fill a case's sources.

Stored cases depend on these: the same case must give the same bytes in every release.
Each kind of data is one table that an allocation reads in a cycle.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.reference.tensor_info import MAX_RANK

KINDS = ("position", "special", "random", "scattered")
# A prime, so that no power-of-two slip of an index lands on an equal value.
PERIOD = 131101


def scrambled(numbers: Array) -> Array:
    """The SplitMix64 output function."""
    mixed: Array = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return mixed


@cache
def hard_patterns(dtype: DataType) -> tuple[int, ...]:
    """The bits that a conversion, a comparison or a narrow move would spoil."""
    if dtype is DataType.BOOL:
        return 1, 0
    if dtype.is_complex:
        halves = hard_patterns(DataType.FLOAT32)
        return tuple(real | halves[at - 3] << 32 for at, real in enumerate(halves))
    width = 8 * dtype.itemsize
    sign, ones = 1 << width - 1, (1 << width) - 1
    patterns = [0x0123456789ABCDEF >> 64 - width, sign, ones, sign - 1, 1, 0]
    if dtype.is_float:
        normal = 1 << dtype.fraction_bits
        infinity, quiet = sign - normal, normal >> 1
        nans = [infinity + 1, infinity + quiet + 5, infinity + quiet - 1, infinity + quiet]
        edges = [infinity, infinity - 1, normal - 1, normal]
        tenth = int(dtype.storage.type(0.1).view(dtype.bits))
        patterns = nans[:1] + patterns + nans[1:] + edges + [tenth]
        patterns += [sign | pattern for pattern in patterns]
    else:
        past = [(1 << bits) + 1 for bits in (7, 8, 11, 15, 16, 24, 31, 32, 53) if bits < width]
        patterns += [*past, *(-number & ones for number in past), ones - 1]
    return tuple(dict.fromkeys(patterns))


def _special(dtype: DataType, index: Array) -> Array:
    hard = np.array(hard_patterns(dtype), dtype.bits)
    if dtype.itemsize > 2:
        return np.resize(hard, PERIOD)
    # The hard patterns, then all the others.
    every = (index[: 1 << 8 * dtype.itemsize] * 40503).astype(dtype.bits)
    return np.resize(np.concatenate([hard, every[~np.isin(every, hard)]]), PERIOD)


def _position(dtype: DataType, index: Array) -> Array:
    if dtype.is_complex:
        return np.asarray((index + 1) * (1 - 1j), dtype.storage).view(dtype.bits)
    if dtype.is_float and dtype.itemsize == 2:
        # Too few whole numbers fit, so these count up through the floats from 1.0.
        one = int(dtype.storage.type(1).view(dtype.bits))
        return np.asarray(one + index % 16381, dtype.bits)
    if dtype.is_float and dtype.itemsize > 2:
        return (index + 1).astype(dtype.storage).view(dtype.bits)
    laps = index >> 8 * dtype.itemsize if dtype.itemsize <= 2 else 0
    return np.asarray(index + 1 + laps).astype(dtype.bits)


def _scattered(dtype: DataType, index: Array) -> Array:
    """Finite numbers of both signs and many sizes, so that neighbours stay far apart when they are
    rounded or clipped."""
    bits, sizes = scrambled(index), scrambled(index + PERIOD)
    if dtype.is_float or dtype.is_complex:
        values = (1 - 2.0 * (bits & np.uint64(1))) * 2.0 ** (sizes % np.uint64(9973) / 997 - 4)
        return np.asarray(values, dtype.storage).view(dtype.bits)
    shifts = (sizes % np.uint64(8 * dtype.itemsize - 7)).astype(dtype.storage)
    return np.asarray(bits.astype(dtype.bits).view(dtype.storage) >> shifts).view(dtype.bits)


@cache
def _table(dtype: DataType, kind: str) -> Array:
    index = np.arange(PERIOD)
    if dtype is DataType.BOOL:
        return (scrambled(index) >> np.uint64(63)).astype(np.uint8)
    if kind == "random":
        return scrambled(index).astype(dtype.bits)
    return {"special": _special, "position": _position, "scattered": _scattered}[kind](dtype, index)


def cycle(table: Array, first: int, count: int) -> Array:
    """`count` entries of a table that repeats, from entry `first`, in a new array."""
    first %= len(table)
    if first + count <= len(table):
        return table[first : first + count].copy()
    laps, rest = divmod(first + count, len(table))
    return np.concatenate([table[first:], *[table] * (laps - 1), table[:rest]])


class Data:
    """The bits at each address of one allocation. `skip` counts the elements of earlier ones."""

    def __init__(self, dtype: DataType, kind: str, seed: int, skip: int) -> None:
        self._dtype, self._kind = dtype, kind
        self._first = (seed * (7919 if kind == "random" else 1) + skip) % PERIOD

    def run(self, address: int, count: int) -> Array:
        return cycle(_table(self._dtype, self._kind), self._first + address, count)

    def at(self, view: Layout, index: Sequence[Array]) -> Array:
        """The bits of a view's elements, whose indices on each axis broadcast together."""
        # Each axis is reduced while it is still small, so the whole needs only sums and a look-up.
        terms = [_in_period(i * stride) for i, stride in zip(index, view.strides, strict=True)]
        first = np.int32((self._first + view.offset) % PERIOD)
        turns = sum(sorted(terms, key=np.size), first)
        bits: Array = _repeated_table(self._dtype, self._kind).take(turns, mode="clip")
        return bits


def _in_period(addresses: Array) -> Array:
    # numpy divides by a scalar much faster than it takes a remainder.
    return np.asarray(addresses - addresses // PERIOD * PERIOD, np.int32)


@lru_cache(maxsize=4)
def _repeated_table(dtype: DataType, kind: str) -> Array:
    return np.tile(_table(dtype, kind), MAX_RANK + 1)


def seeded_indices(seed: int, count: int, extent: int, distinct: bool) -> Array:
    """Indices below `extent`, for a case that does not list its own. The first is the highest."""
    mixed = scrambled(np.arange(count + 1) + seed % PERIOD * PERIOD) % np.uint64(max(extent, 1))
    if not distinct:
        return np.append(extent - 1, mixed.astype(np.int64))[:count]
    step = next(
        n for n in itertools.count(int(mixed[0]) % 2**30 + 1) if math.gcd(n, extent or 1) == 1
    )
    return (extent - 1 + np.arange(count) * step) % max(extent, 1)
