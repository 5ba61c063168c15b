"""numpy and OpenCV, which write into an output that exists wherever they have a way to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from padcheck.reference.dtypes import Array
from padcheck.reference.golden.concatenate import requantize
from padcheck.validation.cli.bench.contestant import Contestant
from padcheck.validation.cli.bench.expressions import EXPRESSIONS, Library, padded_image

# Takes the case, what the operator reads and the output, and gives the call to be timed.
_Writer: TypeAlias = Callable[[Any, Sequence[Array], Array], Callable[[], object]]
_NUMPY = Library.like_numpy(np)


def _concatenate(case: Any, xs: Sequence[Array], out: Array) -> Callable[[], object]:
    if not case.limits:
        return lambda: np.concatenate(xs, case.axis, out)
    bits = np.dtype(f"u{out.itemsize}")
    codes = np.arange(1 << 8 * out.itemsize).astype(bits).view(out.dtype)
    tables = [requantize(codes, x.quantization, case.output.quantization) for x in case.inputs]
    pairs = list(zip(tables, xs, strict=True))
    return lambda: np.concatenate([t.take(x.view(bits)) for t, x in pairs], case.axis, out)


def _im2col(case: Any, xs: Sequence[Array], out: Array) -> Callable[[], object]:
    height = case.layout.index("h")
    reach = [(taps - 1) * step + 1 for taps, step in zip(case.kernel, case.dilation, strict=True)]
    steps = [1, 1, *case.dilation]
    steps[height:height] = case.stride
    order = (0, 1, 4, 5, 2, 3) if case.layout == "nchw" else (0, 1, 2, 4, 5, 3)

    def call() -> None:
        image = padded_image(_NUMPY, case, xs[0])
        windows = sliding_window_view(image, reach, (height, height + 1))
        patches = windows[tuple(slice(None, None, step) for step in steps)].transpose(order)
        out.reshape(patches.shape)[...] = patches

    return call


_NUMPY_WRITERS: dict[str, _Writer] = {
    "concatenate": _concatenate,
    # In its default mode, take() writes to a buffer first.
    "gather": lambda case, xs, out: partial(np.take, xs[0], xs[1], case.axis, out, "wrap"),
    "im2col": _im2col,
    "stack": lambda case, xs, out: partial(np.stack, xs, case.axis, out),
}


def _written_by(writer: _Writer, case: Any, arrays: Sequence[Array]) -> Contestant:
    out = np.empty(case.output.shape, arrays[0].dtype)
    return Contestant(writer(case, arrays, out), fetch=lambda result: [out])


def numpy_peer(case: Any, arrays: Sequence[Array]) -> Contestant:
    if case.op in _NUMPY_WRITERS:
        return _written_by(_NUMPY_WRITERS[case.op], case, arrays)
    if case.in_place:
        arrays = [*arrays[:-1], arrays[-1].copy()]
    outs = [np.empty(output.shape, arrays[0].dtype) for output in case.outputs]

    def finished(result: Array, out: Array) -> Array:
        is_new = result.flags.c_contiguous and not np.may_share_memory(result, arrays[0])
        if case.in_place or is_new:
            return result
        out.reshape(result.shape)[...] = result
        return out

    def call() -> list[Array]:
        results = EXPRESSIONS[case.op](_NUMPY, case, arrays)
        return list(map(finished, results if isinstance(results, list) else [results], outs))

    return Contestant(call)


def _pad_images(case: Any, xs: Sequence[Array], out: Array) -> Callable[[], object]:
    """One call for each image: the last two axes, or those before the channels."""
    from padcheck.validation.targets.libraries.opencv_targets import BORDERS, cv2

    image_axes = 2 if any(case.padding[-1]) else 3
    if any(map(any, case.padding[:-image_axes])):
        raise NotImplementedError("this is not the padding of images")
    kind = {1: np.uint8, 2: np.uint16, 4: np.int32}[out.itemsize]
    images, outs = (x.view(kind).reshape(-1, *x.shape[-image_axes:]) for x in (xs[0], out))
    (top, bottom), (left, right) = case.padding[-image_axes:][:2]
    value = [int(case.constant.view(kind))] * 4

    def call() -> None:
        for image, padded in zip(images, outs, strict=True):
            cv2.copyMakeBorder(image, top, bottom, left, right, BORDERS[case.mode], padded, value)

    return call


_OPENCV_WRITERS: dict[str, _Writer] = {"pad": _pad_images}


def opencv_peer(case: Any, arrays: Sequence[Array]) -> Contestant:
    if case.op not in _OPENCV_WRITERS:
        raise NotImplementedError("this is not the padding of images")
    return _written_by(_OPENCV_WRITERS[case.op], case, arrays)
