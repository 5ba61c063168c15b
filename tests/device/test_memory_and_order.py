"""Calls across queues, on memory that the driver did not align, and on devices that are unfit."""

import gc
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

from padcheck import device, reference
from padcheck.device import CompileContext, Concatenate, Pad, Tensor
from padcheck.device.opencl import context as opencl_context
from padcheck.device.opencl.context import default_context
from padcheck.device.operators import configured
from padcheck.reference import TensorInfo

COMPLETE = cl.command_execution_status.COMPLETE
X = np.arange(12, dtype=np.int32).reshape(3, 4)


def pad_object(x, out):
    source = Tensor.wrap(x)
    pad = Pad()
    pad.configure(source, out, 0)
    pad.run()


# Each copies x to out.
READS = {
    "pad": lambda x, out: device.pad(x, 0, out=out),
    "concatenate": lambda x, out: device.concatenate([x[:1], x[1:]], out=out),
    "split": lambda x, out: device.split(x, [1, 2], out=[out[:1], out[1:]]),
    "gather": lambda x, out: device.gather(x, cl_array.arange(x.queue, 3, dtype="i4"), out=out),
    "object": pad_object,
}
WRITES = {
    "copy": lambda x, zeros: device.copy(zeros, out=x),
    "fill_border": lambda x, zeros: device.fill_border(x.with_queue(zeros.queue), 1),
}


@pytest.mark.parametrize("out_of_order", [False, True])
@pytest.mark.parametrize(
    ("read", "write"), [*((read, "copy") for read in READS), ("pad", "fill_border")]
)
def test_a_write_waits_for_an_earlier_read(queue, out_of_order, read, write):
    properties = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE if out_of_order else 0
    first = cl.CommandQueue(queue.context, properties=properties)
    second = first if out_of_order else cl.CommandQueue(queue.context)
    x, out, zeros = (
        cl_array.to_device(q, a) for q, a in [(first, X), (first, -X), (second, X * 0)]
    )
    WRITES[write](cl_array.to_device(second, X), zeros).finish()  # so that no build delays it
    gate = cl.UserEvent(queue.context)
    out.add_event(gate)
    try:
        READS[read](x, out)
        WRITES[write](x, zeros)
        second.flush()
        time.sleep(0.05)  # room for a write that does not wait; the right result needs none
    finally:
        gate.set_status(COMPLETE)
    assert out.get().tolist() == X.tolist()
    assert x.get()[0].tolist() == [0] * 4


def test_every_output_and_the_indices_carry_the_calls_event(queue):
    x, indices = cl_array.to_device(queue, X), cl_array.to_device(queue, np.int32([1]))
    gate = cl.UserEvent(queue.context)
    x.add_event(gate)
    try:
        arrays = [*device.split(x, [1, 2]), device.gather(x, indices, check_indices=False), indices]
        waiting = [any(e.command_execution_status != COMPLETE for e in a.events) for a in arrays]
    finally:
        gate.set_status(COMPLETE)
    assert waiting == [True] * 4


def test_many_inputs_wait_for_each_event_once(queue, monkeypatch):
    arrays = [cl_array.to_device(queue, np.full((2, 3), n, np.int32)) for n in range(200)]
    waits, enqueue = [], cl.enqueue_nd_range_kernel

    def counting(*arguments):
        waits.extend(arguments[-1])
        return enqueue(*arguments)

    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", counting)
    assert device.concatenate(arrays, 1).get()[1, ::3].tolist() == list(range(200))
    assert 200 <= len(waits) <= 400
    for _ in range(20):
        device.copy(arrays[0])
    assert len(arrays[0].events) == 1


def off_a_line(queue, kind, values, lead):
    """A device array of `values`, whose memory starts `lead` bytes into a cache line."""
    if kind == "svm":
        room = cl.fsvm_empty(queue.context, values.nbytes + 128, np.uint8)
    else:
        room = np.empty(values.nbytes + 128, np.uint8)
    host = room[(lead - room.ctypes.data) % 64 :][: values.nbytes]
    host[...] = values.reshape(-1).view(np.uint8)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    memory = cl.SVM(host) if kind == "svm" else cl.Buffer(queue.context, flags, hostbuf=host)
    return cl_array.Array(queue, values.shape, values.dtype, data=memory)


@pytest.mark.parametrize("kind", ["buffer", "svm"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64"])
def test_every_variant_runs_on_memory_that_starts_on_any_element(queue, kind, dtype):
    x = np.arange(128 * 22).reshape(128, 22).astype(dtype)
    expected = np.concatenate([x, x], 1)
    for read_lead, write_lead in (1, 1), (3, 2), (0, 3):
        source = off_a_line(queue, kind, x, read_lead * x.itemsize)
        for variant in "tiles", "blends", "joined", "pieces", "rows", "elements":
            out, join = (
                off_a_line(queue, kind, expected * 0, write_lead * x.itemsize),
                Concatenate(),
            )
            join.configure([source, source], out, 1)
            assert join.force(variant)
            join.run()
            assert np.array_equal(out.get(), expected), variant


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32"])
@pytest.mark.parametrize(
    ("variant", "op", "arguments"),
    [
        ("pattern", "im2col", {"kernel": [3, 3], "padding": [(1, 1), (1, 1)], "constant": 9}),
        ("words", "transpose", {"axes": [0, 2, 3, 1]}),
    ],
)
def test_words_run_on_memory_that_starts_on_any_element(queue, dtype, variant, op, arguments):
    x = np.arange(32 * 5 * 7).reshape(1, 32, 5, 7).astype(dtype)
    expected = getattr(reference, op)(x, **arguments)
    operator = configured(op, [TensorInfo.of(x)], [], arguments, default_context(queue))
    assert operator.force(variant)
    for read_lead, write_lead in (1, 0), (2, 1), (0, 3):
        # Host memory under a buffer must outlive the kernel, so the source has a name.
        source = off_a_line(queue, "buffer", x, read_lead * x.itemsize)
        out = off_a_line(queue, "buffer", expected * 0, write_lead * x.itemsize)
        operator.run_op([source, out])
        assert np.array_equal(out.get(), expected)


@pytest.mark.parametrize("kind", ["buffer", "svm"])
def test_memory_that_splits_an_element_is_refused(queue, kind):
    with pytest.raises(ValueError, match=r"not aligned for int32.*rule strides"):
        device.copy(off_a_line(queue, kind, X, 2))


def test_two_buffers_over_the_same_host_memory_are_an_overlap(queue):
    host, flags = X.copy(), cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    x, out = (
        cl_array.Array(queue, 8, np.int32, data=cl.Buffer(queue.context, flags, hostbuf=part))
        for part in (host[:2], host[1:])
    )
    with pytest.raises(ValueError, match="output_aliases"):
        device.copy(x, out=out)


FIT = {
    "name": "a board",
    "type": cl.device_type.GPU,
    "profile": "EMBEDDED_PROFILE",
    "extensions": "cl_khr_icd cles_khr_int64",
    "endian_little": True,
    "compiler_available": True,
    "max_parameter_size": 1024,
    "opencl_c_version": "OpenCL C 1.2",
}


@pytest.mark.parametrize(
    ("lack", "words"),
    [
        ({"extensions": "cl_khr_icd"}, "no 64-bit integers"),
        ({"endian_little": False}, "big-endian"),
        ({"opencl_c_version": "OpenCL C 1.1 "}, "OpenCL C 1.2 is needed"),
        ({"max_parameter_size": 256}, "256 bytes of kernel arguments"),
    ],
)
def test_an_unfit_device_is_refused_in_words(lack, words):
    assert opencl_context.unfit_reason(SimpleNamespace(**FIT)) is None
    with pytest.raises(RuntimeError, match=f"a board.*{words}"):
        CompileContext(SimpleNamespace(devices=[SimpleNamespace(**FIT | lack)]))


def test_the_argument_space_asked_for_is_what_the_kernels_take(queue, monkeypatch):
    from padcheck.device.operators import configured

    taken = {}

    def measure(context, launch):
        pointers = 1 + len(launch.sources) + len(launch.tables)
        if not launch.local_bytes:  # the tiled kernels give way where there is no room
            taken[launch.program] = 8 * pointers + len(launch.plan)

    monkeypatch.setattr(CompileContext, "_ready", measure)
    x, ringed = TensorInfo([200, 4], "uint8"), TensorInfo([4, 4], halo=1)
    codes = [TensorInfo([200, 4], "qasymm8", quantization=(scale, 0)) for scale in (1, 2)]
    for call in (
        ("concatenate", [x, x], [], {"axis": 1}),
        ("concatenate", codes, [], {}),
        ("fill_border", [], [ringed], {"border": 1}),
        ("reshape", [x], [], {"shape": [-1]}),
        ("gather", [TensorInfo([9, 20]), TensorInfo([1], "int32")], [], {}),
    ):
        operator = configured(*call, CompileContext(queue))
        for variant in operator.variants:
            operator.force(variant)
    assert len({program.name for program in taken}) == 12
    assert max(taken.values()) == opencl_context.MAX_ARGUMENT_BYTES


def test_host_memory_is_held_until_its_kernel_has_run(queue):
    source = np.arange(9, dtype=np.int32)
    is_alive, gate = weakref.ref(source), cl.UserEvent(queue.context)
    buffer = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=source)
    waiting = cl_array.Array(queue, 9, np.int32, data=buffer, events=[gate])
    try:
        flipped = device.flip(waiting)
        del source, buffer, waiting
        gc.collect()
        assert is_alive() is not None
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert flipped.get().tolist() == list(range(8, -1, -1))
