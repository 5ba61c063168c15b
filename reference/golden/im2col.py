"""The golden model of im2col."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from padcheck.reference.constants import constant_bits
from padcheck.reference.dtypes import Array, data_type
from padcheck.reference.golden.bits import moved
from padcheck.reference.golden.pad import CONSTANT, gather
from padcheck.reference.validity.im2col import Slide, im2col_shapes, slides
from padcheck.reference.validity.pad import PaddingLike


def _source_index(slide: Slide) -> Array:
    """For each tap and then each place, the index that is read, or CONSTANT."""
    tap, place = np.divmod(np.arange(slide.taps * slide.places), slide.places)
    index = place * slide.stride + tap * slide.dilation - slide.before
    return np.where((index >= 0) & (index < slide.extent), index, CONSTANT)


def im2col(
    x: ArrayLike,
    kernel: Sequence[int],
    stride: Sequence[int] = (1, 1),
    dilation: Sequence[int] = (1, 1),
    padding: PaddingLike = ((0, 0), (0, 0)),
    layout: str = "nchw",
    constant: Any = None,
) -> Array:
    """The patch under each place of the kernel: (N, C*kh*kw, OH*OW), or (N, OH*OW, kh*kw*C)."""
    x = np.asarray(x)
    shapes = im2col_shapes([x.shape], kernel, stride, dilation, padding, layout)
    fill, channels_last = constant_bits(constant, data_type(x.dtype)), layout.lower() == "nhwc"

    def patches(bits: Array) -> Array:
        image = bits.transpose(0, 3, 1, 2) if channels_last else bits
        n, c, h, w = image.shape
        down, across = slides((h, w), kernel, stride, dilation, padding)
        indices = np.arange(n), np.arange(c), _source_index(down), _source_index(across)
        taken = gather(image, indices, fill)
        taken = taken.reshape(n, c, down.taps, down.places, across.taps, across.places)
        return taken.transpose((0, 3, 5, 2, 4, 1) if channels_last else (0, 1, 2, 4, 3, 5))

    return moved(x, shapes, patches)
