"""The tiles along one axis, in zones of tiles that are alike: a border, the inside, the last."""

import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from padcheck.device.move import Axis
from padcheck.device.opencl.launch import ceil_div
from padcheck.device.runs import Run, runs

_MAX_RUNS = 24


class Zone(NamedTuple):
    """A tile t below `stop` has pattern number `pattern`, around source index origin + t * step."""

    stop: int
    pattern: int
    origin: int
    step: int


class Sample(NamedTuple):
    """A tile that stands for its pattern: its first output index, and its source index."""

    start: int
    source: int


class Cut(NamedTuple):
    """An axis in `tiles` tiles of `extent`, with one sample for each pattern.

    A tile also loads the first `overlap` indices of the next.
    """

    axis: int
    extent: int
    overlap: int
    tiles: int
    zones: Sequence[Zone]
    samples: Sequence[Sample]

    @property
    def is_plain(self) -> bool:
        return list(self.zones) == [Zone(self.tiles, 0, 0, self.extent)]


def cut_of(number: int, axes: Sequence[Axis], mode: str, extent: int, overlap: int) -> Cut | None:
    """`axes` are axis `number` of each move. None if it folds too often."""
    whole = axes[0].extent
    tiles = ceil_div(whole, extent)
    each = [list(itertools.islice(runs(axis, mode), _MAX_RUNS + 1)) for axis in set(axes)]
    if max(map(len, each)) > _MAX_RUNS:
        return None
    turns = {whole, *(run.at for listed in each for run in listed)}
    if overlap:
        turns |= {extent, *(max(at - overlap, 0) for at in turns)}
    bounds = sorted({at // extent for at in turns} | {ceil_div(at, extent) for at in turns})

    zones: list[Zone] = []
    samples: list[Sample] = []
    patterns: dict[Hashable, int] = {}
    for first, stop in itertools.pairwise(bounds):
        start = first * extent
        inside = [_clipped(listed, start, start + extent + overlap) for listed in each]
        source, step = start, extent
        if mode != "constant":
            source, step = inside[0][0].first or 0, inside[0][0].step * extent
        relative = (tuple(_relative(run, source) for run in listed) for listed in inside)
        follows_overlap = overlap > 0 and first > 0
        pattern = follows_overlap, *relative
        if pattern not in patterns:
            patterns[pattern] = len(samples)
            samples.append(Sample(start, source))
        zones.append(Zone(stop, patterns[pattern], source - first * step, step))
    return Cut(number, extent, overlap, tiles, zones, samples)


def _clipped(listed: Sequence[Run], start: int, stop: int) -> list[Run]:
    clipped = []
    for at, length, first, step in listed:
        low, high = max(at, start), min(at + length, stop)
        if low < high:
            read = None if first is None else first + (low - at) * step
            clipped.append(Run(low - start, high - low, read, step))
    return clipped


def _relative(run: Run, source: int) -> Run:
    first = None if run.first is None else run.first - source
    return Run(run.at, run.length, first, run.step if run.length > 1 else 0)
