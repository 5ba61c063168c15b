"""The golden models of copy, concatenate, stack and split."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.dtypes import Array, Quantization, QuantizationLike, as_quantization
from padcheck.reference.golden.bits import bits_of, moved, output_array, require_one_type
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.joining import (
    check_concatenate,
    check_copy,
    input_list,
    input_quantizations,
    split_shapes,
    stack_shapes,
)


def copy(x: ArrayLike, *, out: Array | None = None, start: Sequence[int] | None = None) -> Array:
    """`x` in a new array, in `out`, or in the window of `out` that begins at `start`."""
    x = np.asarray(x)
    given = None if out is None else TensorInfo.of(out)
    output, start = check_copy(TensorInfo(x.shape, x.dtype), given, start)
    out = output_array(out, output, [x])
    window = tuple(slice(first, first + n) for first, n in zip(start, x.shape, strict=True))
    out.view(output.dtype.bits)[window] = x.view(output.dtype.bits)
    return out


def requantize(codes: Array, old: Quantization, new: Quantization, lean: int = 0) -> Array:
    """`codes` in another quantization.

    A `lean` of -1 or 1 gives the lowest or highest result that a library may give near a tie.
    """
    y = (codes.astype(np.float64) - old.zero_point) * old.scale / new.scale
    if lean:
        # OpenCL allows a division 2.5 ulp (3 in the embedded profile), and a product half of one.
        near_tie = np.abs(y - np.floor(y) - 0.5) <= 2.0**-21 * (np.abs(y) + abs(new.zero_point))
        y = np.where(near_tie, np.floor(y) + (lean > 0), y)
    limits = np.iinfo(codes.dtype)
    result: Array = np.clip(np.rint(y) + new.zero_point, limits.min, limits.max)
    return result.astype(codes.dtype)


def concatenate(
    arrays: Sequence[ArrayLike],
    axis: int = 0,
    *,
    out: Array | None = None,
    offset: int = 0,
    quantizations: Sequence[QuantizationLike] | None = None,
    out_quantization: QuantizationLike = None,
) -> Array:
    """The arrays one after another along `axis`, from index `offset` of the output."""
    sources = [np.asarray(x) for x in input_list(arrays)]
    pairs = input_quantizations(len(sources), quantizations)
    infos = [
        TensorInfo(x.shape, x.dtype, quantization=q) for x, q in zip(sources, pairs, strict=True)
    ]
    wanted = as_quantization(out_quantization) or (pairs[0] if pairs else None)
    given = TensorInfo(quantization=wanted) if out is None else TensorInfo.of(out, wanted)
    output, axis, offset = check_concatenate(infos, given, axis, offset)
    out = output_array(out, output, sources)
    for x, info in zip(sources, infos, strict=True):
        old, new = info.quantization, output.quantization
        codes = requantize(x, old, new) if old and new and old != new else x
        part = (slice(None),) * axis + (slice(offset, offset + x.shape[axis]),)
        out.view(output.dtype.bits)[part] = codes.view(output.dtype.bits)
        offset += x.shape[axis]
    return out


def stack(arrays: Sequence[ArrayLike], axis: int = 0) -> Array:
    """The arrays, all of one shape, along a new axis that is number `axis` of the result."""
    sources = [np.asarray(x) for x in input_list(arrays)]
    shapes = stack_shapes([x.shape for x in sources], axis)
    require_one_type(sources)
    return moved(
        sources[0], shapes, lambda bits: np.stack([x.view(bits.dtype) for x in sources], axis)
    )


def split(x: ArrayLike, sizes: Sequence[int], axis: int = 0) -> list[Array]:
    """Consecutive parts of `x` along `axis`, one of each size."""
    x = np.asarray(x)
    cuts = np.cumsum([shape[axis] for shape in split_shapes([x.shape], sizes, axis)])
    return [part.copy().view(x.dtype) for part in np.split(bits_of(x), cuts[:-1], axis)]
