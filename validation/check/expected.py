"""A case that is small enough to hold: its data, its golden results, and an image of each block."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.validation.case.outcome import Tolerance
from padcheck.validation.check.pieces import TIES, Expectation, Piece, poison
from padcheck.validation.ops.resolved import ResolvedCase, Role
from padcheck.validation.runtimes.runtime import Margins

_MAX_CACHED_BYTES = 1 << 22


class ExpectedMemory(Expectation):
    """`arrays` holds what the function reads, and `expected` the bits of each output's box."""

    def __init__(self, resolved: ResolvedCase, tolerance: Tolerance) -> None:
        super().__init__(resolved, tolerance)
        self._contents = [b.data.run(0, b.size) if b.data else None for b in resolved.blocks]
        self.arrays = []
        for operand in resolved.read:
            if (content := self._contents[operand.block]) is None:
                content = self._contents[operand.block] = np.zeros(
                    operand.info.allocation, operand.info.dtype.bits
                )
                operand.box.view(content.view(operand.info.dtype.storage))[...] = operand.indices
            self.arrays.append(operand.box.view(content.view(operand.info.dtype.storage)))
        self.expected = resolved.results(self.arrays)
        self._images: dict[object, list[Piece]] = {}
        self._fronts: list[int] = []

    @cached_property
    def to_write(self) -> list[Array | None]:
        """For each output, which elements of its box; None for all. In place, those that move."""
        resolved = self.resolved
        if resolved.outputs[0].role is not Role.IN_PLACE:
            return [None] * len(resolved.outputs)
        (origins,) = resolved.origins()
        own = np.arange(*resolved.first_numbers[-2:], dtype=origins.dtype).reshape(origins.shape)
        return [origins != own]

    def elements(self, block: int, image: Array) -> Array:
        """The bits of a block within an image of it, as it was placed last."""
        bits = self.resolved.blocks[block].dtype.bits
        return image[self._fronts[block] :][: self.resolved.blocks[block].nbytes].view(bits)

    def pieces(self, margins: Sequence[Margins], inverted: bool) -> list[Piece]:
        self._fronts = [front for front, _ in margins]
        key = *margins, inverted
        if key not in self._images:
            if self.resolved.nbytes > _MAX_CACHED_BYTES:
                self._images.clear()
            self._images[key] = self._made(margins, inverted)
        return self._images[key]

    def _made(self, margins: Sequence[Margins], inverted: bool) -> list[Piece]:
        resolved, images = self.resolved, []
        for number, (block, (front, back)) in enumerate(zip(resolved.blocks, margins, strict=True)):
            images.append(poison(number, -front, front + block.nbytes + back, inverted))
            if (content := self._contents[number]) is not None and not block.is_written:
                self.elements(number, images[-1])[:] = content
        # In a block that is written, only the operands hold data. The gaps keep their poison.
        for operand in resolved.read:
            content = self._contents[operand.block]
            if resolved.blocks[operand.block].is_written and content is not None:
                before = self.elements(operand.block, images[operand.block])
                operand.given.view(before)[...] = operand.given.view(content)
        outputs = list(zip(resolved.outputs, self.expected, self.to_write, strict=True))
        for output, expected, to_write in outputs:
            box = output.box.view(self.elements(output.block, images[output.block]))
            if to_write is not None and output.given == output.box:
                fresh = poison(output.block, 0, box.nbytes, inverted).view(box.dtype)
                np.copyto(box, fresh.reshape(box.shape), where=to_write)
            # No element may look right without having been written.
            clashes = box == expected if to_write is None else (box == expected) & to_write
            if clashes.any():
                box[clashes] ^= 0x55
        wanted = [
            x.copy() if b.is_written else x for x, b in zip(images, resolved.blocks, strict=True)
        ]
        for output, expected, to_write in outputs:
            box = output.box.view(self.elements(output.block, wanted[output.block]))
            np.copyto(box, expected, where=True if to_write is None else to_write)
        return [Piece(n, 0, *pair) for n, pair in enumerate(zip(images, wanted, strict=True))]

    @cached_property
    def _neighbours(self) -> list[Array]:
        """Libraries break ties differently."""
        return [self.resolved.results(self.arrays, lean)[0] for lean in (-1, 1)]

    def _tolerate(self, piece: Piece, actual: Array) -> None:
        super()._tolerate(piece, actual)
        if self.tolerance.ties and self.resolved.requantizes:
            box = self.resolved.outputs[0].box
            wanted, found = (box.view(self.elements(piece.block, x)) for x in (piece.after, actual))
            for neighbour in self._neighbours:
                if (is_neighbour := (found == neighbour) & (found != wanted)).any():
                    self.tolerated.add(TIES)
                    np.copyto(wanted, neighbour, where=is_neighbour)
