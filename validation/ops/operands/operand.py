"""What every operand has, and the kinds that hold data."""

import copy
import itertools
import math
from collections.abc import Sequence
from enum import Enum
from typing import Any, ClassVar, Self

from msgspec.structs import replace

from padcheck.reference.dtypes import data_type
from padcheck.reference.layout import Layout
from padcheck.reference.tensor_info import TensorInfo
from padcheck.validation.case.case import Shape, TensorSpec, scaled_down, with_extent
from padcheck.validation.case.domain import RESULTS
from padcheck.validation.case.errors import BadInput
from padcheck.validation.ops.arguments.argument import Call, without
from padcheck.validation.ops.partial_case import DENSE, PartialCase
from padcheck.validation.ops.patterns import Pattern
from padcheck.validation.ops.sampler import Sampler


class Role(Enum):
    SOURCE = 0
    INDEX = 1
    OUTPUT = 2
    IN_PLACE = 3


class Operand:
    """A tensor of an operator: its shape as a pattern, and its types. None is the case's type."""

    ROLE: ClassVar[Role] = Role.OUTPUT
    # Whether it is a list of any number of tensors.
    IS_LIST: ClassVar[bool] = False
    # The opt-ins of a domain that it looks at.
    options: tuple[str, ...] = ()
    # The operator that is declared with it sets these two.
    name = RESULTS
    by_keyword = False

    def __init__(self, shape: str, dtype: Any = None) -> None:
        self.pattern = Pattern(shape)
        names = dtype if isinstance(dtype, list | tuple) else [dtype]
        self.dtypes = () if dtype is None else tuple(map(data_type, names))
        if not names:
            raise BadInput(f"an operand of shape {shape!r} has an empty list of types")

    def changed(self, **fields: Any) -> Self:
        twin = copy.copy(self)
        vars(twin).update(fields)
        return twin

    def allocated(self, shape: Shape, call: Call) -> Shape:
        """The shape that a case's strides and offset place."""
        return shape

    def taken(self, shape: Shape, call: Call) -> Shape:
        """The shape that the model gets."""
        return shape

    def info(self, spec: TensorSpec, call: Call) -> TensorInfo:
        return spec.info(call.dtype)

    def box(self, info: TensorInfo, call: Call) -> Layout:
        """The view that the model gets."""
        return info.layout

    def draw(
        self, sampler: Sampler, fixed: PartialCase, call: Call, spec: TensorSpec
    ) -> list[TensorSpec]:
        """`spec`, which has its shape and its type, in a layout of the domain."""
        return [sampler.tensor(spec, call.dtype, fixed, self.name, self.ROLE is not Role.SOURCE)]


RESULT = Operand("*result")


class In(Operand):
    """A source."""

    ROLE: ClassVar[Role] = Role.SOURCE


class InOut(Operand):
    """A tensor with data in it that the operator writes into."""

    ROLE: ClassVar[Role] = Role.IN_PLACE


class Inputs(In):
    """A list of one source or more. Each has its own extent on an axis that is written `_`.

    With `requantized`, each also has its own quantization, and is converted to the output's.
    """

    IS_LIST: ClassVar[bool] = True

    def __init__(self, shape: str, requantized: bool = False) -> None:
        super().__init__(shape)
        self.options = ("requantize",) if requantized else ()

    def draw(
        self, sampler: Sampler, fixed: PartialCase, call: Call, spec: TensorSpec
    ) -> list[TensorSpec]:
        shape = spec.shape or ()
        terms = [term.text for term in self.pattern.of_axes(len(shape), call.arguments)]
        if "_" in terms:
            axis = terms.index("_")
            extents = _extents(sampler, fixed, shape, axis)
            if names := sampler.domain.axis_names:
                extents = [sampler.allowed(names[axis], extent) for extent in extents]
            shapes = [with_extent(shape, axis, extent) for extent in extents]
        else:
            count = _count(sampler, fixed, max(sampler.room(shape) // call.size, 2))
            shapes = [scaled_down(shape, count) if call.size > 1 << 20 else shape] * count
        if len(shapes) > 2 and not fixed.layouts and sampler.one_in(2):
            fixed = fixed._replace(layouts=DENSE)  # or many inputs would never all be dense
        if fixed.same_layout and len(set(shapes)) == 1:
            first = sampler.tensor(replace(spec, shape=shapes[0]), call.dtype, fixed, self.name)
            return [first] * len(shapes)
        pairs = zip(shapes, sampler.for_each(fixed, len(shapes)), strict=True)
        return [
            sampler.tensor(replace(spec, shape=shape), call.dtype, each, self.name)
            for shape, each in pairs
        ]


def _count(sampler: Sampler, fixed: PartialCase, most: int) -> int:
    counts = sampler.domain.input_counts
    if fixed.extents and (not counts or len(fixed.extents) in counts):
        return len(fixed.extents)
    if counts:
        return sampler.pick(counts)
    usual = (2, 2, 2, 3, 4) if fixed.is_regular else (2, 2, 2, 3, 3, 4, 5, 1, 9)
    return 2 if fixed.pitch else min(sampler.pick(usual), most)


def _extents(sampler: Sampler, fixed: PartialCase, shape: Shape, axis: int) -> Sequence[int]:
    """`shape` is one of the inputs, or is cut up where another would be too much."""
    extent = shape[axis]
    spare = sampler.room(shape) // math.prod(filter(None, without(shape, axis))) - extent
    others = _count(sampler, fixed, max(spare + 1, 2)) - 1
    if fixed.extents:
        return list(itertools.islice(itertools.cycle(fixed.extents), others + 1))
    if spare < others:
        small = 1 if sampler.one_in(2) else max(extent // (others + 2), 1)
        return [max(extent - others * small, 1), *[small] * others]
    if fixed.is_regular:
        usual = [n for n in (extent, extent, 1, 1, 4, 8, 16, 32, 64) if n * others <= spare]
        extents = [extent, *(sampler.pick(usual) for _ in range(others))]
        if sampler.one_in(3):  # a row for a cache, or planes that are interleaved
            extents = [sampler.pick((extent, extent, 1)), *[1] * others]
        elif others > 1 and extent > 1 and extent * 3 <= spare and sampler.one_in(3):
            extents = [extent, extent - 1, extent + 1, extent]  # equal only at a glance
        return extents[::-1] if sampler.one_in(4) else extents
    alike = fixed.whole_pages or (extent * others <= spare and sampler.one_in(5))
    most = min(spare // max(others, 1), 8 if fixed.inner_axes else spare)
    extents = [extent, *(extent if alike else sampler.extent(most) for _ in range(others))]
    if others and sampler.allows("empty") and sampler.one_in(12):
        extents[-1] = 0
    return sampler.shuffled(extents)
