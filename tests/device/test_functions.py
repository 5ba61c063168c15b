"""The functions, on both back ends."""

import threading
import tracemalloc

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

from padcheck import device, reference


def up(place, array):
    return cl_array.to_device(place, array) if place else array.copy()


def down(array):
    return array if isinstance(array, np.ndarray) else array.get()


@pytest.mark.parametrize("mode", ["constant", "replicate", "undefined"])
@pytest.mark.parametrize("border", [1, (0, 2, 3, 1)])
def test_fill_border_on_a_view(place, mode, border):
    expected = np.arange(2 * 14 * 9, dtype=np.int16).reshape(2, 14, 9)
    x = up(place, expected)
    device.fill_border(x[:, ::-2, 1:].transpose((0, 2, 1)), border, mode, -7)
    view = expected[:, ::-2, 1:].transpose(0, 2, 1)
    view[...] = reference.fill_border(view, border, mode, -7)
    assert down(x).tolist() == expected.tolist()


@pytest.mark.parametrize("padding", [{0: 1}, {1: (2, 3)}, {0: 1, 1: 2}, {-1: 2}, {}])
def test_numpys_dict_form_of_padding(place, padding):
    x = np.arange(24, dtype=np.int32).reshape(4, 6)
    named = {axis % 2: np.broadcast_to(amounts, 2) for axis, amounts in padding.items()}
    expected = np.pad(x, [named.get(axis, (0, 0)) for axis in range(2)]).tolist()
    assert down(device.pad(up(place, x), padding)).tolist() == expected
    assert reference.pad(x, padding).tolist() == expected


@pytest.mark.parametrize("module", [reference, device])
@pytest.mark.parametrize(
    "call",
    [
        lambda module, x: module.pad(x, {1, 2}),
        lambda module, x: module.pad(x, [{1, 2}, {1: 2}]),
        lambda module, x: module.pad(x, {2: 1}),
        lambda module, x: module.fill_border(x, {1: 2}),
        lambda module, x: module.copy(x, out=np.zeros((9, 9), x.dtype), start={0: 3, 1: 3}),
        lambda module, x: module.concatenate({(1, 2): x}),
        lambda module, x: module.concatenate([x], quantizations={(1, 0)}),
        lambda module, x: module.concatenate([x], quantizations=[{1, 2}]),
        lambda module, x: reference.from_acl_padding({(1, 2): 3}, 2),
        lambda module, x: reference.TensorInfo({3, 2}),
    ],
)
def test_mappings_and_sets_are_not_taken_for_lists(module, call):
    with pytest.raises(ValueError, match="rule"):
        call(module, np.zeros((4, 4), np.uint8))


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "wrap"])
@pytest.mark.parametrize(
    ("shape", "padding"), [([3], [(7, 3_000_000)]), ([5, 3], [(900, 700), (2001, 0)])]
)
def test_a_wide_fold_on_the_host_lists_no_addresses(mode, shape, padding):
    x = np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)
    expected = np.pad(x, padding, mode)
    out = np.zeros_like(expected)
    tracemalloc.start()
    device.pad(x, padding, mode, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(out, expected)
    assert peak < out.nbytes / 8


def test_outputs_may_interleave_but_not_meet(place):
    x, out = up(place, np.arange(4, dtype=np.int16)), up(place, np.zeros(4, np.int16))
    device.split(x, [2, 2], out=[out[::2], out[1::2]])
    with pytest.raises(ValueError, match="output 1 shares memory with output 0"):
        device.split(x, [2, 2], out=[out[:2], out[1:3]])
    with pytest.raises(ValueError, match="output 0 shares memory with source 0"):
        device.split(x, [2, 2], out=[x[2:], out[:2]])
    assert down(out).tolist() == [0, 2, 1, 3]


def test_sources_may_overlap(place):
    x = up(place, np.arange(3, dtype=np.int16))
    assert down(device.stack([x[:2], x[1:], x[:2]], -1)).tolist() == [[0, 1, 0], [1, 2, 1]]
    assert [down(part).tolist() for part in device.split(x, [1, 0, 2])] == [[0], [], [1, 2]]


def test_a_large_reshape_between_two_transposed_views(place):
    x = np.arange(1009 * 613, dtype=np.int32).reshape(1009, 613)
    out = up(place, np.zeros_like(x))
    device.reshape(up(place, x.T.copy()).T, [613, 1009], out=out.T)
    assert np.array_equal(down(out).T, x.reshape(613, 1009))


@pytest.mark.parametrize("module", [reference, device])
def test_arguments_of_the_wrong_type_are_value_errors(module):
    x = np.zeros(2, np.uint8)
    for bad in (
        lambda: module.concatenate(None),
        lambda: module.concatenate([]),
        lambda: module.concatenate([x], quantizations=5),
        lambda: module.concatenate([x], out_quantization=np.array([1.0, 0.5])),
        lambda: module.copy(x, out=[1]),
        lambda: module.pad(x, None),
        lambda: module.fill_border(np.zeros((3, 3)), None),
    ):
        with pytest.raises(ValueError, match="rule"):
            bad()


def test_a_repeated_call_does_not_keep_an_equal_constant(place):
    x = up(place, np.ones(1, np.float32))
    nans = np.uint32([0x7FC00001, 0x7FA00002]).view(np.float32)
    firsts = [down(device.pad(x, 1, constant=c)).view(np.uint32)[0] for c in (0.0, -0.0, 0, *nans)]
    assert firsts == [0, 0x80000000, 0, 0x7FC00001, 0x7FA00002]


def test_new_outputs(place):
    x = np.arange(6, dtype=np.uint8).reshape(2, 3)
    assert down(device.copy(up(place, x).T)).tolist() == x.T.tolist()
    keys = {"quantizations": [(1, 0), (0.5, 1)]}
    joined = device.concatenate([up(place, x)] * 2, 1, **keys)
    assert down(joined).tolist() == reference.concatenate([x, x], 1, **keys).tolist()
    assert device.pad(up(place, x[:0]), [(0, 0), (1, 1)]).shape == (0, 5)


def test_an_output_may_interleave_with_its_source_but_not_meet_it(place):
    x = up(place, np.arange(8, dtype=np.int16))
    device.copy(x[::2], out=x[1::2])
    with pytest.raises(ValueError, match="output_aliases"):
        device.copy(x[:4], out=x[3:7])
    assert down(x).tolist() == [0, 0, 2, 2, 4, 4, 6, 6]


def test_overlapping_sub_buffers_are_refused(queue):
    whole = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 1024)
    first, second = (
        cl_array.Array(queue, 256, np.uint8, data=whole.get_sub_region(at, 256)) for at in (0, 128)
    )
    with pytest.raises(ValueError, match="output_aliases"):
        device.copy(first, out=second)


def test_calls_follow_events_and_never_wait(queue):
    other = cl.CommandQueue(queue.context)
    x, out = cl_array.zeros(other, 4, np.int32), cl_array.zeros(other, 6, np.int32)
    other.finish()
    gate = cl.UserEvent(queue.context)
    ones = up(queue, np.ones(4, np.int32))
    x.add_event(cl.enqueue_copy(cl.CommandQueue(queue.context), x.data, ones.data, wait_for=[gate]))
    for _ in range(40):
        device.pad(x, 1, out=out)
    assert out.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert out.get().tolist() == [0, 1, 1, 1, 1, 0]


def test_threads_share_the_kernels(place):
    wrong = []

    def work(number):
        x = np.full((3, 40 + number), number, np.uint8)
        results = [device.pad(up(place, x), 2, "edge") for _ in range(50)]
        wrong.extend(number for result in results if not (down(result) == number).all())

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == []


@pytest.mark.parametrize("shape", [(3001, 3001), (9_000_000,), (2_000_000, 3, 3)])
def test_large_tensors_need_no_scratch_of_their_size(place, shape):
    x = np.resize(np.arange(251, dtype=np.uint8), shape)
    padding = [(0, 0) if n > 9999 and len(shape) > 1 else (2, 1) for n in shape]
    expected = np.pad(x, padding, "reflect")
    source, out = up(place, x), up(place, np.zeros_like(expected))
    tracemalloc.start()
    device.pad(source, padding, "reflect", out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(down(out), expected)
    assert peak < x.nbytes / 8
