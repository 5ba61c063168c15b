"""ONNX Runtime's CPU provider as a target."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper

from padcheck.reference.dtypes import Array
from padcheck.validation.targets.declaring import array_target

_OPSET, _IR_VERSION = 19, 9  # the first with wrap mode
_PAD_TYPES = ["bool", "uint8", "int8", "uint32", "int32", "uint64", "int64", "float32", "float64"]
_MODES = ["constant", "reflect", "edge", "wrap"]


@cache
def _session(op: str, dtypes: tuple[np.dtype[Any], ...], **attributes: Any) -> Any:
    """One node with no fixed shape, so that a new shape needs no new session."""
    names = [f"x{index}" for index in range(len(dtypes))]
    values = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)
        for name, dtype in zip([*names, "y"], [*dtypes, dtypes[0]], strict=True)
    ]
    graph = helper.make_graph(
        [helper.make_node(op, names, ["y"], **attributes)], op, values[:-1], values[-1:]
    )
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


def _run(op: str, arrays: list[Array], **attributes: Any) -> Any:
    session = _session(op, tuple(array.dtype for array in arrays), **attributes)
    return session.run(None, {f"x{index}": array for index, array in enumerate(arrays)})[0]


def _pad(case: Any, inputs: list[Array]) -> Any:
    amounts = np.array(case.padding, np.int64).T.flatten()
    return _run("Pad", [inputs[0], amounts, np.asarray(case.constant)], mode=case.mode)


@array_target("pad", dtypes=_PAD_TYPES, modes=_MODES)
def onnxruntime_pad(case: Any, inputs: list[Array]) -> Any:
    return _pad(case, inputs)


def _accepts_wide_reflect() -> bool:
    """Newer runtimes refuse it, as newer ONNX does. Those that accept it must get it right."""
    try:
        _run("Pad", [np.zeros(3, np.float32), np.array([0, 3], np.int64)], mode="reflect")
    except onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument:
        return False
    return True


# Wide amounts have their own targets, so that failures there do not stop the others' checks.
if _accepts_wide_reflect():

    @array_target("pad", dtypes=_PAD_TYPES, modes=["reflect"], wide=True)
    def onnxruntime_wide_reflect(case: Any, inputs: list[Array]) -> Any:
        return _pad(case, inputs)


@array_target("pad", dtypes=_PAD_TYPES, modes=["wrap"], wide=True)
def onnxruntime_wide_wrap(case: Any, inputs: list[Array]) -> Any:
    return _pad(case, inputs)


@array_target("concatenate", dtypes=[*_PAD_TYPES, "uint16", "int16", "float16"], empty=True)
def onnxruntime_concatenate(case: Any, inputs: list[Array]) -> Any:
    return _run("Concat", inputs, axis=case.axis)
