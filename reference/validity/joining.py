"""Valid calls of copy, concatenate, stack and split."""

from collections.abc import Iterable, Sequence, Sized
from typing import Any, NamedTuple

from padcheck.reference.dtypes import (
    QUANTIZED_TYPE,
    Quantization,
    QuantizationLike,
    as_quantization,
)
from padcheck.reference.rules import Rule, is_unordered, whole_number
from padcheck.reference.tensor_info import WINDOW_FITS, TensorInfo, region_inside
from padcheck.reference.validity.output import (
    INPUT_COUNT,
    checked_output,
    is_given,
    require_same_type,
    require_shape,
)
from padcheck.reference.validity.shapes import (
    INPUTS_AGREE,
    Shape,
    axis_number,
    checked_shape,
    number_list,
    only_shape,
    replaced,
)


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


class ConcatenateCall(NamedTuple):
    output: TensorInfo
    axis: int
    offset: int


def input_quantizations(
    count: int, quantizations: Sequence[QuantizationLike] | None
) -> Sequence[Quantization | None]:
    if quantizations is None:
        return [None] * count
    is_list = isinstance(quantizations, Sized) and not is_unordered(quantizations)
    if not is_list or len(quantizations) != count:
        raise QUANTIZED_TYPE.broken(f"{quantizations!r} is not a quantization for each of {count}")
    return [as_quantization(pair) for pair in quantizations]


def input_list(arrays: Any) -> list[Any]:
    if not isinstance(arrays, (list, Iterable)) or is_unordered(arrays):
        raise INPUT_COUNT.broken(f"{arrays!r} is not a list of inputs")
    return list(arrays)


def concatenate_shapes(shapes: Sequence[Shape], axis: int = 0) -> list[Shape]:
    first = shapes[0]
    axis = axis_number(axis, len(first))
    for index, shape in enumerate(shapes):
        if len(shape) != len(first) or replaced(shape, axis) != replaced(first, axis):
            raise INPUTS_AGREE.broken(
                f"input {index}, {list(shape)}, differs from {list(first)} off axis {axis}"
            )
    return [replaced(first, axis, sum(shape[axis] for shape in shapes))]


def check_concatenate(
    sources: Sequence[TensorInfo], output: TensorInfo | None, axis: int, offset: int
) -> ConcatenateCall:
    if not sources:
        raise INPUT_COUNT.broken("there are 0 inputs to concatenate")
    for source in sources:
        source.check()
    first = sources[0]
    offset, axis = whole_number(offset, "the offset"), axis_number(axis, first.rank)
    for source in sources:
        require_same_type(first, source)
    (shape,) = concatenate_shapes([source.shape for source in sources], axis)
    outer, total, inner = shape[:axis], shape[axis], shape[axis + 1 :]
    if offset and not is_given(output):
        raise WINDOW_FITS.broken(f"offset {offset} needs a larger output to be given")
    output = checked_output(output, first, (*outer, total, *inner), requantizes=True)
    room = output.shape[axis] if output.rank == first.rank else total
    require_shape(output, (*outer, room, *inner))
    if offset < 0 or offset + total > room:
        raise WINDOW_FITS.broken(f"{total} from offset {offset} is not inside an extent of {room}")
    return ConcatenateCall(output, axis, offset)


def stack_shapes(shapes: Sequence[Shape], axis: int = 0) -> list[Shape]:
    if not shapes:
        raise INPUT_COUNT.broken("there are 0 inputs to stack")
    first = checked_shape(shapes[0])
    axis = axis_number(axis, len(first) + 1)
    for index, shape in enumerate(shapes):
        if tuple(shape) != first:
            raise INPUTS_AGREE.broken(f"input {index}, {list(shape)}, differs from {list(first)}")
    return [checked_shape((*first[:axis], len(shapes), *first[axis:]))]


SIZES_ADD_UP = Rule(
    "sizes_add_up", "A split has one size or more, none negative, that add up to the extent."
)


def split_shapes(shapes: Sequence[Shape], sizes: Sequence[int], axis: int = 0) -> list[Shape]:
    shape = only_shape(shapes)
    axis = axis_number(axis, len(shape))
    sizes = number_list(sizes, "sizes")
    if not sizes or min(sizes) < 0 or sum(sizes) != shape[axis]:
        raise SIZES_ADD_UP.broken(f"sizes {list(sizes)} do not split an extent of {shape[axis]}")
    return [replaced(shape, axis, size) for size in sizes]
