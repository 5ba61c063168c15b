"""ONNX models, of opset 19: the first with Pad's wrap mode."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from padcheck.reference.dtypes import data_type
from padcheck.validation.case.case import Shape
from padcheck.validation.targets.family import Member

_OPSET, _IR_VERSION = 19, 9
_OPEN_END = 2**63 - 1
TYPES = [
    *("bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"),
    *("float16", "bfloat16", "float32", "float64"),
]


def _slices_as_python_does(case: Any) -> bool:
    """Going backwards from before the start, Python takes nothing and ONNX the first element."""
    axes = zip(case.inputs[0].shape, case.start, case.step, strict=True)
    return not any(step < 0 and (start or 0) < -extent for extent, start, step in axes)


MEMBERS = [
    Member("pad", {"modes": ["constant", "reflect", "edge", "wrap"]}),
    # ONNX defines no reflection past one fold.
    Member("pad", {"modes": ["wrap"], "wide": True}, "wide_wrap"),
    *(Member(op, {"empty": True}) for op in ("concatenate", "copy", "transpose", "tile")),
    *(Member(op, {"empty": True}) for op in ("reshape", "split", "stack")),
    Member("strided_slice", {"empty": True, "where": _slices_as_python_does}),
    Member("flip", {"empty": True, "where": lambda case: case.axes}),
    Member("space_to_depth", {"empty": True, "arguments": {"layout": ["nchw"], "order": ["dcr"]}}),
    Member("depth_to_space", {"empty": True, "arguments": {"layout": ["nchw"]}}),
    Member("gather", {"empty": True, "negative_indices": True}),
    Member(
        "scatter",
        {
            "empty": True,
            "negative_indices": True,
            "arguments": {"axis": [0]},
            "where": lambda case: case.inputs[1].dtype == "int64",
        },
    ),
]


def _slice(start: Any, stop: Any, axes: Any, step: Any) -> list[Any]:
    """An open end is spelled as a number that is past it."""
    starts = [
        (0 if s > 0 else _OPEN_END) if at is None else at for at, s in zip(start, step, strict=True)
    ]
    stops = [
        (_OPEN_END if s > 0 else -_OPEN_END) if at is None else at
        for at, s in zip(stop, step, strict=True)
    ]
    return [starts, stops, list(axes), step]


def _node(case: Any) -> tuple[str, list[Any], dict[str, Any]]:
    """Its type, its constant inputs and its attributes."""
    written = case.written
    match case.op:
        case "pad":
            amounts = [pair[side] for side in (0, 1) for pair in case.padding]
            constant = [np.asarray(case.constant)] * (case.mode == "constant")
            return "Pad", [amounts, *constant], {"mode": case.mode}
        case "concatenate" | "stack":
            return "Concat", [], {"axis": written.axis}
        case "transpose":  # which has no negative axes
            return "Transpose", [], {} if written.axes is None else {"perm": case.axes}
        case "strided_slice":
            return "Slice", _slice(case.start, case.stop, range(len(case.step)), case.step), {}
        case "flip":
            ends = [None] * len(case.axes)
            return "Slice", _slice(ends, ends, written.axes or case.axes, [-1] * len(ends)), {}
        case "tile":
            return "Tile", [case.repeats], {}
        case "reshape":
            return "Reshape", [written.shape], {"allowzero": 1}
        case "split":
            return "Split", [case.sizes], {"axis": written.axis}
        case "space_to_depth":
            return "SpaceToDepth", [], {"blocksize": case.block}
        case "depth_to_space":
            return "DepthToSpace", [], {"blocksize": case.block, "mode": case.order.upper()}
        case "gather":
            return "Gather", [], {"axis": written.axis}
    return {"copy": "Identity", "scatter": "ScatterND"}[case.op], [], {}


def _described(name: str, tensor: Any) -> Any:
    kind = helper.np_dtype_to_tensor_dtype(data_type(tensor.dtype).storage)
    return helper.make_tensor_value_info(name, kind, tensor.shape)


def build(case: Any) -> tuple[bytes, list[tuple[int, Shape]]]:
    """The model, and for each input of its graph, which of the target's it is and its shape."""
    (op, constants, attributes), tensors, nodes = _node(case), list(enumerate(case.inputs)), []
    if case.op == "scatter":
        updates, indices = case.inputs
        tensors = [(2, case.output), (1, indices._replace(shape=(*indices.shape, 1))), (0, updates)]
    inputs = [_described(f"x{at}", tensor) for at, (_, tensor) in enumerate(tensors)]
    outputs = [_described(f"y{at}", tensor) for at, tensor in enumerate(case.outputs)]
    names = [x.name for x in inputs] + [f"c{at}" for at in range(len(constants))]
    if case.op == "stack":  # which ONNX spells as a concatenation of tensors with one more axis
        nodes = [helper.make_node("Unsqueeze", [name, "c0"], [f"{name}u"]) for name in names]
        names, constants = [f"{name}u" for name in names], [[case.written.axis]]
    nodes.append(helper.make_node(op, names, [y.name for y in outputs], **attributes))
    arrays = (x if isinstance(x, np.ndarray) else np.array(x, np.int64) for x in constants)
    stored = [numpy_helper.from_array(array, f"c{at}") for at, array in enumerate(arrays)]
    graph = helper.make_graph(nodes, case.op, inputs, outputs, stored)
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION
    )
    return model.SerializeToString(), [(at, tensor.shape) for at, tensor in tensors]
