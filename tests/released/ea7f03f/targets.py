"""Targets as this release's manual has them written. One writes a byte past its output."""

import functools

import numpy as np
import pyopencl as cl

import padcheck

SOURCE = """
kernel void k(global uchar *out, global const uchar *in) {
    size_t i = get_global_id(0), n = get_global_size(0);
    out[i] = in[i];
    if (i == 0 && (n == 19 || n == 128)) out[n] = 0;
}
"""
build = functools.cache(lambda context: cl.Kernel(cl.Program(context, SOURCE).build(), "k"))


@padcheck.kernel_target("copy", dtypes=["uint8"], ranks=[1])
def spills(queue, case, inputs, output):
    build(queue.context)(queue, output.shape, None, output.base_data, inputs[0].base_data)


@padcheck.array_target("pad", modes=["constant", "wrap"], strided="pitched", wide=True, empty=True)
def pads(case, inputs):
    shape, quantization = case.output.shape, case.output.quantization
    assert (case.op, case.axis, case.border) == ("pad", None, None)
    assert (quantization is None) != case.dtype.startswith("q")
    constant = {"constant_values": case.constant} if case.mode == "constant" else {}
    return np.pad(inputs[0], case.padding, case.mode, **constant).reshape(shape)


@padcheck.array_target("fill_border", modes=["replicate"], where=lambda case: any(case.border))
def fills(case, inputs):
    top, right, bottom, left = case.border
    *outer, height, width = inputs[0].shape
    valid = inputs[0][..., top : height - bottom, left : width - right]
    return np.pad(valid, [*[(0, 0) for _ in outer], (top, bottom), (left, right)], "edge")
