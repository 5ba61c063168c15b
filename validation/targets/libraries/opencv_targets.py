"""OpenCV as a target."""

from typing import Any

import cv2

from padcheck.reference.dtypes import Array
from padcheck.validation.targets.declaring import array_target
from padcheck.validation.targets.libraries import constant_is_a_python_number

BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT_101,
    "symmetric": cv2.BORDER_REFLECT,
    "edge": cv2.BORDER_REPLICATE,
    "wrap": cv2.BORDER_WRAP,
}
_TYPES = ["uint8", "int8", "uint16", "int16", "int32", "float32", "float64"]


def bordered(x: Array, padding: Any, mode: str, constant: Any, out: Array | None = None) -> Any:
    (top, bottom), (left, right) = padding
    value = [float(constant) if mode == "constant" else 0.0] * 4
    return cv2.copyMakeBorder(x, top, bottom, left, right, BORDERS[mode], out, value)


@array_target(
    "pad", dtypes=_TYPES, ranks=[2], strided="pitched", wide=True, where=constant_is_a_python_number
)
def opencv_pad(case: Any, inputs: list[Array]) -> Any:
    return bordered(inputs[0], case.padding, case.mode, case.constant)


@array_target("concatenate", dtypes=_TYPES, ranks=[2], strided="pitched")
def opencv_concatenate(case: Any, inputs: list[Array]) -> Any:
    return (cv2.vconcat, cv2.hconcat)[case.axis](inputs)
