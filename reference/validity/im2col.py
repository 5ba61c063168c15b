"""Valid calls of im2col."""

from collections.abc import Sequence
from typing import NamedTuple

from padcheck.reference.rules import Rule, known_mode
from padcheck.reference.validity.pad import PaddingLike, padding_pairs
from padcheck.reference.validity.shapes import (
    LAYOUTS,
    Shape,
    as_list,
    checked_shape,
    image_shape,
    per_axis,
)

POSITIVE_KERNEL = Rule("positive_kernel", "A kernel's extent, stride and dilation are 1 or more.")
NO_CROP = Rule("no_crop", "No padding amount of im2col is negative.")
KERNEL_FITS = Rule("kernel_fits", "The dilated kernel fits the padded plane.")


class Slide(NamedTuple):
    """On one axis, tap k of the kernel at place i reads i * stride + k * dilation - before."""

    extent: int
    taps: int
    places: int
    stride: int
    dilation: int
    before: int


def slides(
    plane: Shape,
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    padding: PaddingLike,
) -> list[Slide]:
    """How the kernel slides down the plane, and across it."""
    result = []
    for extent, taps, step, gap, (before, after) in zip(
        plane,
        per_axis(kernel, 2, "kernel"),
        per_axis(stride, 2, "stride"),
        per_axis(dilation, 2, "dilation"),
        padding_pairs(as_list(padding, "padding"), 2),
        strict=True,
    ):
        if min(taps, step, gap) < 1:
            raise POSITIVE_KERNEL.broken(f"kernel {taps}, stride {step} or dilation {gap} is < 1")
        if min(before, after) < 0:
            raise NO_CROP.broken(f"padding ({before}, {after}) has a negative amount")
        (padded,) = checked_shape([before + extent + after])
        span = (taps - 1) * gap + 1
        if span > padded:
            raise KERNEL_FITS.broken(f"a kernel that spans {span} does not fit in {padded}")
        places = (padded - span) // step + 1
        # A step that is never taken may be of any size, and must not overflow an index.
        result.append(Slide(extent, taps, places, min(step, padded), min(gap, padded), before))
    return result


def im2col_shapes(
    shapes: Sequence[Shape],
    kernel: Sequence[int],
    stride: Sequence[int] = (1, 1),
    dilation: Sequence[int] = (1, 1),
    padding: PaddingLike = ((0, 0), (0, 0)),
    layout: str = "nchw",
) -> list[Shape]:
    layout = known_mode(layout, LAYOUTS, "layout")
    n, c, h, w = image_shape(shapes, layout)
    down, across = slides((h, w), kernel, stride, dilation, padding)
    patch, places = c * down.taps * across.taps, down.places * across.places
    return [checked_shape((n, patch, places) if layout == "nchw" else (n, places, patch))]
