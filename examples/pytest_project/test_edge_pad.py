"""Run with: pytest --padcheck-device pocl"""

import numpy as np
import pyopencl.array as cl_array
from hypothesis import given, settings
from kernels import edge_pad

from padcheck import device, reference, strategies


def test_a_camera_frame(padcheck_check):
    case = {
        "op": "pad",
        "dtype": "uint8",
        "inputs": [{"shape": [480, 640], "element_strides": [704, 1]}],
        "padding": [[2, 2], [3, 3]],
        "mode": "edge",
    }
    padcheck_check(case, edge_pad)


@settings(deadline=None)  # the first case starts a worker and builds the kernel
@given(case=strategies.cases(edge_pad))
def test_any_case_of_its_domain(padcheck_check, case):
    padcheck_check(case, edge_pad)


def test_padchecks_own_pad_on_the_same_device(padcheck_queue):
    image = np.arange(12, dtype=np.uint8).reshape(3, 4)
    padded = device.pad(cl_array.to_device(padcheck_queue, image), 1, "edge")
    assert np.array_equal(padded.get(), reference.pad(image, 1, "edge"))
