"""A case with everything worked out, and the view of it that a target gets."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import as_strided

from padcheck.reference.dtypes import Array, DataType, Quantization, data_type
from padcheck.reference.layout import Layout
from padcheck.reference.tensor_info import TensorInfo, region_inside
from padcheck.reference.validity.indexing import INDEX_TYPE
from padcheck.reference.validity.output import (
    OUTPUT_ALIASES,
    OUTPUT_SHAPE,
    SAME_TYPE,
    require_apart,
    require_no_overlap,
    require_same_quantization,
    require_same_type,
    require_shape,
)
from padcheck.reference.validity.shapes import INPUTS_AGREE
from padcheck.validation.case.case import DERIVED, Case, Shape, TensorSpec
from padcheck.validation.case.data import Data
from padcheck.validation.case.domain import Domain
from padcheck.validation.case.packed import Image, Packed
from padcheck.validation.case.spelling import counted
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.operands.operand import RESULT, Operand, Role
from padcheck.validation.ops.operands.values import Values
from padcheck.validation.ops.patterns import Dims

if TYPE_CHECKING:
    from padcheck.validation.ops.operator import Operator

# A target's `case` has these attributes, whatever its operator.
_ALWAYS_THERE = {"mode": "", "padding": None, "axis": None, "border": None, "constant": None}


class Placed(NamedTuple):
    """One tensor in its block of memory.

    `box` is the part that the model takes or gives, and `given` the part that a target is handed.
    Of a `packed` tensor they and `info` are the storage, and only `shape` is as the model has it.
    """

    operand: Operand
    name: str
    shape: Shape
    info: TensorInfo
    box: Layout
    given: Layout
    block: int = 0
    values: Array | None = None
    packed: Packed | None = None

    @property
    def role(self) -> Role:
        return self.operand.ROLE

    @property
    def dtype(self) -> DataType:
        return self.info.dtype

    def stored(self, array: Array, spare: int = 0) -> Array:
        return self.packed.pack(array, spare) if self.packed else array

    def unpacked(self, stored: Array) -> Array:
        return self.packed.unpack(stored, self.shape) if self.packed else stored


class Block(NamedTuple):
    """One allocation of `size` elements. One that is only written, or has values, has no data."""

    name: str
    dtype: DataType
    size: int
    data: Data | None
    is_written: bool
    # The name of its first tensor's operand.
    operand: str
    image: Image | None

    def guard_message(self, offset: int) -> str:
        side = f"{counted(-offset, 'byte')} before the start" if offset < 0 else "past the end"
        name = "the output" if self.name == "output" else self.name
        place = f"{side} of {name}, at byte {offset:,} of 0..{self.nbytes - 1:,}"
        return f"a guard page was hit {place}"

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
    def of(cls, tensor: Placed) -> Self:
        layout = tensor.given._replace(shape=tensor.shape) if tensor.packed else tensor.given
        return cls(*layout, tensor.dtype.value, tensor.info.quantization)


@dataclass(frozen=True)
class ResolvedCase:
    """A canonical case of an operator. Each part is worked out once, when it is first needed, and
    raises InvalidArgument if the case breaks a rule."""

    operator: Operator
    case: Case
    # That of the target, which says how it stores tensors and what it calls their axes.
    domain: Domain
    # The shape and the type of each result, once the model has run. See `has_results`.
    results: Sequence[tuple[Shape, DataType]] | None = None
    model_gave_list: bool = False

    @property
    def gives_list(self) -> bool:
        return self.operator.gives_list or self.model_gave_list or len(self.outputs) > 1

    @property
    def has_bad_index(self) -> bool:
        """Whether this is a call that the target has said it refuses."""
        return self.case.rule == "index_range" and "checks_indices" in self.domain.options

    def checked(self) -> Self:
        _ = self.blocks, self.arguments
        return self

    @property
    def has_results(self) -> bool:
        """If not, `outputs` holds only the in-place operands."""
        return self.results is not None or self.operator.shapes is not None

    @cached_property
    def call(self) -> Call:
        return self.operator.call(self.case)

    @property
    def dtype(self) -> DataType:
        return self.call.dtype

    @cached_property
    def stored(self) -> list[tuple[Operand, TensorSpec]]:
        return self.operator.stored(self.case)

    @cached_property
    def dims(self) -> Dims:
        arguments = self.call.arguments
        dims: Dims = {name: value for name, value in arguments.items() if type(value) is int}
        dims |= self.case.dimensions
        shapes = [(x, spec.shape or ()) for x, spec in self.stored if x is not RESULT]
        for operand, shape in shapes:
            operand.pattern.bind(shape, arguments, dims)
        for name in self.operator.dimensions:
            if dims.get(name, -1) < 0:
                raise INPUTS_AGREE.broken(f"the case has no extent for {name} under 'dimensions'")
        for operand, shape in shapes:
            wanted = operand.pattern.shape(dims, operand.pattern.loose(shape, arguments))
            if shape != wanted:
                raise INPUTS_AGREE.broken(f"{operand.name} is {list(shape)}, not {list(wanted)}")
        return dims

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments, with defaults worked out and no axis negative."""
        call, kinds = self.call, self.operator.passed.items()
        for name, kind in () if self.operator.shapes else kinds:
            kind.check(call.arguments[name], call)
        return {name: kind.resolved(call.arguments[name], call) for name, kind in kinds}

    @cached_property
    def written(self) -> dict[str, Any]:
        """The arguments as the case spells them."""
        call, kinds = self.call, self.operator.passed.items()
        return {name: kind.passed(call.arguments[name], call) for name, kind in kinds}

    @property
    def constant(self) -> int | None:
        """Its bits."""
        name = self.operator.constant_name
        return int(self.arguments[name].view(self.dtype.bits)) if name else None

    @cached_property
    def infos(self) -> list[tuple[Operand, TensorInfo]]:
        """Every tensor in the order of `stored`, unchecked."""
        case, call = self.case, self.call
        pairs = [(operand, spec) for operand, spec in self.stored if operand is not RESULT]
        specs = [spec for operand, spec in self.stored if operand is RESULT]
        if self.results is not None:
            if len(specs) not in (0, 1, len(self.results)):
                raise OUTPUT_SHAPE.broken(f"{len(specs)} outputs for {len(self.results)} results")
            for spec, (shape, dtype) in zip(itertools.cycle(specs or [DERIVED]), self.results):
                shape = shape if spec.shape is None else spec.shape
                pairs.append((RESULT, replace(spec, shape=shape, dtype=dtype)))
        elif self.operator.shapes and not self.operator.returns_operand:
            shapes = case.output_shapes[len(self.operator.in_outputs) :]
            for spec, known in zip_longest(specs, shapes):
                spec = spec or DERIVED
                pairs.append((RESULT, replace(spec, shape=known or spec.shape or call.shape)))
        infos = []
        for at, (operand, spec) in enumerate(pairs):
            is_quantized = data_type(spec.dtype or case.dtype).is_quantized
            if at >= len(case.inputs) and is_quantized and not spec.quantization:
                spec = replace(spec, quantization=self.operator.lead_spec(case).quantization)
            infos.append((operand, operand.info(spec, call)))
        return infos

    def _require_types(self) -> None:
        firsts: dict[object, TensorInfo] = {}
        for operand, info in self.infos:
            if operand.dtypes and info.dtype not in operand.dtypes:
                rule = INDEX_TYPE if operand.ROLE is Role.INDEX else SAME_TYPE
                raise rule.broken(
                    f"{operand.name} is {info.dtype}, not {' or '.join(operand.dtypes)}"
                )
            if operand is not RESULT or self.results is None:
                require_same_type(first := firsts.setdefault(operand.dtypes, info), info)
                if "requantize" not in self.operator.whole.options:
                    require_same_quantization(first, info)
        if () in firsts and firsts[()].dtype != self.dtype:
            raise SAME_TYPE.broken(f"types {firsts[()].dtype} and {self.dtype} differ")

    @cached_property
    def _tensors(self) -> list[Placed]:
        operator, call, infos = self.operator, self.call, self.infos
        for operand, info in infos[: len(self.case.inputs)]:
            if operand.ROLE is Role.SOURCE:
                info.check()
        known = operator.result_shapes(self.case, call)
        if known is None or operator.dimensions:  # or else that has judged the shapes
            _ = self.dims
        results = iter(known or [shape for shape, _ in self.results or ()])
        for operand, info in infos:
            if operand.ROLE is not Role.SOURCE and (info.rank or info.strides or info.offset < 0):
                info.check()
            if operand.ROLE in (Role.OUTPUT, Role.IN_PLACE):
                require_no_overlap(info)
        self._require_types()
        tensors, seed = list[Placed](), self.case.seed
        reads = sum(operand.ROLE in (Role.SOURCE, Role.INDEX) for operand, _ in infos)
        for at, (operand, info) in enumerate(infos):
            box, given, values = operand.box(info, call), info.layout, None
            if isinstance(operand, Values):
                bounds = operand.bounds_for(self.dims)
                values, seed = operand.values(self.stored[at][1], seed, bounds), seed + 1
                if not self.has_bad_index:
                    operand.check(values, bounds)
            elif operand is RESULT:
                box = given = self._window(info, next(results))
            name = f"input {at}" if at < reads else f"output {at - reads}"
            if at >= reads and len(infos) == reads + 1:
                name = "output"
            if operator.dimensions and operand is not RESULT and not operand.IS_LIST:
                name = operand.name
            tensor = Placed(operand, name, box.shape, info, box, given, 0, values)
            if packed := self.domain.packed.get(operand.name):
                info = TensorInfo(
                    packed.stored_shape(box.shape), info.dtype, quantization=info.quantization
                )
                tensor = tensor._replace(
                    info=info, box=info.layout, given=info.layout, packed=packed
                )
            tensors.append(tensor)
        return tensors

    def _window(self, info: TensorInfo, result: Shape) -> Layout:
        start = self.operator.result_start(self.call)
        axes: Sequence[int] = range(len(result))
        if start is None:
            require_shape(info, result)
            return info.layout
        for name, kind in self.operator.arguments.items():
            axes = kind.window_axes(self.call.arguments[name], self.call) or axes
        if len(axes) < len(result) or info.rank != len(result):
            rooms = zip(result, (*info.shape, *result), strict=False)
            require_shape(info, [room if a in axes else n for a, (n, room) in enumerate(rooms)])
        return info.layout.window(*region_inside(start, result, info.shape))

    @cached_property
    def _allocated(self) -> tuple[list[Placed], list[Block]]:
        """Tensors with the same `buffer` share a block. Data goes on from one block to the next."""
        tensors, sharers = list(self._tensors), dict[object, list[int]]()
        numbers = itertools.chain((spec.buffer for _, spec in self.stored), itertools.repeat(None))
        for at, number in zip(range(len(tensors)), numbers, strict=False):
            sharers.setdefault(at if number is None else f"buffer {number}", []).append(at)
        blocks, skip = list[Block](), 0
        for places in sharers.values():
            members = [tensors[at] for at in places]
            size, data = max(member.info.allocation for member in members), None
            if len(members) > 1:
                _require_sharable(members, size)
            if any(member.role in (Role.SOURCE, Role.IN_PLACE) for member in members):
                data, skip = (
                    Data(members[0].dtype, self.case.data, self.case.seed, skip),
                    skip + size,
                )
            for at in places:
                tensors[at] = tensors[at]._replace(block=len(blocks))
            is_written = members[-1].role in (Role.OUTPUT, Role.IN_PLACE)
            first, image = members[0], None
            if first.packed and first.packed.image:
                image = Image(first.box.shape[0], first.box.shape[1], first.dtype)
            blocks.append(
                Block(first.name, first.dtype, size, data, is_written, first.operand.name, image)
            )
        return tensors, blocks

    @property
    def tensors(self) -> list[Placed]:
        return self._allocated[0]

    @property
    def blocks(self) -> list[Block]:
        return self._allocated[1]

    @cached_property
    def inputs(self) -> list[Placed]:
        return [tensor for tensor in self.tensors if tensor.role in (Role.SOURCE, Role.INDEX)]

    @property
    def outputs(self) -> list[Placed]:
        """The in-place operands, and then the results."""
        return self.tensors[len(self.inputs) :]

    @cached_property
    def read(self) -> list[Placed]:
        """The operands whose contents decide the result."""
        return [tensor for tensor in self.tensors if tensor.role is not Role.OUTPUT]

    @property
    def sources(self) -> list[Placed]:
        return [tensor for tensor in self.read if tensor.role is not Role.INDEX]

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self.blocks)

    @property
    def is_empty(self) -> bool:
        return not any(output.box.size for output in self.outputs)

    @cached_property
    def requantizes(self) -> bool:
        may = "requantize" in self.operator.whole.options
        return may and len({tensor.info.quantization for tensor in self.tensors}) > 1

    @property
    def named_extents(self) -> dict[str, int]:
        """The operator's dimensions, or else the first input's under the domain's names."""
        named = zip(self.domain.axis_names, self.call.shape, strict=False)
        return self.case.dimensions or dict(named)

    def for_target(self, variant: Mapping[str, Any]) -> SimpleNamespace:
        """The `case` argument of a target."""
        outputs = tuple(map(TensorView.of, self.outputs))
        return SimpleNamespace(
            op=self.case.op,
            dtype=self.dtype.value,
            inputs=tuple(map(TensorView.of, self.inputs)) or outputs,
            outputs=outputs,
            output=outputs[0],
            written=SimpleNamespace(**self.written),
            **{**_ALWAYS_THERE, **self.named_extents, **variant, **self.arguments},
        )


def _require_sharable(members: Sequence[Placed], size: int) -> None:
    if any(x.role is Role.INDEX or x.dtype != members[0].dtype or x.packed for x in members):
        raise OUTPUT_ALIASES.broken("only plain tensors of one type can share a buffer")
    never_read = as_strided(np.zeros(1, np.uint8), (size,), (1,))
    views = [member.info.footprint.view(never_read) for member in members]
    for at, member in enumerate(members):
        if member.role is not Role.SOURCE:
            require_apart(views[at], views[:at])
