"""An operator's form: which operands it has, and how they are drawn and handed to its function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from msgspec.structs import replace

from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity.output import INPUT_COUNT, require_shape
from padcheck.validation.case.case import Case, Shape, TensorSpec, with_extent
from padcheck.validation.case.features import Measures
from padcheck.validation.ops.arguments.argument import Call
from padcheck.validation.ops.partial_case import DENSE, PartialCase
from padcheck.validation.ops.resolved import Operand, ResolvedCase, Role
from padcheck.validation.ops.sampler import Sampler


def for_each_operand(sampler: Sampler, fixed: PartialCase, count: int) -> list[PartialCase]:
    """A fast path may test the layout of one operand, and take it for that of the others."""
    if count == 1 or not fixed.is_regular or sampler.one_in(2):
        return [fixed] * count
    dense = fixed._replace(layouts=DENSE, offsets=None)
    odd_one = sampler.pick((0, count - 1))
    return [fixed if at == odd_one else dense for at in range(count)]


@dataclass(frozen=True)
class Form:
    """The plainest form: one source, and outputs that are exactly the results."""

    # The opt-ins of a domain that this form looks at.
    OPTIONS: ClassVar[tuple[str, ...]] = ()

    # How many inputs a case has; None for any number from 1.
    count: int | None = 1

    @property
    def sources(self) -> int | None:
        """How many of the inputs, from the first, are sources. They have the same axes."""
        return self.count

    def require_count(self, case: Case) -> None:
        if len(case.inputs) != (self.count or len(case.inputs) or 1):
            wanted = self.count or "1 or more"
            raise INPUT_COUNT.broken(f"{case.op} takes {wanted} inputs, not {len(case.inputs)}")

    # From a case to its operands

    def taken_shapes(self, case: Case, call: Call) -> list[Shape]:
        """The shapes of what the function takes."""
        return case.shapes

    def input_frame(self, shape: Shape, call: Call) -> Shape:
        """The shape that an input's strides and offset place."""
        return shape

    def output_frame(self, result: Shape, call: Call) -> Shape:
        """The shape of an output for which the case gives none."""
        return result

    def infos(self, case: Case, call: Call) -> tuple[list[TensorInfo], list[TensorInfo]]:
        """The inputs and the outputs, unchecked."""
        first = case.inputs[0].quantization
        specs = case.outputs or [TensorSpec()] * len(case.output_shapes)
        shapes = case.output_shapes or [spec.shape or call.shape for spec in specs]
        outputs = [
            replace(spec, shape=shape, quantization=spec.quantization or first).info(case.dtype)
            for spec, shape in zip(specs, shapes, strict=True)
        ]
        return [spec.info(case.dtype) for spec in case.inputs], outputs

    def inputs(self, case: Case, call: Call, infos: Sequence[TensorInfo]) -> list[Operand]:
        return [Operand.whole(Role.SOURCE, info) for info in infos]

    def output(self, info: TensorInfo, result: Shape, call: Call) -> Operand:
        require_shape(info, result)
        return Operand.whole(Role.OUTPUT, info)

    def apply(
        self, function: Callable[..., Any], arrays: Sequence[Array], arguments: Mapping[str, Any]
    ) -> Any:
        return function(*arrays, **arguments)

    def keywords(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Of all of a case's arguments, those that padcheck's own function takes."""
        return arguments

    def needs(self, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> set[str]:
        """Which of OPTIONS a target must have declared to be given these operands."""
        return set()

    def measures(self, resolved: ResolvedCase) -> Measures:
        return {}

    # Making and shrinking cases

    def partial_case(self, resolved: ResolvedCase) -> PartialCase:
        """What makes `draw` give operands of these shapes again."""
        return PartialCase(shape=resolved.call.shape)

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call, case: Case) -> Case:
        """`case` with its inputs, and anything else that the results' shapes depend on."""
        quantization = sampler.quantization(call.dtype)
        source = sampler.tensor(call.shape, call.dtype, fixed, quantization=quantization)
        return case.changed(inputs=(source,))

    def draw_outputs(
        self, sampler: Sampler, fixed: PartialCase, call: Call, case: Case, results: Sequence[Shape]
    ) -> Case:
        pairs = zip(results, for_each_operand(sampler, fixed, len(results)), strict=True)
        outputs = [sampler.tensor(shape, call.dtype, each, is_output=True) for shape, each in pairs]
        if fixed.same_layout and case.shapes == [outputs[0].shape]:
            source = replace(outputs[0], quantization=case.inputs[0].quantization)
            case = case.changed(inputs=(source,))
        return case.changed(outputs=tuple(outputs))

    def broken(self, case: Case, call: Call) -> Iterator[tuple[str, Case]]:
        """This valid case with operands that break a rule, each with that rule's name."""
        yield "input_count", case.changed(inputs=case.inputs * 2 if self.count else ())
        first, *others = case.output_shapes
        wider = TensorSpec(with_extent(first, -1, first[-1] + 1))
        yield "output_shape", case.changed(outputs=(wider, *[TensorSpec()] * len(others)))

    def repaired(self, case: Case, call: Call) -> Case:
        """After the shrinker has changed a shape: the case with what depends on it changed too."""
        return case
