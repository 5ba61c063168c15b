"""Seeded workloads over all operators: the guard against kernels that are tuned for a list.

Operators and element sizes are equally likely. A workload is an object of a case file.
"""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

LEAST_BYTES = 200_000_000

Keys: TypeAlias = dict[str, Any]

_TYPES = {"uint8": 1, "float16": 2, "float32": 4, "int64": 8}
_DENSE_SOURCES = 0.7
_DENSE_OUTPUTS = 0.9
# As many as a case may have.
_MOST_INDICES = 1 << 26


class _Call(NamedTuple):
    """The shapes of the sources, and of one output if its layout may be drawn."""

    sources: Sequence[Sequence[int]]
    output: Sequence[int] | None
    arguments: Keys
    index_count: int = 0


class _Dice(random.Random):
    def logarithmic(self, low: int, high: int) -> int:
        return int(math.exp(self.uniform(math.log(low), math.log(high + 1))))

    def extent(self, most: int = 4096) -> int:
        """A quarter are short, as channels are; a quarter are multiples of 16; the rest are any."""
        kind = self.random()
        if kind < 0.25 or most < 16:
            return self.randint(2, max(min(most, 8), 2))
        if kind < 0.5:
            return 16 * self.logarithmic(1, most // 16)
        return self.logarithmic(9, most)

    def extents(self, count: int, most: float) -> list[int]:
        """`count` extents whose product is about `most` or less."""
        drawn: list[int] = []
        for left in reversed(range(count)):
            drawn.append(self.extent(min(int(most / math.prod(drawn) / 2**left), 4096)))
        self.shuffle(drawn)
        return drawn

    def shape(self, elements: float, rank: int | None = None) -> list[int]:
        """With `elements` or a few more. The axis that makes up the size is mostly the first."""
        rank = rank or self.choice([2, 3, 3, 4, 4, 4, 5, 6])
        shape = self.extents(rank - 1, elements / 4)
        place = 0 if self.random() < 0.7 else self.randrange(rank)
        shape.insert(place, math.ceil(elements / math.prod(shape)))
        return shape

    def some_axes(self, rank: int) -> list[int]:
        return sorted(self.sample(range(rank), self.randint(1, min(rank, 3))))

    def indexed_axis(self, shape: Sequence[int]) -> int:
        return self.choice([axis for axis, extent in enumerate(shape) if extent <= _MOST_INDICES])

    def parts(self, extent: int) -> list[int]:
        count = min(self.choice([2, 2, 3, 3, 4, 6, 12]), extent)
        cuts = [0, *sorted(self.sample(range(1, extent), count - 1)), extent]
        return [stop - start for start, stop in itertools.pairwise(cuts)]

    def operand(self, shape: Sequence[int], dense_share: float) -> Keys:
        """Dense; or with its axes in another order; or with a gap after each row and an offset."""
        if self.random() < dense_share:
            return {"shape": list(shape)}
        order, gap = list(range(len(shape))), 0
        if self.random() < 0.5:
            order.append(order.pop(self.randrange(len(shape) - 1)))
        else:
            gap = self.randint(1, min(shape[-1], 16))
        strides, step = [0] * len(shape), 1
        for axis in reversed(order):
            strides[axis] = step
            step = step * shape[axis] + (gap if axis == order[-1] else 0)
        return {"shape": list(shape), "element_strides": strides, "element_offset": gap // 2}


def _with(shape: Sequence[int], axis: int, *extents: int) -> list[int]:
    return [*shape[:axis], *extents, *shape[axis + 1 :]]


def _image(layout: str, n: int, c: int, h: int, w: int) -> list[int]:
    return [n, c, h, w] if layout == "nchw" else [n, h, w, c]


# Each function draws a call that reads and writes at least `moved` elements in all.


def _copy(dice: _Dice, moved: float) -> _Call:
    shape = dice.shape(moved / 2)
    return _Call([shape], shape, {})


def _pad(dice: _Dice, moved: float) -> _Call:
    shape = dice.shape(moved / 2)
    padding = [[0, 0] for _ in shape]
    for axis in dice.some_axes(len(shape)):
        most = min(max(shape[axis] // 4, 1), 8)
        padding[axis] = [dice.randint(0, most), dice.randint(1, most)]
    mode = dice.choice(["constant", "constant", "reflect", "symmetric", "edge", "wrap"])
    output = [extent + sum(pair) for extent, pair in zip(shape, padding, strict=True)]
    return _Call([shape], output, {"padding": padding, "mode": mode})


def _fill_border(dice: _Dice, moved: float) -> _Call:
    """The planes are small, or a ring of this size would need a tensor of many gigabytes."""
    border = dice.randint(1, 4)
    h, w = dice.extent(24 * border), dice.extent(24 * border)
    ring = (h + 2 * border) * (w + 2 * border) - h * w
    arguments = {"border": border, "mode": dice.choice(["constant", "replicate"])}
    return _Call([], None, {"inputs": [{"shape": [math.ceil(moved / ring), h, w]}], **arguments})


def _concatenate(dice: _Dice, moved: float) -> _Call:
    shape = dice.shape(moved / 2)
    axis = dice.randrange(len(shape))
    return _Call([_with(shape, axis, n) for n in dice.parts(shape[axis])], shape, {"axis": axis})


def _split(dice: _Dice, moved: float) -> _Call:
    shape = dice.shape(moved / 2)
    axis = dice.randrange(len(shape))
    return _Call([shape], None, {"sizes": dice.parts(shape[axis]), "axis": axis})


def _stack(dice: _Dice, moved: float) -> _Call:
    count = dice.choice([2, 2, 3, 3, 4, 6, 12])
    shape = dice.shape(moved / 2 / count)
    axis = dice.randint(0, len(shape))
    return _Call([shape] * count, [*shape[:axis], count, *shape[axis:]], {"axis": axis})


def _transpose(dice: _Dice, moved: float) -> _Call:
    shape = dice.shape(moved / 2)
    axes = list(range(len(shape)))
    while axes == sorted(axes):
        dice.shuffle(axes)
    return _Call([shape], [shape[axis] for axis in axes], {"axes": axes})


def _strided_slice(dice: _Dice, moved: float) -> _Call:
    output = dice.shape(moved / 2)
    shape, step = list(output), [1] * len(output)
    start: list[int | None] = [None] * len(output)
    for axis in dice.some_axes(len(shape))[-2:]:
        step[axis], skipped = dice.choice([1, 2, 2, 3, -1, -2]), dice.randint(0, 2)
        shape[axis] = output[axis] * abs(step[axis]) + skipped
        start[axis] = skipped if step[axis] > 0 else -1 - skipped
    return _Call([shape], output, {"start": start, "stop": [None] * len(shape), "step": step})


def _flip(dice: _Dice, moved: float) -> _Call:
    shape = dice.shape(moved / 2)
    return _Call([shape], shape, {"axes": dice.some_axes(len(shape))})


def _roll(dice: _Dice, moved: float) -> _Call:
    shape = dice.shape(moved / 2)
    shifts = [0] * len(shape)
    for axis in dice.some_axes(len(shape)):
        shifts[axis] = dice.choice([1, -1]) * dice.logarithmic(1, shape[axis] - 1)
    return _Call([shape], shape, {"shifts": shifts})


def _tile(dice: _Dice, moved: float) -> _Call:
    rank = dice.randint(2, 5)
    repeats = [1] * rank
    for axis in dice.some_axes(rank):
        repeats[axis] = dice.randint(2, 4)
    shape = dice.shape(moved / (1 + math.prod(repeats)), rank)
    output = [extent * times for extent, times in zip(shape, repeats, strict=True)]
    return _Call([shape], output, {"repeats": repeats})


def _reshape(dice: _Dice, moved: float) -> _Call:
    shape = dice.shape(moved / 2)
    output = dice.sample(shape, len(shape))
    if len(output) > 2:
        axis = dice.randrange(len(output) - 1)
        output[axis : axis + 2] = [output[axis] * output[axis + 1]]
    return _Call([shape], output, {"shape": output})


def _space_to_depth(dice: _Dice, moved: float) -> _Call:
    block, layout = dice.choice([2, 2, 3, 4]), dice.choice(["nchw", "nhwc"])
    n, c, h, w = dice.shape(moved / 2 / block**2, 4)
    arguments = {"block": block, "layout": layout, "order": dice.choice(["dcr", "crd"])}
    space, depth = _image(layout, n, c, h * block, w * block), _image(layout, n, c * block**2, h, w)
    return _Call([space], depth, arguments)


def _depth_to_space(dice: _Dice, moved: float) -> _Call:
    (space,), depth, arguments, _ = _space_to_depth(dice, moved)
    return _Call([depth or ()], space, arguments)


def _im2col(dice: _Dice, moved: float) -> _Call:
    taps, stride = dice.choice([2, 3, 3, 3, 5, 7]), dice.choice([1, 1, 2])
    border, layout = dice.choice([0, taps // 2]), dice.choice(["nchw", "nhwc"])
    c, h, w = dice.extent(256), dice.logarithmic(7, 256), dice.logarithmic(7, 256)
    c = max(min(c, int(moved / (h * w * taps**2))), 1)
    places = math.prod((extent + 2 * border - taps) // stride + 1 for extent in (h, w))
    n = math.ceil(moved / (c * (places * taps**2 + (h - 1) * (w - 1))))
    window = {"kernel": [taps] * 2, "stride": [stride] * 2, "padding": [[border] * 2] * 2}
    return _Call([_image(layout, n, c, h, w)], None, {**window, "layout": layout})


def _pack_channels(dice: _Dice, moved: float) -> _Call:
    shape, block = dice.shape(moved / 2, dice.randint(3, 5)), dice.choice([4, 4, 8, 16])
    axis = dice.choice([1, 1, len(shape) - 1])
    output = [*_with(shape, axis, math.ceil(shape[axis] / block)), block]
    return _Call([shape], output, {"block": block, "axis": axis})


def _unpack_channels(dice: _Dice, moved: float) -> _Call:
    (plain,), packed, arguments, _ = _pack_channels(dice, moved)
    axis = arguments["axis"]
    return _Call([packed or ()], plain, {"channels": plain[axis], "axis": axis})


def _gather(dice: _Dice, moved: float) -> _Call:
    """Random indices reach over a third of a table that is twice as long."""
    output = dice.shape(moved / 1.7, dice.randint(2, 4))
    axis = dice.indexed_axis(output)
    return _Call([_with(output, axis, 2 * output[axis])], output, {"axis": axis}, output[axis])


def _scatter(dice: _Dice, moved: float) -> _Call:
    shape = dice.shape(moved / 2, dice.randint(2, 4))
    axis = dice.indexed_axis(shape)
    return _Call([shape], _with(shape, axis, 2 * shape[axis]), {"axis": axis}, shape[axis])


_DRAWS: dict[str, Callable[[_Dice, float], _Call]] = {
    "concatenate": _concatenate,
    "copy": _copy,
    "depth_to_space": _depth_to_space,
    "fill_border": _fill_border,
    "flip": _flip,
    "gather": _gather,
    "im2col": _im2col,
    "pack_channels": _pack_channels,
    "pad": _pad,
    "reshape": _reshape,
    "roll": _roll,
    "scatter": _scatter,
    "space_to_depth": _space_to_depth,
    "split": _split,
    "stack": _stack,
    "strided_slice": _strided_slice,
    "tile": _tile,
    "transpose": _transpose,
    "unpack_channels": _unpack_channels,
}


def random_workloads(seed: int, scale: float = 1.0, ops: Sequence[str] = ()) -> Iterator[Keys]:
    """Without end. Each moves at least `scale` times LEAST_BYTES."""
    for number in itertools.count():
        dice = _Dice(f"{seed} {number}")
        op, dtype = dice.choice(list(ops or _DRAWS)), dice.choice(list(_TYPES))
        moved = max(LEAST_BYTES * scale * dice.uniform(1, 2) / _TYPES[dtype], 4096)
        call = _DRAWS[op](dice, moved)
        inputs = [dice.operand(shape, _DENSE_SOURCES) for shape in call.sources]
        if call.index_count:
            inputs.append({"shape": [call.index_count], "dtype": dice.choice(["int32", "int64"])})
        keys: Keys = {"op": op, "dtype": dtype, "inputs": inputs, "data": "random"}
        if call.output:
            keys["output"] = dice.operand(call.output, _DENSE_OUTPUTS)
        keys |= call.arguments
        size = "x".join(map(str, keys["inputs"][0]["shape"]))
        yield {"name": f"{number}: {op} {dtype} {size}", **keys}
