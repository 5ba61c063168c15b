"""A workload's memory before and after a call, made in few passes since it may be gigabytes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.validation.check.expected import Scene
from padcheck.validation.check.pieces import Piece, poison
from padcheck.validation.ops.resolved import Problem, Role
from padcheck.validation.runtimes.runtime import Margins

_CHUNK_WORDS = 1 << 16
_KEPT, _GIVEN, _AROUND = range(3)


def same_bytes(first: Array, second: Array) -> bool:
    """For contiguous arrays of one size. By chunks, so that nothing of their size is allocated."""
    first, second = first.reshape(-1).view(np.uint8), second.reshape(-1).view(np.uint8)
    whole = len(first) // 8 * 8
    words, others = first[:whole].view(np.uint64), second[:whole].view(np.uint64)
    chunks = (slice(at, at + _CHUNK_WORDS) for at in range(0, len(words), _CHUNK_WORDS))
    has_same_words = all(np.array_equal(words[chunk], others[chunk]) for chunk in chunks)
    return has_same_words and np.array_equal(first[whole:], second[whole:])


def _changed_in_place(problem: Problem) -> Array:
    """Which elements of the output's box are written. The function shows it on one-byte labels."""
    output = problem.outputs[0]
    labels = np.full(output.info.allocation, _AROUND, np.uint8)
    output.given.view(labels)[...] = _KEPT
    own = output.box.view(labels)
    sources = [
        np.broadcast_to(np.uint8(_GIVEN), x.box.shape) if x.indices is None else x.indices
        for x in problem.inputs
    ]
    (moved,) = problem.move([*sources, own], np.uint8(_GIVEN))
    return np.asarray(moved != own)


class Images(Scene):
    """Each element that is to be written starts as the inverse of what it must become."""

    def elements(self, block: int, image: Array) -> Array:
        """These images have no margins."""
        return image.view(self.problem.blocks[block].dtype.bits)

    def _made(self, margins: Sequence[Margins], inverted: bool) -> list[Piece]:
        pieces = []
        for number, (front, _) in enumerate(margins):
            content = self._contents[number]
            if self.problem.blocks[number].is_written or content is None:
                pieces.append(Piece(number, front, *self._written(number)))
            else:
                image = content.view(np.uint8)
                pieces.append(Piece(number, front, image, image))
        return pieces

    def _written(self, block: int) -> tuple[Array, Array]:
        problem, content = self.problem, self._contents[block]
        after = poison(block, 0, problem.blocks[block].nbytes, False)
        for operand in problem.inputs:
            if operand.block == block and content is not None:
                operand.given.view(self.elements(block, after))[...] = operand.given.view(content)
        pairs = zip(problem.outputs, self.expected, strict=True)
        outputs = [(output, expected) for output, expected in pairs if output.block == block]
        for output, expected in outputs:
            output.box.view(self.elements(block, after))[...] = expected
        before = after.copy()
        for output, _ in outputs:
            box = output.box.view(self.elements(block, before).view(f"i{self.dtype.itemsize}"))
            box ^= -_changed_in_place(problem).view(np.int8) if output.role is Role.IN_PLACE else -1
        return before, after
