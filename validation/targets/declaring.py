"""The decorators that turn a user's functions into targets and operators."""

from __future__ import annotations

import inspect
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Unpack

from msgspec.structs import replace

from padcheck.reference.dtypes import data_type
from padcheck.reference.tensor_info import MAX_RANK
from padcheck.validation.case.domain import Domain
from padcheck.validation.case.errors import BadInput, unknown
from padcheck.validation.case.outcome import Tolerance
from padcheck.validation.ops.arguments.argument import Argument
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.operands.operand import Operand
from padcheck.validation.ops.operator import Operator, Options, define
from padcheck.validation.runtimes.agent import Command
from padcheck.validation.targets.command import CommandTarget
from padcheck.validation.targets.domains import (
    TargetOptions,
    chosen,
    declared_domain,
    extents_by_name,
    listed,
    whole_number,
)
from padcheck.validation.targets.target import ArrayTarget, FunctionTarget, KernelTarget, Target

Decorator = Callable[[Callable[..., Any]], Target]
_RANKS = tuple(range(1, MAX_RANK + 1))
_MAX_SLACK = 1 << 16


class Declaration(NamedTuple):
    """`module` holds the globals of the module whose top level made the target."""

    target: Target
    module: dict[str, Any]


# While a file loads, so that its targets are found even if no variable names them.
RECORDERS: list[list[Declaration]] = []


def operator_of(op: str | Operator) -> Operator:
    if isinstance(op, Operator):
        return op
    if str(op).lower() not in OPERATORS:
        raise BadInput(unknown("operator", op, OPERATORS))
    return OPERATORS[str(op).lower()]


def _top_level() -> dict[str, Any]:
    """The globals of the module whose top level is running, or of the outermost frame."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "<module>" and frame.f_back:
        frame = frame.f_back
    return frame.f_globals


def target_folder() -> str:
    return os.path.abspath(os.path.dirname(_top_level().get("__file__") or ""))


def command_words(command: Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    words = list(command) if isinstance(command, list | tuple) else []
    if not words or not all(isinstance(word, str | os.PathLike) for word in words):
        raise BadInput(f"a command is a list of words, such as ['./agent'], not {command!r}")
    return tuple(map(os.fspath, words))


def _of_model(operator: Operator, domain: Domain) -> tuple[list[str], list[str]]:
    by_position = [operand.name for operand in operator.operands if not operand.by_keyword]
    by_keyword = [operand.name for operand in operator.operands if operand.by_keyword]
    return by_position, [*by_keyword, *operator.passed, *domain.variants]


def _require_parameters(
    function: Callable[..., Any], name: str, by_position: Sequence[str], by_keyword: Sequence[str]
) -> None:
    try:
        signature = inspect.signature(function)
    except ValueError:  # a compiled function may not tell
        return
    try:
        signature.bind(*by_position, **dict.fromkeys(by_keyword))
    except TypeError as error:
        wanted = ", ".join([*by_position, *(f"{key}=" for key in by_keyword)])
        taken = ", ".join(signature.parameters)
        raise BadInput(f"{name} must take ({wanted}), and takes ({taken}): {error}") from None


def declare(
    kind: type[Target],
    op: str | Operator,
    arrays: str | Command,
    parameters: tuple[str, ...],
    options: TargetOptions,
    name: str | None = None,
    **fields: Any,
) -> Decorator:
    """With no `parameters`, the function must have those of the operator's model."""
    operator = operator_of(op)
    if name is not None and not (isinstance(name, str) and name):
        raise BadInput(f"a target's name is a word, not {name!r}")
    domain = replace(declared_domain(operator, options), writes_output=kind.WRITES_OUTPUT)
    if options.get("ties", "any") not in ("even", "any"):
        raise BadInput(f"ties must be 'even' or 'any', not {options['ties']!r}")
    if arrays == "jax" and domain.strided:
        raise BadInput("JAX arrays have no strides, so a target of them cannot be strided")
    if domain.has_images and arrays != "pyopencl" and not isinstance(arrays, Command):
        raise BadInput("only an OpenCL target or an agent can take images; leave out image=True")
    if not callable(options.get("where") or bool):
        raise BadInput("where must be a function that takes a case")
    tolerance = Tolerance(
        options.get("ties") != "even", not options.get("nan_payloads", True), True
    )
    slack = whole_number("read_slack", options.get("read_slack", 0), 0, _MAX_SLACK)
    folder, named = target_folder(), listed(options.get("files", ()))
    files = tuple(os.path.abspath(os.path.join(folder, file)) for file in named)

    def decorate(function: Callable[..., Any]) -> Target:
        own_name = name or getattr(function, "__name__", type(function).__name__)
        _require_parameters(
            function, own_name, *((parameters, ()) if parameters else _of_model(operator, domain))
        )
        made = kind(
            name=own_name,
            operator=operator,
            domain=domain,
            arrays=arrays,
            function=function,
            where=options.get("where"),
            files=files,
            read_slack=slack,
            tolerance=tolerance,
            declared=time.time_ns(),
            **fields,
        )
        for recorder in RECORDERS:
            recorder.append(Declaration(made, _top_level()))
        return made

    return decorate


def _library(arrays: str, known: tuple[str, ...]) -> str:
    return chosen("kind of arrays", [arrays], known)[0]


def target(
    op: str | Operator, *, arrays: str = "numpy", **options: Unpack[TargetOptions]
) -> Decorator:
    """Declare `function(case, inputs, outputs)`, which writes its outputs. padcheck waits.

    The arrays are views of padcheck's guarded memory. `dtypes`, `modes` and `ranks` default to
    all; `strided`, `empty` and the like are opt-in. `where(case)` drops the cases it is false for.
    """
    library = _library(arrays, ("numpy", "pyopencl", "torch", "cupy"))
    return declare(Target, op, library, ("case", "inputs", "outputs"), options)


def kernel_target(op: str | Operator, **options: Unpack[TargetOptions]) -> Decorator:
    """Declare `function(queue, case, inputs, output)`, on pyopencl arrays. See `target`."""
    return declare(KernelTarget, op, "pyopencl", ("queue", "case", "inputs", "output"), options)


def array_target(
    op: str | Operator, *, arrays: str = "numpy", **options: Unpack[TargetOptions]
) -> Decorator:
    """Declare `function(case, inputs)`, which returns its result or a list. See `target`."""
    library = _library(arrays, ("numpy", "torch", "cupy", "jax"))
    return declare(ArrayTarget, op, library, ("case", "inputs"), options)


def function_target(
    op: str | Operator,
    name: str | None = None,
    *,
    arrays: str = "numpy",
    **options: Unpack[TargetOptions],
) -> Decorator:
    """Declare a function that is called as the operator's model is. See `target`.

    What it returns is compared, and so is every in-place operand. It gets variants by keyword.
    """
    library = _library(arrays, ("numpy", "torch", "cupy", "jax"))
    if library == "jax" and operator_of(op).in_outputs and not operator_of(op).returns_operand:
        raise BadInput("JAX arrays cannot be written, so return the InOuts from an array_target")
    return declare(FunctionTarget, op, library, (), options, name)


def command_target(
    op: str | Operator,
    command: Sequence[str | os.PathLike[str]],
    *,
    name: str | None = None,
    **options: Unpack[TargetOptions],
) -> Target:
    """Declare an agent: a program built with padcheck_agent.h. See `target` for the options.

    The command runs in the target file's folder, and may be any that carries the agent's standard
    input and output, such as qemu, ssh or adb.
    """

    def in_agent(*arguments: Any) -> None:
        raise BadInput("a command target runs only in its agent; give it to padcheck.check")

    name = f"{operator_of(op).name}_agent" if name is None else name
    agent = Command(command_words(command), target_folder())
    return declare(CommandTarget, op, agent, ("case",), options, name)(in_agent)


def operator(**keywords: Any) -> Callable[[Callable[..., Any]], Operator]:
    """Declare a numpy function as an operator's model.

    A keyword whose value is from padcheck.operands or padcheck.arguments declares the parameter of
    its name. The others are `ranks`, `dims`, `returns` and `arrays`. The model returns nothing, an
    array or a list of them, and raises ValueError for a call that is not valid.
    """
    kinds = {key: x for key, x in keywords.items() if isinstance(x, Operand | Argument)}
    given = {key: x for key, x in keywords.items() if key not in kinds}
    for key in given.keys() - Options.__annotations__.keys():
        advice = "a kind from padcheck.arguments or padcheck.operands"
        raise BadInput(f"{key} must be {advice}, not {given[key]!r}")
    given["ranks"] = chosen("rank", given.get("ranks"), _RANKS)
    given["arrays"] = _library(given.get("arrays", "numpy"), ("numpy", "torch"))
    given["dims"] = extents_by_name(given.get("dims"))
    given["returns"] = tuple(map(data_type, listed(given.get("returns", ()))))
    return lambda model: define(model, kinds, **given)
