"""The golden functions that only move elements, against torch, ONNX and index formulas."""

import importlib
import itertools
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from padcheck import reference
from padcheck.reference import DataType

SHAPES = st.lists(st.integers(1, 4), min_size=1, max_size=4)


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def same(actual, expected):
    expected = np.asarray(expected)
    return actual.shape == expected.shape and actual.tolist() == expected.tolist()


def by_formula(shape, element):
    return np.reshape([element(*index) for index in np.ndindex(*shape)], shape)


@given(shape=SHAPES, data=st.data())
def test_rearrangements_are_torchs(shape, data):
    x, rank = numbered(*shape), len(shape)
    t, order = torch.from_numpy(x), data.draw(st.permutations(range(-rank, 0)))
    amounts = data.draw(st.lists(st.integers(-9, 9), min_size=rank, max_size=rank))
    repeats, axis = [amount % 3 for amount in amounts], order[0]
    assert same(reference.transpose(x, order), t.permute(order))
    assert same(reference.transpose(x), t.permute(sorted(order, reverse=True)))
    assert same(reference.flip(x, order[1:]), t.flip(order[1:]))
    assert same(reference.flip(x), t.flip(order))
    assert same(reference.roll(x, amounts), t.roll(amounts, sorted(order)))
    assert same(reference.tile(x, repeats), t.repeat(repeats))
    assert same(
        reference.reshape(x.transpose(order), [-1, shape[0]]),
        t.permute(order).reshape(-1, shape[0]),
    )
    assert same(reference.stack([x, -x], axis - 1), torch.stack([t, -t], axis - 1))
    sizes = [1, 0, shape[axis] - 1]
    parts = zip(reference.split(x, sizes, axis), t.split(sizes, axis), strict=True)
    assert all(same(*pair) for pair in parts)


@given(shape=SHAPES, data=st.data())
def test_gather_and_scatter_are_torchs(shape, data):
    x, axis = numbered(*shape), data.draw(st.integers(-len(shape), len(shape) - 1))
    places = data.draw(st.lists(st.integers(0, shape[axis] - 1), unique=True))
    indices = np.int32([place - shape[axis] * (n % 2) for n, place in enumerate(places)])
    t, index = torch.from_numpy(x), torch.tensor(places, dtype=torch.int64)
    gathered = reference.gather(x, indices, axis)
    assert same(gathered, t.index_select(axis, index))
    out = x.copy()
    assert reference.scatter(~gathered, indices, axis, out=out) is out
    assert same(out, t.index_copy(axis, index, torch.from_numpy(~gathered)))


def test_one_index_drops_the_axis():
    assert same(reference.gather(numbered(2, 3), -1, 1), [2, 5])


@pytest.mark.parametrize("step", [-3, -1, 1, 2])
def test_slices_are_those_of_a_python_list(step):
    for start, stop in itertools.product([None, -9, -2, 0, 3, 9], repeat=2):
        actual = reference.strided_slice(numbered(2, 5), [1, start], [None, stop], [1, step])
        assert actual.tolist() == [[5, 6, 7, 8, 9][start:stop:step]]


@pytest.mark.parametrize("block", [1, 2, 3])
@pytest.mark.parametrize("order", ["dcr", "crd"])
def test_depth_and_space(block, order):
    x = numbered(2, 2, 2 * block, 3 * block)

    def element(n, depth, h, w):
        if order == "dcr":
            inside, c = divmod(depth, 2)
        else:
            c, inside = divmod(depth, block**2)
        return x[n, c, h * block + inside // block, w * block + inside % block]

    deep = by_formula((2, 2 * block**2, 2, 3), element)
    if order == "crd":
        assert same(deep, torch.pixel_unshuffle(torch.from_numpy(x), block))
    for layout, axes in ("nchw", (0, 1, 2, 3)), ("nhwc", (0, 2, 3, 1)):
        space, depth = x.transpose(axes), deep.transpose(axes)
        assert same(reference.space_to_depth(space, block, layout, order), depth)
        assert same(reference.depth_to_space(depth, block, layout, order), space)


PAIRS = st.tuples(st.integers(1, 3), st.integers(1, 3))
AMOUNTS = st.tuples(st.integers(0, 3), st.integers(0, 3))


@given(kernel=PAIRS, stride=PAIRS, dilation=PAIRS, padding=st.tuples(AMOUNTS, AMOUNTS))
def test_im2col_is_torchs_unfold(kernel, stride, dilation, padding):
    x, functional = numbered(2, 3, 7, 8), torch.nn.functional
    padded = functional.pad(torch.from_numpy(x).double(), [*padding[1], *padding[0]], value=-1)
    expected = functional.unfold(padded, kernel, dilation, 0, stride)
    window = kernel, stride, dilation, padding
    assert same(reference.im2col(x, *window, constant=-1), expected)
    channels_last = expected.unflatten(1, (3, -1)).permute(0, 3, 2, 1).flatten(2)
    assert same(reference.im2col(x.transpose(0, 2, 3, 1), *window, "nhwc", -1), channels_last)


@pytest.mark.parametrize(("channels", "block"), [(5, 4), (8, 4), (3, 1), (1, 16), (0, 2)])
@pytest.mark.parametrize("axis", [1, -2])
def test_packed_channels(channels, block, axis):
    x = numbered(2, channels, 3)

    def element(n, group, w, lane):
        return x[n, group * block + lane, w] if group * block + lane < channels else -1

    packed = by_formula((2, (channels + block - 1) // block, 3, block), element)
    assert same(reference.pack_channels(x, block, axis, -1), packed)
    assert same(reference.unpack_channels(packed, channels, axis), x)


def onnx_slice(x, starts, ends, axes=None, steps=None):
    start, stop, step = ([None] * x.ndim for _ in range(3))
    for n, axis in enumerate(range(len(starts)) if axes is None else axes):
        start[axis], stop[axis], step[axis] = starts[n], ends[n], 1 if steps is None else steps[n]
    return reference.strided_slice(x, start, stop, step)


ONNX = {
    "Transpose": lambda x, perm=None: reference.transpose(x, perm),
    "Slice": onnx_slice,
    "Tile": reference.tile,
    "Gather": reference.gather,
    "SpaceToDepth": lambda x, blocksize, mode=b"DCR": reference.space_to_depth(
        x, blocksize, order=mode.decode()
    ),
    "DepthToSpace": lambda x, blocksize, mode=b"DCR": reference.depth_to_space(
        x, blocksize, order=mode.decode()
    ),
}


@pytest.mark.parametrize("op", ONNX)
def test_onnx_node_cases(op):
    import onnx
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        importlib.import_module(f"{node.__name__}.{op.lower()}")
    cases = [c for c in node._NodeTestCases if [n.op_type for n in c.model.graph.node] == [op]]
    assert len(cases) >= 2
    for case in cases:
        (step,), ((inputs, (expected,)),) = case.model.graph.node, case.data_sets
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in step.attribute}
        assert same(ONNX[op](*inputs, **attributes), expected), case.name


@pytest.mark.parametrize("dtype", ["bool", "float8_e4m3fn", "float16", "bfloat16", "complex64"])
def test_elements_keep_their_bits_in_a_new_array(dtype):
    dtype = DataType(dtype)
    # Signalling NaNs among them, and bytes that are no canonical bool.
    bits = np.array([0x7FA000017FA07C01, 0xFF81, 0x80000000_00008080], np.uint64).astype(dtype.bits)
    x = bits.view(dtype.storage)
    for result in (
        reference.transpose(x),
        reference.reshape(x, [3]),
        reference.split(x, [3])[0],
        reference.stack([x]),
        reference.pack_channels(x, 3, 0),
        reference.im2col(x.reshape(1, 1, 1, 3), (1, 3)),
        reference.scatter(x, [0, 1, 2], out=np.empty_like(x)),
    ):
        assert (result.dtype, result.tobytes()) == (x.dtype, bits.tobytes())
        assert not np.shares_memory(result, x)
