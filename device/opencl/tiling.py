"""Moves as a grid of tiles, with the index arithmetic of each kind of tile done once, here.

A kernel loads the pieces of the sources that a tile needs, picks the output's elements from them
by a table, and stores the output's runs. So transposes, folds, flips and narrow inputs cost the
same. Only tiles at borders and ends differ from the rest, so there are few kinds.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from padcheck.device.move import Move
from padcheck.device.opencl.tile_groups import Group
from padcheck.device.opencl.tile_shape import tile_order, tile_overlaps, tile_shape
from padcheck.device.opencl.tile_zones import Cut, Sample, cut_of
from padcheck.device.runs import addresses
from padcheck.device.window import Window
from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout

PIECE = 16
CONSTANT = -1
_MAX_KINDS = 128
# While a kind is worked out, an address has its operand's number above this bit.
_OPERAND_BIT = 56


class Operand(NamedTuple):
    """In bytes: the moves touch only `low` to `high`, and `strides` has one for each cut axis."""

    tensor: int
    is_source: bool
    low: int
    high: int
    strides: tuple[int, ...]


class Places(NamedTuple):
    """Byte offsets from the corner of a tile, each in one operand."""

    operands: Array
    offsets: Array


class Kind(NamedTuple):
    """Output run i starts at `runs`[i] and has `lengths`[i] bytes.

    `picks` has, for each element of those runs in turn, its byte in the `loads` or CONSTANT.
    The last `shared` bytes of each run are the next tile's, except for the rest of a sector. With
    `follows_overlap`, the previous tile has done the same.
    """

    loads: Places
    runs: Places
    lengths: Array
    picks: Array
    shared: int
    follows_overlap: bool

    @property
    def pieces(self) -> int:
        """The room that it needs, with each run in pieces of its own."""
        return max(len(self.loads.offsets), int((-(-self.lengths // PIECE)).sum()))

    def output_pieces(self) -> tuple[Array, Array]:
        """For each piece of the runs: its run's number, and the bytes of that run before it."""
        counts = -(-self.lengths // PIECE)
        run = np.repeat(np.arange(len(counts)), counts)
        return run, (np.arange(len(run)) - (counts.cumsum() - counts)[run]) * PIECE

    def widened(self, itemsize: int, most: int) -> tuple[int, Array]:
        """A width up to `most` at which neighbours stay together and aligned, and its picks."""
        width, picks = itemsize, self.picks
        while width < most and not (self.lengths % (2 * width)).any():
            first, second = picks[::2], picks[1::2]
            is_pair = (first % (2 * width) == 0) & (second == first + width)
            if not (is_pair | ((first & second) == CONSTANT)).all():
                break
            width, picks = 2 * width, first
        return width, picks


class Tiling(NamedTuple):
    """`kinds` has one for each choice of a pattern on every cut axis, the last axis fastest."""

    operands: Sequence[Operand]
    cuts: Sequence[Cut]
    kinds: Sequence[Kind]
    itemsize: int
    constant: int


def tiling_of(group: Group, itemsize: int, elements: int, room: int, sector: int) -> Tiling | None:
    """Tiles of up to `elements`, and fewer if with gaps they would be over `room` bytes.

    Tiles overlap where that lets each `sector` of the output be written by only one of them.
    """
    while elements >= group.uncut_size:
        tile = tile_shape(group, elements, itemsize)
        cuts = _cuts(group, tile, tile_overlaps(group, tile, itemsize, sector))
        operands = None if cuts is None else _operands(group.moves, cuts, itemsize)
        if cuts is None or operands is None:
            return None
        kinds = []
        for samples in itertools.product(*(cut.samples for cut in cuts)):
            kinds.append(_kind(group.moves, operands, cuts, samples, itemsize))
            if (needed := kinds[-1].pieces * PIECE) > room:
                elements = (
                    group.uncut_size * math.prod(tile[a] for a in group.shared) * room // needed
                )
                break
        else:
            return Tiling(operands, cuts, kinds, itemsize, group.moves[0].constant)
    return None


def _cuts(group: Group, tile: Sequence[int], overlaps: Sequence[int]) -> list[Cut] | None:
    cuts = []
    for axis in tile_order(group, tile):
        axes = [move.axes[axis] for move in group.moves]
        cut = cut_of(axis, axes, group.moves[0].mode, tile[axis], overlaps[axis])
        if cut is None:
            return None
        cuts.append(cut)
    return cuts if math.prod(len(cut.samples) for cut in cuts) <= _MAX_KINDS else None


def _operands(moves: Sequence[Move], cuts: Sequence[Cut], itemsize: int) -> list[Operand] | None:
    """None if two moves step through one tensor differently."""
    views: dict[tuple[int, bool], list[Layout]] = {}
    for move in moves:
        views.setdefault((move.destination, False), []).append(move.written)
        if (read := move.read).size:
            views.setdefault((move.source, True), []).append(read)
    operands = []
    for (tensor, is_source), layouts in views.items():
        strides, *others = {tuple(x.strides[cut.axis] * itemsize for cut in cuts) for x in layouts}
        if others:
            return None
        lows, highs = zip(*(layout.reach for layout in layouts), strict=True)
        low, high = min(lows) * itemsize, max(highs) * itemsize
        operands.append(Operand(tensor, is_source, low, high, strides))
    return operands


def _kind(
    moves: Sequence[Move],
    operands: Sequence[Operand],
    cuts: Sequence[Cut],
    samples: Sequence[Sample],
    itemsize: int,
) -> Kind:
    tags = {operand[:2]: number << _OPERAND_BIT for number, operand in enumerate(operands)}
    reads, writes = [], []
    for move in moves:
        window = Window.of([axis.extent for axis in move.axes])
        for cut, sample in zip(cuts, samples, strict=True):
            window = window.along(cut.axis, sample.start, sample.start + cut.extent + cut.overlap)
        part = move.within(window)
        address, inside = addresses(part)
        tag = tags.get((move.source, True), 0)
        reads.append(np.where(inside, address * itemsize + tag, CONSTANT).ravel())
        writes.append(part.written.addresses().ravel() * itemsize + tags[move.destination, False])
    read, written = np.concatenate(reads), np.concatenate(writes)
    order = written.argsort(kind="stable")
    picks, written = read[order], written[order]

    has_source = picks != CONSTANT
    wanted = picks[has_source]
    pieces, piece_of = np.unique(wanted & -PIECE, return_inverse=True)
    picks[has_source] = piece_of * PIECE + wanted % PIECE
    bounds = np.concatenate([[0], np.flatnonzero(np.diff(written) != itemsize) + 1, [len(written)]])

    corners = np.array([_corner(operand, samples) for operand in operands])
    runs = _places(written[bounds[:-1]], corners)
    shared, follows_overlap = 0, False
    for cut, sample in zip(cuts, samples, strict=True):
        if cut.overlap:
            axis = part.axes[cut.axis]
            shared = max(axis.extent - cut.extent, 0) * axis.out_stride * itemsize
            follows_overlap = sample.start > 0
    lengths = np.diff(bounds) * itemsize
    return Kind(_places(pieces, corners), runs, lengths, picks, shared, follows_overlap)


def _corner(operand: Operand, samples: Sequence[Sample]) -> int:
    """As the kernels find it."""
    indices = (sample.source if operand.is_source else sample.start for sample in samples)
    return operand.low + sum(i * s for i, s in zip(indices, operand.strides, strict=True))


def _places(tagged: Array, corners: Array) -> Places:
    operands = tagged >> _OPERAND_BIT
    return Places(operands, tagged - (operands << _OPERAND_BIT) - corners[operands])
