"""What the golden functions share. They move bits, so that no value is ever converted."""

from collections.abc import Callable, Sequence

import numpy as np

from padcheck.reference.dtypes import Array, data_type
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.output import SAME_TYPE, require_apart, require_writable
from padcheck.reference.validity.shapes import Shape, checked_shape


def require_one_type(arrays: Sequence[Array]) -> None:
    first = arrays[0].dtype
    for x in arrays:
        if x.dtype != first:
            raise SAME_TYPE.broken(f"types {data_type(first)} and {data_type(x.dtype)} differ")


def bits_of(x: Array) -> Array:
    return x.view(data_type(x.dtype).bits)


def moved(x: Array, shapes: Sequence[Shape], move: Callable[[Array], Array]) -> Array:
    """A new array of the one shape in `shapes`, that holds `move(bits of x)` in C order."""
    bits = bits_of(x)
    shape = checked_shape(shapes[0], x.itemsize)
    if 0 in shape:
        return np.empty(shape, x.dtype)
    return move(bits).copy().reshape(shape).view(x.dtype)


def output_array(out: Array | None, info: TensorInfo, sources: Sequence[Array]) -> Array:
    if out is None:
        return np.empty(info.shape, info.dtype.storage)
    require_writable(out)
    require_apart(out, sources)
    return out
