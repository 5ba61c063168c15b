"""The rules that hold between any operator's sources and its output."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from padcheck.reference.dtypes import Array, Quantization
from padcheck.reference.rules import Rule
from padcheck.reference.tensor_info import TensorInfo

INPUT_COUNT = Rule(
    "input_count", "Concatenate and stack take one input or more, the others a fixed number."
)
OUTPUT_COUNT = Rule("output_count", "Split has one output for each size, the others exactly one.")
SAME_TYPE = Rule("same_type", "Sources and output have one element type.")
SAME_QUANTIZATION = Rule("same_quantization", "Only concatenate changes the quantization.")
OUTPUT_SHAPE = Rule("output_shape", "The output has the shape that the operator produces.")
OUTPUT_OVERLAP = Rule("output_overlap", "The output does not overlap itself.")
OUTPUT_ALIASES = Rule("output_aliases", "An output shares no element with a source or an output.")
OUTPUT_WRITABLE = Rule("output_writable", "The output's memory can be written.")

# Whether two strided views meet is a hard problem in general; past this effort, assume they do.
_MAX_OVERLAP_WORK: Any = 1 << 20


def is_given(output: TensorInfo | None) -> bool:
    return output is not None and not output.is_empty


def checked_output(
    output: TensorInfo | None,
    source: TensorInfo,
    shape: Sequence[int],
    *,
    requantizes: bool = False,
) -> TensorInfo:
    """`output`, or a dense tensor of `shape` where none is given. Its shape is not compared."""
    if output is None or output.is_empty:
        wanted: Quantization | None = output.quantization if output else None
        output = TensorInfo(
            shape,
            source.dtype,
            quantization=wanted or source.quantization,
            data_layout=source.data_layout,
        )
    output.check()
    require_same_type(source, output)
    if not requantizes:
        require_same_quantization(source, output)
    require_no_overlap(output)
    return output


def require_same_type(first: TensorInfo, other: TensorInfo) -> None:
    if first.dtype != other.dtype:
        raise SAME_TYPE.broken(f"types {first.dtype} and {other.dtype} differ")


def require_same_quantization(first: TensorInfo, other: TensorInfo) -> None:
    if first.quantization != other.quantization:
        raise SAME_QUANTIZATION.broken(f"{first.quantization} differs from {other.quantization}")


def require_output_count(count: int, wanted: int) -> None:
    if count != wanted:
        raise OUTPUT_COUNT.broken(f"there are {count} outputs, not {wanted}")


def require_shape(output: TensorInfo, shape: Sequence[int]) -> None:
    if output.shape != tuple(shape):
        raise OUTPUT_SHAPE.broken(f"the output has shape {list(output.shape)}, not {list(shape)}")


def require_no_overlap(output: TensorInfo) -> None:
    if output.footprint.overlaps_itself():
        shape = list(output.footprint.shape)
        raise OUTPUT_OVERLAP.broken(
            f"strides {list(output.strides)} make shape {shape} overlap itself"
        )


def require_writable(output: Array) -> None:
    if not output.flags.writeable:
        raise OUTPUT_WRITABLE.broken("the output array is read-only")


def share_memory(first: Array, second: Array) -> bool:
    try:
        return np.shares_memory(first, second, max_work=_MAX_OVERLAP_WORK)
    except np.exceptions.TooHardError:
        return True


def require_apart(output: Array, sources: Sequence[Array]) -> None:
    for index, source in enumerate(sources):
        if share_memory(output, source):
            raise OUTPUT_ALIASES.broken(f"the output shares memory with source {index}")
