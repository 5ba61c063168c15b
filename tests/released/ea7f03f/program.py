"""A plain script that follows this release's manual."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from hypothesis import given, settings

import padcheck
from padcheck import device, reference, strategies
from padcheck.device import CompileContext, Pad, Tensor
from padcheck.reference import TensorInfo


@padcheck.kernel_target("copy", dtypes=["uint8", "float32"], ranks=[2])
def on_device(queue, case, inputs, output):
    output.set(inputs[0].get())


@padcheck.array_target("pad", modes=["reflect"], wide=True)
def on_arrays(case, inputs):
    return np.pad(inputs[0], case.padding, "reflect")


@padcheck.array_target("copy")
def wrong(case, inputs):
    return inputs[0] + 1


@settings(deadline=None, max_examples=20, derandomize=True, database=None)
@given(
    reflected=strategies.cases(on_arrays),
    wrapped=strategies.cases("pad", modes=["wrap"], strided="pitched", wide=True),
    dtype=strategies.dtypes(),
    layout=strategies.layouts((2, 3), strided="pitched", output=True),
    padding=strategies.paddings((2, 3), mode="reflect", wide=False, cropping=True),
    shape=strategies.shapes(ranks=[2], empty=False),
)
def check_drawn(reflected, wrapped, dtype, layout, padding, shape):
    padcheck.check(reflected, on_arrays)
    padcheck.check(wrapped, "targets.py:pads", device=None, timeout=20)
    assert dtype.value not in ("complex64", "float8_e5m2", "float8_e4m3fn")
    assert (layout[0][1], len(padding), len(shape)) == (1, 2, 2)


check_drawn()
case = {"op": "copy", "dtype": "uint8", "inputs": [{"shape": [2, 3]}]}
padcheck.check(case, on_device, device="pocl")
try:
    padcheck.check(case, wrong)
except padcheck.CheckFailed as failed:
    assert failed.kind == "wrong_value"
else:
    raise AssertionError("a wrong target passed")

x = np.arange(6, dtype=np.float32).reshape(2, 3)
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
expected = reference.pad(x, [(0, 0), (2, 1)], "reflect")
padded = device.pad(cl_array.to_device(queue, x), [(0, 0), (2, 1)], "reflect")
assert padded.get().tobytes() == expected.tobytes()
assert device.pad(x, [(0, 0), (2, 1)], "reflect").tobytes() == expected.tobytes()

source, output = Tensor(TensorInfo((2, 3), "float32")), Tensor()
assert Pad.validate(source.info, output.info, 1, "edge")
pad = Pad()
pad.configure(source, output, 1, "edge", context=CompileContext(queue))
source.allocate(queue).array.set(x)
output.allocate(queue)
for part in pad.window.split(2):
    pad.run_op([source, output], part)
assert (output.array.get() == np.pad(x, 1, "edge")).all()
