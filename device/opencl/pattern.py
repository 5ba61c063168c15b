"""One table for a cell of the output, such as a row or a plane's taps, applied to every cell."""

import math

import numpy as np

from padcheck.device.move import Job
from padcheck.device.opencl.cells import CONSTANT, Cells, cells_of
from padcheck.device.opencl.gaps import SECTOR
from padcheck.device.opencl.launch import (
    NARROW,
    Launch,
    Program,
    Variant,
    as_long,
    ceil_div,
    divider,
    longs,
)
from padcheck.device.opencl.row_form import row_bytes
from padcheck.device.opencl.tile_rules import LONG_ROW_BYTES, MIN_BYTES
from padcheck.device.opencl.tiling import PIECE
from padcheck.reference.dtypes import Array

_GROUP, _BATCH = 128, 4
# By element size: the bytes of a work-item's word, and the periods that it writes it in.
_WORD_BYTES = {1: 8, 2: 8, 4: 16, 8: 16}
_IN_BLOCK = {1: 16, 2: 8, 4: 4, 8: 4}
# The table has an int for each.
_MAX_CELL_ELEMENTS = 1 << 20
# With this many, the table is at most an eighth of the output.
_MIN_CELLS = 32
_MIN_PERIODS = 4
_NEAR_ELEMENTS = 2
# Tiles hold several cells up to this size, and so keep their alignment.
_SMALL_CELL_BYTES = 1024

# These are also in kernels/pattern.cl.
_NOWHERE = -(1 << 31)
_PART = 4


def _cells(job: Job) -> Cells | None:
    first, lanes = job.moves[0], _WORD_BYTES[job.itemsize] // job.itemsize
    stride = first.axes[0].stride
    if stride < 0 or any(move.axes[0].stride != stride for move in job.moves):
        return None
    line = cells_of(job, _MAX_CELL_ELEMENTS * job.itemsize)
    if line is None or line.out_offset % lanes:
        return None
    spread = max(abs(move.offset - first.offset) for move in job.moves)
    return line if spread + line.reach(SECTOR * _IN_BLOCK[job.itemsize]) < NARROW else None


def _table(line: Cells) -> Array:
    """Where each element of a cell is read, counted from the first move's offset."""
    origin, address = line.period(1)
    offsets = np.array([move.offset for move in line.job.moves])
    entries = np.where(origin == CONSTANT, _NOWHERE, address + (offsets - offsets[0])[origin])
    return entries.astype(np.int32)


def _launches(job: Job) -> list[Launch] | None:
    if not (line := _cells(job)):
        return None
    first, size = job.moves[0], job.itemsize
    word, in_block, stride = _WORD_BYTES[size], _IN_BLOCK[size], first.axes[0].stride
    # A period is whole sectors of the output, and whole parts of the source.
    cells = math.lcm(
        SECTOR // math.gcd(line.size * size, SECTOR), _PART // math.gcd(stride * size, _PART)
    )
    words, periods = cells * line.size * size // word, ceil_div(line.cells, cells)
    last_words = job.size * size // word - (periods - 1) * words
    items = ceil_div(periods, in_block) * words
    source_end = max(move.read.reach[1] for move in job.moves)
    fields = [items, *divider(words), *divider(line.size), periods, last_words, in_block]
    fields += line.out_offset, first.offset, stride, cells * stride, source_end
    plan = longs(*fields, as_long(first.constant))
    program = Program.of("pattern", size, PARTS=word // _PART, BATCH=_BATCH)
    sources, tables = (first.source,), (_table(line),)
    launch = Launch(program, items, _GROUP, sources, tables, plan, first.destination)
    # The output may end in a part of a word. Code for that in the kernel would slow all words down.
    whole_cells = (job.size - job.size % (word // size)) // line.size
    return [launch, *line.leftovers(whole_cells, line.cells)]


def _suits(job: Job, on_gpu: bool) -> bool:
    """Tiles are faster for a transposed source, and for aligned cells without steps."""
    if not on_gpu or job.size * job.itemsize < MIN_BYTES:
        return False
    axes, size = job.moves[0].axes, job.itemsize
    if axes[0].extent < _MIN_CELLS or abs(axes[-1].stride) > _NEAR_ELEMENTS:
        return False
    if len(job.moves) > 1:
        return True
    pitch, out_pitch = axes[0].stride * size, axes[0].out_stride * size
    if axes[0].extent * math.gcd(out_pitch, SECTOR) < _MIN_PERIODS * SECTOR:
        return False
    # An unaligned output alone slows tiles down enough only where they pick bytes.
    is_unaligned = pitch % PIECE > 0 or (size == 1 and out_pitch % PIECE > 0)
    is_unaligned &= out_pitch > _SMALL_CELL_BYTES
    return abs(axes[-1].stride) > 1 or (is_unaligned and row_bytes(job) < LONG_ROW_BYTES)


PATTERN = Variant("pattern", _launches, _suits)
