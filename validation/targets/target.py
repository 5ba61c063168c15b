"""A target: a function under test, the domain that it declares, and how it is called."""

import itertools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, TypeAlias

from padcheck.validation.case.domain import ALLOCATOR_ALIGNMENT, Domain, Membership
from padcheck.validation.case.errors import Misuse, Unsupported, user_traceback
from padcheck.validation.case.outcome import Failed, Kind, Tolerance
from padcheck.validation.ops.inside import objection
from padcheck.validation.ops.model import called
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.resolved import Placed, ResolvedCase
from padcheck.validation.runtimes.agent import Command
from padcheck.validation.runtimes.arrays.triton_hooks import LAUNCHES
from padcheck.validation.runtimes.runtime import Runtime

# A value for each of a domain's variants.
Variant: TypeAlias = Mapping[str, Any]


class Run(NamedTuple):
    """One way to run a case, on the blocks that the runtime holds at the time."""

    variant: str
    launch: Callable[[], object]
    # Then it gets one placement of the guards, and the other runs get the others.
    is_one_of_many: bool = False
    # Stores what `launch` has returned.
    keep: Callable[[Any], None] = lambda returned: None


class CallSource(NamedTuple):
    """A target's call as Python source that needs no padcheck. `expression` has {arguments}."""

    head: str
    expression: str
    context: str = ""
    # Values that the expression uses, and that the head does not define.
    needs: Mapping[str, Any] = MappingProxyType({})
    # The bytes of a file that the head reads as MODEL, and its suffix.
    model: tuple[str, bytes] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    """`function(case, inputs, outputs)` writes its outputs. Calling the target calls it."""

    # If not, it never sees a result's layout.
    WRITES_OUTPUT: ClassVar[bool] = True

    name: str
    operator: Operator
    domain: Domain
    # The library whose arrays it takes, or the command of the agent that holds them.
    arrays: str | Command
    function: Callable[..., Any]
    where: Callable[[Any], object] | None = None
    files: tuple[str, ...] = ()
    read_slack: int = 0
    tolerance: Tolerance = Tolerance()  # noqa: RUF009 (a tuple)
    # When it was declared, in nanoseconds since the epoch.
    declared: int = 0
    family: Membership | None = None
    source: Callable[[ResolvedCase], CallSource] | None = None

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def alignment(self, operand: str) -> int:
        """The bytes that this operand's block starts on, beyond its elements' own alignment."""
        return 1 if self.domain.strides_of(operand) else self.domain.alignment

    def memory_may_cause(self, runtime: Runtime) -> tuple[Kind, ...]:
        """The kinds of failure to retry on plain memory, since padcheck's own may cause them."""
        if runtime.abilities.uses_sub_buffers:  # a wrong value may be a canary that was read
            return "error", "unwritten"
        dense = [x.name for x in self.operator.operands if not self.domain.strides_of(x.name)]
        if any(self.alignment(name) < ALLOCATOR_ALIGNMENT for name in dense):
            return "error", "unwritten", "wrong_value", "crash"
        return ()

    def checks(self, runtime: Runtime) -> str:
        """How this target's accesses to memory are checked, for the summary."""
        slack = f", but {self.read_slack} bytes past a source, in whole elements, may be read"
        checks = runtime.abilities.checks + slack * bool(self.read_slack)
        if self.domain.has_images:
            checks = f"buffers: {checks}; images: {runtime.abilities.image_checks}"
        if runtime.abilities.guards_allocations:
            checks += ", also on what torch calls return outside torch.compile"
        is_users_opencl = self.arrays == "pyopencl" and not runtime.abilities.is_simulated
        return checks + "; none on memory that the target makes itself" * is_users_opencl

    def require_wanted(self, resolved: ResolvedCase) -> None:
        """Raises Unsupported if `where` drops the case, or its results are outside the domain."""
        if not resolved.operator.shapes and (lack := objection(resolved)):
            raise Unsupported(f"its results need {lack}")
        if not self.where:
            return
        try:
            is_wanted = any(self.where(resolved.for_target(x)) for x in _variants_of(resolved))
        except (Unsupported, MemoryError):
            raise
        except BaseException as error:
            cause = f"{user_traceback(error)}\non {resolved.case.to_json()!s:.500}"
            raise Misuse(f"the where= of {self.name} raised {cause}") from None
        if not is_wanted:
            raise Unsupported

    def variants(self, runtime: Runtime) -> list[str]:
        """The names of runs that a whole plan must reach, beside those that the domain lists."""
        return []

    def over_limits(self, runtime: Runtime) -> tuple[str, ...]:
        """The variants that have proved to need more than the device has."""
        return ()

    def runs(self, resolved: ResolvedCase, runtime: Runtime, seed: int | None) -> Iterator[Run]:
        """Each way to run the case. With a `seed`, costly ones may be left to chance."""
        variants = _variants_of(resolved)
        for variant in variants:
            if len(variants) == 1 or not self.where or self.where(resolved.for_target(variant)):
                words = ", ".join(f"{name} {json.dumps(value)}" for name, value in variant.items())
                launch = partial(self._launch, resolved, runtime, variant)
                # The first run shows how many configurations its autotuned Triton kernels have.
                LAUNCHES.choice, LAUNCHES.choices = 0, 1
                while LAUNCHES.choice < LAUNCHES.choices:
                    yield Run(
                        words, launch, LAUNCHES.choice > 0, partial(self._keep, resolved, runtime)
                    )
                    LAUNCHES.choice += 1

    def _launch(self, resolved: ResolvedCase, runtime: Runtime, variant: Variant) -> Any:
        return self.bound(resolved, runtime, variant)()

    def _keep(self, resolved: ResolvedCase, runtime: Runtime, returned: Any) -> None:
        pass

    def bound(
        self, resolved: ResolvedCase, runtime: Runtime, variant: Variant
    ) -> Callable[[], Any]:
        """The function with its arguments."""
        inputs, outputs = (_views(x, runtime) for x in (resolved.inputs, resolved.outputs))
        return partial(self.function, resolved.for_target(variant), inputs, outputs)

    def require_refusal(self, resolved: ResolvedCase, runtime: Runtime) -> None:
        """Raises Failed unless the target refuses this invalid case by the right rule."""
        raise NotImplementedError


def _variants_of(resolved: ResolvedCase) -> list[Variant]:
    """Every combination of the values that the case leaves open."""
    lists = resolved.domain.variants | {name: (x,) for name, x in resolved.case.variant.items()}
    return [dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values())]


def _views(tensors: Sequence[Placed], runtime: Runtime) -> list[Any]:
    return [runtime.view(tensor.block, tensor.given, tensor.dtype) for tensor in tensors]


class KernelTarget(Target):
    """`function(queue, case, inputs, output)`. `output` is a list if there may be several."""

    def bound(
        self, resolved: ResolvedCase, runtime: Runtime, variant: Variant
    ) -> Callable[[], Any]:
        inputs, outputs = (_views(x, runtime) for x in (resolved.inputs, resolved.outputs))
        output = outputs if resolved.gives_list else outputs[0]
        return partial(self.function, runtime.queue, resolved.for_target(variant), inputs, output)


class ArrayTarget(Target):
    """`function(case, inputs)` returns its in-place operands and its results."""

    WRITES_OUTPUT = False

    def alignment(self, operand: str) -> int:
        # Exact guards come first. A target that proves to need the usual alignment still gets it.
        is_exact = self.arrays == "numpy" and self.domain.alignment == ALLOCATOR_ALIGNMENT
        return 1 if is_exact else super().alignment(operand)

    def checks(self, runtime: Runtime) -> str:
        if runtime.abilities.guards_allocations:
            return super().checks(runtime)
        unguarded = "an output that the target allocates itself is not guarded"
        return f"inputs: {super().checks(runtime)}; {unguarded}"

    def _arrays(self, resolved: ResolvedCase, runtime: Runtime) -> list[Any]:
        """One for each of `resolved.read`."""
        arrays = _views(resolved.inputs, runtime)
        for tensor in resolved.read[len(arrays) :]:
            is_view = tensor.box == tensor.given or self.domain.strides_of(tensor.operand.name)
            arrays.append(
                (runtime.view if is_view else runtime.dense)(tensor.block, tensor.box, tensor.dtype)
            )
        return arrays

    def bound(
        self, resolved: ResolvedCase, runtime: Runtime, variant: Variant
    ) -> Callable[[], Any]:
        return partial(self.function, resolved.for_target(variant), self._arrays(resolved, runtime))

    def _returned_outputs(self, resolved: ResolvedCase) -> Sequence[Placed]:
        return resolved.outputs

    def _keep(self, resolved: ResolvedCase, runtime: Runtime, returned: Any) -> None:
        outputs = self._returned_outputs(resolved)
        if not outputs or resolved.has_bad_index:
            return
        if returned is None:
            raise Failed("error", "the target returned None, and not its result")
        results = returned if isinstance(returned, list | tuple) else [returned]
        if len(results) != len(outputs):
            raise Failed(
                "wrong_value", f"the target returned {len(results)} results, not {len(outputs)}"
            )
        # A result may be a view of an output, so all are read before any is stored.
        fetched = list(map(runtime.fetched, results))
        for output, result in zip(outputs, fetched, strict=True):
            runtime.store(output.block, output.box, output.dtype, result)


class FunctionTarget(ArrayTarget):
    """`function` has the parameters of the operator's model, and then the domain's variants."""

    def bound(
        self, resolved: ResolvedCase, runtime: Runtime, variant: Variant
    ) -> Callable[[], Any]:
        arrays = self._arrays(resolved, runtime)
        return partial(called, self.function, resolved, arrays, self.keywords(resolved, variant))

    def keywords(self, resolved: ResolvedCase, variant: Variant) -> dict[str, Any]:
        keywords = {**resolved.written, **variant}
        if name := self.operator.constant_name:
            constant = resolved.arguments[name]
            keywords[name] = constant.item() if "torch" in str(self.arrays) else constant
        return keywords

    def _returned_outputs(self, resolved: ResolvedCase) -> Sequence[Placed]:
        results = [output for output in resolved.outputs if output.role is Role.OUTPUT]
        return resolved.outputs if self.operator.returns_operand else results
