"""An operator is a numpy function and the kinds of its arguments."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from padcheck.reference.dtypes import Array, DataType, Quantization, as_quantization
from padcheck.reference.rules import InvalidArgument
from padcheck.reference.tensor_info import MAX_RANK
from padcheck.reference.validity.output import (
    OUTPUT_SHAPE,
    SAME_QUANTIZATION,
    require_no_overlap,
    require_same_type,
)
from padcheck.validation.case.case import DERIVED, Case, Shape, TensorSpec
from padcheck.validation.case.domain import Domain
from padcheck.validation.ops.arguments.argument import Argument, Call
from padcheck.validation.ops.arguments.constant import Constant
from padcheck.validation.ops.arguments.numbers import Choice
from padcheck.validation.ops.blocks import allocated
from padcheck.validation.ops.form import Form
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase, Role
from padcheck.validation.ops.sampler import Sampler, Sweep


class Read(NamedTuple):
    """Output elements, all or those `where` is true, come from these positions in an operand."""

    operand: int
    positions: Sequence[Array]
    where: Array | None = None


# From indices into the box of one output, which broadcast together, to where those elements come
# from. Any that are left are the constant.
Formula: TypeAlias = Callable[[ResolvedCase, int, Sequence[Array]], Iterable[Read]]


@dataclass(frozen=True, eq=False)
class Operator:
    """`function` gives an array or a list of them. `shapes` takes the shapes of what the function
    takes and the arguments as written; it gives the results' shapes or raises InvalidArgument.

    The rest is optional. `fit` changes a drawn shape to one that the drawn arguments allow, and
    `formula` lets tensors be checked that are too large to run the function on. `typical` turns
    a common tensor into one of this operator's common calls.
    """

    name: str
    function: Callable[..., Any]
    shapes: Callable[..., Sequence[Shape]]
    arguments: Mapping[str, Argument] = dataclasses.field(default_factory=dict)
    ranks: tuple[int, ...] = tuple(range(1, MAX_RANK + 1))
    form: Form = dataclasses.field(default_factory=Form)
    fit: Callable[[Call], Shape] | None = None
    formula: Formula | None = None
    sweeps: tuple[Sweep, ...] = ()
    typical: Callable[[Sampler, PartialCase], PartialCase] | None = None
    gives_list: bool = False
    # The size of the quick plan for a user's target, and for padcheck's own kernels, which
    # most operators share.
    quick_cases: int = 5000
    own_cases: int = 600

    def __post_init__(self) -> None:
        named = {name: kind.changed(name=name) for name, kind in self.arguments.items()}
        vars(self)["arguments"] = named

    @cached_property
    def whole(self) -> Domain:
        choices = {n: kind.values for n, kind in self.arguments.items() if isinstance(kind, Choice)}
        options = [option for kind in self.arguments.values() for option in kind.OPTIONS]
        every = ("empty", *options, *self.form.OPTIONS)
        return Domain(self.name, tuple(DataType), self.ranks, choices, True, every)

    @cached_property
    def constant_name(self) -> str | None:
        return next((n for n, kind in self.arguments.items() if isinstance(kind, Constant)), None)

    @cached_property
    def _for_function(self) -> dict[str, Argument]:
        return {name: kind for name, kind in self.arguments.items() if not kind.IS_PLACEMENT}

    def mode_of(self, case: Case) -> str:
        """What a report counts the case under."""
        values = (case.arguments.get(n, self.arguments[n].default) for n in self.whole.choices)
        return " ".join(map(str, values))

    def call(self, case: Case) -> Call:
        first = case.inputs[0] if case.inputs else DERIVED
        written = {n: case.arguments.get(n, kind.default) for n, kind in self.arguments.items()}
        quantization: Quantization | None = None
        if first.quantization and self.constant_name:
            quantization = as_quantization(
                (first.quantization.scale, first.quantization.zero_point)
            )
        return Call(case.type, first.shape or (), written, quantization)

    def result_shapes(self, case: Case, call: Call) -> Sequence[Shape]:
        self.form.require_count(case)
        written = {n: call.arguments[n] for n in self._for_function if n != self.constant_name}
        results = self.shapes(self.form.taken_shapes(case, call), **written)
        if case.outputs and len(case.outputs) != len(results):
            raise OUTPUT_SHAPE.broken(f"{len(case.outputs)} outputs for {len(results)} results")
        return results

    def canonical(self, case: Case, results: Sequence[Shape] | None = None) -> Case:
        """The one spelling that all cases of the same meaning share. The case may be invalid."""
        call, arguments = self.call(case), {}
        for name, kind in self.arguments.items():
            value = kind.canonical(call.arguments[name], call)
            # Stored ids tell a default that is written as a word from one that is left out.
            if value != kind.default or (isinstance(value, str) and name in case.arguments):
                arguments[name] = value
        case = case.changed(arguments=arguments)
        call = self.call(case)
        inputs = tuple(x.canonical(self.form.input_frame(x.shape or (), call)) for x in case.inputs)
        try:
            results = self.result_shapes(case, call) if results is None else results
        except InvalidArgument:
            return case.changed(inputs=inputs, output_shapes=())
        frames = [self.form.output_frame(result, call) for result in results]
        specs = case.outputs or [DERIVED] * len(frames)
        shapes = [f if x.shape is None else x.shape for x, f in zip(specs, frames, strict=True)]
        outputs = tuple(map(partial(_canonical_output, inputs[0]), specs, shapes, frames))
        is_derived = all(output == DERIVED for output in outputs)
        return case.changed(
            inputs=inputs, outputs=() if is_derived else outputs, output_shapes=tuple(shapes)
        )

    def resolve(self, case: Case) -> ResolvedCase:
        """For a canonical case. Raises InvalidArgument if it breaks a rule."""
        self.form.require_count(case)
        call = self.call(case)
        input_infos, output_infos = self.form.infos(case, call)
        for info in input_infos[: self.form.sources]:
            info.check()
        results = self.result_shapes(case, call)
        for info in output_infos:
            info.check()
            require_no_overlap(info)
        inputs = self.form.inputs(case, call, input_infos)
        outputs = [
            self.form.output(*pair, call) for pair in zip(output_infos, results, strict=True)
        ]
        moved = [operand.info for operand in (*inputs, *outputs) if operand.role is not Role.INDEX]
        for info in moved:
            require_same_type(moved[0], info)
            if info.quantization != moved[0].quantization and "requantize" not in self.form.OPTIONS:
                raise SAME_QUANTIZATION.broken(f"{moved[0].quantization} and {info.quantization}")
        call = call._replace(dtype=moved[0].dtype)
        kinds = self._for_function.items()
        meant = {name: kind.resolved(call.arguments[name], call) for name, kind in kinds}
        written = {name: kind.passed(call.arguments[name], call) for name, kind in kinds}
        name = self.constant_name
        constant = int(meant[name].view(call.dtype.bits)) if name else None
        inputs, outputs, blocks = allocated(case, inputs, outputs)
        move = partial(self._move, meant)
        return ResolvedCase(case, call, inputs, outputs, blocks, meant, written, constant, move)

    def _move(
        self, arguments: Mapping[str, Any], arrays: Sequence[Array], constant: Any
    ) -> Sequence[Array]:
        if self.constant_name:
            arguments = {**arguments, self.constant_name: constant}
        results = self.form.apply(self.function, arrays, arguments)
        return results if isinstance(results, list) else [results]

    def mistakes(self, case: Case) -> Iterator[tuple[str, Case]]:
        """Other cases, on the same inputs, whose result a faulty kernel might give."""
        call = self.call(case)
        for name, kind in self.arguments.items():
            for text, value in kind.mistakes(call.arguments[name], call):
                yield text, self.canonical(case.with_arguments(**{name: value}))

    def zone(self, call: Call, index: Sequence[int]) -> str:
        zones = (kind.zone(call.arguments[n], call, index) for n, kind in self.arguments.items())
        return next(filter(None, zones), "")


def _canonical_output(
    first: TensorSpec, spec: TensorSpec, shape: Shape, frame: Shape
) -> TensorSpec:
    spec = spec.canonical(shape)
    return replace(
        spec,
        shape=None if shape == frame else shape,
        quantization=None if spec.quantization == first.quantization else spec.quantization,
    )
