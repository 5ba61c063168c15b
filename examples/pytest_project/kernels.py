"""The project's kernel, declared as a padcheck target."""

import functools
from pathlib import Path

import numpy as np
import pyopencl as cl

import padcheck


@functools.cache
def kernel(context):
    source = Path(__file__).with_name("edge_pad.cl").read_text(encoding="utf-8")
    return cl.Kernel(cl.Program(context, source).build(), "edge_pad")


@padcheck.kernel_target("pad", dtypes=["uint8"], modes=["edge"], ranks=[2], strided="pitched")
def edge_pad(queue, case, inputs, output):
    (image,) = inputs
    (top, _), (left, _) = case.padding
    to = output.base_data, *np.int32([output.offset, output.strides[0]])
    source = image.base_data, *np.int32([image.offset, image.strides[0], *image.shape, top, left])
    kernel(queue.context)(queue, output.shape[::-1], None, *to, *source)
