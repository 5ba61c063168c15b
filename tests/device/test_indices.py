"""Indices that are out of range or repeated. As a script, it is the part that runs in Oclgrind."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

from padcheck import device
from padcheck.device.opencl.choice import BY_INDEX
from padcheck.device.opencl.context import default_context
from padcheck.device.operators import configured
from padcheck.reference import TensorInfo

X = np.arange(1, 13, dtype=np.int16).reshape(3, 4)


def check_bad_rows(queue):
    """Rows, and for the variant that transposes, a source with its columns side by side."""
    table = np.arange(4 * 21, dtype=np.int16).reshape(4, 21) + 1
    indices, zeros = np.array([4, 2, -5], np.int32), np.zeros(21, np.int16)
    for op, source, before, after in (
        ("gather", table, table[:3], [zeros, table[2], zeros]),
        ("scatter", -table[:3], table, [table[0], table[1], -table[1], table[3]]),
    ):
        unused = {variant.name for variant in BY_INDEX}
        for order, variant in itertools.product("CF", sorted(unused)):
            given = np.asarray(source, order=order), indices, before
            arrays = [cl_array.to_device(queue, x) for x in given]
            infos = [TensorInfo.of(x) for x in given]
            operator = configured(op, infos[:2], infos[2:], {}, default_context(queue))
            if operator.force(variant):
                operator.run_op(arrays)
                assert np.array_equal(arrays[-1].get(), after), (op, variant)
                unused.discard(variant)
        assert not unused


def check_bad_indices(queue):
    check_bad_rows(queue)

    def up(array):
        return cl_array.to_device(queue, array)

    for dtype in np.int32, np.int64:
        limits = np.iinfo(dtype)
        # The last would be 1 if it were cut to 32 bits.
        bad = [4, -5, limits.max, limits.min, 2**32 + 1 if dtype == np.int64 else 2**30]
        indices = up(np.array([-4, *bad, 3], dtype))
        gathered = device.gather(up(X), indices, 1, check_indices=False).get()
        assert gathered.tolist() == [[row[0], 0, 0, 0, 0, 0, row[3]] for row in X.tolist()]

        out, updates = up(X), -np.arange(21, dtype=np.int16).reshape(3, 7)
        device.scatter(up(updates), indices, 1, out=out, check_indices=False)
        assert out.get().tolist() == np.c_[updates[:, 0], X[:, 1:3], updates[:, 6]].tolist()

        nothing = cl_array.empty(queue, (3, 0), np.int16)
        gathered = device.gather(nothing, indices, 1, check_indices=False).get()
        assert gathered.tolist() == [[0] * 7] * 3
        source = up(updates)
        device.scatter(source, indices, 1, out=nothing, check_indices=False)
        assert (source.get().tolist(), indices.get()[1:-1].tolist()) == (updates.tolist(), bad)


def test_an_unchecked_bad_index_gathers_zeros_and_scatters_nothing(queue):
    check_bad_indices(queue)


def test_the_simulator_sees_no_access_outside():
    def reports(*words):
        ended = subprocess.run(
            ["oclgrind", "--data-races", sys.executable, __file__, *words],
            env={
                **os.environ,
                "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
                "PYOPENCL_NO_CACHE": "1",
            },
            capture_output=True,
            text=True,
        )
        assert (ended.returncode, ended.stdout) == (0, "Oclgrind\n"), ended.stderr
        return ended.stderr

    assert "Kernel:" not in reports()
    assert "Invalid read" in reports("overread")


def test_any_one_of_unchecked_repeated_indices_wins(queue):
    out = cl_array.zeros(queue, (2, 4), np.int16)
    indices = cl_array.to_device(queue, np.int32([1, -1, 1]))
    updates = cl_array.to_device(queue, X)
    result = device.scatter(updates, indices, out=out, check_indices=False).get()
    assert not result[0].any() and (result[1] == X).any(axis=0).all()


@pytest.mark.parametrize(
    ("last", "rule"), [(600, "index_range"), (-601, "index_range"), (-600, "distinct_indices")]
)
@pytest.mark.parametrize("is_host", [True, False])
def test_a_bad_index_is_refused_before_anything_is_written(queue, is_host, last, rule):
    def placed(array):
        return array if is_host else cl_array.to_device(queue, array)

    x, out = (placed(make((600, 1024), np.float32)) for make in (np.ones, np.zeros))
    indices = placed(np.arange(600))
    device.gather(x, indices)  # the same call with good indices must not vouch for these
    device.scatter(x, indices, out=out.copy())
    indices[599:] = np.array([last])
    for function in [device.scatter, device.gather] if rule == "index_range" else [device.scatter]:
        with pytest.raises(ValueError, match=rule):
            function(x, indices, out=out)
    assert not (out if is_host else out.get()).any()


if __name__ == "__main__":
    simulated = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
    print(simulated.device.platform.name)
    check_bad_indices(simulated)
    if "overread" in sys.argv:  # shows that the simulator would have told
        code = "kernel void k(global int *x) { x[0] = x[1]; }"
        kernel = cl.Kernel(cl.Program(simulated.context, code).build(), "k")
        kernel(simulated, (1,), None, cl_array.empty(simulated, 1, np.int32).data).wait()
