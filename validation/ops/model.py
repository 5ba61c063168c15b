"""Runs an operator's model: on a case's real data, or on element numbers to explain a failure."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from padcheck.reference.dtypes import Array, DataType, data_type
from padcheck.reference.golden.joining import requantize
from padcheck.reference.rules import InvalidArgument
from padcheck.validation.case.errors import BadInput, Misuse, Unsupported, user_traceback
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.operands.values import Values
from padcheck.validation.ops.resolved import Placed, ResolvedCase

# Among element numbers, which count from 1: the constant, and an element that was computed.
CONSTANT, COMPUTED = -1, 0


def called(
    function: Callable[..., Any],
    resolved: ResolvedCase,
    arrays: Sequence[Any],
    keywords: Mapping[str, Any],
) -> Any:
    """Calls a function that has the model's parameters, with an array for each of `read`."""
    tensors, arguments = [], dict(keywords)
    for operand in resolved.operator.operands:
        own = [
            x for x, tensor in zip(arrays, resolved.read, strict=True) if tensor.operand is operand
        ]
        if operand.by_keyword:
            arguments[operand.name] = own if operand.IS_LIST else own[0]
        else:
            tensors.append(own if operand.IS_LIST else own[0])
    return function(*tensors, **arguments)


def run_model(
    resolved: ResolvedCase, arrays: Sequence[Array], constant: Any
) -> tuple[list[Any], bool]:
    """What the outputs must hold, and whether the model returned a list."""
    operator, arguments = resolved.operator, dict(resolved.arguments)
    # A model with a formula is known to leave its sources alone.
    given: list[Any] = [
        x if operator.formula and tensor.role is not Role.IN_PLACE else np.array(x, order="C")
        for x, tensor in zip(arrays, resolved.read, strict=True)
    ]
    in_place = [
        x for x, tensor in zip(given, resolved.read, strict=True) if tensor.role is Role.IN_PLACE
    ]
    if operator.arrays == "torch":
        from padcheck.validation.ops.torch_tensors import from_torch, to_torch

        given, constant = (
            list(map(to_torch, given)),
            constant if constant is None else constant.item(),
        )
    if operator.constant_name:
        arguments[operator.constant_name] = constant
    with np.errstate(all="ignore"):
        returned = called(operator, resolved, given, arguments)
    is_list = isinstance(returned, list | tuple)
    results = list(returned) if is_list else [] if returned is None else [returned]
    if operator.arrays == "torch":
        results = list(map(from_torch, results))
    return results if operator.returns_operand else [*in_place, *results], is_list


def converted(resolved: ResolvedCase, tensor: Placed, codes: Array, lean: int = 0) -> Array:
    """An input's elements in the output's quantization. `lean` is for ties."""
    old, new = tensor.info.quantization, resolved.outputs[0].info.quantization
    return requantize(codes, old, new, lean) if old and new and old != new else codes


def outputs_for(
    resolved: ResolvedCase, arrays: Sequence[Array], lean: int = 0
) -> tuple[list[Array], bool]:
    """As `run_model`, on real data. Raises Unsupported for a call that the model refuses."""
    operator, name = resolved.operator, resolved.operator.constant_name
    if resolved.requantizes:
        arrays = [
            converted(resolved, *pair, lean) for pair in zip(resolved.read, arrays, strict=True)
        ]
    try:
        results, is_list = run_model(resolved, arrays, resolved.arguments[name] if name else None)
    except (MemoryError, BadInput):
        raise
    except ValueError as refusal:
        raise Unsupported(f"{operator.name} refuses it: {refusal}") from None
    except Exception as error:
        advice = "for a call that is not valid raise ValueError, and leave a type out with dtypes="
        call = f"{resolved.dtype}, shape {list(resolved.call.shape)} and {resolved.written}"
        raise Misuse(
            f"{operator.name} fails on {call} ({advice}): {user_traceback(error)}"
        ) from None
    if not results or not all(isinstance(x, np.ndarray | np.generic) for x in results):
        raise Misuse(f"{operator.name} must change an InOut, or return an array or a list of them")
    return list(map(np.asanyarray, results)), is_list


def _type_of(resolved: ResolvedCase, result: Array) -> DataType:
    operator = resolved.operator
    known = [resolved.dtype, *(tensor.dtype for tensor in resolved.read), *operator.returns]
    for dtype in known:
        if dtype.storage == result.dtype:
            return dtype
    if result.dtype.kind in "iub":
        return data_type(result.dtype)
    advice = f'if that is meant, declare returns=["{result.dtype}"]'
    raise Misuse(f"{operator.name} returns {result.dtype} for {resolved.dtype} operands; {advice}")


def contents_of(resolved: ResolvedCase) -> tuple[dict[int, Array], list[Array]]:
    """The bits of each block that is read, and the model's view of each of `read`."""
    contents, arrays = dict[int, Array](), []
    for tensor in resolved.read:
        block, operand = resolved.blocks[tensor.block], tensor.operand
        if tensor.block not in contents:
            fresh = (
                block.data.run(0, block.size)
                if block.data
                else np.zeros(block.size, block.dtype.bits)
            )
            contents[tensor.block] = fresh
        bits = tensor.box.view(contents[tensor.block])
        array = tensor.unpacked(bits).view(tensor.dtype.storage)
        if isinstance(operand, Values) and tensor.values is not None:
            array[...] = tensor.values
            if resolved.has_bad_index:
                array = operand.repaired(array, operand.bounds_for(resolved.dims)).astype(
                    array.dtype
                )
        elif tensor.packed and tensor.packed.spare == "zero":
            bits[...] = tensor.stored(array.view(bits.dtype))
        arrays.append(array)
    return contents, arrays


class Evaluation(NamedTuple):
    """A case that has its results' shapes, with its data and what the model makes of that."""

    resolved: ResolvedCase
    contents: dict[int, Array]
    arrays: list[Array]
    # One for each output. Masked elements are undefined.
    outputs: list[Array]


def evaluate(resolved: ResolvedCase) -> Evaluation:
    contents, arrays = contents_of(resolved)
    outputs, is_list = outputs_for(resolved, arrays)
    results = outputs[len(resolved.read) - len(resolved.inputs) :]
    if not resolved.operator.formula:
        types = [(result.shape, _type_of(resolved, result)) for result in results]
        resolved = dataclasses.replace(resolved, results=types, model_gave_list=is_list)
        try:
            resolved.checked()
        except InvalidArgument as refusal:
            raise Unsupported(f"its results do not fit the case: {refusal}") from None
    return Evaluation(resolved, contents, arrays, outputs)


def first_numbers(resolved: ResolvedCase) -> list[int]:
    """The elements of `read` are numbered in order. The last entry is one past the last number."""
    return list(itertools.accumulate((math.prod(x.shape) for x in resolved.read), initial=1))


def origins(resolved: ResolvedCase) -> list[Array]:
    """For each element of each output, the number of the element that the model moves there.

    Only of an operator with a formula is it known that the model does no more than that.
    """
    firsts = first_numbers(resolved)
    kind = np.int32 if firsts[-1] < 2**31 else np.int64
    numbers = [
        np.arange(first, last, dtype=kind).reshape(x.shape) if x.values is None else x.values
        for x, first, last in zip(resolved.read, firsts, firsts[1:], strict=False)
    ]
    return list(map(np.asarray, run_model(resolved, numbers, kind(CONSTANT))[0]))
