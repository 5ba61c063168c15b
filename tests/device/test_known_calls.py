"""Calls whose answers are written out: of kinds that real kernels got wrong, and invalid ones."""

import numpy as np
import pyopencl.array as cl_array
import pytest

from padcheck import device, reference
from padcheck.reference import InvalidArgument


@pytest.fixture(params=["reference", "host", "opencl"])
def library(request, queue):
    """The module, and the way to give it an array."""
    if request.param == "opencl":
        return device, lambda x: cl_array.to_device(queue, x)
    return reference if request.param == "reference" else device, np.array


def test_right_values(library):
    module, up = library

    def x(*shape):
        return up(np.arange(np.prod(shape), dtype=np.int32).reshape(shape))

    def check(result, shape, values):
        result = result if isinstance(result, np.ndarray) else result.get()
        assert (list(result.shape), result.ravel().tolist()) == (shape, list(values))

    def indices(*shape):
        return np.ndindex(*shape)

    check(module.transpose(x(2, 2, 1, 1), [0, 2, 3, 1]), [2, 1, 1, 2], range(4))
    check(
        module.transpose(x(1, 2, 3, 4), [0, 2, 3, 1]),
        [1, 3, 4, 2],
        [12 * c + pixel for pixel, c in indices(12, 2)],
    )
    check(module.transpose(x(64, 64), [1, 0]), [64, 64], [64 * j + i for i, j in indices(64, 64)])
    check(module.transpose(x(2), [-1]), [2], [0, 1])
    check(
        module.strided_slice(x(2, 3, 64, 64), [1, 0, 0, 0], [None] * 4),
        [1, 3, 64, 64],
        range(12288, 24576),
    )
    check(module.strided_slice(x(4, 4), [-1, 0], [None, None]), [1, 4], [12, 13, 14, 15])
    check(module.tile(up(np.int32([[[[7]]]])), [1, 1, 9, 9]), [1, 1, 9, 9], [7] * 81)
    check(
        module.flip(x(1, 3, 4, 5), [1, 3]),
        [1, 3, 4, 5],
        [20 * (2 - c) + 5 * h + 4 - w for c, h, w in indices(3, 4, 5)],
    )
    check(module.roll(x(1024, 2), [-1, 0]), [1024, 2], [*range(2, 2048), 0, 1])
    narrow, wide = module.split(x(2, 6), [2, 4], -1)
    check(narrow, [2, 2], [0, 1, 6, 7])
    check(wide, [2, 4], [2, 3, 4, 5, 8, 9, 10, 11])
    rows = x(3, 3)
    check(module.stack([rows[:1], rows[1:2], rows[2:]], -1), [1, 3, 3], [0, 3, 6, 1, 4, 7, 2, 5, 8])
    check(
        module.depth_to_space(x(2, 12, 8, 8), 2, order="crd"),
        [2, 3, 16, 16],
        [
            64 * (4 * plane + 2 * (h % 2) + w % 2) + 8 * (h // 2) + w // 2
            for plane, h, w in indices(6, 16, 16)
        ],
    )
    check(
        module.im2col(x(1, 8, 8, 64), [3, 3], layout="nhwc"),
        [1, 36, 576],
        [64 * (8 * (h + i) + w + j) + c for h, w, i, j, c in indices(6, 6, 3, 3, 64)],
    )
    check(
        module.gather(x(2, 3, 2).transpose((2, 0, 1)), up(np.int64([1, 1])), 1),
        [2, 2, 3],
        [6, 8, 10, 6, 8, 10, 7, 9, 11, 7, 9, 11],
    )
    check(module.reshape(x(1, 2, 3).T, [1, 3, 2]), [1, 3, 2], [0, 3, 1, 4, 2, 5])
    check(
        module.pad(x(4, 2, 1, 2, 2), [(0, 0), (0, 0), (0, 0), (-1, 2), (2, 0)], "wrap"),
        [4, 2, 1, 3, 4],
        [4 * plane + 2 + w % 2 for plane, _, w in indices(8, 3, 4)],
    )
    check(module.concatenate([x(3)] * 2), [6], [0, 1, 2, 0, 1, 2])


X, IMAGE = np.zeros((2, 3), np.float32), np.zeros((1, 2, 4, 6), np.float32)
RANK_8 = np.zeros([1] * 8, np.float32)
REFUSALS = [
    ("one_per_axis", "transpose", X, [0]),
    ("axis_range", "transpose", X, [0, 2]),
    ("distinct_axes", "transpose", X, [1, -1]),
    ("whole_numbers", "transpose", X, {1, 0}),
    ("rank", "transpose", np.float32(0)),
    ("one_per_axis", "strided_slice", X, [0], [1, 1]),
    ("nonzero_step", "strided_slice", X, [0, 0], [1, 1], [1, 0]),
    ("whole_numbers", "strided_slice", X, [0, 0.5], [1, 1]),
    ("distinct_axes", "flip", X, [0, -2]),
    ("axis_range", "flip", X, [-3]),
    ("whole_numbers", "flip", X, iter([0])),
    ("one_per_axis", "roll", X, [1]),
    ("whole_numbers", "roll", X, {0: 1, 1: 1}),
    ("repeat_count", "tile", X, [-1, 2]),
    ("size_limit", "tile", X, [2**18, 2**18]),
    ("size_limit", "tile", X, [0, 2**70]),
    ("same_size", "reshape", X, [5]),
    ("same_size", "reshape", X, [4, -1]),
    ("inferred_extent", "reshape", X, [-1, -1]),
    ("inferred_extent", "reshape", X[:0], [0, -1]),
    ("extents", "reshape", X, [-2, -3]),
    ("rank", "reshape", X, [6, *[1] * 8]),
    ("sizes_add_up", "split", X, [1, 2]),
    ("sizes_add_up", "split", X, [3, -1]),
    ("sizes_add_up", "split", X[:0], []),
    ("input_count", "stack", []),
    ("inputs_agree", "stack", [X, X.T]),
    ("same_type", "stack", [X, X.view(np.int32)]),
    ("axis_range", "stack", [X], 3),
    ("rank", "stack", [RANK_8]),
    ("rank", "space_to_depth", X, 1),
    ("positive_block", "space_to_depth", IMAGE, 0),
    ("block_divides", "space_to_depth", IMAGE, 3),
    ("known_mode", "space_to_depth", IMAGE, 2, "chwn"),
    ("block_divides", "depth_to_space", IMAGE, 2),
    ("known_mode", "depth_to_space", IMAGE, 1, "nchw", "rcd"),
    ("one_per_axis", "im2col", IMAGE, [3]),
    ("positive_kernel", "im2col", IMAGE, [0, 1]),
    ("positive_kernel", "im2col", IMAGE, [1, 1], [1, 0]),
    ("kernel_fits", "im2col", IMAGE, [3, 1], [1, 1], [2, 1]),
    ("no_crop", "im2col", IMAGE, [1, 1], [1, 1], [1, 1], [(0, 0), (-1, 1)]),
    ("positive_block", "pack_channels", X, -4),
    ("constant_fits", "pack_channels", X, 4, 1, 1j),
    ("rank", "pack_channels", RANK_8, 4),
    ("channels_fit", "unpack_channels", IMAGE, 6),
    ("channels_fit", "unpack_channels", IMAGE, 13),
    ("axis_range", "unpack_channels", X, 6),
    ("index_type", "gather", X, np.uint32([0])),
    ("index_range", "gather", X, [2]),
    ("index_range", "gather", X[:0], [-4], 1),
    ("rank", "gather", RANK_8, [[0]]),
    ("index_range", "scatter", X[:1], [8]),
    ("distinct_indices", "scatter", X, [1, -1]),
    ("updates_fit", "scatter", X, [0]),
    ("rank", "scatter", X, [[0, 1]]),
    ("same_type", "scatter", X.view(np.int32), [0, 1]),
]


@pytest.mark.parametrize("module", [reference, device], ids=["reference", "device"])
@pytest.mark.parametrize("refusal", REFUSALS, ids=lambda refusal: f"{refusal[1]}-{refusal[0]}")
def test_invalid_calls_are_refused_by_rule(module, refusal):
    rule, op, *arguments = refusal
    with pytest.raises(InvalidArgument) as refused:
        getattr(module, op)(*arguments, **{"out": X.copy()} if op == "scatter" else {})
    assert refused.value.rule == rule
