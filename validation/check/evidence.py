"""Turns a mismatch into what a person needs: where, a map, and where each value came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.outcome import Evidence, Picture, Sample
from padcheck.validation.case.spelling import counted, hexadecimal, shown
from padcheck.validation.check.mismatch import Mismatch
from padcheck.validation.check.origins import Origins
from padcheck.validation.check.patterns import patterns
from padcheck.validation.ops.operands.operand import Role

_SAMPLES = 3
_ROWS, _COLUMNS = 8, 40
_MAX_ZONED = 20_000


def explain(mismatch: Mismatch, witness: Mismatch | None) -> Evidence:
    """`witness` is the same case on other data, if that fails too. A few elements fit many
    stories by chance, so only what both show is told."""
    resolved, found = mismatch.resolved, patterns(mismatch, witness)
    if mismatch.outside:
        return _outside(mismatch, next(iter(mismatch.outside)), found)
    faults = mismatch.first_wrong
    output, origins = resolved.outputs[faults.number], Origins(mismatch.memory, faults.number)
    # A packed output is shown by the user's axes, unless only its spare elements are wrong.
    is_unpacked = bool(output.packed and output.unpacked(faults.wrong).any())
    name = f"{output.name}'s storage" if output.packed and not is_unpacked else output.name

    def seen(stored: Array) -> Array:
        return np.atleast_1d(output.unpacked(stored) if is_unpacked else stored)

    def in_storage(index: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(places[index], faults.wrong.shape)))

    places = seen(np.arange(faults.wrong.size).reshape(faults.wrong.shape))
    indices, samples = _first_indices(seen(faults.wrong), _MAX_ZONED), []
    for index in _spread(indices):
        at = in_storage(index)
        source = "the poison: never written" if output.role is Role.OUTPUT else "never written"
        samples.append(
            Sample(
                f"{name}{list(index)}" + f", stored at {list(at)}" * is_unpacked,
                _value(faults.expected[at], output.dtype),
                _value(faults.actual[at], output.dtype),
                origins.name(at),
                source
                if faults.untouched[at]
                else _source_of(mismatch, witness, faults.number, at),
            )
        )
    marks = np.where(faults.wrong, np.where(faults.untouched, "?", "X"), ".")
    picture = _picture(
        name, seen(marks), seen(faults.expected), seen(faults.actual), indices[0], output.dtype
    )
    has_zones = len(output.shape) == resolved.call.rank and (is_unpacked or not output.packed)
    zones = [
        (has_zones and resolved.operator.zone(resolved.call, index))
        or origins.zone(in_storage(index))
        for index in indices
    ]
    return Evidence(_where(seen(faults.wrong), zones), samples, picture, found)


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
    return ", ".join([*listed, "..."] if len(counts) > 4 else listed)


def _where(wrong: Array, zones: Sequence[str]) -> str:
    parts = [_tally(zones)]
    if len(zones) == _MAX_ZONED and parts[0]:
        parts[0] += f" (of the first {_MAX_ZONED:,})"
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


def _holders(mismatch: Mismatch, bits: int) -> set[tuple[int, int]]:
    """Each block and address that held this value, in or next to a tensor that is read."""
    places: set[tuple[int, int]] = set()
    for block in {x.block for x in mismatch.resolved.read if x.role is not Role.INDEX}:
        image, size = mismatch.images[block], mismatch.resolved.blocks[block].size
        addresses = np.flatnonzero(image.before == np.uint64(bits)) - image.front
        # Canaries hold every narrow value many times over, so only the nearest count.
        near = addresses[(addresses >= -4) & (addresses < size + 4)]
        places.update((block, address) for address in near.tolist())
    return places


def _source_of(
    mismatch: Mismatch, witness: Mismatch | None, output: int, index: tuple[int, ...]
) -> str:
    """The place that holds this element's actual value, on both sets of data."""
    resolved, bits = mismatch.resolved, int(mismatch.outputs[output].actual[index])
    if resolved.requantizes or witness is None:
        return ""
    again = int(witness.outputs[output].actual[index])
    if bits == again == resolved.constant:
        return "the constant"
    places = []
    for block, address in sorted(_holders(mismatch, bits) & _holders(witness, again))[:3]:
        name = resolved.blocks[block].name
        tensor = next(tensor for tensor in resolved.read if tensor.block == block)
        if (element := _index_of(tensor.box, address)) and tensor.packed:
            hits = np.argwhere(tensor.unpacked(tensor.box.addresses()) == address).tolist()
            name, element = (
                (name, hits[0]) if hits else (f"a spare element of {name}, stored at ", element)
            )
        places.append(f"{name}{element}" if element else f"address {address}, outside {name}")
    if len(places) > 2:
        return "one of several places"
    return " or ".join(places) or ("no source element" if resolved.operator.formula else "")


def _outside(mismatch: Mismatch, number: int, found: list[str]) -> Evidence:
    """Evidence of writes to a block that had to keep those bytes."""
    resolved, image, addresses = (
        mismatch.resolved,
        mismatch.images[number],
        mismatch.outside[number],
    )
    name, dtype, size, _, is_written, *_ = resolved.blocks[number]
    operand = next(x for x in (*resolved.outputs, *resolved.inputs) if x.block == number)
    front, wanted, after = image.front, image.wanted, image.after
    in_view = np.zeros(size, bool)
    operand.info.layout.view(in_view)[...] = True
    inside, gaps = name, f"the gaps of {name}"
    if is_written:
        whole = "the output" if name == "output" else name
        inside, gaps = f"the part of {whole} to be kept", f"the gaps of {whole}"
    if operand.box.size > operand.info.size:
        inside, gaps = "the valid region", "the halo or slack outside the ring"

    def zone(address: int) -> str:
        if 0 <= address < size:
            return inside if in_view[address] else gaps
        return f"the canary {'before' if address < 0 else 'after'} the buffer"

    listed = addresses[:_MAX_ZONED].tolist()
    samples = [
        Sample(
            f"{name} address {address} of 0..{size - 1}",
            _value(wanted[front + address], dtype),
            _value(after[front + address], dtype),
            "its old bytes",
            "",
        )
        for (address,) in _spread([(address,) for address in listed])
    ]
    marks = np.where(after != wanted, "X", ".")
    marks[front + addresses] = "!"
    if element := _index_of(operand.info.footprint, listed[0]):
        views = [image.view(operand.info.footprint, each) for each in (marks, wanted, after)]
        picture = _picture(name, views[0], views[1], views[2], element, dtype)
    else:
        start = max(front + listed[0] - _COLUMNS // 2, 0)
        row = [each[start : start + _COLUMNS] for each in (marks, wanted, after)]
        line = _picture("", row[0], row[1], row[2], [0], dtype)
        caption = f"{name} memory, addresses {start - front} to {start - front + len(row[0]) - 1}"
        picture = Picture(caption, 0, start - front, line.marks, line.expected, line.actual)
    return Evidence(_tally(list(map(zone, listed))), samples, picture, found)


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
