"""Whether a call's outputs meet its sources or each other in memory."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from padcheck.device.tensor import Tensor, opencl_memory
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.output import OUTPUT_ALIASES, require_writable, share_memory


class _Span(NamedTuple):
    """The bytes from `low` to `high` of allocation `root` hold tensor `number`."""

    root: int
    low: int
    high: int
    number: int
    first_element: int


def require_separate(tensors: Sequence[Tensor], output_count: int) -> None:
    """Refuse an output that cannot be written, or that shares an element with another tensor."""
    sources = len(tensors) - output_count
    if isinstance(tensors[-1].memory, np.ndarray):
        for output in tensors[sources:]:
            require_writable(output.memory)
        last = tensors[-1].memory
        if output_count == 1 and not any(np.may_share_memory(last, t.memory) for t in tensors[:-1]):
            return
        places = [(0, tensor.memory.ctypes.data) for tensor in tensors]
    else:
        places = opencl_memory().places_of(tensors)
        if output_count == 1 and places[-1][0] not in dict(places[:sources]):
            return
    for first, second in _crossing(_spans(tensors, places), sources):
        anchor = np.zeros(1, np.uint8)
        distance = second.first_element - first.first_element
        if share_memory(
            _stand_in(tensors[first.number], 0, anchor),
            _stand_in(tensors[second.number], distance, anchor),
        ):
            other, number = sorted((first.number, second.number))
            name = "the output" if output_count == 1 else f"output {number - sources}"
            met = f"source {other}" if other < sources else f"output {other - sources}"
            raise OUTPUT_ALIASES.broken(f"{name} shares memory with {met}")


def _spans(tensors: Sequence[Tensor], places: Sequence[tuple[int, int]]) -> list[_Span]:
    spans = []
    for number, (tensor, (root, base)) in enumerate(zip(tensors, places, strict=True)):
        (low, high), size = tensor.info.layout.reach, tensor.info.dtype.itemsize
        if low < high:
            first = base + tensor.info.offset * size
            spans.append(_Span(root, base + low * size, base + high * size, number, first))
    return spans


def _crossing(spans: Sequence[_Span], sources: int) -> Iterator[tuple[_Span, _Span]]:
    """The pairs that cross and hold an output. A sweep, since there may be thousands of tensors."""
    read: list[_Span] = []
    written: list[_Span] = []
    for span in sorted(spans):
        is_output = span.number >= sources
        for earlier in (written, read) if is_output else (written,):
            earlier[:] = [
                each for each in earlier if each.root == span.root and each.high > span.low
            ]
            yield from ((each, span) for each in earlier)
        (written if is_output else read).append(span)


def _stand_in(tensor: Tensor, distance: int, anchor: Array) -> Array:
    """An array with the tensor's addresses, `distance` bytes from `anchor`. It is never read."""
    info, size = tensor.info, tensor.info.dtype.itemsize
    first = as_strided(anchor, (2, size), (distance, 1))[1].view(info.dtype.bits)
    return as_strided(first, info.shape, [stride * size for stride in info.strides])
