"""Names a fault's pattern, but only where it gives exactly the bits that were seen."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout, dense_strides
from padcheck.validation.case.case import Case
from padcheck.validation.case.errors import Unsupported
from padcheck.validation.case.spelling import is_nan
from padcheck.validation.check.mismatch import Mismatch
from padcheck.validation.check.origins import Origins
from padcheck.validation.generate.measures import sides
from padcheck.validation.ops.model import outputs_for, run_model
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.resolved import Placed

_FLOAT_DETOURS = ("float64", "float32", "float16")


def patterns(mismatch: Mismatch, witness: Mismatch | None) -> list[str]:
    """The texts hold no detail of the case, so that those of several cases can be compared.

    If the witness passed, the fault depends on the data, and only a conversion can explain it.
    """
    found = list(_conversions(mismatch))
    if witness:
        found += _misplacements(mismatch)
        again = {*_conversions(witness), *_misplacements(witness)}
        found = [text for text in found if text in again]
    return list(dict.fromkeys(found))


def _misplacements(mismatch: Mismatch) -> Iterator[str]:
    resolved = mismatch.resolved
    operator, case = resolved.operator, resolved.case
    if case.after:  # what looks like another argument is then just as well an earlier call's
        earlier = case.after[-1]
        for name, value in (
            operator.call(earlier).arguments.items() if earlier.op == case.op else ()
        ):
            if _is_result_of(mismatch, operator.canonical(case.with_arguments(**{name: value}))):
                yield f"the output is what the earlier call's {name} gives"
        return
    yield from (text for text, other in operator.mistakes(case) if _is_result_of(mismatch, other))
    if resolved.domain.packed:
        return
    yield from _ignored_layouts(mismatch)
    if resolved.requantizes:
        unconverted, _ = run_model(resolved, mismatch.memory.arrays, None)
        if _gives(mismatch, [output.box for output in resolved.outputs], unconverted):
            yield "the codes are copied without requantizing"
    elif mismatch.kind == "wrong_value":
        yield from _shift(mismatch)


def _is_result_of(mismatch: Mismatch, other: Case, arrays: Sequence[Array] = ()) -> bool:
    """Whether the outputs are what the model gives for another call, or on other arrays."""
    with contextlib.suppress(ValueError, Unsupported):
        resolved = dataclasses.replace(mismatch.resolved, case=other)
        if [block.size for block in resolved.blocks] == [b.size for b in mismatch.resolved.blocks]:
            arrays = arrays or [x.unpacked(_read(mismatch, x, x.box)) for x in resolved.read]
            results = zip(resolved.outputs, outputs_for(resolved, arrays)[0], strict=True)
            boxes = [output.box for output in resolved.outputs]
            return _gives(mismatch, boxes, [output.stored(x) for output, x in results])
    return False


def _gives(mismatch: Mismatch, boxes: Sequence[Layout], results: Sequence[Array]) -> bool:
    """Whether writing these results there, and nothing else, leaves the outputs as seen."""
    outputs = mismatch.resolved.outputs
    written = {output.block: mismatch.images[output.block].before.copy() for output in outputs}
    for output, box, result in zip(outputs, boxes, results, strict=True):
        image, (low, high) = mismatch.images[output.block], box.reach
        if low < 0 or image.front + high > len(image.before):
            return False
        image.view(box, written[output.block])[...] = result.view(image.before.dtype)
    return all(np.array_equal(bits, mismatch.images[n].after) for n, bits in written.items())


def _read(mismatch: Mismatch, operand: Placed, view: Layout) -> Array:
    image, storage = mismatch.images[operand.block], operand.info.dtype.storage
    if not image.before.size:
        return np.zeros(view.shape, storage)
    return np.asarray(image.before.take(view.addresses() + image.front, mode="clip")).view(storage)


def _careless(view: Layout) -> Iterator[tuple[str, Layout]]:
    dense = dense_strides(view.shape)
    yield "offset is ignored", view._replace(offset=0)
    yield "strides are ignored", view._replace(strides=dense)
    yield "strides are ignored", Layout(view.shape, dense, 0)


def _ignored_layouts(mismatch: Mismatch) -> Iterator[str]:
    resolved = mismatch.resolved
    boxes = [output.box for output in resolved.outputs]
    for readings in zip(*map(_careless, boxes), strict=True):
        if _gives(mismatch, [view for _, view in readings], mismatch.memory.expected):
            yield f"the output's {readings[0][0]}"
            break
    for side, tensors in sides(resolved).items():
        names = {tensor.name for tensor in tensors if tensor.role in (Role.SOURCE, Role.INDEX)}
        for readings in zip(*(_careless(x.box) for x in resolved.read if names), strict=True):
            arrays = [
                _read(mismatch, tensor, view if tensor.name in names else tensor.box)
                for tensor, (_, view) in zip(resolved.read, readings, strict=True)
            ]
            if _is_result_of(mismatch, resolved.case, arrays):
                owner = {"source": "the source's", "index": "the indices'"}.get(side, f"{side}'s")
                yield f"{owner} {readings[0][0]}"
                break


def _shift(mismatch: Mismatch) -> Iterator[str]:
    resolved, texts = mismatch.resolved, []
    for faults in [each for each in mismatch.outputs if each.wrong.any()]:
        origins = Origins(mismatch.memory, faults.number)
        numbers, elements = origins.operand[faults.wrong], origins.element[faults.wrong]
        if (numbers < 0).any():
            return
        for number in np.unique(numbers).tolist():
            operand, mine = resolved.read[number], numbers == number
            image, addresses = mismatch.images[operand.block], operand.box.addresses().ravel()
            right, actual = (
                addresses[elements[mine]] + image.front,
                faults.actual[faults.wrong][mine],
            )
            texts.append(
                {
                    f"a shift by one: each wrong value is the {word} element on axis {axis}"
                    for axis in range(-len(operand.box.shape), 0)
                    for step, word in ((1, "next"), (-1, "previous"))
                    if operand.box.shape[axis] > 1
                    and np.array_equal(
                        image.before.take(right + step * operand.box.strides[axis], mode="clip"),
                        actual,
                    )
                }
            )
    yield from sorted(set.intersection(*texts))


def _conversions(mismatch: Mismatch) -> Iterator[str]:
    resolved = mismatch.resolved
    if mismatch.kind != "wrong_value":
        return
    faults = mismatch.first_wrong
    expected, actual = faults.expected[faults.wrong], faults.actual[faults.wrong]
    is_constant = Origins(mismatch.memory, faults.number).is_constant[faults.wrong]
    if resolved.requantizes:
        apart = expected.view(resolved.dtype.storage).astype(int) - actual.view(
            resolved.dtype.storage
        )
        if (abs(apart) == 1).all():
            yield "every wrong code is off by one, as from another rounding"
    elif is_constant.all() and (actual == actual[0]).all():
        yield from _converted_constant(mismatch, expected[:1], actual[:1])
    elif not is_constant.any():
        yield from _converted_data(resolved.outputs[faults.number].dtype, expected, actual)


def _through(bits: Array, dtype: DataType, detours: Sequence[str]) -> Iterator[tuple[str, Array]]:
    values = bits.view(dtype.storage)
    for detour in () if dtype.is_complex else detours:
        if np.dtype(detour) != values.dtype:
            with np.errstate(all="ignore"):
                yield detour, values.astype(detour).astype(values.dtype).view(bits.dtype)


def _converted_constant(mismatch: Mismatch, expected: Array, actual: Array) -> Iterator[str]:
    quantization = mismatch.resolved.call.quantization
    if actual[0] == 0:
        is_default = (
            quantization
            and quantization.zero_point == expected.view(mismatch.resolved.dtype.storage)[0]
        )
        yield (
            "the constant is code 0, not the zero point" if is_default else "the constant became 0"
        )
        return
    if (actual.view(np.uint8) == expected.view(np.uint8)[0]).all():
        yield "the constant's low byte is repeated, as by memset"
    for detour, bits in _through(
        expected, mismatch.resolved.dtype, (*_FLOAT_DETOURS, "int32", "uint8")
    ):
        if bits[0] == actual[0]:
            yield f"the constant was converted through {detour}"


def _converted_data(dtype: DataType, expected: Array, actual: Array) -> Iterator[str]:
    if dtype.is_float:
        size = (1 << 8 * dtype.itemsize - 1) - 1
        nans = is_nan(expected, dtype) & is_nan(actual, dtype)
        tiny = (expected & size < 1 << dtype.fraction_bits) & (actual & size == 0)
        if (nans | tiny).all():
            yield "the data went through float arithmetic, which changes NaNs, -0.0 or subnormals"
            return
    for detour, bits in _through(expected, dtype, _FLOAT_DETOURS):
        if np.array_equal(bits, actual):
            yield f"the data was converted through {detour}"
