"""Targets for runtimes that take a model file. Each case becomes a model of one operator.

A format's module has MEMBERS, the calls that its specification defines, and `build`, which makes
the model of a target's `case`. Its tensors are the graph's inputs, and all else is constant.
"""

import importlib
from collections.abc import Callable, Iterable
from typing import Any, Unpack

from padcheck.reference.dtypes import Array
from padcheck.validation.case.domain import Membership
from padcheck.validation.case.errors import BadInput, Unavailable
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.targets.declaring import declare
from padcheck.validation.targets.domains import TargetOptions, chosen
from padcheck.validation.targets.family import Family, Member, family
from padcheck.validation.targets.target import ArrayTarget, CallSource, Target

_PACKAGES = {"onnx": "onnx", "tflite": "ai-edge-litert"}


def model_targets(
    format: str,
    run: Callable[[bytes, list[Array]], Any],
    name: str | None = None,
    ops: Iterable[str] | None = None,
    **domain: Unpack[TargetOptions],
) -> Family:
    """Declare `run(model, inputs)`, which returns the outputs of an "onnx" or a "tflite" model.

    It raises Unsupported for a model that the runtime refuses. See `target` for the options.
    """
    (known,) = chosen("format", [format], tuple(_PACKAGES))
    if not callable(run):
        raise BadInput("run must be a function that takes a model's bytes and a list of inputs")
    try:
        models = importlib.import_module(f"{__name__}.{known}_models")
    except ImportError as error:
        raise Unavailable(
            f"{known} models need {_PACKAGES[known]} (padcheck's [{known}] extra): {error}"
        ) from None

    def function(case: Any, inputs: list[Array]) -> Any:
        model, shapes = models.build(case)
        return run(model, [inputs[at].reshape(shape) for at, shape in shapes])

    def source(resolved: ResolvedCase) -> CallSource:
        model, shapes = models.build(resolved.for_target({}))
        inputs = ", ".join(f"x{at}.reshape({list(shape)})" for at, shape in shapes)
        return CallSource(
            "", f"run(MODEL, [{inputs}])", model=(f".{known}", model), needs={"run": run}
        )

    def make(member: Member, options: TargetOptions, label: str, family: Membership) -> Target:
        # Neither format promises a NaN's payload.
        options = {"nan_payloads": False, **options}
        parameters, fields = ("case", "inputs"), {"family": family, "source": source}
        return declare(ArrayTarget, member.op, "numpy", parameters, options, label, **fields)(
            function
        )

    # Few runtimes take these from numpy, so they are checked only if they are listed.
    rare = () if domain.get("dtypes") else ("bfloat16",)
    members = [
        x._replace(options={"dtypes": [t for t in models.TYPES if t not in rare]} | x.options)
        for x in models.MEMBERS
    ]
    return family(name or known, members, ops, dict(domain), make)
