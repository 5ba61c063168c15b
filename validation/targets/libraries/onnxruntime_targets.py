"""ONNX Runtime's CPU provider as a target."""

from typing import Any

import onnxruntime

import padcheck


def run(model: bytes, inputs: Any) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        raise padcheck.Unsupported("it has no kernel for this type") from None
    return session.run(
        None, {x.name: array for x, array in zip(session.get_inputs(), inputs, strict=True)}
    )


TARGETS = padcheck.model_targets("onnx", run, name="onnxruntime")
