"""OpenCV as a target."""

from typing import Any

import cv2

from padcheck.validation.targets.domains import TargetOptions
from padcheck.validation.targets.libraries import constant_is_a_python_number, library_target

_BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT_101,
    "symmetric": cv2.BORDER_REFLECT,
    "edge": cv2.BORDER_REPLICATE,
    "wrap": cv2.BORDER_WRAP,
}
_TYPES = ["uint8", "int8", "uint16", "int16", "int32", "float32", "float64"]
_MATRICES: TargetOptions = {"dtypes": _TYPES, "ranks": [2], "strided": "pitched"}


def bordered(x: Any, padding: Any, mode: str, constant: Any, out: Any = None) -> Any:
    (top, bottom), (left, right) = padding
    value = [float(constant) if mode == "constant" else 0.0] * 4
    return cv2.copyMakeBorder(x, top, bottom, left, right, _BORDERS[mode], out, value)


def joined(arrays: Any, axis: int) -> Any:
    return (cv2.vconcat, cv2.hconcat)[axis](arrays)


TARGETS = [
    library_target(
        "pad",
        "opencv_pad",
        bordered,
        "numpy",
        _MATRICES | {"wide": True, "where": constant_is_a_python_number},
    ),
    library_target("concatenate", "opencv_concatenate", joined, "numpy", _MATRICES),
]
