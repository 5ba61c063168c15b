"""numpy as a target."""

from typing import Unpack

from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.targets.domains import TargetOptions
from padcheck.validation.targets.libraries import library_target, numpy_calls
from padcheck.validation.targets.target import Target


def target_for(op: str, name: str, arrays: str, **options: Unpack[TargetOptions]) -> Target:
    usual: TargetOptions = {"strided": True, "empty": op != "fill_border", "negative_indices": True}
    return library_target(op, name, vars(numpy_calls)[op], arrays, usual | options)


TARGETS = [target_for(op, f"numpy_{op}", "numpy", wide=True) for op in OPERATORS]
