"""Short rows on a GPU: a work-item keeps four table entries and applies them to several periods."""

import math

import numpy as np

from padcheck.device.move import Job
from padcheck.device.opencl.cells import CONSTANT, small_cells_of
from padcheck.device.opencl.launch import (
    MAX_SOURCES,
    Launch,
    Program,
    Variant,
    all_sources,
    as_long,
    ceil_div,
    divider,
    longs,
)
from padcheck.device.opencl.row_form import row_bytes

_LANES = 4
_REPEAT = {1: 8, 2: 8, 4: 4, 8: 2}
_GROUP = 128
# A period this long keeps the work-items of a warp on neighbouring addresses.
_PERIOD_ELEMENTS = 256
_SHORT_ROW_BYTES = 256
_NEAR_ELEMENTS = 4


def _launches(job: Job) -> list[Launch] | None:
    line = small_cells_of(job, _PERIOD_ELEMENTS)
    if line is None or line.out_offset % _LANES:
        return None
    least = _LANES // math.gcd(line.size, _LANES)
    if line.cells < least:
        return None
    repeat = _REPEAT[job.itemsize]
    wanted = min(_PERIOD_ELEMENTS // line.size, line.cells // (2 * repeat))
    cells = max(wanted // least, 1) * least
    origin, address = line.period(cells)
    # The low bits of an entry name the source, and are all set for the constant.
    table = np.where(origin == CONSTANT, -1, address * 2 * MAX_SOURCES + origin).astype(np.int32)
    words, periods = table.size // _LANES, line.cells // cells
    items = ceil_div(periods, repeat) * words
    lines = line.lines(0, cells)
    constant = as_long(job.moves[0].constant)
    plan = longs(items, *divider(words), periods, line.out_offset, constant, len(job.moves), *lines)
    program = Program.of("pattern", job.itemsize, REPEAT=repeat)
    sources, destination = all_sources(job.moves), job.moves[0].destination
    launch = Launch(program, items, _GROUP, sources, (table,), plan, destination)
    return [launch, *line.leftovers(periods * cells)]


def _suits(job: Job, on_gpu: bool) -> bool:
    """Tiles are faster for the widest elements, and where neighbours are read from far apart."""
    steps = (abs(move.axes[-1].stride) for move in job.moves if move.axes[1:])
    is_near = job.itemsize < 8 and max(steps, default=0) <= _NEAR_ELEMENTS
    return on_gpu and is_near and row_bytes(job) < _SHORT_ROW_BYTES


PATTERN = Variant("pattern", _launches, _suits)
