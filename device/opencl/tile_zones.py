"""The tiles along one axis, in zones of tiles that are alike: a border, the inside, the last."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from padcheck.device.move import Axis
from padcheck.device.opencl.launch import ceil_div
from padcheck.device.runs import Run, runs

_MOST_RUNS = 24


class Zone(NamedTuple):
    """`tiles` tiles with pattern number `pattern`.

    The first has output index `start` and source index `source`, which goes on by `step`.
    """

    tiles: int
    pattern: int
    start: int
    source: int
    step: int


class Sample(NamedTuple):
    """A tile that stands for its pattern: its first output index, and its source index."""

    start: int
    source: int


class Cut(NamedTuple):
    """An axis in `tiles` tiles of `extent`, with one sample for each pattern."""

    axis: int
    extent: int
    tiles: int
    zones: Sequence[Zone]
    samples: Sequence[Sample]


def cut_of(number: int, axes: Sequence[Axis], mode: str, extent: int) -> Cut | None:
    """`axes` are axis `number` of each move. None if it folds too often."""
    whole = axes[0].extent
    tiles = ceil_div(whole, extent)
    each = [list(itertools.islice(runs(axis, mode), _MOST_RUNS + 1)) for axis in set(axes)]
    if max(map(len, each)) > _MOST_RUNS:
        return None
    turns = {whole, *(run.at for listed in each for run in listed)}
    bounds = sorted({at // extent for at in turns} | {ceil_div(at, extent) for at in turns})

    zones: list[Zone] = []
    samples: list[Sample] = []
    patterns: dict[Hashable, int] = {}
    for first, stop in itertools.pairwise(bounds):
        start = first * extent
        inside = [_clipped(listed, start, start + extent) for listed in each]
        source, step = start, extent
        if mode != "constant":
            source, step = inside[0][0].first or 0, inside[0][0].step * extent
        pattern = tuple(tuple(_relative(run, source) for run in listed) for listed in inside)
        if pattern not in patterns:
            patterns[pattern] = len(samples)
            samples.append(Sample(start, source))
        zones.append(Zone(stop - first, patterns[pattern], start, source, step))
    return Cut(number, extent, tiles, zones, samples)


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
