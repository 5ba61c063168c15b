"""numpy as a target."""

from typing import Any, Unpack

from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.targets.declaring import array_target
from padcheck.validation.targets.domains import TargetOptions
from padcheck.validation.targets.libraries import called, dense_results, numpy_calls
from padcheck.validation.targets.target import Target


def target_for(op: str, name: str, arrays: str, **options: Unpack[TargetOptions]) -> Target:
    def function(case: Any, inputs: list[Any]) -> Any:
        return dense_results(called(vars(numpy_calls)[op], case, inputs), lambda x: x.copy())

    function.__name__ = name
    usual: TargetOptions = {"strided": True, "empty": op != "fill_border", "negative_indices": True}
    return array_target(op, arrays=arrays, **(usual | options))(function)


TARGETS = [target_for(op, f"numpy_{op}", "numpy", wide=True) for op in OPERATORS]
