"""Other libraries as targets. Each declares only what its library offers.

`NAME_calls` is a library's one table of calls, which is both checked and timed by `bench`.
`NAME_targets` gives each call its domain.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.targets.declaring import declare
from padcheck.validation.targets.domains import TargetOptions
from padcheck.validation.targets.scripts.standalone import standalone
from padcheck.validation.targets.target import CallSource, FunctionTarget, Target


def constant_is_a_python_number(case: Any) -> bool:
    """For libraries that take the constant as a Python number, which cannot carry a NaN's bits."""
    with np.errstate(invalid="ignore"):
        is_used = case.constant is not None and case.mode in ("", "constant")
        return not is_used or bool(case.constant == case.constant)


def called(call: Callable[..., Any], case: Any, arrays: Sequence[Any], **more: Any) -> Any:
    """A call of a table, with a case's arrays and its arguments as they are written."""
    arguments = {**vars(case.written), **more}
    if "constant" in arguments:
        is_torch = type(arrays[0]).__module__ == "torch"
        arguments["constant"] = case.constant.item() if is_torch else case.constant
    tensors = [list(arrays)] if case.op in ("concatenate", "stack") else arrays
    return call(*tensors, **arguments)


def dense_results(results: Any, dense: Callable[[Any], Any]) -> list[Any]:
    return [dense(x) for x in (results if isinstance(results, list | tuple) else [results])]


def library_target(
    op: str, name: str, call: Callable[..., Any], arrays: str, options: TargetOptions
) -> Target:
    def function(*tensors: Any, **keywords: Any) -> Any:
        return dense_results(call(*tensors, **keywords), lambda x: x.copy())

    def source(resolved: ResolvedCase) -> CallSource:
        return CallSource(standalone({call.__name__: call}), f"{call.__name__}({{arguments}})")

    return declare(FunctionTarget, op, arrays, (), options, name, source=source)(function)
