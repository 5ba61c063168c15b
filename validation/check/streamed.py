"""A case too large to hold several times over. Its pieces come from the operator's formula."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from padcheck.device.window import Window
from padcheck.reference.dtypes import Array
from padcheck.validation.case.outcome import Failed, Tolerance
from padcheck.validation.case.spelling import hexadecimal
from padcheck.validation.check.pieces import Expectation, Piece, poison, untouched
from padcheck.validation.ops.model import converted
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.operator import Formula
from padcheck.validation.ops.resolved import Placed, ResolvedCase
from padcheck.validation.runtimes.runtime import Margins

# Elements. Small enough that the formula's arrays stay in a cache.
PIECE = 1 << 19


def can_stream(resolved: ResolvedCase, tolerance: Tolerance) -> bool:
    """Pieces of an output must follow one another in memory, and have one right answer."""
    for output in resolved.outputs:
        span = 1
        for extent, stride in zip(output.box.shape[::-1], output.box.strides[::-1], strict=True):
            if extent > 1 and not span <= stride <= 4 * span + 64:
                return False
            span += (extent - 1) * stride
    blocks = [operand.block for operand in (*resolved.inputs, *resolved.outputs)]
    is_shared = any(blocks.count(output.block) > 1 for output in resolved.outputs)
    is_loose = resolved.requantizes and (tolerance.ties or resolved.domain.ulps)
    return not (is_shared or resolved.is_empty or is_loose or resolved.domain.packed)


def _as_slab(where: Array | None, rank: int) -> tuple[tuple[slice, ...], Any]:
    """A mask that picks one range of one axis is much faster as a slice."""
    part = [slice(None)] * rank
    if where is None or where.all():
        return tuple(part), True
    if where.size != max(where.shape):
        return tuple(part), where
    chosen = np.flatnonzero(where)
    if not len(chosen) or chosen[-1] - chosen[0] >= len(chosen):
        return tuple(part), where
    part[where.shape.index(where.size)] = slice(chosen[0], chosen[-1] + 1)
    return tuple(part), True


def _within(positions: Array, part: tuple[slice, ...]) -> Array:
    cuts = (cut if n > 1 else slice(None) for cut, n in zip(part, positions.shape, strict=False))
    return np.asarray(positions[tuple(cuts)])


class Stream(Expectation):
    def __init__(self, resolved: ResolvedCase, tolerance: Tolerance, formula: Formula) -> None:
        super().__init__(resolved, tolerance)
        self._formula = formula
        self._margins: Sequence[Margins] = ()
        self._inverted = False

    def pieces(self, margins: Sequence[Margins], inverted: bool) -> Iterator[Piece]:
        self._margins, self._inverted = margins, inverted
        for operand in {operand.block: operand for operand in self.resolved.inputs}.values():
            yield from self._input(operand)
        for number, output in enumerate(self.resolved.outputs):
            yield from self._output(number, output)

    def _piece(self, block: int, start: int, before: Array, after: Array | None = None) -> Piece:
        content = before.view(np.uint8)
        wanted = content if after is None else after.view(np.uint8)
        return Piece(block, self._margins[block].front + start, content, wanted)

    def _kept(self, block: int, start: int, stop: int) -> Iterator[Piece]:
        """Poison between two byte addresses of a block."""
        for at in range(start, stop, PIECE):
            yield self._piece(block, at, poison(block, at, min(PIECE, stop - at), self._inverted))

    def _input(self, operand: Placed) -> Iterator[Piece]:
        number, block = operand.block, self.resolved.blocks[operand.block]
        front, back = self._margins[number]
        yield from self._kept(number, -front, 0)
        if block.data is None:
            indices = np.zeros(block.size, block.dtype.storage)
            operand.box.view(indices)[...] = operand.values
            yield self._piece(number, 0, indices)
        else:
            for at in range(0, block.size, 8 * PIECE):
                bits = block.data.run(at, min(8 * PIECE, block.size - at))
                yield self._piece(number, at * block.dtype.itemsize, bits)
        yield from self._kept(number, block.nbytes, block.nbytes + back)

    def _output(self, number: int, output: Placed) -> Iterator[Piece]:
        block, size = output.block, self.dtype.itemsize
        front, back = self._margins[block]
        done = -front
        for window in Window.of(output.box.shape).parts(PIECE) if output.box.size else ():
            part = output.box.window(window.start, window.shape)
            start, stop = (address * size for address in part.reach)
            yield from self._kept(block, done, start)
            expected, stays = self._expected(number, window)
            before = poison(block, start, stop - start, self._inverted).view(self.dtype.bits)
            view = part._replace(offset=0).view
            after = before.copy()
            view(after)[...] = expected
            np.invert(expected, out=view(before))
            if stays is not None:
                np.copyto(view(before), expected, where=stays)
            yield self._piece(block, start, before, after)
            done = stop
        yield from self._kept(block, done, self.resolved.blocks[block].nbytes + back)

    def _expected(self, number: int, window: Window) -> tuple[Array, Array | None]:
        """The bits of a window of one output; in place, also which of them stay where they are."""
        resolved, index = self.resolved, np.ix_(*map(np.arange, window.start, window.stop))
        expected = np.full(window.shape, resolved.constant or 0, self.dtype.bits)
        is_in_place = resolved.outputs[number].role is Role.IN_PLACE
        stays = np.zeros(window.shape, bool) if is_in_place else None
        for source, positions, where in self._formula(resolved, number, index):
            operand = resolved.read[source]
            data = resolved.blocks[operand.block].data
            if data is None or (where is not None and not where.any()):
                continue
            part, mask = _as_slab(where, len(window.shape))
            positions = [_within(each, part) for each in positions]
            codes = data.at(operand.box, positions).view(self.dtype.storage)
            bits = converted(resolved, operand, codes).view(self.dtype.bits)
            np.copyto(expected[part], bits, where=mask)
            if stays is not None:
                is_own = np.asarray(operand.role is Role.IN_PLACE)
                for position, own in zip(positions, index, strict=True) if is_own else ():
                    is_own = is_own & (position == _within(own, part))
                np.copyto(stays[part], is_own, where=mask)
        return expected, stays

    def failure(self, piece: Piece, actual: Array, own_poison: int | None) -> Failed:
        """`own_poison` is the byte in what the target has allocated itself and not written."""
        block = self.resolved.blocks[piece.block]
        bits = block.dtype.bits if len(actual) % block.dtype.itemsize == 0 else np.dtype(np.uint8)
        before, after, found = (x.view(bits) for x in (piece.before, piece.after, actual))
        wrong = np.flatnonzero(found != after)
        address = (piece.offset - self._margins[piece.block].front) // bits.itemsize + int(wrong[0])
        if not block.is_written:
            return Failed("input_modified", f"{block.name} changed, from address {address:,} on")
        now, wanted = (hexadecimal(int(x[wrong[0]]), block.dtype) for x in (found, after))
        message = (
            f"{block.name} address {address:,} is {now}, not {wanted};"
            f" {len(wrong):,} of the {len(after):,} elements in its piece differ"
        )
        if (before[wrong] == after[wrong]).any():
            return Failed("stray_write", message)
        is_untouched = untouched(found[wrong], before[wrong], own_poison).all()
        return Failed("unwritten" if is_untouched else "wrong_value", message)
