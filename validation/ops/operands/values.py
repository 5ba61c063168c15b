"""Operands whose values are part of the case: indices, lengths, offsets and masks."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from msgspec.structs import replace

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import dense_strides
from padcheck.reference.rules import InvalidArgument
from padcheck.reference.tensor_info import SIZE_LIMIT
from padcheck.reference.validity.indexing import DISTINCT_INDICES, INDEX_RANGE, INDEX_TYPES
from padcheck.validation.case.case import Shape, TensorSpec
from padcheck.validation.case.data import PERIOD, scrambled, seeded_indices
from padcheck.validation.case.errors import BadInput
from padcheck.validation.case.features import Count, Extent, Measures, part_measures
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.operands.operand import Operand, Role
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.patterns import value_of
from padcheck.validation.ops.sampler import Sampler

MAX_LISTED = 300
_MAX_VALUES = 1 << 26
_MAX_MEASURED = 4096


class Values(Operand, ABC):
    """A case lists up to MAX_LISTED values, and more come from its seed. `bounds` limit them."""

    ROLE: ClassVar[Role] = Role.INDEX
    bounds: tuple[str, ...] = ()

    @abstractmethod
    def seeded(self, seed: int, shape: Shape, bounds: Shape) -> Array:
        """The values for a seed. They must never change: a stored case may have only that."""

    def drawn(self, sampler: Sampler, shape: Shape, bounds: Shape) -> Array:
        return self.seeded(sampler.below(100), shape, bounds)

    def check(self, values: Array, bounds: Shape) -> None:
        """Raises InvalidArgument."""

    def repaired(self, values: Array, bounds: Shape) -> Array:
        """The nearest valid values, after an edit has changed the shape or the bounds."""
        return values

    def least_bound(self, shape: Shape, may_be_empty: bool) -> int:
        """The least product of the bounds that leaves valid values of this shape."""
        return 0

    def needs(self, values: Array) -> set[str]:
        """The opt-ins that a target must have declared to be given these values."""
        return set()

    @abstractmethod
    def measures(self, values: Array, bounds: Shape) -> Measures:
        """What plans cover, and triggers speak of."""

    def bounds_for(self, dims: Mapping[str, Any]) -> Shape:
        return tuple(value_of(bound, dims) for bound in self.bounds)

    def values(self, spec: TensorSpec, seed: int, bounds: Shape) -> Array:
        """Read back through their layout, in which several may be one element."""
        info = spec.info(self.dtypes[0])
        if max(info.size, info.allocation) > _MAX_VALUES:
            raise SIZE_LIMIT.broken(f"{self.name} may span at most 2^26 elements")
        low, high = info.dtype.limits
        view = info.layout.view(np.zeros(info.allocation, info.dtype.storage))
        if spec.values is None:
            view[...] = self.seeded(seed, info.shape, tuple(min(n, high) for n in bounds))
            return view
        if not all(low <= value <= high for value in spec.values):
            raise INDEX_RANGE.broken(f"a value of {self.name} does not fit {info.dtype}")
        if len(spec.values) == info.size:
            view[...] = np.reshape(spec.values, info.shape)
        if tuple(view.ravel().tolist()) != spec.values:
            cause = f"shape {list(info.shape)} with strides {list(info.strides)}"
            raise InvalidArgument("index_values", f"{cause} cannot hold these values")
        return view

    def listed(self, spec: TensorSpec, values: Array) -> TensorSpec:
        info = spec.info(self.dtypes[0])
        view = info.layout.view(np.zeros(info.allocation, np.int64))
        view[...] = values
        return replace(spec, values=tuple(view.ravel().tolist()))

    def draw(
        self, sampler: Sampler, fixed: PartialCase, call: Call, spec: TensorSpec
    ) -> list[TensorSpec]:
        layouts = sampler.pick((fixed.layouts, None, ("gapped", "dense")))
        fixed = fixed._replace(pitch=0, layouts=layouts and (layouts[0], layouts[0]))
        shape, bounds = spec.shape or (), self.bounds_for(call.dims)
        # Elements that overlap would be equal, which only some kinds allow.
        is_apart = self.least_bound((3,) * len(shape), False) > 1
        spec = sampler.tensor(spec, call.dtype, fixed, self.name, is_apart)
        if math.prod(shape) > MAX_LISTED:
            return [spec]
        return [self.listed(spec, self.drawn(sampler, shape, bounds))]


class Indices(Values):
    """Integers from 0 to under `below`. `skip` may stand anywhere, and may repeat.

    `distinct` is True for the whole operand, or "rows" along its last axis. With a list for
    `below`, the last axis holds tuples. With `negative`, indices may count from the end.
    """

    def __init__(
        self,
        shape: str,
        below: int | str | Sequence[int | str],
        distinct: bool | Literal["rows"] = False,
        skip: int | None = None,
        dtype: Any = INDEX_TYPES,
        *,
        negative: bool = False,
    ) -> None:
        super().__init__(shape, dtype)
        self._has_tuples = isinstance(below, list | tuple)
        self.bounds = tuple(map(str, below if isinstance(below, list | tuple) else [below]))
        self.distinct, self.skip = distinct, skip
        self.options = ("checks_indices", "negative_indices")[: 1 + negative]
        _require_integers(self.dtypes, skip or 0)
        if distinct not in (True, False, "rows"):
            raise BadInput(f"distinct must be True, False or 'rows', not {distinct!r}")
        if self._has_tuples and (distinct == "rows" or skip is not None):
            raise BadInput("indices with a list for `below` take neither `skip` nor 'rows'")
        if self._has_tuples and shape.split()[-1:] != [str(len(self.bounds))]:
            raise BadInput(
                f"the shape {shape!r} must end in {len(self.bounds)}, one for each bound"
            )

    def _rows(self, shape: Shape) -> tuple[int, int]:
        """How many sets of indices there are, and how many indices or tuples each has."""
        if self.distinct == "rows" and shape:
            return math.prod(shape[:-1]), shape[-1]
        return 1, math.prod(shape[:-1] if self._has_tuples else shape)

    def _shaped(self, places: Array, shape: Shape, bounds: Shape) -> Array:
        if self._has_tuples and places.size:
            places = np.stack(np.unravel_index(places, bounds), -1)
        return places.reshape(shape)

    def _places(self, values: Array, bounds: Shape) -> Array:
        """Each index or tuple as one number that is not negative, in a row for each set."""
        places = values.astype(np.int64) % np.maximum(bounds if self._has_tuples else bounds[0], 1)
        if self._has_tuples:
            places = places @ np.array(dense_strides(bounds))
        return np.reshape(places, self._rows(values.shape))

    def _is_no_skip(self, values: Array) -> Array | bool:
        return self.skip is None or values != self.skip

    def _is_live(self, values: Array) -> Array:
        """For each of `_places`, whether it is not a skip."""
        rows = self._rows(values.shape)
        return np.ones(rows, bool) if self.skip is None else np.reshape(values != self.skip, rows)

    def seeded(self, seed: int, shape: Shape, bounds: Shape) -> Array:
        (rows, count), extent = self._rows(shape), math.prod(bounds)
        first = seeded_indices(seed, count, extent, bool(self.distinct))
        places = (first + np.arange(rows)[:, None] * (7 + 2 * seed % PERIOD)) % max(extent, 1)
        if self.skip is not None and seed % 2:
            places.flat[seed % 5 :: 3 + seed % 11] = self.skip
        return self._shaped(places, shape, bounds)

    def drawn(self, sampler: Sampler, shape: Shape, bounds: Shape) -> Array:
        (rows, count), extent = self._rows(shape), max(math.prod(bounds), 1)
        places = np.zeros((rows, count), np.int64)
        for row in places:
            style = sampler.below(8)
            if style in (2, 6, 7):  # a run, as when rows are taken from a cache or added to one
                row[:] = (np.arange(count) + sampler.pick((0, extent - count, 1))) % extent
                if style > 2 and count > 3:  # one that is a run only at a glance
                    at = sampler.integer(1, count - 3)
                    row[at : at + 2] = row[at : at + 2][::-1].copy()
            else:
                some = seeded_indices(sampler.below(100), count, extent, bool(self.distinct))
                row[:] = np.roll(some if style % 2 else extent - 1 - some, sampler.below(3))
            if style == 3 and not self.distinct:
                row[1::2] = row[:-1:2]
            if sampler.allows("negative_indices") and sampler.one_in(3):
                row[:: sampler.integer(1, 2)] -= extent
            if self.skip is not None and count and sampler.one_in(2):
                at = sampler.pick((0, count - 1, sampler.integer(0, count - 1)))
                row[at :: sampler.pick((count, count, 1, 2, 3))] = self.skip
        return self._shaped(places, shape, bounds)

    def check(self, values: Array, bounds: Shape) -> None:
        limits = np.array(bounds if self._has_tuples else bounds[0])
        least = -limits if "negative_indices" in self.options else 0
        is_bad = ((values < least) | (values >= limits)) & self._is_no_skip(values)
        if is_bad.any():
            raise INDEX_RANGE.broken(f"{self.name} has {values[is_bad][0]}, for {limits} places")
        if self.distinct and self._repeats(values, bounds):
            raise DISTINCT_INDICES.broken(f"{self.name} names a place twice")

    def _repeats(self, values: Array, bounds: Shape) -> bool:
        places = np.sort(np.where(self._is_live(values), self._places(values, bounds), -1))
        return bool(((places[:, 1:] == places[:, :-1]) & (places[:, 1:] >= 0)).any())

    def repaired(self, values: Array, bounds: Shape) -> Array:
        limits = np.maximum(bounds if self._has_tuples else bounds[0], 1)
        least = -limits if "negative_indices" in self.options else 0
        inside = np.where(values == self.skip, values, np.clip(values, least, limits - 1))
        if not self.distinct or not self._repeats(inside, bounds):
            return inside
        # Their order stays: each becomes its rank among those of its set.
        ranks = self._places(inside, bounds).argsort(kind="stable").argsort()
        ranks = self._shaped(ranks % max(math.prod(bounds), 1), values.shape, bounds)
        return np.where(values == self.skip, values, ranks)

    def least_bound(self, shape: Shape, may_be_empty: bool) -> int:
        count = self._rows(shape)[1] if math.prod(shape) else 0
        return count if self.distinct else min(count, 1)

    def needs(self, values: Array) -> set[str]:
        return {"negative_indices"} if ((values < 0) & self._is_no_skip(values)).any() else set()

    def measures(self, values: Array, bounds: Shape) -> Measures:
        extent, is_live = math.prod(bounds), self._is_live(values)
        places = self._places(values, bounds)[is_live][:_MAX_MEASURED]
        found: Measures = {
            "index type": values.dtype.name,
            "index rank": Count(values.ndim),
            "indices": Count(values.size),
            "indexed extent": extent,
            "greatest index": int(places.max(initial=-1)),
            "least index as written": int(values.astype(np.int64).min(initial=extent)),
            "with a repeated index": len(np.unique(places)) < len(places),
            "with the last index": bool((places == extent - 1).any()),
            "with indices in a run": bool((np.diff(places) == 1).all()),
        }
        if self.skip is not None:
            return {
                f"has {self.skip}": not is_live.all(),
                "has an index": bool(places.size),
            } | found
        if (negative := values[values < 0]).size:
            found["greatest place of a negative index"] = int(negative.max()) + extent
        return found | {"with a negative index": bool(negative.size)}


class Lengths(Values):
    """The parts that `total` is split into, along the last axis."""

    def __init__(self, shape: str, total: int | str, dtype: Any = INDEX_TYPES) -> None:
        super().__init__(shape, dtype)
        self.bounds = (str(total),)
        _require_integers(self.dtypes, 0)
        if not self.pattern.ranks.start:
            raise BadInput(f"the shape {shape!r} has no axis for the parts of {total}")

    def _parts(self, values: Array) -> Array:
        return values.astype(np.int64)

    def _written(self, parts: Array) -> Array:
        return parts

    def _count(self, shape: Shape) -> int:
        return self._parts(np.zeros(shape[-1], int)).size

    def seeded(self, seed: int, shape: Shape, bounds: Shape) -> Array:
        """Equal parts, parts of any size, or a few long ones among short ones."""
        parts = (*shape[:-1], self._count(shape))
        numbers = np.arange(math.prod(parts)).reshape(parts) + seed % PERIOD * PERIOD
        weights = (scrambled(numbers) % np.uint64(15) + np.uint64(1)).astype(np.int64)
        weights **= (0, 1, 1, 3)[seed % 4]
        least = int(bounds[0] >= parts[-1])
        shares = np.maximum(weights.sum(-1, keepdims=True), 1)
        ends = weights.cumsum(-1) * (bounds[0] - least * parts[-1]) // shares
        return self._written(np.diff(ends, prepend=0) + least)

    def drawn(self, sampler: Sampler, shape: Shape, bounds: Shape) -> Array:
        parts = self._parts(super().drawn(sampler, shape, bounds))
        count = parts.shape[-1]
        for _ in range(sampler.pick((0, 0, 1, 2)) if count > 1 else 0):
            at, other = sampler.shuffled(range(count))[:2]
            left = sampler.pick((int(not sampler.allows("empty")), 1, 16))
            moved = np.maximum(parts[..., at] - left, 0)
            parts[..., at] -= moved
            parts[..., other] += moved
        return self._written(parts)

    def check(self, values: Array, bounds: Shape) -> None:
        parts = self._parts(values)
        is_split = (parts >= 0).all() and (parts.sum(-1) == bounds[0]).all()
        if not is_split or not np.array_equal(self._written(parts), values):
            raise InvalidArgument("index_values", f"{self.name} is no split of {bounds[0]}")

    def repaired(self, values: Array, bounds: Shape) -> Array:
        """The parts keep their sizes from the first on, and an empty one stays empty."""
        parts = np.maximum(self._parts(values), 0)
        owed = np.flip(np.flip(parts > 0, -1).cumsum(-1), -1) - (parts > 0)
        ends = np.minimum(parts.cumsum(-1), np.maximum(bounds[0] - owed, 0))
        ends[..., -1:] = bounds[0]
        return self._written(np.diff(ends, prepend=0))

    def least_bound(self, shape: Shape, may_be_empty: bool) -> int:
        return 0 if may_be_empty else self._count(shape)

    def needs(self, values: Array) -> set[str]:
        return set() if self._parts(values).all() else {"empty"}

    def measures(self, values: Array, bounds: Shape) -> Measures:
        parts = self._parts(values).ravel()[:_MAX_MEASURED].tolist() or [0]
        found: Measures = {"has an empty part": not all(parts), "type": values.dtype.name}
        return {**found, **part_measures(parts), "greatest part": Extent(max(parts))}


class Offsets(Lengths):
    """The running sums, from 0, of the parts that `total` is split into: cu_seqlens."""

    def _parts(self, values: Array) -> Array:
        return np.diff(values.astype(np.int64))

    def _written(self, parts: Array) -> Array:
        return np.insert(parts.cumsum(-1), 0, 0, axis=-1)


class Mask(Values):
    """Booleans: none, all, sparse, in runs, or half of them."""

    def __init__(self, shape: str) -> None:
        super().__init__(shape, DataType.BOOL)

    def seeded(self, seed: int, shape: Shape, bounds: Shape) -> Array:
        run, eighths = ((1, 4), (1, 1), (5, 4), (1, 0), (1, 8), (16, 4), (1, 7))[seed % 7]
        numbers = np.arange(math.prod(shape)) // run + seed % PERIOD * PERIOD
        return np.reshape(scrambled(numbers) % np.uint64(8) < eighths, shape)

    def measures(self, values: Array, bounds: Shape) -> Measures:
        return {
            "has a true": bool(values.any()),
            "has a false": not values.all(),
            "trues": Count(np.count_nonzero(values)),
            "ending in true": bool(values.ravel()[-1:].any()),
        }


def _require_integers(dtypes: Sequence[DataType], number: int) -> None:
    for dtype in dtypes or [DataType.BOOL]:
        if dtype.storage.kind not in "iu" or dtype.is_quantized:
            raise BadInput(f"indices and lengths need integer types, and {dtype} is none")
        if type(number) is not int or not dtype.limits[0] <= number <= dtype.limits[1]:
            raise BadInput(f"{dtype} cannot hold skip={number!r}")
