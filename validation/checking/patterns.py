"""Names a fault's pattern, but only where a hypothesis gives exactly the bits that were seen."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from padcheck.reference.dtypes import Array
from padcheck.reference.layout import Layout, dense_strides
from padcheck.reference.rules import InvalidArgument
from padcheck.validation.checking.mismatch import Mismatch
from padcheck.validation.checking.scene import Scene

_INPUT_SHIFT = 44
_FLOAT_DETOURS = ("float64", "float32", "float16")


class Origins:
    """For each element of the region, the input and the element that it should come from.

    Found by running the golden model on element numbers in place of data.
    """

    def __init__(self, scene: Scene) -> None:
        problem = scene.problem
        case = problem.case
        keys = {"constant": -1} if hasattr(case, "constant") else {}
        inputs = tuple(replace(spec, quantization=None) for spec in case.inputs)
        output = replace(case.output, quantization=None)
        twin = case.changed(dtype="int64", inputs=inputs, output=output, **keys)
        numbers = [
            np.arange(info.size).reshape(info.shape) + (index << _INPUT_SHIFT)
            for index, info in enumerate(problem.inputs)
        ]
        found = twin.expected(twin.problem(), numbers)
        self._infos = problem.inputs
        self.input = found >> _INPUT_SHIFT  # -1 for the constant
        self.element = found & (1 << _INPUT_SHIFT) - 1

    def name(self, index: tuple[int, ...]) -> str:
        source = int(self.input[index])
        if source < 0:
            return "the constant"
        element = np.unravel_index(self.element[index], self._infos[source].shape)
        return f"input {source}{[int(i) for i in element]}"


def patterns(mismatch: Mismatch, origins: Origins | None) -> list[str]:
    """The texts hold no detail of the case, so that those of several cases can be compared."""
    found = [*_other_calls(mismatch), *_ignored_layouts(mismatch)]
    if origins and mismatch.kind == "wrong_value":
        is_constant = origins.input[mismatch.wrong] < 0
        expected = mismatch.scene.expected[mismatch.wrong]
        actual = mismatch.actual[mismatch.wrong]
        if is_constant.all():
            found += _converted_constant(mismatch.scene, expected, actual)
        elif not is_constant.any():
            found += _converted_data(mismatch.scene, expected, actual)
            found += _shift(mismatch, origins)
    return list(dict.fromkeys(found))


def _other_calls(mismatch: Mismatch) -> Iterator[str]:
    scene = mismatch.scene
    for text, other in scene.problem.case.mistakes():
        try:
            problem = other.problem()
        except InvalidArgument:
            continue
        if problem.output.allocation == scene.problem.output.allocation:
            result = other.expected(problem, scene.arrays).view(scene.dtype.bits)
            if _gives(mismatch, problem.region, result):
                yield text


def _gives(mismatch: Mismatch, region: Layout, result: Array) -> bool:
    """Whether writing this result there, and nothing else, leaves the output as it was seen."""
    image = mismatch.before[-1].copy()
    low, high = region.reach
    if low < 0 or mismatch.fronts[-1] + high > len(image):
        return False
    region.view(image[mismatch.fronts[-1] :])[...] = result
    return np.array_equal(image, mismatch.after[-1])


def _careless(view: Layout) -> Iterator[tuple[str, Layout]]:
    dense = dense_strides(view.shape)
    yield "offset is ignored", view._replace(offset=0)
    yield "strides are ignored", view._replace(strides=dense)
    yield "strides are ignored", Layout(view.shape, dense, 0)


def _ignored_layouts(mismatch: Mismatch) -> Iterator[str]:
    scene, problem = mismatch.scene, mismatch.scene.problem
    for text, region in _careless(problem.region):
        if _gives(mismatch, region, scene.expected):
            yield f"the output's {text}"
            break
    for readings in zip(*(_careless(info.layout) for info in problem.sources), strict=True):
        arrays = [_read(mismatch, index, view) for index, (_, view) in enumerate(readings)]
        result = problem.case.expected(problem, arrays).view(scene.dtype.bits)
        if _gives(mismatch, problem.region, result):
            yield f"the source's {readings[0][0]}"
            break


def _read(mismatch: Mismatch, index: int, view: Layout) -> Array:
    image = mismatch.before[index]
    if not image.size:
        return np.zeros(view.shape, mismatch.scene.dtype.storage)
    bits = image.take(view.addresses() + mismatch.fronts[index], mode="clip")
    return bits.view(mismatch.scene.dtype.storage)


def _shift(mismatch: Mismatch, origins: Origins) -> Iterator[str]:
    inputs, elements = origins.input[mismatch.wrong], origins.element[mismatch.wrong]
    actual, infos = mismatch.actual[mismatch.wrong], mismatch.scene.problem.inputs
    addresses = {int(i): infos[i].layout.addresses().ravel() for i in np.unique(inputs)}
    for axis in range(-infos[0].rank, 0):
        for step, word in (1, "next"), (-1, "previous"):
            if all(
                infos[i].shape[axis] > 1
                and mismatch.before[i].size
                and np.array_equal(
                    mismatch.before[i].take(
                        known[elements[inputs == i]]
                        + mismatch.fronts[i]
                        + step * infos[i].strides[axis],
                        mode="clip",
                    ),
                    actual[inputs == i],
                )
                for i, known in addresses.items()
            ):
                yield f"a shift by one: each wrong value is the {word} element on axis {axis}"


def _through(bits: Array, scene: Scene, detours: Sequence[str]) -> Iterator[tuple[str, Array]]:
    values = bits.view(scene.dtype.storage)
    for detour in detours:
        if np.dtype(detour) != values.dtype:
            with np.errstate(all="ignore"):
                yield detour, values.astype(detour).astype(values.dtype).view(bits.dtype)


def _converted_constant(scene: Scene, expected: Array, actual: Array) -> Iterator[str]:
    if (actual != actual[0]).any():
        return
    if actual[0] == 0:
        is_default = getattr(scene.problem.case, "constant", None) is None
        yield (
            "the constant is code 0, not the zero point" if is_default else "the constant became 0"
        )
        return
    low_byte = expected[:1].view(np.uint8)[0]
    if (actual[:1].view(np.uint8) == low_byte).all():
        yield "the constant's low byte is repeated, as by memset"
    for detour, bits in _through(expected[:1], scene, (*_FLOAT_DETOURS, "int32", "uint8")):
        if bits[0] == actual[0]:
            yield f"the constant was converted through {detour}"


def _converted_data(scene: Scene, expected: Array, actual: Array) -> Iterator[str]:
    dtype = scene.dtype
    if dtype.is_float:
        sign = 1 << 8 * dtype.itemsize - 1
        normal = 1 << dtype.fraction_bits
        infinity = int(dtype.storage.type(math.inf).view(dtype.bits))
        was, now = expected & (sign - 1), actual & (sign - 1)
        nans, tiny = (was > infinity) & (now > infinity), (was < normal) & (now == 0)
        if (nans | tiny).all():
            yield "the data went through float arithmetic, which changes NaNs, -0.0 or subnormals"
            return
    if scene.problem.case.has_tolerance:
        apart = expected.view(dtype.storage).astype(int) - actual.view(dtype.storage)
        if (abs(apart) == 1).all():
            yield "every wrong code is off by one, as from another rounding"
    for detour, bits in _through(expected, scene, _FLOAT_DETOURS):
        if np.array_equal(bits, actual):
            yield f"the data was converted through {detour}"
