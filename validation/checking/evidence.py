"""Turns a mismatch into what a person needs: where, a map, and where each value came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.cases.spelling import hexadecimal, shown
from padcheck.validation.checking.mismatch import Mismatch, counted
from padcheck.validation.checking.outcome import Evidence, Picture, Sample
from padcheck.validation.checking.patterns import Origins, patterns

_SAMPLES = 3
_ROWS, _COLUMNS = 8, 40
_MOST_ZONED = 20_000


def explain(mismatch: Mismatch) -> Evidence:
    problem = mismatch.scene.problem
    if mismatch.changed_sources:
        index = mismatch.changed_sources[0]
        changed = np.flatnonzero(mismatch.after[index] != mismatch.before[index])
        return _outside(mismatch, index, changed - mismatch.fronts[index], mismatch.before[index])
    if mismatch.stray.size:
        evidence = _outside(mismatch, len(problem.sources), mismatch.stray, mismatch.wanted)
        return Evidence(
            evidence.where, evidence.samples, evidence.picture, patterns(mismatch, None)
        )
    origins = Origins(mismatch.scene)
    indices = _first_indices(mismatch.wrong, _MOST_ZONED)
    expected = mismatch.region_of(mismatch.wanted)
    samples = [
        Sample(
            f"output{list(index)}",
            _value(expected[index], mismatch.scene.dtype),
            _value(mismatch.actual[index], mismatch.scene.dtype),
            origins.name(index),
            "the poison: never written"
            if mismatch.unwritten[index]
            else _source_of(mismatch, int(mismatch.actual[index])),
        )
        for index in _spread(indices)
    ]
    marks = np.where(mismatch.unwritten, "?", np.where(mismatch.wrong, "X", "."))
    picture = _picture("output", marks, expected, mismatch.actual, indices[0], mismatch.scene.dtype)
    return Evidence(_where(mismatch, indices), samples, picture, patterns(mismatch, origins))


def _first_indices(mask: Array, most: int) -> list[tuple[int, ...]]:
    columns = np.unravel_index(np.flatnonzero(mask)[:most], mask.shape)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _spread(items: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """The first, the last, and some between."""
    picks = np.linspace(0, len(items) - 1, min(_SAMPLES, len(items))).astype(int)
    return [items[pick] for pick in picks]


def _value(bits: int, dtype: DataType) -> str:
    return f"{shown(int(bits), dtype)} ({hexadecimal(int(bits), dtype)})"


def _tally(zones: Sequence[str]) -> str:
    counts = Counter(filter(None, zones)).most_common()
    listed = [f"{count:,} in {zone}" for zone, count in counts[:4]]
    return ", ".join(listed + ["..."] * (len(counts) > 4))


def _where(mismatch: Mismatch, indices: Sequence[tuple[int, ...]]) -> str:
    wrong = mismatch.wrong
    parts = [_tally([mismatch.scene.problem.case.zone(index) for index in indices])]
    if len(indices) == _MOST_ZONED and parts[0]:
        parts[0] += f" (of the first {_MOST_ZONED:,})"
    columns = np.flatnonzero(wrong.reshape(-1, wrong.shape[-1]).any(axis=0))
    first, last, width = int(columns[0]), int(columns[-1]), wrong.shape[-1]
    if first > 0 and last == width - 1 and len(columns) == width - first:
        parts.append(f"the row tail: {counted(len(columns), 'column')} of {width}")
    elif wrong.all():
        parts.append("every element")
    else:
        parts.append(f"column {first}" if first == last else f"columns {first} to {last}")
    return "; ".join(filter(None, parts))


def _index_of(view: Layout, address: int) -> list[int] | None:
    low, high = view.reach
    if not low <= address < high:
        return None
    hits = np.argwhere(view.addresses() == address)
    return [int(i) for i in hits[0]] if len(hits) else None


def _source_of(mismatch: Mismatch, bits: int) -> str:
    """The one place that holds this value, if there is exactly one."""
    problem, places = mismatch.scene.problem, []
    if problem.constant == bits and problem.case.mode_name == "constant":
        places.append("the constant")
    for index, info in enumerate(problem.inputs):
        addresses = np.flatnonzero(mismatch.before[index] == bits) - mismatch.fronts[index]
        inside = addresses[(addresses >= 0) & (addresses < info.allocation)]
        # Canaries hold every narrow value many times over, so only those next to the input count.
        beside = addresses[(addresses >= -4) & (addresses < info.allocation + 4)]
        for address in (inside if inside.size else beside)[:3].tolist():
            element = _index_of(info.layout, address)
            name = f"input {index}"
            places.append(f"{name}{element}" if element else f"address {address}, outside {name}")
    if len(places) > 2:
        return "one of several places"
    return " or ".join(places) or "no source element"


def _zone_of(mismatch: Mismatch, slot: int, address: int, in_view: Array) -> str:
    problem = mismatch.scene.problem
    if not 0 <= address < len(in_view):
        return f"the canary {'before' if address < 0 else 'after'} the buffer"
    if slot < len(problem.sources):
        return f"input {slot}" if in_view[address] else f"the gaps of input {slot}"
    if problem.case.IN_PLACE:
        return "the valid region" if in_view[address] else "the halo or slack outside the ring"
    return "the part of the output to be kept" if in_view[address] else "the gaps of the output"


def _outside(mismatch: Mismatch, slot: int, addresses: Array, wanted: Array) -> Evidence:
    """Evidence of writes at these addresses of tensor `slot`, which had to keep its bytes."""
    problem, dtype = mismatch.scene.problem, mismatch.scene.dtype
    info, front, after = problem.infos[slot], mismatch.fronts[slot], mismatch.after[slot]
    name = f"input {slot}" if slot < len(problem.sources) else "output"
    in_view = np.zeros(info.allocation, bool)
    info.layout.view(in_view)[...] = True
    listed = addresses[:_MOST_ZONED].tolist()
    where = _tally([_zone_of(mismatch, slot, address, in_view) for address in listed])
    samples = [
        Sample(
            f"{name} address {address} of 0..{info.allocation - 1}",
            _value(wanted[front + address], dtype),
            _value(after[front + address], dtype),
            "its old bytes",
            _source_of(mismatch, int(after[front + address])),
        )
        for (address,) in _spread([(address,) for address in listed])
    ]
    marks = np.where(after != wanted, "X", ".")
    marks[front + addresses] = "!"
    if element := _index_of(info.footprint, listed[0]):
        views = [info.footprint.view(image[front:]) for image in (marks, wanted, after)]
        picture = _picture(name, views[0], views[1], views[2], element, dtype)
    else:
        start = max(front + listed[0] - _COLUMNS // 2, 0)
        row = [image[start : start + _COLUMNS] for image in (marks, wanted, after)]
        line = _picture("", row[0], row[1], row[2], [0], dtype)
        caption = f"{name} memory, addresses {start - front} to {start - front + len(row[0]) - 1}"
        picture = Picture(caption, 0, start - front, line.marks, line.expected, line.actual)
    return Evidence(where, samples, picture, [])


def _picture(
    name: str, marks: Array, expected: Array, actual: Array, first: Sequence[int], dtype: DataType
) -> Picture:
    """The part of the plane around the element `first`."""
    *plane, y, x = (0, *first) if marks.ndim == 1 else first
    planes = [np.atleast_2d(array[tuple(plane)]) for array in (marks, expected, actual)]
    height, width = planes[0].shape
    top = max(min(y - 2, height - _ROWS), 0)
    left = max(min(x - _COLUMNS // 2, width - _COLUMNS), 0)
    parts = [each[top : top + _ROWS, left : left + _COLUMNS].tolist() for each in planes]
    spans = [f"{top}:{top + len(parts[0])}", f"{left}:{left + len(parts[0][0])}"][-marks.ndim :]
    caption = f"{name}[{', '.join([*map(str, plane), *spans])}]"
    values = [[[shown(bits, dtype) for bits in row] for row in part] for part in parts[1:]]
    return Picture(caption, top, left, ["".join(row) for row in parts[0]], values[0], values[1])
