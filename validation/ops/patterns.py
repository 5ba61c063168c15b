"""Shapes as an operator's operands declare them, such as "tokens heads dim" or "*batch n+1"."""

import ast
import contextlib
import re
from collections.abc import Iterable, Mapping
from functools import cache
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

from padcheck.reference.tensor_info import MAX_RANK, RANK
from padcheck.reference.validity.shapes import INPUTS_AGREE, axis_number
from padcheck.validation.case.case import Shape
from padcheck.validation.case.errors import BadInput

# The extent of each dimension, the extents of each group under its name with the star, and the
# value of each integer argument.
Dims: TypeAlias = dict[str, Any]
_ARITHMETIC = ast.Expression, ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.Load


@cache
def _compiled(expression: str) -> CodeType:
    with contextlib.suppress(SyntaxError, ValueError):
        tree = ast.parse(expression, mode="eval")
        if all(
            isinstance(node, _ARITHMETIC)
            or (isinstance(node, ast.Name) and not node.id.startswith("_"))
            or (isinstance(node, ast.Constant) and type(node.value) is int)
            for node in ast.walk(tree)
        ):
            return compile(tree, "<shape>", "eval")
    raise BadInput(f"{expression!r} is not made of names, integers and + - * // % without spaces")


def names_in(expression: str) -> tuple[str, ...]:
    return _compiled(expression).co_names


def value_of(expression: str, dims: Mapping[str, Any]) -> int:
    try:
        value: int = eval(_compiled(expression), {"__builtins__": {}}, dims)
    except (NameError, ZeroDivisionError) as error:
        raise INPUTS_AGREE.broken(f"{expression} has no value: {error}") from None
    return value


class Term(NamedTuple):
    """One word of a shape: a group of axes, an axis that is tied to no other, or an expression."""

    text: str
    may_broadcast: bool = False

    @property
    def is_group(self) -> bool:
        return self.text.startswith("*")

    @property
    def is_expression(self) -> bool:
        return not self.is_group and self.text != "_"


class Pattern:
    """A parsed shape. It has one group at most, or two if the first is named for an `Axis`
    argument: that one then has the axes before the argument's."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise BadInput(f"a shape is a string such as 'rows columns', not {text!r}")
        self.terms = [Term(word.removeprefix("#"), word[0] == "#") for word in text.split()]
        self.groups = [term.text for term in self.terms if term.is_group]
        expressions = [term.text for term in self.terms if term.is_expression]
        self.names = list(dict.fromkeys(name for each in expressions for name in names_in(each)))
        for term in self.terms:
            is_bad_group = term.is_group and not re.fullmatch(r"\*[^\W\d_]\w*", term.text)
            if is_bad_group or (term.may_broadcast and not term.is_expression):
                raise BadInput(f"the shape {text!r} has a word that is no name, *name, #name or _")

    @property
    def ranks(self) -> range:
        least = len(self.terms) - len(self.groups)
        return range(least, (MAX_RANK if self.groups else least) + 1)

    def of_axes(self, rank: int, arguments: Mapping[str, Any]) -> list[Term]:
        """The term that each axis falls under."""
        if rank not in self.ranks:
            raise RANK.broken(f"rank {rank} does not fit {' '.join(x.text for x in self.terms)!r}")
        counts = dict.fromkeys(self.groups, rank - self.ranks.start)
        if len(self.groups) == 2:
            first, second = self.groups
            counts[first] = axis_number(arguments[first[1:]], rank)
            counts[second] -= counts[first]
        return [term for term in self.terms for _ in range(counts.get(term.text, 1))]

    def bind(self, shape: Shape, arguments: Mapping[str, Any], dims: Dims) -> None:
        """Adds what this shape tells of the dimensions and groups that `dims` lacks."""
        axes = list(zip(self.of_axes(len(shape), arguments), shape, strict=True))
        for group in self.groups:
            dims.setdefault(group, tuple(extent for term, extent in axes if term.text == group))
        for term, extent in axes:
            if term.text in self.names and not (term.may_broadcast and extent == 1):
                dims.setdefault(term.text, extent)

    def shape(self, dims: Mapping[str, Any], loose: Iterable[int]) -> Shape:
        """`loose` has a number for each `_` and `#name`: the extent, or 1 to broadcast."""
        shape, numbers = list[int](), iter(loose)
        for term in self.terms:
            if term.is_group:
                shape += dims[term.text]
            elif term.is_expression:
                broadcasts = term.may_broadcast and next(numbers) == 1
                shape.append(1 if broadcasts else value_of(term.text, dims))
            else:
                shape.append(next(numbers))
        return tuple(shape)

    def loose(self, shape: Shape, arguments: Mapping[str, Any]) -> list[int]:
        axes = zip(self.of_axes(len(shape), arguments), shape, strict=True)
        return [extent for term, extent in axes if term.may_broadcast or term.text == "_"]
