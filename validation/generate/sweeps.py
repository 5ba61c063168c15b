"""The sweeps that every operator gets. Each fixes what exposes one kind of fault."""

import itertools
import math
from collections.abc import Iterator, Sequence

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.data import hard_patterns
from padcheck.validation.ops.partial_case import DENSE, PartialCase, on_axis
from padcheck.validation.ops.sampler import GUARD_ALIGNMENT, MAX_SPREAD, Sampler, Sweep

VECTOR_EDGES = (
    *range(1, 68),
    *(n + d for n in (96, 128, 192, 256, 512, 1024, 2048, 4096) for d in (-1, 0, 1)),
)
_LONG_EXTENTS = 757, 1025, 4099, 16387, 32769, 65535, 65536, 65537


def _only(sampler: Sampler, *tail: int) -> tuple[int, ...]:
    """As much of `tail` as a rank of the domain has room for, after extents of 1."""
    rank = sampler.rank(len(tail))
    return (1,) * (rank - len(tail)) + tail[-rank:]


def every_type_mode_and_rank(sampler: Sampler) -> Iterator[PartialCase]:
    domain = sampler.domain
    for dtype, mode, rank in itertools.product(domain.dtypes, sampler.domain.modes, domain.ranks):
        extents = [2, 3, 4, 5, 6][:rank] if rank < 6 else [1] * (rank - 6) + [2, 2, 2, 2, 3, 3]
        yield PartialCase(dtype, mode, tuple(sampler.shuffled(extents)))


def vector_tails(sampler: Sampler) -> Iterator[PartialCase]:
    for width in VECTOR_EDGES:
        for dtype in _four_types(sampler):
            yield PartialCase(dtype, shape=sampler.ending_in(width))


def _four_types(sampler: Sampler) -> list[DataType]:
    """One of each size. A domain with fewer sizes repeats them, and so loses no depth."""
    return (sampler.one_type_of_each_size() * 4)[:4]


def every_dimension(sampler: Sampler, dimensions: Sequence[str]) -> Iterator[PartialCase]:
    """Each named dimension around vectors and tiles, or at each of its few extents."""
    for name, extent in itertools.product(dimensions, VECTOR_EDGES):
        dims = {other: sampler.allowed(other, sampler.integer(1, 4)) for other in dimensions}
        yield PartialCase(
            shape=sampler.ending_in(2), dims=dims | {name: sampler.allowed(name, extent)}
        )


def tiles(sampler: Sampler) -> Iterator[PartialCase]:
    """Both sides, or a channel count, just around a tile or a work-group."""
    edges = (7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 129)
    for height, width in itertools.product(edges, edges):
        yield PartialCase(shape=sampler.ending_in(height, width))
    for rank in sampler.domain.ranks:
        for axis, extent in itertools.product(range(rank - 1), (4, 9, 17, 65, 257)):
            yield PartialCase(shape=on_axis(rank, axis, extent, others=sampler.integer(1, 3)))


def many_alike(sampler: Sampler) -> Iterator[PartialCase]:
    """Many inputs that all have one layout, which a kernel may then test only once."""
    for count, layout in itertools.product((9, 33, 129), sampler.layout_names(is_output=False)):
        shape = sampler.distinct_extents(sampler.rank(4))
        yield PartialCase(
            shape=shape, extents=[3] * count, layouts=(layout, "dense"), same_layout=True
        )


def many_short_rows(sampler: Sampler) -> Iterator[PartialCase]:
    """Small planes and narrow rows in number, which kernels like to treat as one long line."""
    for count, side in itertools.product((12, 37, 70, 131), (1, 2, 3, 4, 7)):
        for dtype, mode in zip(_four_types(sampler), itertools.cycle(sampler.domain.modes)):
            tail = sampler.pick(((count, side), (count, side, side), (count, 2, side)))
            shape = _only(sampler, *tail)
            layouts = sampler.pick(("dense", "dense", "offset", "rows", "reversed")), "dense"
            mode = mode if sampler.one_in(2) else {}
            yield PartialCase(dtype, mode, shape, layouts=layouts, inner_axes=len(tail) - 1)


def degenerate_axes(sampler: Sampler) -> Iterator[PartialCase]:
    extents = (0, 1) if sampler.allows("empty") else (1,)
    for rank, extent in itertools.product(sampler.domain.ranks, extents):
        for mode in sampler.domain.modes:
            yield PartialCase(arguments=mode, shape=(extent,) * rank)
        for axis, _ in itertools.product(range(rank), range(3 if rank < 5 else 1)):
            shape = [sampler.integer(2, 4 if rank < 5 else 2) for _ in range(rank)]
            shape[axis] = extent
            yield PartialCase(shape=tuple(shape))


def misalignment(sampler: Sampler) -> Iterator[PartialCase]:
    if sampler.domain.strided:
        for offsets in itertools.product(range(16), range(16)):
            dtype = sampler.pick(sampler.one_type_of_each_size()[:2])
            shape = sampler.ending_in(sampler.pick((16, 32, 37, 64, 83, 300)))
            layout = sampler.pick(("offset", "offset", "rows"))
            yield PartialCase(dtype, shape=shape, layouts=(layout, layout), offsets=offsets)
        for far in 255, 256, 32768, 65537:
            yield PartialCase(layouts=("offset", "offset"), offsets=(far, 0))
            yield PartialCase(layouts=("offset", "offset"), offsets=(0, far))


def every_pair_of_layouts(sampler: Sampler) -> Iterator[PartialCase]:
    pairs = itertools.product(sampler.layout_names(False), sampler.layout_names(True))
    for layouts in pairs:
        yield PartialCase(layouts=layouts)
        yield PartialCase(shape=sampler.ending_in(2, 3, sampler.pick((4, 16, 21))), layouts=layouts)


def equal_gaps(sampler: Sampler) -> Iterator[PartialCase]:
    """Equal layouts tempt a kernel to move the whole span, gaps and all."""
    for layout, _ in itertools.product(sampler.layout_names(is_output=True), range(6)):
        yield PartialCase(layouts=(layout, layout), same_layout=True)


def guarded_ends(sampler: Sampler) -> Iterator[PartialCase]:
    """Tensors that end exactly at a guard page, whatever their width."""
    for width, dtype in itertools.product((*range(1, 20), 32, 33, 128), _four_types(sampler)):
        rows = GUARD_ALIGNMENT // math.gcd(width * dtype.itemsize, GUARD_ALIGNMENT)
        rank = sampler.rank(2)
        shape = on_axis(rank, -1, width, rows) if rank > 1 else (rows * width,)
        yield PartialCase(dtype, shape=shape, layouts=DENSE, whole_pages=True)
        if rank > 1 and width < 8:  # whatever the rows become, so many of them end at a guard too
            shape = on_axis(rank, -1, width, GUARD_ALIGNMENT)
            yield PartialCase(dtype, shape=shape, layouts=DENSE, inner_axes=1)


def hard_data_of_every_type(sampler: Sampler) -> Iterator[PartialCase]:
    for dtype in sampler.domain.dtypes:
        for mode in sampler.domain.modes:
            yield PartialCase(dtype, mode, sampler.ending_in(5, 53), data="special", seed=0)
        # A lone element goes through a kernel's scalar path, and is every border's source.
        for seed in range(len(hard_patterns(dtype)) if dtype.is_float else 3):
            yield PartialCase(dtype, shape=sampler.ending_in(1), data="special", seed=seed)
        if dtype.itemsize == 2:
            rank = sampler.rank()
            shape = on_axis(rank, -1, 256, 256) if rank > 1 else (65536,)
            yield PartialCase(dtype, shape=shape, layouts=DENSE, data="special")


def launch_limits(sampler: Sampler) -> Iterator[PartialCase]:
    dtype = sampler.narrowest_type()
    ranks = sampler.domain.ranks
    for rank in {*ranks[:4], ranks[-1]}:
        for axis in range(rank):
            for extent in _LONG_EXTENTS if rank < 5 else _LONG_EXTENTS[-1:]:
                others = sampler.pick((1, 2, 2))
                yield PartialCase(dtype, shape=on_axis(rank, axis, extent, others))
        for axis in range(1, rank):
            for extent, others in (257, 255), (256, 256), (263, 251):
                yield PartialCase(dtype, shape=on_axis(rank, axis, extent, others))


def wide_pitches(sampler: Sampler) -> Iterator[PartialCase]:
    """Rows and planes that lie too far apart for a 16-bit stride, or for a 24-bit multiply."""
    dtype = sampler.narrowest_type()
    for mode in sampler.domain.modes:
        for tail in (2, 65539), (2, 257, 259):
            yield PartialCase(dtype, mode, _only(sampler, *tail), layouts=DENSE)
    if not sampler.domain.strided:
        return
    for name, tail in ("rows", (2, 19)), ("planes", (2, 3, 19)):
        for layouts in (name, "dense"), ("dense", name):
            fixed = PartialCase(
                dtype, {}, _only(sampler, *tail), layouts=layouts, inner_axes=len(tail) - 1
            )
            for pitch, mode in itertools.product((32771, 65536, 65541), sampler.domain.modes):
                yield fixed._replace(pitch=pitch, arguments=mode)
            yield fixed._replace(pitch=MAX_SPREAD, arguments=sampler.domain.modes[0])


def large_tensors(sampler: Sampler) -> Iterator[PartialCase]:
    """Sizes where kernels switch to another path, up to the last index that a float holds."""
    for mode in sampler.domain.modes:
        yield PartialCase(arguments=mode, shape=sampler.ending_in(3, 224, 224))
        yield PartialCase(arguments=mode, shape=sampler.ending_in(97, 131, 3))
    rank = sampler.rank(2)
    shape = on_axis(rank, -1, 4099, 4099) if rank > 1 else ((1 << 24) + 3,)
    yield PartialCase(sampler.narrowest_type(), shape=shape, layouts=DENSE)


COMMON_SWEEPS: tuple[Sweep, ...] = (
    every_type_mode_and_rank,
    vector_tails,
    tiles,
    many_short_rows,
    degenerate_axes,
    misalignment,
    every_pair_of_layouts,
    equal_gaps,
    guarded_ends,
    hard_data_of_every_type,
)
COSTLY_SWEEPS: tuple[Sweep, ...] = (launch_limits, wide_pitches, large_tensors)
