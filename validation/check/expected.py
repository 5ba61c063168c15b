"""A case that is small enough to hold: its data, its golden results, and each block's bytes."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.validity.indexing import INDEX_TYPES
from padcheck.validation.case.outcome import Tolerance
from padcheck.validation.check.closeness import (
    FLOAT_IMAGES,
    NAN_PAYLOADS,
    TIES,
    nans_alike,
    truncated_to_half,
    ulps_words,
    within,
)
from padcheck.validation.check.pieces import Expectation, Piece, poison
from padcheck.validation.ops.model import Evaluation, first_numbers, origins, outputs_for
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.runtimes.runtime import Margins

_MAX_CACHED_BYTES = 1 << 22


class ExpectedMemory(Expectation):
    """`arrays` holds what the model reads, and `expected` the bits of each output's box."""

    def __init__(self, evaluation: Evaluation, tolerance: Tolerance) -> None:
        super().__init__(evaluation.resolved, tolerance)
        self.evaluation, self.arrays = evaluation, evaluation.arrays
        self.expected = self.as_stored(evaluation.outputs)
        self._images: dict[object, list[Piece]] = {}
        self._fronts: list[int] = []
        # Where the model is known to only move elements, those that it replaces in place can be
        # poisoned. Any other model may read them.
        self._poisons_in_place = bool(
            self.resolved.operator.formula and not self.resolved.domain.packed
        )

    def as_stored(self, results: Sequence[Array]) -> list[Array]:
        pairs = zip(self.resolved.outputs, results, strict=True)
        return [output.stored(np.asarray(x).view(output.dtype.bits)) for output, x in pairs]

    @cached_property
    def undefined(self) -> list[Array | None]:
        """For each output, the elements that may hold any bits."""
        masks: list[Array | None] = []
        for output, result in zip(self.resolved.outputs, self.evaluation.outputs, strict=True):
            spare_is_free = bool(output.packed and output.packed.spare == "any")
            if self.resolved.has_bad_index:
                masks.append(np.ones(output.box.shape, bool))
            elif spare_is_free or type(result) is not np.ndarray:
                masks.append(output.stored(np.ma.getmaskarray(result), spare_is_free))
            else:
                masks.append(None)
        return masks

    @property
    def is_all_undefined(self) -> bool:
        return all(mask is not None and mask.all() for mask in self.undefined)

    @cached_property
    def to_write(self) -> list[Array | None]:
        """For each output, the elements that must be written; None for all of its box."""
        masks: list[Array | None] = []
        for output, expected in zip(self.resolved.outputs, self.expected, strict=True):
            if output.role is Role.OUTPUT:
                masks.append(None)
            elif self._poisons_in_place:
                numbers = origins(self.resolved)[0]
                own = np.arange(*first_numbers(self.resolved)[-2:], dtype=numbers.dtype)
                masks.append(numbers != own.reshape(numbers.shape))
            else:
                masks.append(expected != output.box.view(self.evaluation.contents[output.block]))
        return masks

    def elements(self, block: int, image: Array) -> Array:
        """The bits of a block, out of a copy of its bytes that has the canaries too."""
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
        resolved, contents, images = self.resolved, self.evaluation.contents, []
        for number, (block, (front, back)) in enumerate(zip(resolved.blocks, margins, strict=True)):
            images.append(poison(number, -front, front + block.nbytes + back, inverted))
            if number in contents and not block.is_written:
                self.elements(number, images[-1])[:] = contents[number]
        # In a block that is written, only the operands hold data. The gaps keep their poison.
        for operand in resolved.read:
            if resolved.blocks[operand.block].is_written:
                before = self.elements(operand.block, images[operand.block])
                operand.given.view(before)[...] = operand.given.view(contents[operand.block])
        outputs = list(zip(resolved.outputs, self.expected, self.to_write, strict=True))
        for output, expected, to_write in outputs:
            box = output.box.view(self.elements(output.block, images[output.block]))
            if to_write is not None and self._poisons_in_place and output.given == output.box:
                fresh = poison(output.block, 0, box.nbytes, inverted).view(box.dtype)
                np.copyto(box, fresh.reshape(box.shape), where=to_write)
            # No element may look right without having been written.
            clashes = box == expected if to_write is None else (box == expected) & to_write
            if clashes.any():
                np.bitwise_xor(box, 0x55, out=box, where=clashes)
        wanted = [
            x.copy() if b.is_written else x for x, b in zip(images, resolved.blocks, strict=True)
        ]
        for output, expected, to_write in outputs:
            box = output.box.view(self.elements(output.block, wanted[output.block]))
            np.copyto(box, expected, where=True if to_write is None else to_write)
        return [Piece(n, 0, *pair) for n, pair in enumerate(zip(images, wanted, strict=True))]

    def _tolerate(self, piece: Piece, actual: Array) -> None:
        for number, output in enumerate(self.resolved.outputs):
            if output.block == piece.block:
                wanted, found = (
                    output.box.view(self.elements(piece.block, x)) for x in (piece.after, actual)
                )
                for words, is_allowed in self._tolerances(number, found):
                    if (is_allowed & (found != wanted)).any():
                        self.tolerated |= {words} - {""}
                        np.copyto(wanted, found, where=is_allowed)
        super()._tolerate(piece, actual)

    def _tolerances(self, number: int, found: Array) -> Iterator[tuple[str, Array]]:
        """Each tolerance, as its words for the summary (if any) and the elements that it allows."""
        resolved, expected = self.resolved, self.expected[number]
        output, to_write = resolved.outputs[number], self.to_write[number]
        dtype, is_changed = output.dtype, np.asarray(True if to_write is None else to_write)
        if (undefined := self.undefined[number]) is not None:
            yield "", undefined
        if not resolved.operator.formula:
            held = [x.view(dtype.bits).ravel() for x in self.arrays if x.dtype == dtype.storage]
            is_computed = ~np.isin(expected, np.concatenate([expected.ravel()[:0], *held]))
            yield (
                "",
                is_computed & (expected != resolved.constant) & nans_alike(expected, found, dtype),
            )
        if self.tolerance.any_nan and not resolved.domain.writes_output:  # it returns even the rest
            yield NAN_PAYLOADS, nans_alike(expected, found, dtype)
        if self.tolerance.ties and resolved.requantizes:  # libraries break them differently
            for lean in -1, 1:
                yield TIES, found == self.as_stored(outputs_for(resolved, self.arrays, lean)[0])[0]
        is_exact = dtype is DataType.BOOL or (dtype in INDEX_TYPES and dtype != resolved.dtype)
        if resolved.domain.ulps and not is_exact:
            if resolved.operator.formula:
                is_changed = output.stored(self._requantized)
            yield (
                ulps_words(resolved.domain.ulps),
                is_changed & within(resolved.domain.ulps, expected, found, dtype),
            )
        if dtype.is_float and resolved.domain.has_images:
            yield FLOAT_IMAGES, self._allowed_in_images(number, found)

    @cached_property
    def _requantized(self) -> Array:
        resolved = self.resolved
        new = resolved.outputs[0].info.quantization
        differs = np.array([False, *(x.info.quantization != new for x in resolved.read)])
        return np.asarray(
            differs[np.searchsorted(first_numbers(resolved), origins(resolved)[0], "right")]
        )

    def _allowed_in_images(self, number: int, found: Array) -> Array:
        """OpenCL lets an image change a NaN's bits, flush a subnormal, and round to half towards
        zero as well as to the nearest."""
        resolved, expected = self.resolved, self.expected[number]
        dtype, to_write = resolved.outputs[number].dtype, self.to_write[number]
        sign = 1 << 8 * dtype.itemsize - 1
        is_flushed = (expected & sign - 1 < 1 << dtype.fraction_bits) & (found & sign - 1 == 0)
        is_allowed = nans_alike(expected, found, dtype) | (is_flushed & (expected & sign - 1 > 0))
        if dtype is DataType.FLOAT16 and any(x.dtype == np.float32 for x in self.arrays):
            cut = [truncated_to_half(x) if x.dtype == np.float32 else x for x in self.arrays]
            is_allowed |= found == self.as_stored(outputs_for(resolved, cut)[0])[number]
        return np.asarray(is_allowed if to_write is None else is_allowed & to_write)
