"""TFLite models, built with the schema that LiteRT ships."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from padcheck.reference.dtypes import data_type
from padcheck.validation.case.case import Shape
from padcheck.validation.targets.family import Member

TYPES = [
    *("bool", "uint8", "int8", "int16", "uint32", "int32", "int64", "float16", "float32"),
    *("qasymm8", "qasymm8_signed", "qsymm16"),
]
# Operators from this number on have it only in the newer of the two fields.
_PLACEHOLDER_CODE = 127


def _ranks(most: int) -> dict[str, Any]:
    return {"ranks": range(1, most + 1)}


# The ranks are those that the definitions of the `tfl` dialect allow.
_BLOCKS = {"arguments": {"layout": ["nhwc"], "order": ["dcr"]}}
MEMBERS = [
    Member("pad", {"modes": ["constant"], **_ranks(5)}, "pad_constant"),
    Member("pad", {"modes": ["reflect", "symmetric"]}, "pad_mirror"),
    Member("transpose", _ranks(6)),
    Member("strided_slice", _ranks(5)),
    Member("flip", {"where": lambda case: case.axes}),
    *(Member(op, {}) for op in ("concatenate", "tile", "reshape", "split", "stack", "gather")),
    Member("space_to_depth", _BLOCKS),
    Member("depth_to_space", _BLOCKS),
]


def _strided_slice(case: Any) -> tuple[list[Any], dict[str, int]]:
    """An open end is a bit in a mask."""
    ends = {"beginMask": case.start, "endMask": case.stop}
    masks = {name: sum(1 << at for at, x in enumerate(ends[name]) if x is None) for name in ends}
    numbers = [[min(max(x or 0, -(2**31)), 2**31 - 1) for x in bounds] for bounds in ends.values()]
    return [*numbers, case.step], masks


def _operator(case: Any) -> tuple[str, list[Any], str, dict[str, Any]]:
    """Its name, its constant inputs, and the name and the fields of its options."""
    written = case.written
    match case.op:
        case "pad" if case.mode == "constant":
            return "PADV2", [case.padding, np.asarray(case.constant)], "PadV2", {}
        case "pad":
            return (
                "MIRROR_PAD",
                [case.padding],
                "MirrorPad",
                {"mode": int(case.mode == "symmetric")},
            )
        case "concatenate":
            return "CONCATENATION", [], "Concatenation", {"axis": written.axis}
        case "transpose":
            return "TRANSPOSE", [case.axes], "Transpose", {}
        case "strided_slice":
            constants, masks = _strided_slice(case)
            return "STRIDED_SLICE", constants, "StridedSlice", masks
        case "flip":
            return "REVERSE_V2", [written.axes or case.axes], "ReverseV2", {}
        case "tile":
            return "TILE", [case.repeats], "Tile", {}
        case "reshape":
            return "RESHAPE", [written.shape], "Reshape", {"newShape": list(written.shape)}
        case "split":
            return "SPLIT_V", [case.sizes, written.axis], "SplitV", {"numSplits": len(case.sizes)}
        case "stack":
            return "PACK", [], "Pack", {"valuesCount": len(case.inputs), "axis": written.axis}
        case "gather":
            return "GATHER", [], "Gather", {"axis": written.axis}
    return case.op.upper(), [], case.op.title().replace("_", ""), {"blockSize": case.block}


def _made(kind: str, **fields: Any) -> Any:
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def _tensor(
    name: str, shape: Shape, dtype: np.dtype[Any], quantization: Any, buffer: int = 0
) -> Any:
    kind = getattr(schema.TensorType, dtype.name.upper())
    tensor = _made("Tensor", name=name, shape=list(shape), type=kind, buffer=buffer)
    if quantization:
        scale, zero_point = quantization
        tensor.quantization = _made("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])
    return tensor


def build(case: Any) -> tuple[bytes, list[tuple[int, Shape]]]:
    """The model, and for each input of its graph, which of the target's it is and its shape."""
    name, constants, options, fields = _operator(case)
    tensors = [
        _tensor(f"{side}{at}", x.shape, data_type(x.dtype).storage, x.quantization)
        for side, views in (("x", case.inputs), ("y", case.outputs))
        for at, x in enumerate(views)
    ]
    inputs, outputs = list(range(len(case.inputs))), list(range(len(case.inputs), len(tensors)))
    operands, buffers = list(inputs), [_made("Buffer")]
    for constant in constants:
        is_element = isinstance(constant, np.ndarray)
        array = constant if is_element else np.array(constant, np.int32)
        operands.append(len(tensors))
        quantization = case.output.quantization if is_element else None
        tensors.append(
            _tensor(f"c{len(buffers)}", array.shape, array.dtype, quantization, len(buffers))
        )
        buffers.append(_made("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
    operator = _made(
        "Operator",
        inputs=operands,
        outputs=outputs,
        builtinOptionsType=getattr(schema.BuiltinOptions, f"{options}Options"),
        builtinOptions=_made(f"{options}Options", **fields),
    )
    number = getattr(schema.BuiltinOperator, name)
    code = _made(
        "OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, _PLACEHOLDER_CODE)
    )
    graph = _made("SubGraph", tensors=tensors, inputs=inputs, outputs=outputs, operators=[operator])
    model = _made("Model", version=3, operatorCodes=[code], subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output()), [(at, x.shape) for at, x in enumerate(case.inputs)]
