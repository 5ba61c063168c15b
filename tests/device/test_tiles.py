"""The tiled kernels: each path in the simulator, full-sized tiles, and when they are chosen."""

from pathlib import Path

import numpy as np
import pyopencl.array as cl_array
import pytest

from padcheck import reference
from padcheck.device import CompileContext, Scheduler
from padcheck.device.host.blocks import blocks_of, corresponding_moves
from padcheck.device.host.sweeps import sweeps_of
from padcheck.device.opencl import rows
from padcheck.device.opencl.context import default_context
from padcheck.device.operators import configured
from padcheck.reference import TensorInfo
from padcheck.reference.validity.borders import inside_ring

PATHS = Path(__file__).with_name("kernel_paths.json")
TARGETS = Path(__file__).with_name("path_targets.py")
LARGE = [
    ("transpose", "uint8", [[701, 523]], {"axes": [1, 0]}),
    ("transpose", "float16", [[3, 301, 7, 41]], {"axes": [3, 0, 2, 1]}),
    (
        "pad",
        "uint8",
        [[2, 90, 333, 3]],
        {"padding": [(0, 0), (5, 5), (5, 5), (0, 1)], "mode": "edge"},
    ),
    ("roll", "float32", [[9, 50, 333]], {"shifts": [4, -3, 100]}),
    ("concatenate", "float16", [[3001, 1 + n % 3] for n in range(40)], {"axis": 1}),
    ("im2col", "int64", [[2, 9, 23, 17]], {"kernel": [3, 3], "padding": [(1, 1), (1, 1)]}),
]


@pytest.mark.parametrize("name", ["pocl", "oclgrind"])
def test_each_path_of_the_kernels_is_clean(shell, name):
    assert shell("replay", PATHS, "--target", TARGETS, "--device", name).status == 0


@pytest.mark.parametrize("variant", ["tiles", "cache_tiles"])
def test_tiles_of_full_size_and_with_one_build_for_each_group(queue, variant):
    context, bits = CompileContext(queue), np.random.default_rng(0)
    for op, dtype, shapes, arguments in LARGE:
        xs = [bits.integers(0, 2000, shape).astype(dtype) for shape in shapes]
        expected = getattr(reference, op)(xs if len(xs) > 1 else xs[0], **arguments)
        operator = configured(op, [TensorInfo.of(x) for x in xs], [], arguments, context)
        arrays = [cl_array.to_device(queue, x) for x in (*xs, np.full_like(expected, 99))]
        assert operator.force(variant)
        operator.run_op(arrays)
        assert np.array_equal(arrays[-1].get(), expected), op
    programs = [program for program in context._kernels if program.name == variant]
    assert len(programs) == {"tiles": 2, "cache_tiles": 1}[variant]


@pytest.mark.parametrize(
    ("op", "shape", "arguments", "on_gpu", "on_cpu"),
    [
        ("transpose", [1000, 9000], {}, "words", "cache_tiles"),
        ("transpose", [3, 100, 90], {"axes": [2, 1, 0]}, "elements", "blends"),
        ("pad", [999, 999], {"padding": 1}, "pieces", "rows"),
        ("roll", [99, 9999], {"shifts": [0, 5000]}, "tiles", "cache_tiles"),
        ("pad", [999, 14, 14], {"padding": [(0, 0), (1, 1), (1, 1)]}, "tiles", "blends"),
        ("flip", [999, 999], {"axes": [1]}, "pattern", "cache_tiles"),
        ("transpose", [999, 50, 8], {"axes": [0, 2, 1]}, "tiles", "cache_tiles"),
        ("im2col", [2, 32, 35, 35], {"kernel": [3, 3]}, "pattern", "cache_tiles"),
        ("im2col", [1, 3, 224, 35], {"kernel": [3, 3]}, "tiles", "cache_tiles"),
    ],
)
def test_the_choice_follows_the_layout_and_the_device(queue, op, shape, arguments, on_gpu, on_cpu):
    gpu = CompileContext(queue)
    gpu._on_gpu = True
    x = TensorInfo(shape, "float32")
    chosen = [configured(op, [x], [], arguments, c).variant for c in (gpu, CompileContext(queue))]
    assert chosen == [on_gpu, on_cpu]


@pytest.mark.parametrize(
    ("op", "dtype", "shapes", "arguments", "variant"),
    [
        ("concatenate", "float16", [[99, 80, 8, 28], [99, 3, 8, 28]], {"axis": 1}, "joined"),
        ("concatenate", "float16", [[99999, 3], [99999, 2]], {"axis": 1}, "tiles"),
        ("transpose", "float16", [[999, 64, 64]], {"axes": [0, 2, 1]}, "tiles"),
        ("transpose", "uint8", [[999999, 3]], {}, "tiles"),
        ("flip", "uint8", [[999, 512, 3]], {"axes": [1]}, "tiles"),
        ("flip", "uint8", [[999, 511, 3]], {"axes": [1]}, "pattern"),
        ("transpose", "uint8", [[1024, 1023]], {}, "words"),
    ],
)
def test_the_choice_on_a_gpu_follows_runs_and_alignment(
    queue, op, dtype, shapes, arguments, variant
):
    gpu = CompileContext(queue)
    gpu._on_gpu = True
    xs = [TensorInfo(shape, dtype) for shape in shapes]
    assert configured(op, xs, [], arguments, gpu).variant == variant


@pytest.mark.parametrize(
    ("op", "shape", "arguments", "variant"),
    [
        ("transpose", [2051, 2053], {}, "cache_tiles"),
        ("flip", [1_400_001, 3], {"axes": [0]}, "cache_tiles"),
        ("pad", [2051, 2053], {"padding": 1, "mode": "reflect"}, "rows"),
        ("gather", [9, 301], {}, "indexed_rows"),
    ],
)
def test_outputs_that_are_written_past_the_cache(queue, op, shape, arguments, variant):
    bits = np.random.default_rng(0)
    xs = [bits.integers(0, 1 << 16, shape, np.uint16)]
    if op == "gather":
        xs.append(bits.integers(-9, 9, 14_001))
    expected = getattr(reference, op)(*xs, **arguments)
    operator = configured(op, [TensorInfo.of(x) for x in xs], [], arguments, default_context(queue))
    assert operator.variant == variant
    assert rows.streams(operator._jobs(operator.window))
    arrays = [cl_array.to_device(queue, x) for x in (*xs, np.full_like(expected, 99))]
    operator.run_op(arrays)
    assert np.array_equal(arrays[-1].get(), expected)


def test_the_tables_do_not_grow_with_the_tensor():
    def table_bytes(count):
        x = TensorInfo([count, 301, 3], "uint8")
        operator = configured("pad", [x], [], {"padding": 1, "mode": "reflect"}, None)
        return [
            sum(
                table.nbytes
                for launch in variant.launches(operator._jobs(operator.window))
                for table in launch.tables
            )
            for variant in operator._variants
            if variant.name in ("tiles", "cache_tiles")
        ]

    small, large = table_bytes(5000), table_bytes(500_000)
    assert len(small) == 2
    assert all(more < 1.5 * less for less, more in zip(small, large, strict=True))


def test_the_host_fills_a_ring_plane_by_plane():
    x = inside_ring(TensorInfo([512, 230, 230], "float32"), 3)
    ring = configured("fill_border", [], [x], {"border": 3}, Scheduler(1))
    blocks = [b for move in corresponding_moves(ring._jobs(ring.window)) for b in blocks_of(move)]
    assert [len(sweep.copies) for sweep in sweeps_of(blocks, 4, 1 << 20)] == [4]
