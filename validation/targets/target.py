"""The decorators that turn a user's function into a target."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack

from padcheck.reference.dtypes import DataType, data_type
from padcheck.validation.errors import BadInput, unknown
from padcheck.validation.generation.domain import Domain, Strided
from padcheck.validation.operators import OPERATORS

_T = TypeVar("_T")
Style = Literal["own", "kernel", "array"]
OWN = "padcheck"


class DomainOptions(TypedDict, total=False):
    dtypes: Iterable[Any] | None
    modes: Iterable[str] | None
    ranks: Iterable[int] | None
    strided: Strided
    empty: bool
    wide: bool
    cropping: bool
    requantize: bool


class TargetInfo(NamedTuple):
    """What the parent knows of a target; only workers load its code. `spec` selects it again."""

    name: str
    style: Style
    domain: Domain
    spec: str = ""
    digest: str = ""
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Target:
    """A function under test. Calling it calls the function."""

    name: str
    style: Style
    domain: Domain
    function: Callable[..., Any] | None = None
    where: Callable[[Any], object] | None = None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        assert self.function is not None
        return self.function(*arguments, **keywords)


# So that a file's target is found even if no variable names it.
DECLARED: list[Target] = []


def _chosen(what: str, given: Any, known: tuple[_T, ...]) -> tuple[_T, ...]:
    """The known values that are given, in their usual order; all of them for None."""
    if given is None:
        return known
    words = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if what == "dtype":
        words = [word if isinstance(word, str) else data_type(word) for word in words]
    words = [word.lower() if isinstance(word, str) else word for word in words]
    for word in words:
        if word not in known:
            raise BadInput(unknown(what, word, map(str, known)))
    if known and not words:
        raise BadInput(f"an empty list of {what}s leaves nothing to check")
    return tuple(value for value in known if value in words)


def declared_domain(op: str, options: DomainOptions, writes_output: bool = True) -> Domain:
    name = str(op).lower()
    if name not in OPERATORS:
        raise BadInput(unknown("operator", op, OPERATORS))
    for key in options:
        if key not in DomainOptions.__annotations__:
            raise BadInput(unknown("argument", key, (*DomainOptions.__annotations__, "where")))
    strided = options.get("strided", False)
    if strided not in (True, False, "pitched"):
        raise BadInput(f"strided must be True, False or 'pitched', not {strided!r}")
    whole = Domain.whole(name, OPERATORS[name])
    return Domain(
        name,
        _chosen("dtype", options.get("dtypes"), tuple(DataType)),
        _chosen("mode", options.get("modes"), whole.modes),
        _chosen("rank", options.get("ranks"), whole.ranks),
        strided if strided == "pitched" else bool(strided),
        tuple(option for option in whole.options if options.get(option)),
        writes_output,
    )


def _decorator(
    style: Style, domain: Domain, where: Callable[[Any], object] | None, parameters: tuple[str, ...]
) -> Callable[[Callable[..., Any]], Target]:
    def decorate(function: Callable[..., Any]) -> Target:
        name = getattr(function, "__name__", type(function).__name__)
        try:
            inspect.signature(function).bind(*parameters)
        except TypeError:
            raise BadInput(f"{name} must take ({', '.join(parameters)})") from None
        DECLARED.append(Target(name, style, domain, function, where))
        return DECLARED[-1]

    return decorate


def kernel_target(
    op: str, *, where: Callable[[Any], object] | None = None, **domain: Unpack[DomainOptions]
) -> Callable[[Callable[..., Any]], Target]:
    """Declare `function(queue, case, inputs, output)`, which enqueues work on pyopencl arrays.

    `dtypes`, `modes` and `ranks` default to all. `strided` (True or "pitched"), `empty`, `wide`,
    `cropping` and `requantize` are opt-in. `where(case)` drops the cases it is false for.
    """
    parameters = "queue", "case", "inputs", "output"
    return _decorator("kernel", declared_domain(op, domain), where, parameters)


def array_target(
    op: str, *, where: Callable[[Any], object] | None = None, **domain: Unpack[DomainOptions]
) -> Callable[[Callable[..., Any]], Target]:
    """Declare `function(case, inputs)`, from numpy arrays to the result. See `kernel_target`."""
    declared = declared_domain(op, domain, writes_output=False)
    return _decorator("array", declared, where, ("case", "inputs"))


def own_targets() -> list[Target]:
    return [Target(OWN, "own", Domain.whole(op, kind)) for op, kind in OPERATORS.items()]
