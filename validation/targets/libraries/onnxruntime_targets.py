"""ONNX Runtime's CPU provider as a target."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper

from padcheck.reference.dtypes import Array
from padcheck.validation.targets import declaring

_OPSET, _IR_VERSION = 19, 9  # the first with wrap mode
_PAD_TYPES = ["bool", "uint8", "int8", "uint32", "int32", "uint64", "int64", "float32", "float64"]
_TYPES = [*_PAD_TYPES, "uint16", "int16", "float16"]
_MOST = 2**63 - 1
# ONNX promises no NaN's payload.
array_target = partial(declaring.array_target, nan_payloads=False)
_MODES = ["constant", "reflect", "edge", "wrap"]


@lru_cache(500)
def _session(op: str, dtypes: tuple[np.dtype[Any], ...], outputs: int, **attributes: Any) -> Any:
    """One node with no fixed shape, so that a new shape needs no new session."""
    names = [f"x{index}" for index in range(len(dtypes))]
    results = [f"y{index}" for index in range(outputs)]
    values = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)
        for name, dtype in zip([*names, *results], [*dtypes, *dtypes[:1] * outputs], strict=True)
    ]
    node = helper.make_node(op, names, results, **attributes)
    graph = helper.make_graph([node], op, values[:-outputs], values[-outputs:])
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # or each cached session keeps its largest output
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def _results(op: str, arrays: list[Array], outputs: int, **attributes: Any) -> Any:
    session = _session(op, tuple(array.dtype for array in arrays), outputs, **attributes)
    return session.run(None, {f"x{index}": array for index, array in enumerate(arrays)})


def _run(op: str, arrays: list[Array], **attributes: Any) -> Any:
    return _results(op, arrays, 1, **attributes)[0]


def _integers(numbers: Any) -> Array:
    return np.array(numbers, np.int64)


def _pad(case: Any, inputs: list[Array]) -> Any:
    amounts = np.array(case.padding, np.int64).T.flatten()
    return _run("Pad", [inputs[0], amounts, np.asarray(case.constant)], mode=case.mode)


@array_target("pad", dtypes=_PAD_TYPES, modes=_MODES)
def onnxruntime_pad(case: Any, inputs: list[Array]) -> Any:
    return _pad(case, inputs)


# Wide amounts have their own target, so that failures there do not stop the other's checks. ONNX
# defines no reflection past one fold.
@array_target("pad", dtypes=_PAD_TYPES, modes=["wrap"], wide=True)
def onnxruntime_wide_wrap(case: Any, inputs: list[Array]) -> Any:
    return _pad(case, inputs)


@array_target("concatenate", dtypes=_TYPES, empty=True)
def onnxruntime_concatenate(case: Any, inputs: list[Array]) -> Any:
    return _run("Concat", inputs, axis=case.written.axis)


@array_target("transpose", dtypes=_TYPES, empty=True)
def onnxruntime_transpose(case: Any, inputs: list[Array]) -> Any:
    """ONNX has no negative axes here."""
    return _run("Transpose", inputs, **({} if case.written.axes is None else {"perm": case.axes}))


def _slice(x: Array, start: Any, stop: Any, axes: Any, step: Any) -> Any:
    """ONNX spells an open end as a number that is past it."""
    starts = [
        (0 if s > 0 else _MOST) if at is None else at for at, s in zip(start, step, strict=True)
    ]
    stops = [
        (_MOST if s > 0 else -_MOST) if at is None else at for at, s in zip(stop, step, strict=True)
    ]
    return _run("Slice", [x, *map(_integers, (starts, stops, axes, step))])


def _means_the_same(case: Any) -> bool:
    """Going backwards from before the start, Python takes nothing and ONNX the first element."""
    axes = zip(case.inputs[0].shape, case.start, case.step, strict=True)
    return not any(step < 0 and (start or 0) < -extent for extent, start, step in axes)


@array_target("strided_slice", dtypes=_TYPES, empty=True, where=_means_the_same)
def onnxruntime_strided_slice(case: Any, inputs: list[Array]) -> Any:
    return _slice(inputs[0], case.start, case.stop, range(inputs[0].ndim), case.step)


@array_target("flip", dtypes=_TYPES, empty=True, where=lambda case: case.axes)
def onnxruntime_flip(case: Any, inputs: list[Array]) -> Any:
    ends = [None] * len(case.axes)
    return _slice(inputs[0], ends, ends, case.written.axes or case.axes, [-1] * len(ends))


@array_target("tile", dtypes=_TYPES, empty=True)
def onnxruntime_tile(case: Any, inputs: list[Array]) -> Any:
    return _run("Tile", [inputs[0], _integers(case.repeats)])


@array_target("reshape", dtypes=_TYPES, empty=True)
def onnxruntime_reshape(case: Any, inputs: list[Array]) -> Any:
    return _run("Reshape", [inputs[0], _integers(case.written.shape)], allowzero=1)


@array_target("split", dtypes=_TYPES, empty=True)
def onnxruntime_split(case: Any, inputs: list[Array]) -> Any:
    arrays = [inputs[0], _integers(case.sizes)]
    return _results("Split", arrays, len(case.sizes), axis=case.written.axis)


@array_target("stack", dtypes=_TYPES, empty=True)
def onnxruntime_stack(case: Any, inputs: list[Array]) -> Any:
    raised = [_run("Unsqueeze", [x, _integers([case.written.axis])]) for x in inputs]
    return _run("Concat", raised, axis=case.written.axis)


@array_target(
    "space_to_depth",
    dtypes=["float32", "float64"],
    arguments={"layout": ["nchw"], "order": ["dcr"]},
    empty=True,
)
def onnxruntime_space_to_depth(case: Any, inputs: list[Array]) -> Any:
    return _run("SpaceToDepth", inputs, blocksize=case.block)


@array_target(
    "depth_to_space", dtypes=["float32", "float64"], arguments={"layout": ["nchw"]}, empty=True
)
def onnxruntime_depth_to_space(case: Any, inputs: list[Array]) -> Any:
    return _run("DepthToSpace", inputs, blocksize=case.block, mode=case.order.upper())


@array_target("gather", dtypes=_TYPES, empty=True, negative_indices=True)
def onnxruntime_gather(case: Any, inputs: list[Array]) -> Any:
    return _run("Gather", inputs, axis=case.written.axis)


@array_target("scatter", dtypes=_TYPES, arguments={"axis": [0]}, empty=True, negative_indices=True)
def onnxruntime_scatter(case: Any, inputs: list[Array]) -> Any:
    updates, indices, out = inputs
    return _run("ScatterND", [out, _integers(indices[:, None]), updates])
