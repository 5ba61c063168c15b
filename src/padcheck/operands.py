"""The kinds of operand for `@padcheck.operator`, and packed storage for a target."""

from padcheck.validation.case.packed import Packed
from padcheck.validation.ops.operands.operand import In, InOut, Inputs
from padcheck.validation.ops.operands.values import Indices, Lengths, Mask, Offsets

__all__ = ["In", "InOut", "Indices", "Inputs", "Lengths", "Mask", "Offsets", "Packed"]
