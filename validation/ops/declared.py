"""A user's own operator: a numpy function that padcheck only ever runs on element numbers."""

import dataclasses
import inspect
import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.rules import InvalidArgument
from padcheck.reference.tensor_info import MAX_RANK, RANK, SIZE_LIMIT
from padcheck.validation.case.case import Case, Shape
from padcheck.validation.case.errors import BadInput, Misuse, user_traceback
from padcheck.validation.ops.arguments.argument import Argument, Call, Missing
from padcheck.validation.ops.arguments.constant import Constant
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.form import Form
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.sampler import Sampler
from padcheck.validation.ops.several import Several

_RESERVED = {*Case.__struct_fields__, "version", "output", "written"}
_MAX_ELEMENTS = 1 << 27
_PROBES = 40
# Element n is given to the function as n * _SPACING + _SHIFT, which arithmetic does not preserve.
_SPACING, _SHIFT = 1_000_003, 333_331


@dataclass(frozen=True)
class _OnNumbers:
    """Stands in for the function: finds each result element's source, and moves the bits itself."""

    name: str
    function: Callable[..., Any]
    kinds: Mapping[str, Argument]
    constant_name: str | None

    def called(self, arrays: Sequence[Array], arguments: Mapping[str, Any], fill: Any) -> Any:
        constant = {self.constant_name: fill} if self.constant_name else {}
        try:
            with np.errstate(all="ignore"):
                return self.function(*arrays, **{**arguments, **constant})
        except ValueError as refusal:
            raise InvalidArgument("valid_call", f"{self.name} refuses it: {refusal}") from None
        except MemoryError:
            raise SIZE_LIMIT.broken(f"the result of {self.name} does not fit in memory") from None
        except Exception as error:
            call = f"shape {list(arrays[0].shape)} and {dict(arguments)}"
            advice = "for a call that is not valid, raise ValueError"
            raise Misuse(
                f"{self.name} fails on {call} ({advice}): {user_traceback(error)}"
            ) from None

    def run(self, arrays: Sequence[Array], arguments: Mapping[str, Any], fill: Any) -> list[Array]:
        results = self.called(arrays, arguments, fill)
        listed = results if isinstance(results, list | tuple) else [results]
        if not all(isinstance(result, np.ndarray | np.generic) for result in listed):
            raise Misuse(f"{self.name} must return a numpy array, or a list of them")
        return list(map(np.asarray, listed))

    def computes(self, sign: str) -> Misuse:
        return Misuse(
            f"operator {self.name} computes: {sign}. An operator may only move elements of its"
            " inputs, and the constant that an arguments.Constant() gives it"
        )

    def shapes(self, shapes: Sequence[Shape], **written: Any) -> list[Shape]:
        if sum(map(math.prod, shapes)) > _MAX_ELEMENTS:
            raise SIZE_LIMIT.broken(f"{self.name} takes at most 2^27 elements")
        if min(shapes[0], default=-1) < 0 or len(set(shapes)) > 1:
            raise InvalidArgument("inputs_agree", f"the inputs of {self.name} must have one shape")
        call = Call(DataType.INT8, shapes[0], written)
        for name, value in written.items():
            self.kinds[name].check(value, call)
        resolved = {name: self.kinds[name].resolved(value, call) for name, value in written.items()}
        zeros = [np.zeros(shape, np.int8) for shape in shapes]
        results = [result.shape for result in self.run(zeros, resolved, np.int8(0))]
        if not results or not all(1 <= len(shape) <= MAX_RANK for shape in results):
            raise RANK.broken(f"{self.name} gives no result, or one without 1 to 8 axes")
        return results

    def __call__(self, *arrays: Array, **arguments: Any) -> list[Array]:
        dtype, size = arrays[0].dtype, arrays[0].size
        constant = arguments[self.constant_name] if self.constant_name else 0
        elements = np.concatenate([*(x.ravel() for x in arrays), np.full(1, constant, dtype)])
        numbers = np.arange(elements.size) * _SPACING + _SHIFT
        inputs = [numbers[at * size :][:size].reshape(x.shape) for at, x in enumerate(arrays)]
        results, last = [], elements.size - (1 if self.constant_name else 2)
        for result in self.run(inputs, arguments, numbers[-1]):
            origins = result // _SPACING
            if result.size and not (
                result.dtype == numbers.dtype
                and 0 <= origins.min() <= origins.max() <= last
                and np.array_equal(origins * _SPACING + _SHIFT, result)
            ):
                raise self.computes("its result holds values that are not in its input")
            results.append(elements[origins.astype(np.int64, copy=False)])
        return results


@dataclass(frozen=True, eq=False)
class DeclaredOperator(Operator):
    """Calling it calls the user's function."""

    function: _OnNumbers

    def __call__(self, *arrays: Any, **arguments: Any) -> Any:
        return self.function.function(*arrays, **arguments)


def declared_operator(
    function: Callable[..., Any], ranks: tuple[int, ...], kinds: Mapping[str, Argument]
) -> DeclaredOperator:
    name, parameters = function.__name__, inspect.signature(function).parameters
    arguments = {}
    for key, kind in kinds.items():
        if not isinstance(kind, Argument):
            raise BadInput(f"{name}: {key} must be a kind from padcheck.arguments, not {kind!r}")
        if key in _RESERVED or key not in parameters:
            cause = "is a key of every case" if key in _RESERVED else "is not a parameter"
            raise BadInput(f"{name}: {key} {cause}; rename the argument")
        default = parameters[key].default
        if kind.default is Missing.REQUIRED and default is not inspect.Parameter.empty:
            kind = _with_default(kind, default)
        arguments[key] = kind
    constants = [key for key, kind in arguments.items() if isinstance(kind, Constant)]
    others = [p for p in parameters.values() if p.name not in kinds and p.default is p.empty]
    if len(constants) > 1 or not others or any(p.kind > p.POSITIONAL_OR_KEYWORD for p in others):
        raise BadInput(
            f"{name} must take its inputs, then arguments that each have a kind,"
            " and at most one Constant()"
        )
    moves = _OnNumbers(name, function, arguments, next(iter(constants), None))
    form = Form() if len(others) == 1 else Several(len(others))
    operator = DeclaredOperator(name, moves, moves.shapes, arguments, ranks, form)
    return dataclasses.replace(operator, gives_list=_probe(operator))


def _with_default(kind: Argument, default: Any) -> Argument:
    """The function's own default, where a case file could have written it."""
    try:
        written = kind.read(default)
    except ValueError:
        return kind
    return kind.changed(default=written)


def _probe(operator: DeclaredOperator) -> bool:
    """Refuses a function that computes, and says whether it gives a list.

    Sorting, clipping and rounding leave element numbers as they are, but not other data.
    """
    chance, values = random.Random(0), np.random.default_rng(0)
    sampler = Sampler(operator.whole, chance.randrange, 300)
    cases = [
        case
        for _ in range(_PROBES)
        if (case := draw(operator, sampler, PartialCase(DataType.FLOAT64)))
    ]
    if not cases:
        raise BadInput(f"{operator.name} has no valid call: it raised ValueError for every one")
    moves = operator.function
    for resolved in map(operator.resolve, cases):
        arrays = [values.normal(size=operand.box.shape) for operand in resolved.read]
        direct = moves.run([x.copy() for x in arrays], resolved.arguments, np.float64(0.3))
        moved = resolved.move(arrays, np.float64(0.3))
        if len(direct) != len(moved) or not all(map(np.array_equal, direct, moved)):
            raise moves.computes("its result depends on the values of its input")
    return isinstance(moves.called(arrays, resolved.arguments, np.float64(0.3)), list | tuple)
