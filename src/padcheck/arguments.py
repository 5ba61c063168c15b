"""The kinds of argument for `@padcheck.operator`."""

from padcheck.validation.ops.arguments.axes import Axes, Axis, Permutation
from padcheck.validation.ops.arguments.constant import Constant
from padcheck.validation.ops.arguments.numbers import Choice, Integer, PerAxis

__all__ = ["Axes", "Axis", "Choice", "Constant", "Integer", "PerAxis", "Permutation"]
