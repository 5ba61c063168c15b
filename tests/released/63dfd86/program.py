"""A plain script that follows this release's manual."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import targets
from hypothesis import given, settings

import padcheck
from padcheck import device, reference, strategies


@settings(deadline=None, max_examples=20, derandomize=True, database=None)
@given(strategies.cases(targets.transposes), strategies.cases(targets.dilate, dtypes=["uint8"]))
def check_drawn(transposed, dilated):
    padcheck.check(transposed, targets.transposes)
    padcheck.check(dilated, "targets.py:dilates")


check_drawn()

x = np.arange(24, dtype=np.float32).reshape(1, 4, 2, 3)
indices = np.int32([-1, 0])
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
on_device = cl_array.to_device(queue, x)
for name, arguments in {
    "transpose": {"axes": [0, 2, 3, 1]},
    "flip": {"axes": [-1]},
    "depth_to_space": {"block": 2, "order": "crd"},
    "im2col": {"kernel": (2, 2)},
    "pack_channels": {"block": 3},
}.items():
    expected = getattr(reference, name)(x, **arguments)
    assert (getattr(device, name)(x, **arguments) == expected).all()
    assert (getattr(device, name)(on_device, **arguments).get() == expected).all()
gathered = device.gather(on_device, cl_array.to_device(queue, indices), axis=1)
assert (gathered.get() == x[:, indices]).all()
