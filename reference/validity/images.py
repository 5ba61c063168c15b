"""Valid calls of the depth and channel operators, and of im2col."""

from collections.abc import Sequence
from typing import NamedTuple

from padcheck.reference.rules import Rule, known_mode, whole_number
from padcheck.reference.validity.borders import PaddingLike, padding_pairs
from padcheck.reference.validity.shapes import (
    LAYOUTS,
    Shape,
    as_list,
    axis_number,
    checked_shape,
    image_shape,
    only_shape,
    per_axis,
    positive_block,
    replaced,
)

ORDERS = ("dcr", "crd")

BLOCK_DIVIDES = Rule(
    "block_divides", "The block divides height and width, or its square the channels."
)


def depth_arguments(block: int, layout: str, order: str) -> tuple[int, str, str]:
    layout, order = known_mode(layout, LAYOUTS, "layout"), known_mode(order, ORDERS, "order")
    return positive_block(block), layout, order


def _image(layout: str, n: int, c: int, h: int, w: int) -> list[Shape]:
    return [checked_shape((n, c, h, w) if layout == "nchw" else (n, h, w, c))]


def space_to_depth_shapes(
    shapes: Sequence[Shape], block: int, layout: str = "nchw", order: str = "dcr"
) -> list[Shape]:
    block, layout, _ = depth_arguments(block, layout, order)
    n, c, h, w = image_shape(shapes, layout)
    if h % block or w % block:
        raise BLOCK_DIVIDES.broken(f"block {block} does not divide a plane of {h} by {w}")
    return _image(layout, n, c * block**2, h // block, w // block)


def depth_to_space_shapes(
    shapes: Sequence[Shape], block: int, layout: str = "nchw", order: str = "dcr"
) -> list[Shape]:
    block, layout, _ = depth_arguments(block, layout, order)
    n, c, h, w = image_shape(shapes, layout)
    if c % block**2:
        raise BLOCK_DIVIDES.broken(f"block {block}, squared, does not divide {c} channels")
    return _image(layout, n, c // block**2, h * block, w * block)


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


CHANNELS_FIT = Rule("channels_fit", "The channels need exactly the packed tensor's blocks.")


def pack_channels_shapes(shapes: Sequence[Shape], block: int, axis: int = 1) -> list[Shape]:
    shape = only_shape(shapes)
    axis, block = axis_number(axis, len(shape)), positive_block(block)
    return [checked_shape((*replaced(shape, axis, -(-shape[axis] // block)), block))]


def unpack_channels_shapes(shapes: Sequence[Shape], channels: int, axis: int = 1) -> list[Shape]:
    shape = only_shape(shapes, least_rank=2)
    axis, block = axis_number(axis, len(shape) - 1), positive_block(shape[-1])
    channels = whole_number(channels, "channels")
    if channels < 0 or -(-channels // block) != shape[axis]:
        raise CHANNELS_FIT.broken(f"{channels} channels are not {shape[axis]} blocks of {block}")
    return [replaced(shape[:-1], axis, channels)]
