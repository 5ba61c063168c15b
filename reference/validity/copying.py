"""Valid calls of copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from padcheck.reference.tensor_info import TensorInfo, region_inside
from padcheck.reference.validity.output import checked_output, require_shape


class CopyCall(NamedTuple):
    output: TensorInfo
    start: tuple[int, ...]


def check_copy(
    source: TensorInfo, output: TensorInfo | None, start: Sequence[int] | None
) -> CopyCall:
    source.check()
    output = checked_output(output, source, source.shape)
    if start is None:
        require_shape(output, source.shape)
        return CopyCall(output, (0,) * source.rank)
    return CopyCall(output, region_inside(start, source.shape, output.shape).start)
