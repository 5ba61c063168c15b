"""Every operator against the golden model: any layout, every variant, windows and the function."""

import math
import random

import numpy as np
import pyopencl.array as cl_array
import pytest

from padcheck import device, reference
from padcheck.device import CompileContext, Scheduler, Tensor
from padcheck.device.operators import configured
from padcheck.reference import DataType, InvalidArgument, Status, TensorInfo
from padcheck.reference.layout import dense_strides

TYPES = [DataType(name) for name in ("float8_e4m3fn", "bfloat16", "float32", "complex64")]
SEEDS = range(40)


def any_shape(chance, rank=None):
    rank = rank or chance.choice([1, 2, 2, 3, 3, 4, 7])
    extents = [1, 2, 2] if rank > 4 else [0, *[1, 2, 3, 4, 5, 6] * 3, 17, 40]
    return [chance.choice(extents) for _ in range(rank)]


def draw_call(op, chance):
    """The inputs' shapes and the arguments of a valid call."""
    shape, pick, between = any_shape(chance), chance.choice, chance.randint
    rank = len(shape)
    axis, layout = chance.randrange(-rank, rank), pick(["nchw", "nhwc"])
    match op:
        case "copy":
            return [shape], {}
        case "pad":
            mode = pick(["constant", "reflect", "symmetric", "edge", "wrap"])
            most = {1: 90, 2: 40, 3: 9}.get(rank, 1)
            padding = [(between(-(n > 1), most), between(0, most)) for n in shape]
            return [shape], {"padding": padding, "mode": mode if all(shape) else "constant"}
        case "concatenate":
            shapes = [list(shape) for _ in range(between(1, 3))]
            shapes[0][axis] = between(0, 3)
            return shapes, {"axis": axis}
        case "transpose":
            return [shape], {
                "axes": [a - pick([0, rank]) for a in chance.sample(range(rank), rank)]
            }
        case "strided_slice":
            start = [pick([None, None, between(-n - 2, n + 2)]) for n in shape]
            stop = [pick([None, None, between(-n - 2, n + 2)]) for n in shape]
            step = [pick([1, 1, 2, 3, -1, -2, 2**70]) for _ in shape]
            return [shape], {"start": start, "stop": stop, "step": step}
        case "flip":
            return [shape], {"axes": chance.sample(range(rank), between(0, rank))}
        case "roll":
            return [shape], {"shifts": [pick([0, between(-50, 50)]) for _ in shape]}
        case "tile":
            most = {1: 40, 2: 12, 3: 6}.get(rank, 2)
            return [shape], {"repeats": [pick([1, between(0, most)]) for _ in shape]}
        case "reshape":
            other = chance.sample(shape, rank)
            return [shape], {"shape": pick([other, [math.prod(other[:2]), *other[2:], 1]])}
        case "split":
            sizes = [between(0, 5) for _ in range(between(1, 10))]
            shape[axis] = sum(sizes)
            return [shape], {"sizes": sizes, "axis": axis}
        case "stack":
            return [shape] * between(1, 10), {"axis": between(-rank - 1, rank)}
        case "space_to_depth" | "depth_to_space":
            block, (n, c, h, w) = between(1, 3), any_shape(chance, 4)
            if op == "space_to_depth":
                h, w = h * block, w * block
            else:
                c *= block**2
            shape = [n, c, h, w] if layout == "nchw" else [n, h, w, c]
            return [shape], {"block": block, "layout": layout, "order": pick(["dcr", "crd"])}
        case "im2col":
            n, c, h, w = between(1, 2), between(1, 3), between(0, 9), between(0, 9)
            padding = [(between(0, 4), between(1, 4)) for _ in "hw"]
            dilation = [between(1, 3) for _ in "hw"]
            room = [extent + sum(pair) for extent, pair in zip((h, w), padding, strict=True)]
            kernel = [between(1, (r - 1) // d + 1) for r, d in zip(room, dilation, strict=True)]
            window = {"kernel": kernel, "dilation": dilation, "padding": padding}
            window["stride"] = [pick([1, 1, 2, 3, 2**70]) for _ in "hw"]
            shape = [n, c, h, w] if layout == "nchw" else [n, h, w, c]
            return [shape], {**window, "layout": layout, "constant": -1.5}
        case "pack_channels":
            return [shape], {"block": between(1, 9), "axis": axis, "constant": 3}
        case "unpack_channels":
            block = between(1, 9)
            channels = max(shape[axis] * block - chance.randrange(block), 0)
            return [[*shape, block]], {"channels": channels, "axis": axis}
        case "gather":
            shape[axis] += 1
            indices = [between(0, 5) for _ in range(between(rank == 1, 2))]
            return [shape, indices], {"axis": axis}
        case "scatter":
            return [shape, [shape[axis]]], {"axis": axis}
    raise AssertionError(op)


# Calls on dense tensors that every variant of the operator can run: many short, contiguous rows.
ROWS = [200, 2, 4]
FOR_EVERY_VARIANT = {
    "copy": ([[50, 4]], {}),
    "pad": ([ROWS], {"padding": [(0, 0), (1, 0), (1, 2)], "mode": "wrap"}),
    "concatenate": ([ROWS] * 2, {"axis": 1}),
    "transpose": ([[50, 2, 3, 4]], {"axes": [0, 2, 1, 3]}),
    "strided_slice": ([ROWS], {"start": [0, 1, 1], "stop": [None] * 3}),
    "flip": ([ROWS], {"axes": [1]}),
    "roll": ([ROWS], {"shifts": [0, 1, 1]}),
    "tile": ([ROWS], {"repeats": [1, 2, 3]}),
    "reshape": ([[50, 4]], {"shape": [-1, 5]}),
    "split": ([ROWS], {"sizes": [1, 3], "axis": 2}),
    "stack": ([ROWS] * 2, {"axis": 1}),
    "space_to_depth": ([[20, 4, 4, 2]], {"block": 2, "layout": "nhwc"}),
    "depth_to_space": ([[20, 2, 2, 8]], {"block": 2, "layout": "nhwc"}),
    "im2col": ([[20, 2, 4, 4]], {"kernel": [2, 2]}),
    "pack_channels": ([[200, 7]], {"block": 4}),
    "unpack_channels": ([ROWS], {"channels": 7}),
    "gather": ([[9, 2, 20], [3]], {"axis": 1}),
    "scatter": ([[9, 2, 20], [2]], {"axis": 1}),
}


def any_view(shape, dtype, chance, is_output):
    """Dense, or with the axes in any order, with gaps, reversed and, for a source, broadcast."""
    strides = list(dense_strides(shape))
    if chance.random() < 0.7:
        step = chance.choice([1, 1, 2])
        for axis in chance.sample(range(len(shape)), len(shape)):
            strides[axis] = step * chance.choice([1, 1, 1, -1] if is_output else [1, 1, 1, -1, 0])
            step = step * max(shape[axis], 1) + chance.choice([0, 0, 1])
    least = TensorInfo(shape, dtype, strides=strides)
    lead = chance.choice([0, 0, 1, 5])
    offset, allocation = least.offset + lead, least.allocation + lead + 2
    return TensorInfo(shape, dtype, strides=strides, offset=offset, allocation=allocation)


def dense_view(shape, dtype, chance, is_output):
    return TensorInfo(shape, dtype)


class Call:
    """A call on random bits, with what all of each tensor's allocation must hold afterwards."""

    def __init__(self, op, shapes, arguments, dtype, chance, view):
        self.op, self.arguments = op, arguments
        self._bits = np.random.default_rng(chance.getrandbits(32))
        self.inputs = [view(shape, dtype, chance, False) for shape in shapes]
        if op in ("gather", "scatter"):
            index_type = chance.choice(["int32", "int64"])
            self.inputs[1] = view(shapes[1], index_type, chance, op == "scatter")
        self.before = [self._noise(info) for info in self.inputs]
        arrays = [Tensor(*pair).array for pair in zip(self.inputs, self.before, strict=True)]
        if op == "gather":
            extent = shapes[0][arguments["axis"]]
            arrays[1][...] = self._bits.integers(-extent, extent, shapes[1])
        if op == "scatter":
            shape, (count,) = list(shapes[0]), shapes[1]
            extent = shape[arguments["axis"]] = count + 2
            places = self._bits.permutation(extent)[:count]
            arrays[1][...] = places - extent * self._bits.integers(0, 2, count)
            results = [np.empty(shape, dtype.storage)]
        else:
            results = self.on(reference, arrays)
            results = results if op == "split" else [results]
        self.outputs = [view(result.shape, dtype, chance, True) for result in results]
        self.before += [self._noise(info) for info in self.outputs]
        self.after = [memory.copy() for memory in self.before]
        for info, memory, result in zip(
            self.outputs, self.after[len(shapes) :], results, strict=True
        ):
            if op == "scatter":
                self.on(reference, arrays, out=Tensor(info, memory).array)
            else:
                info.layout.view(memory)[...] = result.view(dtype.bits)

    def _noise(self, info):
        count = max(info.allocation, 1) * info.dtype.itemsize
        return self._bits.integers(0, 256, count, np.uint8).view(info.dtype.bits)

    def on(self, module, arrays, **out):
        operands = [arrays] if self.op in ("concatenate", "stack") else arrays
        return getattr(module, self.op)(*operands, **self.arguments, **out)

    def function(self, tensors):
        arrays = [tensor.array for tensor in tensors]
        out = arrays[len(self.inputs) :] if self.op == "split" else arrays[-1]
        assert self.on(device, arrays[: len(self.inputs)], out=out) is out

    def is_right(self, place, run):
        infos = [*self.inputs, *self.outputs]
        arrays = [cl_array.to_device(place, x) if place else x.copy() for x in self.before]
        memories = [x.data for x in arrays] if place else arrays
        run([Tensor(*pair, place) for pair in zip(infos, memories, strict=True)])
        found = [x.get() for x in arrays] if place else arrays
        return all(map(np.array_equal, found, self.after))


@pytest.fixture(scope="module")
def context(place):
    return CompileContext(place) if place else Scheduler(2)


def variants_that_ran(call, place, context, chance):
    operator = configured(call.op, call.inputs, call.outputs, call.arguments, context)
    story = call.arguments, call.inputs, call.outputs

    def in_parts(tensors):
        axis = chance.randrange(len(operator.window.shape))
        parts = [part for half in operator.window.split(2, axis) for part in half.split(3)]
        for part in chance.sample(parts, len(parts)):
            operator.run_op(tensors, part)

    assert call.is_right(place, call.function), story
    ran = []
    for variant in operator.variants:
        if operator.force(variant):
            assert call.is_right(place, operator._whole_run().run), (variant, *story)
            assert call.is_right(place, in_parts), (variant, *story)
            ran.append(variant)
    return ran, operator.variants


@pytest.mark.parametrize("op", FOR_EVERY_VARIANT)
def test_views_of_any_layout(place, context, op):
    for seed in SEEDS:
        chance = random.Random(f"{op} {seed}")
        call = Call(op, *draw_call(op, chance), TYPES[seed % len(TYPES)], chance, any_view)
        ran, _ = variants_that_ran(call, place, context, chance)
        assert ran


@pytest.mark.parametrize("op", FOR_EVERY_VARIANT)
def test_every_listed_variant_can_run(place, context, op):
    chance = random.Random(0)
    call = Call(op, *FOR_EVERY_VARIANT[op], DataType.FLOAT8_E5M2, chance, dense_view)
    ran, listed = variants_that_ran(call, place, context, chance)
    # These two take only transposes; kernel_paths.json has their cases.
    assert set(listed) - set(ran) <= {"words", "squares"}


def test_a_reshape_of_more_common_axes_than_a_move_has(place, context):
    def gaps(shape, dtype, chance, is_output):
        return TensorInfo(shape, dtype, strides=dense_strides([n + 1 for n in shape]))

    chance = random.Random(0)
    call = Call("reshape", [[4] * 5], {"shape": [2, 4, 4, 4, 4, 2]}, TYPES[0], chance, gaps)
    ran, _ = variants_that_ran(call, place, context, chance)
    assert ran == (["flat"] if place else ["blocks", "threads"])


def test_new_shapes_and_index_types_cost_no_build(queue):
    context = CompileContext(queue)
    for n in range(2, 8):
        x, indices = TensorInfo([n, n + 1], strides=[1, n]), TensorInfo([n], f"int{32 << n % 2}")
        configured("gather", [x, indices], [], {"axis": n % 2}, context)
        configured("scatter", [x, indices], [TensorInfo([9, n + 1])], {}, context)
        configured(
            "reshape",
            [x],
            [TensorInfo([n + 1, n], strides=[1, n + 1])],
            {"shape": [-1, n]},
            context,
        )
    assert context.builds == 2


def test_quantized_tensors_keep_their_quantization():
    x, other = (TensorInfo([1, 1], "qasymm8", quantization=(scale, 7)) for scale in (1, 2))
    output, out = TensorInfo(), np.zeros((1, 1, 2), np.uint8)
    configured("pack_channels", [x], [output], {"block": 2}, None).run_op([np.uint8([[1]]), out])
    assert (output.quantization, out.tolist()) == ((1, 7), [[[1, 7]]])
    for op, inputs, outputs in ("stack", [x, other], []), ("flip", [x], [other]):
        with pytest.raises(InvalidArgument, match="same_quantization"):
            configured(op, inputs, outputs, {}, None)


def test_the_objects_are_reached_by_name(monkeypatch):
    x = TensorInfo([2, 3], halo=1)
    assert type(configured("concatenate", [x], [], {"axis": 1}, None)) is device.WidthConcatenate
    assert type(configured("concatenate", [x], [], {}, None)) is device.Concatenate
    assert configured("fill_border", [], [x], {"border": 1}, None).window.shape == (4, 5)
    with pytest.raises(InvalidArgument, match="input_count"):
        configured("pad", [x, x], [], {"padding": 1}, None)
    monkeypatch.setattr(device.Pad, "validate", lambda *operands, **arguments: Status())
    with pytest.raises(AssertionError, match="configure gave crop_fits"):
        configured("pad", [x], [], {"padding": -9}, None)
