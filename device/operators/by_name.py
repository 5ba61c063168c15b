"""Any operator, configured from its name: how padcheck's checker reaches its own kernels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import padcheck.device
from padcheck.device.backend import Backend
from padcheck.device.base import Operator
from padcheck.device.lowered import Shaped
from padcheck.device.operators.borders import FillBorder, Pad
from padcheck.device.operators.images import (
    DEPTH_TO_SPACE,
    IM2COL,
    PACK_CHANNELS,
    SPACE_TO_DEPTH,
    UNPACK_CHANNELS,
)
from padcheck.device.operators.indexing import GATHER, SCATTER
from padcheck.device.operators.joining import SPLIT, STACK, Concatenate, Copy, WidthConcatenate
from padcheck.device.operators.rearranging import (
    FLIP,
    RESHAPE,
    ROLL,
    STRIDED_SLICE,
    TILE,
    TRANSPOSE,
)
from padcheck.device.tensor import AnyArray
from padcheck.reference.dtypes import QuantizationLike
from padcheck.reference.rules import InvalidArgument
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.output import require_output_count
from padcheck.reference.validity.shapes import require_count

_SHAPED: dict[str, Callable[[Mapping[str, Any]], Shaped]] = {
    "depth_to_space": DEPTH_TO_SPACE,
    "flip": FLIP,
    "gather": GATHER,
    "im2col": IM2COL,
    "pack_channels": PACK_CHANNELS,
    "reshape": RESHAPE,
    "roll": ROLL,
    "scatter": SCATTER,
    "space_to_depth": SPACE_TO_DEPTH,
    "split": SPLIT,
    "stack": STACK,
    "strided_slice": STRIDED_SLICE,
    "tile": TILE,
    "transpose": TRANSPOSE,
    "unpack_channels": UNPACK_CHANNELS,
}
# The classes that take a fixed number of inputs, with that number.
_OBJECTS = {"copy": (Copy, 1), "fill_border": (FillBorder, 0), "pad": (Pad, 1)}


def configured(
    op: str,
    inputs: Sequence[TensorInfo],
    outputs: Sequence[TensorInfo],
    arguments: Mapping[str, Any],
    context: Backend | None,
) -> Operator:
    """`arguments` are the function's keywords. Empty infos among `outputs` are filled in.

    With no `outputs` they are all worked out, and the operator's `_output_infos` has them.
    fill_border's tensor is its output, as for `FillBorder`: the ring lies around the valid region.
    """
    if op in _SHAPED:
        return _SHAPED[op](arguments).configure(inputs, outputs, context)
    outputs = outputs or [TensorInfo()]
    require_output_count(len(outputs), 1)
    if op != "concatenate":
        kind, count = _OBJECTS[op]
        require_count([info.shape for info in inputs], count)
        return _through_class(kind, [*inputs, *outputs], arguments, context)
    others = dict(arguments)
    axis = others.pop("axis", 0)
    if len(inputs) == 1 and isinstance(axis, int) and axis in (-1, inputs[0].rank - 1):
        return _through_class(WidthConcatenate, [*inputs, *outputs], others, context)
    return _through_class(Concatenate, [inputs, *outputs], arguments, context)


def called(
    op: str,
    inputs: Sequence[AnyArray],
    outputs: Sequence[AnyArray],
    arguments: Mapping[str, Any],
    quantizations: Sequence[QuantizationLike],
) -> Callable[[], Any]:
    """The public function with its arguments. There is a quantization for every array."""
    function = partial(vars(padcheck.device)[op], **arguments)
    if op == "fill_border":
        return partial(function, outputs[0])
    if op == "concatenate":
        *olds, new = quantizations
        function = partial(function, quantizations=olds, out_quantization=new)
    out = outputs if op == "split" else outputs[0]
    return partial(function, *([inputs] if op in ("concatenate", "stack") else inputs), out=out)


def _through_class(
    kind: Any, operands: Sequence[object], arguments: Mapping[str, Any], context: Backend | None
) -> Operator:
    """Configure a public operator object, whose `validate` must foretell the verdict."""
    foretold = kind.validate(*operands, **arguments).rule
    operator = kind()
    refusal = None
    try:
        operator.configure(*operands, **arguments, context=context)
    except InvalidArgument as broken:
        refusal = broken
    rule = refusal.rule if refusal else None
    if rule != foretold:
        raise AssertionError(
            f"{kind.__name__}.validate gave {foretold or 'no refusal'},"
            f" but configure gave {rule or 'no refusal'}"
        )
    if refusal:
        raise refusal
    assert isinstance(operator, Operator)
    return operator
