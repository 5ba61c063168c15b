"""A case: one call of one operator, as it is stored. Each operator subclasses it."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace

from padcheck.reference.border import NO_BORDER, BorderLike
from padcheck.reference.constants import constant_bits
from padcheck.reference.dtypes import Array, DataType, data_type
from padcheck.reference.layout import dense_strides
from padcheck.reference.rules import InvalidArgument
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.output import INPUT_COUNT
from padcheck.validation.cases.spelling import Constant, constant_value, spelled

if TYPE_CHECKING:
    from padcheck.device.base import Operator
    from padcheck.device.window import Window
    from padcheck.reference.rules import Status
    from padcheck.validation.cases.problem import Problem
    from padcheck.validation.generation.sampler import Hints, Sampler, Sweep

VERSION = 1
Shape: TypeAlias = tuple[int, ...]
# Gives the bits of an input at these indices on each axis; an index of -1 gives the constant.
Reader: TypeAlias = Callable[[int, Sequence["range | Array"]], Array]


class Stored(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class QuantizationSpec(Stored, frozen=True):
    scale: float
    zero_point: int = 0


class TensorSpec(Stored, frozen=True):
    shape: Shape | None = None
    element_strides: Shape | None = None
    element_offset: int | None = None
    quantization: QuantizationSpec | None = None
    dtype: str | None = None  # only to provoke a refusal

    def info(self, dtype: str, halo: BorderLike = NO_BORDER) -> TensorInfo:
        given = self.quantization
        pair = (given.scale, given.zero_point) if given else None
        return TensorInfo(
            self.shape or (),
            data_type(self.dtype or dtype),
            strides=self.element_strides,
            offset=self.element_offset,
            quantization=pair,
            halo=halo,
        )

    def canonical(self, allocated: Shape) -> TensorSpec:
        """Without what the defaults say anyway. `allocated` is the shape with any halo."""
        strides, offset, quantization = self.element_strides, self.element_offset, self.quantization
        if strides == dense_strides(allocated):
            strides = None
        backwards = zip(strides or (), allocated, strict=False)
        least = sum(-s * (n - 1) for s, n in backwards if s < 0)
        if offset == (least if all(allocated) else 0):
            offset = None
        if quantization:
            quantization = QuantizationSpec(_float32(quantization.scale), quantization.zero_point)
        return TensorSpec(self.shape, strides, offset, quantization, self.dtype)


@lru_cache(maxsize=1024)
def _float32(scale: float) -> float:
    """The shortest decimal of the nearest float32. One past float32 stays, to be refused."""
    with np.errstate(over="ignore"):
        short = float(str(np.float32(scale)))
    return short if math.isfinite(short) else scale


@lru_cache(maxsize=4096)
def _respelled(constant: Constant, dtype: DataType, text: str) -> Constant:
    """`text` keeps 0.0 and -0.0 apart in the cache."""
    try:
        return spelled(constant_bits(constant_value(constant, dtype), dtype), dtype)
    except InvalidArgument:
        return constant


_DERIVED = TensorSpec()


class Case(Stored, frozen=True, kw_only=True, tag_field="op"):
    """The keys that every operator has, and what an operator must say about its cases."""

    MODES: ClassVar[tuple[str, ...]] = ()
    LEAST_RANK: ClassVar[int] = 1
    # The opt-ins of a target's domain, beyond `strided` and `empty`, that mean something here.
    OPTIONS: ClassVar[tuple[str, ...]] = ()
    # Keys with one entry for each axis, and keys that name an axis; the shrinker drops axes.
    PER_AXIS: ClassVar[tuple[str, ...]] = ()
    AXIS_KEYS: ClassVar[tuple[str, ...]] = ()
    IN_PLACE: ClassVar[bool] = False
    # This operator's share of the quick plan.
    QUICK_CASES: ClassVar[int] = 3100

    name: str = ""
    dtype: str
    inputs: tuple[TensorSpec, ...]
    output: TensorSpec = _DERIVED
    data: Literal["position", "special", "random"] = "position"
    seed: int = 0
    after: tuple[Any, ...] = ()
    expect: Literal["pass", "reject"] = "pass"
    rule: str | None = None

    # What the case means.

    def output_shape(self) -> Shape:
        """The output's shape where the case gives none. The case may be invalid."""
        return self.shapes[0] if self.inputs else ()

    def problem(self) -> Problem:
        """The case with everything worked out. Raises InvalidArgument if it breaks a rule."""
        raise NotImplementedError

    def expected(self, problem: Problem, arrays: Sequence[Array]) -> Array:
        """The golden result for the problem's region."""
        raise NotImplementedError

    @property
    def has_tolerance(self) -> bool:
        """Whether somebody else's target may give one of the `alternatives`."""
        return False

    def alternatives(self, problem: Problem, arrays: Sequence[Array]) -> list[Array]:
        """Results whose elements are each as good as the expected ones."""
        return []

    def expected_in(self, problem: Problem, window: Window, read: Reader) -> Array:
        """The bits of one window of the region, for tensors too large to hold. Optional."""
        raise NotImplementedError

    def validate(self, infos: Sequence[TensorInfo]) -> Status:
        """What padcheck's own operator says of the case."""
        raise NotImplementedError

    def configured(self, infos: Sequence[TensorInfo], context: Any) -> Operator:
        raise NotImplementedError

    def function(self, problem: Problem, xs: Sequence[Any], out: Any) -> Callable[[], Any]:
        """The call of padcheck's own function on these arrays; by default, of its operator."""
        return partial(self.configured(problem.infos, None).run_op, [*xs, out])

    def options_needed(self) -> set[str]:
        """Which of OPTIONS a target must have declared to be given this case."""
        return set()

    # How its failures are explained.

    def zone(self, index: Sequence[int]) -> str:
        """Where an element of the region lies, in the operator's own terms."""
        return ""

    def mistakes(self) -> Iterator[tuple[str, Case]]:
        """Other cases, on the same tensors, whose result a faulty kernel might give."""
        mode = getattr(self, "mode", None)
        for other in self.MODES:
            if other != mode:
                yield f"the output is what mode {other!r} gives", self.changed(mode=other)

    # How cases are made.

    @classmethod
    def draw(cls, sampler: Sampler, hints: Hints) -> Self:
        """A valid case inside the sampler's domain that follows the hints as far as it can."""
        raise NotImplementedError

    @classmethod
    def sweeps(cls) -> Sequence[Sweep]:
        """Sweeps of this operator's own arguments; generation/sweeps.py has the common ones."""
        return ()

    def broken(self) -> Iterator[tuple[str, Case]]:
        """This valid case changed to break each of the operator's own rules, by rule name."""
        return iter(())

    @classmethod
    def huge(cls, sampler: Sampler, shape: Shape) -> Hints | None:
        """Hints for a case of this very large shape, if `expected_in` is implemented."""
        return None

    # The same for every operator.

    @property
    def op(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def mode_name(self) -> str:
        return str(getattr(self, "mode", ""))

    @property
    def type(self) -> DataType:
        return data_type(self.dtype)

    @property
    def shapes(self) -> list[Shape]:
        return [spec.shape or () for spec in self.inputs]

    @property
    def elements(self) -> int:
        """How many elements the inputs and the output have together; none if it is refused."""
        if self.expect == "reject":
            return 0
        return sum(map(math.prod, [*self.shapes, self.output.shape or self.output_shape()]))

    @property
    def id(self) -> str:
        """A hash of the canonical form without names."""
        return hashlib.blake2b(msgspec.json.encode(self._nameless()), digest_size=8).hexdigest()

    def _nameless(self) -> Case:
        if not self.name and not self.after:
            return self
        return replace(self, name="", after=tuple(case._nameless() for case in self.after))

    def changed(self, **keys: Any) -> Self:
        return replace(self, **keys)

    def infos(self) -> list[TensorInfo]:
        """The sources, then the output."""
        first = self.inputs[0].quantization if self.inputs else None
        shape = self.output_shape() if self.output.shape is None else self.output.shape
        output = replace(self.output, shape=shape, quantization=self.output.quantization or first)
        return [spec.info(self.dtype) for spec in (*self.inputs, output)]

    def one_source(self, infos: Sequence[TensorInfo]) -> tuple[TensorInfo, TensorInfo]:
        if len(self.inputs) != 1:
            raise INPUT_COUNT.broken(f"{self.op} takes one input, not {len(self.inputs)}")
        return infos[0], infos[-1]

    def constant_argument(self) -> Any:
        return constant_value(getattr(self, "constant", None), self.type)

    def canonical(self) -> Self:
        """The one spelling that all cases of the same meaning share."""
        inputs = tuple(spec.canonical(self._allocated(spec.shape or ())) for spec in self.inputs)
        keys: dict[str, Any] = {"inputs": inputs, "output": _DERIVED}
        if self.output != _DERIVED:
            derived = self.output_shape()
            output = self.output.canonical(self.output.shape or derived)
            if output.shape == derived:
                output = replace(output, shape=None)
            if inputs and output.quantization == inputs[0].quantization:
                output = replace(output, quantization=None)
            keys["output"] = _DERIVED if output == _DERIVED else output
        if (constant := getattr(self, "constant", None)) is not None:
            keys["constant"] = _respelled(constant, self.type, repr(constant))
        return replace(self, **keys)

    def _allocated(self, shape: Shape) -> Shape:
        return shape

    def to_raw(self) -> msgspec.Raw:
        return msgspec.Raw(msgspec.json.encode(self.to_json()))

    def to_json(self) -> dict[str, Any]:
        """The case as it stands in a case file."""
        keys: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        rare: dict[str, Any] = {
            key: keys.pop(key) for key in ("data", "seed", "after") if key in keys
        }
        return {"version": VERSION, **keys, **rare}
