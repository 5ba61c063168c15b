"""PyTorch as a target: on the host, or on the CUDA device that is asked for."""

import itertools
from functools import partial
from typing import Any, Unpack

import torch

from padcheck.reference.dtypes import DataType
from padcheck.validation.runtimes import BUILT_IN_TORCH
from padcheck.validation.targets.declaring import declare
from padcheck.validation.targets.domains import TargetOptions
from padcheck.validation.targets.libraries import (
    called,
    constant_is_a_python_number,
    dense_results,
    torch_calls,
)
from padcheck.validation.targets.target import ArrayTarget, Target

_TYPES = [dtype for dtype in DataType if not dtype.is_quantized]
_FLOATS = ["float16", "bfloat16", "float32", "float64"]
_REAL_TYPES = ["uint8", "int8", "int16", "int32", "int64", *_FLOATS]
# Many operators lack the wide unsigned types and float8.
_COMMON_TYPES = ["bool", *_REAL_TYPES, "complex64"]
_EVEN_PADDINGS = [[[h, h], [w, w]] for h, w in itertools.product(range(4), repeat=2)]

torch.set_num_threads(1)  # every worker is a process of its own


def _target(op: str, name: str = "", **options: Unpack[TargetOptions]) -> Target:
    call = vars(torch_calls).get(name) or vars(torch_calls)[op]
    dense = partial(torch.clone, memory_format=torch.contiguous_format)

    def function(case: Any, inputs: list[Any]) -> Any:
        return dense_results(called(call, case, inputs), dense)

    function.__name__ = f"torch_{name or op}"
    usual: TargetOptions = {"dtypes": _TYPES, "strided": "forward", "empty": True}
    return declare(ArrayTarget, op, BUILT_IN_TORCH, ("case", "inputs"), usual | options)(function)


def _crop_fits(case: Any) -> bool:
    """torch crops before it adds, and refuses to crop more than there is."""
    amounts = zip(case.inputs[0].shape, case.padding, strict=True)
    return all(extent + min(before, 0) + min(after, 0) >= 0 for extent, (before, after) in amounts)


TARGETS = [
    _target(
        "pad",
        "pad_constant",
        dtypes=[dtype for dtype in _TYPES if not dtype.is_complex],  # its constant is a float
        modes=["constant"],
        empty=False,
        cropping=True,
        where=lambda case: constant_is_a_python_number(case) and _crop_fits(case),
    ),
    _target(
        "pad", "pad_folded", dtypes=_REAL_TYPES, modes=["reflect", "edge", "wrap"], empty=False
    ),
    _target("fill_border", dtypes=_REAL_TYPES, where=constant_is_a_python_number),
    *map(_target, ("concatenate", "copy", "transpose", "tile", "reshape", "split", "stack")),
    _target("strided_slice", where=lambda case: min(case.step) > 0),
    *(_target(op, dtypes=_COMMON_TYPES) for op in ("flip", "roll", "gather", "scatter")),
    _target("gather", "index", dtypes=_COMMON_TYPES, negative_indices=True),
    _target("scatter", "index_put", dtypes=_COMMON_TYPES, negative_indices=True),
    _target("space_to_depth", dtypes=_COMMON_TYPES, arguments={"order": ["crd"]}),
    _target("depth_to_space", dtypes=_COMMON_TYPES, arguments={"order": ["crd"]}),
    _target(
        "im2col",
        dtypes=[*_FLOATS, "complex64"],
        arguments={"layout": ["nchw"], "constant": [0], "padding": _EVEN_PADDINGS},
        empty=False,
    ),
    _target("pack_channels", dtypes=_REAL_TYPES, empty=False, where=constant_is_a_python_number),
    _target("unpack_channels"),
]
