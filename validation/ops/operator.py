"""An operator: a numpy model, its operands and the kinds of its arguments.

A case stores its tensors by position. Its `inputs` are the operands that are only read, and its
`outputs` those that are changed in place and then the results. An operator that reads nothing else
has its in-place operands under `inputs`.
"""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias, TypedDict, Unpack

from msgspec.structs import replace

from padcheck.reference.dtypes import Array, DataType, Quantization, as_quantization
from padcheck.reference.rules import InvalidArgument
from padcheck.reference.tensor_info import MAX_RANK
from padcheck.reference.validity.output import INPUT_COUNT, OUTPUT_SHAPE
from padcheck.validation.case.case import DERIVED, Case, Shape, TensorSpec
from padcheck.validation.case.domain import Domain
from padcheck.validation.case.errors import BadInput
from padcheck.validation.ops.arguments.argument import Argument, Call, Missing
from padcheck.validation.ops.arguments.axes import Axis
from padcheck.validation.ops.arguments.constant import Constant
from padcheck.validation.ops.arguments.numbers import Choice, Integer
from padcheck.validation.ops.operands.operand import RESULT, In, Operand, Role
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.patterns import Dims, names_in
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler, Sweep

# What a case file or a target's `case` has besides, so that no argument can be called so.
RESERVED = {*Case.__struct_fields__, "version", "output", "written"} - {"dimensions", "variant"}


# The attributes of a target's `case` that no dimension or variant can be named for.
TAKEN = {"op", "dtype", "inputs", "outputs", "output", "written"}


class Read(NamedTuple):
    """Output elements, all or those `where` is true, come from these positions in an operand."""

    operand: int
    positions: Sequence[Array]
    where: Array | None = None


# From indices into the box of one output, which broadcast together, to where those elements come
# from. Any that are left are the constant.
Formula: TypeAlias = Callable[[ResolvedCase, int, Sequence[Array]], Iterable[Read]]


class Options(TypedDict, total=False):
    """The optional parts of an operator. See the fields of the same names."""

    ranks: tuple[int, ...]
    dims: Mapping[str, Sequence[int]]
    arrays: str
    returns: tuple[DataType, ...]
    shapes: Callable[..., Sequence[Shape]]
    returns_operand: bool
    gives_list: bool
    formula: Formula
    fit: Callable[[Call], Shape]
    draw_dims: Callable[[Sampler, PartialCase, Call], Dims]
    sweeps: tuple[Sweep, ...]
    typical: Callable[[Sampler, PartialCase], PartialCase]
    invalid: Callable[[ResolvedCase], Iterable[tuple[str, Case]]]
    quick_cases: int


@dataclass(frozen=True, eq=False)
class Operator:
    """All that padcheck knows of one operator. Calling it calls the model."""

    name: str
    # Only workers have a user's model.
    model: Callable[..., Any] | None
    operands: tuple[Operand, ...]
    arguments: Mapping[str, Argument]
    # Of the first operand with data, and the types that the model takes for it.
    ranks: tuple[int, ...] = tuple(range(1, MAX_RANK + 1))
    dtypes: tuple[DataType, ...] = tuple(DataType)
    dims: Mapping[str, Sequence[int]] = dataclasses.field(default_factory=dict)
    # The library of the model's arrays, and the float types that it converts to.
    arrays: str = "numpy"
    returns: tuple[DataType, ...] = ()
    # From the operands' shapes and the arguments as written to the results' shapes. It raises
    # InvalidArgument for a call that is not valid. Without it, only running the model tells.
    shapes: Callable[..., Sequence[Shape]] | None = None
    # The model returns the new contents of its in-place operand.
    returns_operand: bool = False
    # It returns a list, even of one result.
    gives_list: bool = False
    # For an operator that only moves elements. It serves tensors that are too large for the model.
    formula: Formula | None = None
    # These guide the drawing: a shape that the drawn arguments allow; some of the dimensions;
    # sweeps of its own; and one of its common calls, from a common tensor.
    fit: Callable[[Call], Shape] | None = None
    draw_dims: Callable[[Sampler, PartialCase, Call], Dims] | None = None
    sweeps: tuple[Sweep, ...] = ()
    typical: Callable[[Sampler, PartialCase], PartialCase] | None = None
    # From a valid case to cases that each break one rule, with that rule's name.
    invalid: Callable[[ResolvedCase], Iterable[tuple[str, Case]]] | None = None
    quick_cases: int = 5000

    def __call__(self, *arrays: Any, **arguments: Any) -> Any:
        assert self.model
        return self.model(*arrays, **arguments)

    @cached_property
    def whole(self) -> Domain:
        choices = {n: kind.values for n, kind in self.arguments.items() if isinstance(kind, Choice)}
        options = [option for kind in self.arguments.values() for option in kind.OPTIONS]
        options += [x for each in self.operands for x in each.options if x != "checks_indices"]
        every = ("empty", *dict.fromkeys(options))
        return Domain(self.name, self.dtypes, self.ranks, choices, True, every, dims={**self.dims})

    @cached_property
    def lead(self) -> Operand:
        """The operand whose shape the arguments speak of: the first with data."""
        return next((x for x in self.operands if x.ROLE is not Role.INDEX), self.operands[0])

    @cached_property
    def dimensions(self) -> tuple[str, ...]:
        """Those that cases hold. An operator that splits its shapes at any axis names none."""
        names = [name for operand in self.operands for name in operand.pattern.names]
        names = [name for name in dict.fromkeys([*names, *self.dims]) if name not in self.arguments]
        return () if len(self.lead.pattern.groups) > 1 else tuple(names)

    @cached_property
    def constant_name(self) -> str | None:
        return next((n for n, kind in self.arguments.items() if isinstance(kind, Constant)), None)

    @cached_property
    def passed(self) -> dict[str, Argument]:
        """The arguments that the model and targets get."""
        return {name: kind for name, kind in self.arguments.items() if not kind.IS_PLACEMENT}

    @cached_property
    def in_inputs(self) -> tuple[Operand, ...]:
        return tuple(x for x in self.operands if x.ROLE is not Role.IN_PLACE) or self.operands

    @cached_property
    def in_outputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand not in self.in_inputs)

    @cached_property
    def takes_list(self) -> bool:
        return any(operand.IS_LIST for operand in self.operands)

    def stored(self, case: Case) -> list[tuple[Operand, TensorSpec]]:
        """Each tensor of the case, with its operand. An in-place one may leave out its shape."""
        more = len(case.inputs) - len(self.in_inputs)
        if more < 0 or (more and not self.takes_list):
            wanted = f"{len(self.in_inputs)}{' or more' * self.takes_list}"
            raise INPUT_COUNT.broken(f"{self.name} takes {wanted} inputs, not {len(case.inputs)}")
        operands = [x for x in self.in_inputs for _ in range(1 + more * x.IS_LIST)]
        pairs = list(zip(operands, case.inputs, strict=True))
        for operand, spec in zip_longest(self.in_outputs, case.outputs, fillvalue=None):
            spec = spec or DERIVED
            if operand and spec.shape is None:
                spec = replace(spec, shape=case.inputs[0].shape)
            pairs.append((operand or RESULT, spec))
        return pairs

    def storing(self, case: Case, specs: Sequence[TensorSpec]) -> Case:
        """The case with these tensors, in the order of `stored`."""
        count = len(case.inputs)
        return case.changed(inputs=tuple(specs[:count]), outputs=tuple(specs[count:]))

    def lead_spec(self, case: Case) -> TensorSpec:
        if self.lead is self.in_inputs[0]:
            return case.inputs[0] if case.inputs else DERIVED
        return next(spec for operand, spec in self.stored(case) if operand is self.lead)

    def mode_of(self, case: Case) -> str:
        """What a report counts the case under."""
        values = (case.arguments.get(n, self.arguments[n].default) for n in self.whole.choices)
        return " ".join(map(str, values))

    def call(self, case: Case) -> Call:
        lead = self.lead_spec(case)
        written = {n: case.arguments.get(n, kind.default) for n, kind in self.arguments.items()}
        quantization: Quantization | None = None
        if lead.quantization and self.constant_name:
            quantization = as_quantization((lead.quantization.scale, lead.quantization.zero_point))
        return Call(case.type, lead.shape or (), written, quantization)

    def result_shapes(self, case: Case, call: Call) -> Sequence[Shape] | None:
        """None if only the model can tell."""
        stored = self.stored(case)
        if self.shapes is None:
            return None
        shapes = [x.taken(spec.shape or (), call) for x, spec in stored if x is not RESULT]
        written = {name: call.arguments[name] for name in self.passed if name != self.constant_name}
        results = self.shapes(shapes, **written)[self.returns_operand :]
        if case.outputs and len(case.outputs) != len(self.in_outputs) + len(results):
            raise OUTPUT_SHAPE.broken(f"{len(case.outputs)} outputs for {len(results)} results")
        return results

    def result_start(self, call: Call) -> Shape | None:
        """Where the result begins in its output, if that may be larger."""
        starts = (kind.start(call.arguments[name], call) for name, kind in self.arguments.items())
        return next((start for start in starts if start is not None), None)

    def output_shape(self, result: Shape, call: Call) -> Shape:
        """The shape of an output for which the case gives none."""
        start = self.result_start(call)
        if start is None or len(start) != len(result):
            return result
        return tuple(max(first, 0) + extent for first, extent in zip(start, result, strict=True))

    def canonical(self, case: Case) -> Case:
        """The one spelling that all cases of the same meaning share. The case may be invalid."""
        call, arguments = self.call(case), {}
        for name, kind in self.arguments.items():
            value = kind.canonical(call.arguments[name], call)
            # Stored ids tell a default that is written as a word from one that is left out.
            if value != kind.default or (isinstance(value, str) and name in case.arguments):
                arguments[name] = value
        case = case.changed(arguments=arguments, variant=dict(sorted(case.variant.items())))
        call = self.call(case)
        inputs = tuple(x.canonical(self.lead.allocated(x.shape or (), call)) for x in case.inputs)
        try:
            results = self.result_shapes(case, call)
            if self.dimensions:
                dims = ResolvedCase(self, case, self.whole).dims
                case = case.changed(dimensions={name: dims[name] for name in self.dimensions})
        except InvalidArgument:
            return case.changed(inputs=inputs, output_shapes=())
        usual = [case.shapes[0]] * len(self.in_outputs)
        usual += [self.output_shape(result, call) for result in results or ()]
        specs = (*case.outputs, *[DERIVED] * len(usual))
        shapes = [u if x.shape is None else x.shape for x, u in zip(specs, usual, strict=False)]
        known = map(partial(_canonical_output, self.lead_spec(case), call), specs, shapes, usual)
        outputs = *known, *case.outputs[len(usual) :]
        if self.lead.ROLE is Role.IN_PLACE and not self.in_outputs:
            shapes.insert(0, self.lead.taken(call.shape, call))
        is_derived = all(output == DERIVED for output in outputs)
        return case.changed(
            inputs=inputs, outputs=() if is_derived else outputs, output_shapes=tuple(shapes)
        )

    def resolve(self, case: Case, domain: Domain | None = None) -> ResolvedCase:
        """Works out a canonical case. Raises InvalidArgument if it breaks a rule."""
        return ResolvedCase(self, case, domain or self.whole).checked()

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
    lead: TensorSpec, call: Call, spec: TensorSpec, shape: Shape, usual: Shape
) -> TensorSpec:
    spec, first = spec.canonical(shape), lead.canonical(call.shape)
    return replace(
        spec,
        shape=None if shape == usual else shape,
        quantization=None if spec.quantization == first.quantization else spec.quantization,
    )


def define(
    model: Callable[..., Any], kinds: Mapping[str, Operand | Argument], **options: Unpack[Options]
) -> Operator:
    """The one way to make an operator. Parameters with no kind are inputs of one shape and type."""
    name, parameters = model.__name__, inspect.signature(model).parameters
    operands: list[Operand] = []
    arguments: dict[str, Argument] = {}
    for key, kind in kinds.items():
        if isinstance(kind, Argument) and key in RESERVED:
            raise BadInput(f"{name}: {key} is a key of every case; rename the argument")
        if key not in parameters and not (isinstance(kind, Argument) and kind.IS_PLACEMENT):
            raise BadInput(f"{name}: {key} is not a parameter; rename it")
        if isinstance(kind, Argument):
            arguments[key] = _with_default(kind.changed(name=key), parameters.get(key))
    for key, parameter in parameters.items():
        is_required = parameter.default is parameter.empty
        operand = kinds.get(key, In("*shape") if is_required else None)
        if key not in kinds and is_required and parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
            raise BadInput(f"{name}: {key} needs a kind, from padcheck.operands or .arguments")
        if isinstance(operand, Operand):
            operands.append(
                operand.changed(name=key, by_keyword=parameter.kind == parameter.KEYWORD_ONLY)
            )
    if not operands or sum(isinstance(kind, Constant) for kind in arguments.values()) > 1:
        raise BadInput(f"{name} must take at least one tensor, and at most one Constant()")
    made = Operator(name, model, tuple(operands), arguments, **options)
    _require_known_names(made)
    ranks = tuple(rank for rank in made.ranks if rank in made.lead.pattern.ranks)
    if not ranks:
        raise BadInput(f"{name}: the shape of {made.lead.name} has none of the ranks {made.ranks}")
    with_data = [x for x in operands if x.ROLE is not Role.INDEX]
    if all(x.dtypes for x in with_data) and (dtypes := made.lead.dtypes):  # those are the case's
        operands = [
            x.changed(dtypes=()) if x in with_data and x.dtypes == dtypes else x for x in operands
        ]
        made = dataclasses.replace(made, operands=tuple(operands), dtypes=dtypes)
    return dataclasses.replace(made, ranks=ranks)


def _with_default(kind: Argument, parameter: inspect.Parameter | None) -> Argument:
    """The model's own default, where a case file could have written it."""
    if kind.default is Missing.REQUIRED and parameter and parameter.default is not parameter.empty:
        with contextlib.suppress(ValueError):
            return kind.changed(default=kind.read(parameter.default))
    return kind


def _require_known_names(operator: Operator) -> None:
    arguments = operator.arguments
    in_shapes = {name for operand in operator.operands for name in operand.pattern.names}
    for operand in operator.operands:
        place, groups = f"{operator.name}: {operand.name}", operand.pattern.groups
        if len(groups) > 1 + isinstance(arguments.get(groups[0][1:]) if groups else None, Axis):
            raise BadInput(f"{place} has more than one *name in its shape")
        in_bounds = [name for bound in vars(operand).get("bounds", ()) for name in names_in(bound)]
        for name in *operand.pattern.names, *in_bounds:
            is_other_kind = name in arguments and not isinstance(arguments[name], Integer)
            if is_other_kind or name in TAKEN:
                raise BadInput(f"{place}: {name} cannot be a dimension, since the name is taken")
            if name not in {*in_shapes, *arguments, *operator.dims}:
                raise BadInput(f"{place}: {name} is in no shape, so give its values in dims=")
    if operator.dimensions and "dimensions" in arguments:
        raise BadInput(f"{operator.name}: dimensions is a key of its cases; rename the argument")
