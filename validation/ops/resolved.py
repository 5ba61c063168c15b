"""A valid case with everything worked out, and the view of it that a target gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np

from padcheck.reference.dtypes import Array, DataType, Quantization
from padcheck.reference.golden.joining import requantize
from padcheck.reference.layout import Layout
from padcheck.reference.tensor_info import TensorInfo
from padcheck.validation.case.case import Case, Shape
from padcheck.validation.case.data import Data
from padcheck.validation.ops.arguments.argument import Call

# What stands for the constant among element numbers.
CONSTANT = -1
# Targets of every operator have always had these attributes.
_ALWAYS_THERE = {"mode": "", "padding": None, "axis": None, "border": None, "constant": None}


class Role(Enum):
    SOURCE = 0
    INDEX = 1
    OUTPUT = 2
    IN_PLACE = 3


class Operand(NamedTuple):
    """`box` is the part of the tensor that the operator's function takes or gives, and `given`
    the part that a target is handed. `indices` holds an index operand's values."""

    role: Role
    info: TensorInfo
    box: Layout
    given: Layout
    block: int = 0
    indices: Array | None = None

    @classmethod
    def whole(cls, role: Role, info: TensorInfo) -> Self:
        layout = info.layout
        return cls(role, info, layout, layout)


class Block(NamedTuple):
    """One allocation of `size` elements. `data` fills it, unless it is only written or indices."""

    name: str
    dtype: DataType
    size: int
    data: Data | None
    is_written: bool

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class TensorView(NamedTuple):
    """What a target is told of one operand. `strides` and `offset` count elements."""

    shape: Shape
    strides: Shape
    offset: int
    dtype: str
    quantization: Quantization | None

    @classmethod
    def of(cls, operand: Operand) -> Self:
        return cls(*operand.given, operand.info.dtype.value, operand.info.quantization)


@dataclass(frozen=True)
class ResolvedCase:
    """`arguments` are resolved, and `written` as the case spells them. `move` is the operator's
    function, from an array for each of `read` and a constant to the results."""

    case: Case
    call: Call
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    blocks: Sequence[Block]
    arguments: Mapping[str, Any]
    written: Mapping[str, Any]
    constant: int | None
    move: Callable[[Sequence[Array], Any], Sequence[Array]]

    @property
    def dtype(self) -> DataType:
        return self.call.dtype

    @cached_property
    def read(self) -> list[Operand]:
        """The operands whose contents decide the result."""
        return [*self.inputs, *(each for each in self.outputs if each.role is Role.IN_PLACE)]

    @property
    def sources(self) -> list[Operand]:
        return [operand for operand in self.read if operand.role is not Role.INDEX]

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self.blocks)

    @property
    def is_empty(self) -> bool:
        return not any(output.box.size for output in self.outputs)

    @cached_property
    def requantizes(self) -> bool:
        wanted = self.outputs[0].info.quantization
        return any(x.role is Role.SOURCE and x.info.quantization != wanted for x in self.inputs)

    def converted(self, operand: Operand, codes: Array, lean: int = 0) -> Array:
        """An input's elements in the output's quantization: the one step that is not a move."""
        old, new = operand.info.quantization, self.outputs[0].info.quantization
        return requantize(codes, old, new, lean) if old and new and old != new else codes

    def results(self, arrays: Sequence[Array], lean: int = 0) -> list[Array]:
        """The bits of each output's box. `lean` is for ties, as in `requantize`."""
        if self.requantizes:
            arrays = [self.converted(*pair, lean) for pair in zip(self.read, arrays, strict=True)]
        scalar = None if self.constant is None else self.dtype.scalar(self.constant)
        return [result.view(self.dtype.bits) for result in self.move(arrays, scalar)]

    @cached_property
    def first_numbers(self) -> list[int]:
        """The elements of `read` are numbered from 0 in order. The last entry is their count."""
        return [0, *np.cumsum([operand.box.size for operand in self.read]).tolist()]

    def origins(self) -> Sequence[Array]:
        """For each element of each output's box: the number of its source element, or CONSTANT."""
        kind = np.int32 if self.first_numbers[-1] < 2**31 else np.int64
        numbers = [
            np.arange(first, first + operand.box.size, dtype=kind).reshape(operand.box.shape)
            if operand.indices is None
            else operand.indices
            for operand, first in zip(self.read, self.first_numbers, strict=False)
        ]
        return self.move(numbers, kind(CONSTANT))

    def for_target(self) -> SimpleNamespace:
        """The `case` argument of a target."""
        outputs = tuple(map(TensorView.of, self.outputs))
        return SimpleNamespace(
            op=self.case.op,
            dtype=self.dtype.value,
            inputs=tuple(map(TensorView.of, self.inputs)) or outputs,
            outputs=outputs,
            output=outputs[0],
            written=SimpleNamespace(**self.written),
            **{**_ALWAYS_THERE, **self.arguments},
        )
