"""A case is plain data: an operator's name, its operands and its arguments."""

from __future__ import annotations

import hashlib
import math
from functools import lru_cache
from typing import Any, Literal, Self, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace

from padcheck.reference.border import NO_BORDER, BorderLike
from padcheck.reference.dtypes import DataType, data_type
from padcheck.reference.layout import dense_strides
from padcheck.reference.tensor_info import TensorInfo

VERSION = 1
# A small tensor that is spread over more bytes than this is checked only near its elements.
FAR_BYTES = 1 << 28
Shape: TypeAlias = tuple[int, ...]
DataKind: TypeAlias = Literal["position", "special", "random", "scattered"]


class _Stored(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class QuantizationSpec(_Stored, frozen=True):
    scale: float
    zero_point: int = 0


class TensorSpec(_Stored, frozen=True):
    """One tensor of a case. Equal `buffer` numbers mean one allocation.

    Only indices, lengths and masks have `values`. A result whose shape only the model knows has no
    strides, but may have `gaps`, `column_major` and `backwards`, which give them for any shape.
    """

    shape: Shape | None = None
    element_strides: Shape | None = None
    element_offset: int | None = None
    quantization: QuantizationSpec | None = None
    dtype: str | None = None
    values: tuple[int, ...] | None = None
    buffer: int | None = None
    # The elements that are left free after each element, each row, each plane and so on.
    gaps: Shape = ()
    column_major: bool = False
    backwards: bool = False

    def _strides(self, shape: Shape) -> Shape | None:
        if not (self.gaps or self.column_major or self.backwards):
            return self.element_strides
        step, strides, way = 1, [], 1 if self.column_major else -1
        for extent, gap in zip(shape[::way], (*self.gaps, *[0] * len(shape)), strict=False):
            strides.append(-(step + gap) if self.backwards else step + gap)
            step = (step + gap) * (extent or 1)
        return tuple(strides[::way])

    def info(self, dtype: str, halo: BorderLike = NO_BORDER) -> TensorInfo:
        given = self.quantization
        return TensorInfo(
            self.shape or (),
            data_type(self.dtype or dtype),
            strides=self._strides(self.shape or ()),
            offset=self.element_offset,
            quantization=(given.scale, given.zero_point) if given else None,
            halo=halo,
        )

    def canonical(self, allocated: Shape) -> TensorSpec:
        """Without what the defaults say anyway. `allocated` is the shape with any halo."""
        strides, offset, quantization = self.element_strides, self.element_offset, self.quantization
        if strides is None and offset is None and quantization is None:
            return self
        if strides == dense_strides(allocated):
            strides = None
        backwards = zip(strides or (), allocated, strict=False)
        least = sum(-s * (n - 1) for s, n in backwards if s < 0)
        if offset == (least if all(allocated) else 0):
            offset = None
        if quantization:
            quantization = QuantizationSpec(_float32(quantization.scale), quantization.zero_point)
        return replace(
            self, element_strides=strides, element_offset=offset, quantization=quantization
        )


DERIVED = TensorSpec()


@lru_cache(maxsize=1024)
def _float32(scale: float) -> float:
    """The shortest decimal of the nearest float32. One past float32 stays, to be refused."""
    with np.errstate(over="ignore"):
        short = float(str(np.float32(scale)))
    return short if math.isfinite(short) else scale


def with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis:][1:])


def scaled_down(shape: Shape, factor: int) -> Shape:
    """The shape with about a `factor`th of the elements, taken from the longest axis."""
    return with_extent(shape, shape.index(max(shape)), -(-max(shape) // max(factor, 1)))


class Case(msgspec.Struct, frozen=True, kw_only=True):
    """One call of an operator, as a case file has it.

    `arguments` are as written. No `outputs` means dense ones of the shapes that result.

    `output_shapes` is not stored: making a case canonical works it out.
    """

    op: str
    dtype: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...] = ()
    arguments: dict[str, Any] = {}
    dimensions: dict[str, int] = {}
    # The target's settings. The case runs with every value of one that is left out.
    variant: dict[str, Any] = {}
    name: str = ""
    data: DataKind = "position"
    seed: int = 0
    after: tuple[Case, ...] = ()
    expect: Literal["pass", "reject"] = "pass"
    rule: str | None = None
    output_shapes: tuple[Shape, ...] = ()

    @property
    def type(self) -> DataType:
        return data_type(self.dtype)

    @property
    def shapes(self) -> list[Shape]:
        return [spec.shape or () for spec in self.inputs]

    @property
    def elements(self) -> int:
        """How many elements the inputs and the outputs have together; none if it is refused."""
        if self.expect == "reject":
            return 0
        return sum(map(math.prod, [*self.shapes, *self.output_shapes]))

    @property
    def span(self) -> int:
        """Roughly how many elements there are to fill and compare, the gaps of a view included."""
        shapes = *self.shapes, *self.output_shapes
        spans = (
            (spec.element_offset or 0)
            + sum(abs(s) * n for s, n in zip(spec.element_strides or (), shape, strict=False))
            for spec, shape in zip((*self.inputs, *self.outputs), shapes, strict=False)
        )
        return 0 if self.expect == "reject" else max(self.elements, *spans)

    @property
    def id(self) -> str:
        """A hash of the canonical form without names. Stored files depend on the keys' order."""
        return hashlib.blake2b(msgspec.json.encode(self._keys(False)), digest_size=8).hexdigest()

    def changed(self, **keys: Any) -> Self:
        return replace(self, **keys)

    def on_other_data(self, is_near_enough: bool = False) -> Self:
        """The same call. With `is_near_enough`, for a target that may be some ulps off."""
        if self.data in ("random", "scattered"):  # which are the same for bytes
            return replace(self, data="position")
        return replace(self, data="scattered" if is_near_enough else "random")

    def with_arguments(self, **arguments: Any) -> Self:
        return replace(self, arguments=self.arguments | arguments)

    def _keys(self, named: bool) -> dict[str, Any]:
        keys: dict[str, Any] = {"op": self.op}
        if named and self.name:
            keys["name"] = self.name
        keys["dtype"] = self.dtype
        if self.dimensions:
            keys["dimensions"] = self.dimensions
        keys["inputs"] = self.inputs
        if len(self.outputs) == 1:
            keys["output"] = self.outputs[0]
        elif self.outputs:
            keys["outputs"] = self.outputs
        if self.data != "position":
            keys["data"] = self.data
        if self.seed:
            keys["seed"] = self.seed
        if self.after:
            keys["after"] = [case._keys(named) for case in self.after]
        if self.expect != "pass":
            keys["expect"] = self.expect
        if self.rule:
            keys["rule"] = self.rule
        if self.variant:
            keys["variant"] = self.variant
        return keys | self.arguments

    def to_raw(self) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(self.to_json()))

    def to_json(self) -> dict[str, Any]:
        """The case as it stands in a case file."""
        keys: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self._keys(True)))
        rare: dict[str, Any] = {
            key: keys.pop(key) for key in ("data", "seed", "after") if key in keys
        }
        return {"version": VERSION, **keys, **rare}
