"""The decorators that turn a user's functions into targets and operators."""

from __future__ import annotations

import functools
import inspect
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack

from msgspec.structs import replace

from padcheck.reference.dtypes import DEFAULT_TYPES, DataType, data_type
from padcheck.reference.tensor_info import MAX_RANK
from padcheck.validation.case.domain import FREEDOMS, Domain, Strided
from padcheck.validation.case.errors import BadInput, unknown
from padcheck.validation.case.outcome import Tolerance
from padcheck.validation.ops.arguments.argument import Argument
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.declared import DeclaredOperator, declared_operator
from padcheck.validation.ops.operator import Operator
from padcheck.validation.runtimes.agent import Command
from padcheck.validation.targets.command import CommandTarget
from padcheck.validation.targets.target import ArrayTarget, KernelTarget, Target

_T = TypeVar("_T")
Decorator = Callable[[Callable[..., Any]], Target]
_RANKS = tuple(range(1, MAX_RANK + 1))
_MAX_SLACK = 1 << 16


class DomainOptions(TypedDict, total=False):
    dtypes: Iterable[Any] | None
    modes: Iterable[str] | None
    ranks: Iterable[int] | None
    strided: Strided
    inputs: Iterable[int] | None
    max_extent: int | None
    arguments: Mapping[str, Iterable[Any]] | None
    empty: bool
    wide: bool
    cropping: bool
    requantize: bool
    negative_indices: bool


class TargetOptions(DomainOptions, total=False):
    where: Callable[[Any], object] | None
    files: Iterable[str | os.PathLike[str]]
    read_slack: int
    nan_payloads: bool
    ties: Literal["even", "any"]


class Declaration(NamedTuple):
    """`module` holds the globals of the module whose top level made the target."""

    target: Target
    module: dict[str, Any]


# While a file loads, so that its targets are found even if no variable names them.
RECORDERS: list[list[Declaration]] = []


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _chosen(what: str, given: Any, known: tuple[_T, ...]) -> tuple[_T, ...]:
    """The known values that are given, in their usual order; all of them for None."""
    if given is None:
        return known
    words = [w.lower() if isinstance(w, str) and w not in known else w for w in _listed(given)]
    for word in words:
        if word not in known:
            raise BadInput(unknown(what, word, map(str, known)))
    if known and not words:
        raise BadInput(f"an empty list of {what}s leaves nothing to check")
    return tuple(value for value in known if value in words)


def _whole_number(what: str, given: Any, least: int, most: int) -> int:
    if not isinstance(given, int) or not least <= given <= most:
        raise BadInput(f"{what} must be a whole number from {least} to {most:,}, not {given!r}")
    return given


def operator_of(op: str | Operator) -> Operator:
    if isinstance(op, Operator):
        return op
    if str(op).lower() not in OPERATORS:
        raise BadInput(unknown("operator", op, OPERATORS))
    return OPERATORS[str(op).lower()]


def _with_arguments(domain: Domain, operator: Operator, options: DomainOptions) -> Domain:
    given = dict(options.get("arguments") or {})
    modes = options.get("modes")
    if modes is not None:
        given["mode"] = _chosen("mode", modes, domain.choices.get("mode", ()))
        given = {name: values for name, values in given.items() if name != "mode" or values}
    choices, arguments = dict(domain.choices), {}
    known = [name for name, kind in operator.arguments.items() if not kind.IS_PLACEMENT]
    for name, values in given.items():
        if name not in known:
            raise BadInput(unknown(f"argument of {operator.name}", name, known))
        if name in choices:
            choices[name] = _chosen(name, values, choices[name])
            continue
        try:
            arguments[name] = tuple(map(operator.arguments[name].read, _listed(values)))
        except ValueError as error:
            raise BadInput(f"arguments[{name!r}] must be a list of its values: {error}") from None
        if not arguments[name]:
            raise BadInput(f"an empty list of values for {name} leaves nothing to check")
    named = [f"{name} {value}" for name in given for value in choices.get(name, ())]
    return replace(domain, choices=choices, arguments=arguments, named=(*domain.named, *named))


def declared_domain(operator: Operator, options: DomainOptions) -> Domain:
    for key in options:
        if key not in TargetOptions.__annotations__:
            raise BadInput(unknown("argument", key, TargetOptions.__annotations__))
    strided, dtypes = options.get("strided", False), options.get("dtypes")
    if strided not in FREEDOMS:
        raise BadInput(f"strided must be True, False, 'pitched' or 'forward', not {strided!r}")
    if dtypes is not None:
        names = [word if isinstance(word, str) else data_type(word) for word in _listed(dtypes)]
        dtypes = _chosen("dtype", names, tuple(DataType))
    fixed, counts, most = operator.form.count, options.get("inputs"), options.get("max_extent")
    possible = (fixed,) if fixed else tuple(range(1, 4097))
    domain = replace(
        operator.whole,
        dtypes=dtypes or DEFAULT_TYPES,
        ranks=_chosen("rank", options.get("ranks"), operator.ranks),
        strided=FREEDOMS[FREEDOMS.index(strided)],
        options=tuple(option for option in operator.whole.options if options.get(option)),
        input_counts=() if counts is None else _chosen("input count", counts, possible),
        max_extent=None if most is None else _whole_number("max_extent", most, 1, 1 << 40),
    )
    named = [f"type {dtype}" for dtype in dtypes or ()]
    named += [f"rank {rank}" for rank in domain.ranks if options.get("ranks") is not None]
    return _with_arguments(replace(domain, named=tuple(named)), operator, options)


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


def declare(
    kind: type[Target],
    op: str | Operator,
    arrays: str | Command,
    parameters: tuple[str, ...],
    options: TargetOptions,
) -> Decorator:
    operator = operator_of(op)
    domain = replace(declared_domain(operator, options), writes_output=kind.WRITES_OUTPUT)
    if options.get("ties", "any") not in ("even", "any"):
        raise BadInput(f"ties must be 'even' or 'any', not {options['ties']!r}")
    if not callable(options.get("where") or bool):
        raise BadInput("where must be a function that takes a case")
    tolerance = Tolerance(
        options.get("ties") != "even", not options.get("nan_payloads", True), True
    )
    slack = _whole_number("read_slack", options.get("read_slack", 0), 0, _MAX_SLACK)
    folder, named = target_folder(), _listed(options.get("files", ()))
    files = tuple(os.path.abspath(os.path.join(folder, file)) for file in named)

    def decorate(function: Callable[..., Any]) -> Target:
        name = getattr(function, "__name__", type(function).__name__)
        try:
            inspect.signature(function).bind(*parameters)
        except TypeError:
            raise BadInput(f"{name} must take ({', '.join(parameters)})") from None
        made = kind(
            name=name,
            operator=operator,
            domain=domain,
            arrays=arrays,
            function=function,
            where=options.get("where"),
            files=files,
            read_slack=slack,
            tolerance=tolerance,
            declared=time.time_ns(),
        )
        for recorder in RECORDERS:
            recorder.append(Declaration(made, _top_level()))
        return made

    return decorate


def _library(arrays: str, known: tuple[str, ...]) -> str:
    return _chosen("kind of arrays", [arrays], known)[0]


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
    if library == "jax" and options.get("strided"):
        raise BadInput("JAX arrays have no strides, so a target of them cannot be strided")
    return declare(ArrayTarget, op, library, ("case", "inputs"), options)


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
    if name is not None and not (isinstance(name, str) and name):
        raise BadInput(f"a target's name is a word, not {name!r}")

    def in_agent() -> None:
        raise BadInput("a command target runs only in its agent; give it to padcheck.check")

    in_agent.__name__ = name or f"{operator_of(op).name}_agent"
    agent = Command(command_words(command), target_folder())
    return declare(CommandTarget, op, agent, (), options)(in_agent)


def operator(
    *, ranks: Iterable[int] | None = None, **arguments: Argument
) -> Callable[[Callable[..., Any]], DeclaredOperator]:
    """Declare a numpy function that only moves elements, with the kind of each keyword argument.

    It returns an array or a list of them, and raises ValueError for a call that is not valid.
    """
    chosen = _chosen("rank", ranks, _RANKS)
    return functools.partial(declared_operator, ranks=chosen, kinds=arguments)
