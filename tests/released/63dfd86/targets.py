"""Targets as this release's manual has them written. One has a fault in the tail."""

import numpy as np

import padcheck
from padcheck import arguments


@padcheck.operator(ranks=[1, 2, 3], gap=arguments.Integer(0, 5), constant=arguments.Constant())
def dilate(x, *, gap, constant):
    spread = np.full((*x.shape[:-1], x.shape[-1] * (gap + 1)), constant, x.dtype)
    spread[..., :: gap + 1] = x
    return spread


@padcheck.target(dilate, dtypes=["uint8", "float32"])
def dilates(case, inputs, outputs):
    outputs[0][...] = case.constant
    outputs[0][..., :: case.gap + 1] = inputs[0]


@padcheck.target("transpose", dtypes=["float16"], ranks=[2, 3], strided=True)
def transposes(case, inputs, outputs):
    assert case.inputs[0].strides is not None and case.outputs[0].offset >= 0
    outputs[0][...] = inputs[0].transpose(case.axes)


@padcheck.array_target("split", arguments={"axis": [-1]}, max_extent=40, nan_payloads=False)
def splits(case, inputs):
    return np.split(inputs[0], np.cumsum(case.sizes)[:-1], case.written.axis)


@padcheck.array_target("copy", dtypes=["uint8"], ranks=[1], max_extent=300)
def tail(case, inputs):
    return inputs[0] + (inputs[0].size % 8 > 0)
