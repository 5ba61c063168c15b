"""Checks tensors too large to hold several times over: filled and compared a piece at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from padcheck.device import Tensor, Window
from padcheck.reference.dtypes import Array
from padcheck.reference.golden.pad import CONSTANT, gather
from padcheck.reference.layout import Layout
from padcheck.reference.tensor_info import TensorInfo
from padcheck.validation.cases.case import Case
from padcheck.validation.cases.problem import Problem
from padcheck.validation.cases.spelling import hexadecimal
from padcheck.validation.checking.memory import CANARY_BYTES, base_alignment
from padcheck.validation.checking.outcome import Failed
from padcheck.validation.checking.scene import poison

PIECE = 1 << 22


def can_stream(problem: Problem, tolerant: bool) -> bool:
    """Pieces of the region must follow one another in memory, and have one right answer."""
    region, span = problem.region, 1
    for extent, stride in zip(region.shape[::-1], region.strides[::-1], strict=True):
        if extent > 1 and not span <= stride <= 4 * span + 64:
            return False
        span += (extent - 1) * stride
    return (
        region.size > 0
        and type(problem.case).expected_in is not Case.expected_in
        and not (tolerant and problem.case.has_tolerance)
    )


class _Allocation:
    """One tensor between canaries. Addresses count elements, and are negative in front."""

    def __init__(self, info: TensorInfo, queue: cl.CommandQueue | None) -> None:
        self._queue, self._bits = queue, info.dtype.bits
        canary, size = (
            max(CANARY_BYTES, base_alignment(queue)),
            info.allocation * info.dtype.itemsize,
        )
        self.margin = canary // info.dtype.itemsize
        self._whole: Any
        if queue is None:
            self._whole = np.empty(size + 2 * canary, np.uint8).view(self._bits)
            memory: Any = self._whole[self.margin : -self.margin]
        else:
            self._whole = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size + 2 * canary)
            memory = self._whole.get_sub_region(canary, size) if size else None
        self.tensor = Tensor(info, memory, queue)

    def write(self, address: int, bits: Array) -> None:
        start = self.margin + address
        if self._queue is None:
            self._whole[start : start + len(bits)] = bits
        else:
            cl.enqueue_copy(self._queue, self._whole, bits, dst_offset=start * bits.itemsize)

    def read(self, address: int, count: int) -> Array:
        start = self.margin + address
        if self._queue is None:
            held: Array = self._whole[start : start + count]
            return held
        bits = np.empty(count, self._bits)
        cl.enqueue_copy(self._queue, bits, self._whole, src_offset=start * bits.itemsize)
        return bits


class Stream:
    """Holds the tensors of one case. Launch on `tensors`, then `check`, as often as wanted."""

    def __init__(self, problem: Problem, queue: cl.CommandQueue | None) -> None:
        self._problem, self._data, self._dtype = problem, problem.data(), problem.output.dtype
        self._allocations = [_Allocation(info, queue) for info in problem.infos]
        self.tensors = [allocation.tensor for allocation in self._allocations]
        for slot, address, bits in self._source_pieces():
            self._allocations[slot].write(address, bits)
        for address, before, _ in self._output_pieces():
            self._allocations[-1].write(address, before)

    def _poison(self, slot: int, start: int, stop: int) -> Array:
        size = self._dtype.itemsize
        return poison(slot, start * size, (stop - start) * size, False).view(self._dtype.bits)

    def _source_pieces(self) -> Iterator[tuple[int, int, Array]]:
        for slot, info in enumerate(self._problem.sources):
            margin, end = self._allocations[slot].margin, info.allocation
            yield slot, -margin, self._poison(slot, -margin, 0)
            for start in range(0, end, PIECE):
                yield slot, start, self._data[slot].run(start, min(PIECE, end - start))
            yield slot, end, self._poison(slot, end, end + margin)

    def _output_pieces(self) -> Iterator[tuple[int, Array, Array]]:
        """Each piece's address, its bits before a run, and its bits after a right one."""
        problem, slot = self._problem, len(self._problem.sources)
        margin = self._allocations[-1].margin
        done = -margin
        for window in Window.of(problem.region.shape).parts(PIECE):
            part = problem.region.window(window.start, window.shape)
            yield from self._kept(slot, done, part.offset)
            start, done = part.reach
            expected = problem.case.expected_in(problem, window, self._read)
            before = self._poison(slot, start, done)
            view = part._replace(offset=0).view
            np.invert(expected, out=view(before))
            if problem.case.IN_PLACE:
                valid = self._valid_part(window)
                view(before)[valid] = expected[valid]
            after = before.copy()
            view(after)[...] = expected
            yield start, before, after
        yield from self._kept(slot, done, problem.output.allocation + margin)

    def _kept(self, slot: int, start: int, stop: int) -> Iterator[tuple[int, Array, Array]]:
        for address in range(start, stop, PIECE):
            bits = self._poison(slot, address, min(address + PIECE, stop))
            yield address, bits, bits

    def _valid_part(self, window: Window) -> tuple[slice, ...]:
        """Where the tensor's own view lies within a window of the region around it."""
        region, valid = self._problem.region, self._problem.output.layout
        rest, cuts = valid.offset - region.offset, []
        for start, extent, room, stride in zip(window.start, valid.shape, *region[:2], strict=True):
            first, rest = divmod(rest, stride) if room > 1 else (0, rest)
            cuts.append(slice(max(first - start, 0), max(first + extent - start, 0)))
        return tuple(cuts)

    def _read(self, source: int, indices: Sequence[range | Array]) -> Array:
        """The bits of an input at these indices, made from their addresses."""
        view, data = self._problem.inputs[source].layout, self._data[source]
        shape = [len(index) for index in indices]
        used = [i if isinstance(i, range) else i[i != CONSTANT] for i in indices]
        if not all(len(index) for index in used):
            return np.full(shape, self._problem.constant, self._dtype.bits)
        bounds = [
            (i[0], i[-1]) if isinstance(i, range) else (int(i.min()), int(i.max())) for i in used
        ]
        box = view.window([low for low, _ in bounds], [high - low + 1 for low, high in bounds])
        low, high = box.reach
        if high - low <= 4 * PIECE:
            bits = box._replace(offset=box.offset - low).view(data.run(low, high - low))
            if all(isinstance(index, range) for index in indices):
                return bits
            places = [
                np.maximum(_array(i) - low, CONSTANT)
                for i, (low, _) in zip(indices, bounds, strict=True)
            ]
        else:
            kept = [np.unique(_array(index)) for index in used]
            bits = data.at(_addresses(view, kept))
            places = [
                np.where(_array(i) == CONSTANT, CONSTANT, np.searchsorted(known, _array(i)))
                for i, known in zip(indices, kept, strict=True)
            ]
        return gather(bits, places, self._problem.constant or 0)

    def check(self) -> None:
        """Compare every byte, and poison the output again for the next run."""
        for slot, address, bits in self._source_pieces():
            if not np.array_equal(self._allocations[slot].read(address, len(bits)), bits):
                raise Failed("input_modified", f"input {slot} changed, from address {address:,} on")
        output = self._allocations[-1]
        for address, before, after in self._output_pieces():
            actual = output.read(address, len(after))
            if not np.array_equal(actual, after):
                raise self._failure(address, before, after, actual)
            if before is not after:
                output.write(address, before)

    def _failure(self, address: int, before: Array, after: Array, actual: Array) -> Failed:
        wrong = np.flatnonzero(actual != after)
        first = int(wrong[0])
        found, wanted = (hexadecimal(int(bits[first]), self._dtype) for bits in (actual, after))
        message = (
            f"output address {address + first:,} is {found}, not {wanted};"
            f" {len(wrong):,} of the {len(after):,} elements in its piece differ"
        )
        if (before[wrong] == after[wrong]).any():
            return Failed("stray_write", message)
        return Failed(
            "unwritten" if (actual[wrong] == before[wrong]).all() else "wrong_value", message
        )


def _array(index: range | Array) -> Array:
    return np.arange(index.start, index.stop) if isinstance(index, range) else index


def _addresses(view: Layout, indices: Sequence[Array]) -> Array:
    total = np.asarray(view.offset, np.int64)
    for index, stride in zip(indices, view.strides, strict=True):
        total = total[..., None] + index * stride
    return total
