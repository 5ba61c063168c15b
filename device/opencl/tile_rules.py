"""When tiles are faster than the variants that move rows."""

from padcheck.device.move import Job, Move
from padcheck.device.opencl.gaps import written_run
from padcheck.device.opencl.row_form import row_bytes, rows_of
from padcheck.device.opencl.tile_groups import groups_of

# Tables take milliseconds to make, which a smaller job does not win back.
MIN_BYTES = 512 << 10
# Below this, tiles cannot even be forced.
MIN_ELEMENTS = 128
LONG_ROW_BYTES = 256
# Moves that share one tensor and run apart each fetch the cache lines at their rows' ends.
_LONG_SHARED_ROW_BYTES = 1024
# Rows take their borders by the element.
_WIDE_BORDER_SHARE = 1 / 16
_MIN_WRITTEN_RUN_BYTES = 48


def _has_wide_borders(move: Move, itemsize: int) -> bool:
    form = rows_of(move, itemsize)
    return form is not None and form.stop - form.start < form.length * (1 - _WIDE_BORDER_SHARE)


def _is_off_the_rows(job: Job, long_row_bytes: int) -> bool:
    wide_borders = any(_has_wide_borders(move, job.itemsize) for move in job.moves)
    return wide_borders or row_bytes(job) < long_row_bytes


def fits(job: Job) -> bool:
    """Tiles decline long rows, outputs with a gap after each element, and look-up tables."""
    if job.size < MIN_ELEMENTS or any(move.requantization for move in job.moves):
        return False
    first, *others = job.moves
    if not others and written_run(first) == 1:
        return False
    shares_source = any(move.source == first.source for move in others)
    return _is_off_the_rows(job, _LONG_SHARED_ROW_BYTES if shares_source else LONG_ROW_BYTES)


def suits_gpu(job: Job) -> bool:
    """Tensors that share no tile, or that each write long runs, are better off `apart`."""
    first, *others = job.moves
    if job.size * job.itemsize < MIN_BYTES:
        return False
    if not others:
        return written_run(first) * job.itemsize >= _MIN_WRITTEN_RUN_BYTES
    if all((x.source, x.destination) == (first.source, first.destination) for x in others):
        return True
    written_bytes = sum(map(written_run, job.moves)) * job.itemsize / len(job.moves)
    if first.destination == others[0].destination and written_bytes >= _LONG_SHARED_ROW_BYTES:
        return False
    return any(len(group.moves) > 1 for group in groups_of(job))


def suits_cpu(job: Job) -> bool:
    return job.size * job.itemsize >= MIN_BYTES and _is_off_the_rows(job, LONG_ROW_BYTES)
