"""A target: a function under test, the domain that it declares, and how it is called."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

from padcheck.validation.case.case import Case
from padcheck.validation.case.domain import Domain
from padcheck.validation.case.outcome import Failed, Kind, Tolerance
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.resolved import Operand, ResolvedCase, Role
from padcheck.validation.runtimes.agent import Command
from padcheck.validation.runtimes.runtime import Runtime

# What real allocators give, and so what a kernel for dense tensors may assume.
ALLOCATOR_ALIGNMENT = 16


class Run(NamedTuple):
    """One way to run a case, on the blocks that the runtime holds at the time."""

    variant: str
    launch: Callable[[], object]


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    """`function(case, inputs, outputs)` writes its outputs. Calling the target calls it."""

    # If not, it never sees an output's layout.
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

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    @property
    def alignment(self) -> int:
        """Of every block, beyond that of its elements."""
        return 1 if self.domain.strided else ALLOCATOR_ALIGNMENT

    def memory_may_cause(self, runtime: Runtime) -> tuple[Kind, ...]:
        """The failures that may only mean that it relies on memory as an allocator gives it."""
        if runtime.abilities.lends_parts:  # a wrong value may be a canary that was read
            return () if self.has_many_runs else ("error", "unwritten")
        if not self.domain.strided and self.alignment < ALLOCATOR_ALIGNMENT:
            return "error", "unwritten", "wrong_value", "crash"
        return ()

    @property
    def has_many_runs(self) -> bool:
        """Then each run gets one placement of the guards, and not all of them."""
        return False

    def checks(self, runtime: Runtime) -> str:
        """How this target's accesses to memory are checked, for the summary."""
        slack = (
            f", but {self.read_slack} bytes past a source, in whole elements, may be read"
            if self.read_slack
            else ""
        )
        return runtime.abilities.checks + slack

    def variants(self, runtime: Runtime) -> list[str]:
        """The names of the runs that a whole plan must reach."""
        return []

    def over_limits(self, runtime: Runtime) -> tuple[str, ...]:
        """The variants that have proved to need more than the device has."""
        return ()

    def runs(
        self, resolved: ResolvedCase, runtime: Runtime, chance: random.Random | None
    ) -> Iterator[Run]:
        """With a `chance`, costly runs may be left to it."""
        yield Run("", lambda: self.bound(resolved, runtime)())

    def bound(self, resolved: ResolvedCase, runtime: Runtime) -> Callable[[], Any]:
        """The function with its arguments."""
        inputs = [given_view(operand, runtime) for operand in resolved.inputs]
        outputs = [given_view(operand, runtime) for operand in resolved.outputs]
        return partial(self._call, runtime, resolved.for_target(), inputs, outputs)

    def _call(self, runtime: Runtime, case: Any, inputs: list[Any], outputs: list[Any]) -> Any:
        return self.function(case, inputs, outputs)

    def require_refusal(self, case: Case, runtime: Runtime) -> None:
        """Only for a domain that takes invalid cases."""
        raise NotImplementedError


def given_view(operand: Operand, runtime: Runtime) -> Any:
    return runtime.view(operand.block, operand.given, operand.info.dtype)


class KernelTarget(Target):
    """`function(queue, case, inputs, output)`. `output` is a list if the operator gives one."""

    def _call(self, runtime: Runtime, case: Any, inputs: list[Any], outputs: list[Any]) -> Any:
        output = outputs if self.operator.gives_list else outputs[0]
        return self.function(runtime.queue, case, inputs, output)


class ArrayTarget(Target):
    """`function(case, inputs)` returns its result, or a list of results."""

    WRITES_OUTPUT = False

    @property
    def alignment(self) -> int:
        # Exact guards come first. A target that proves to need the alignment still gets it.
        return 1 if self.arrays == "numpy" else super().alignment

    def checks(self, runtime: Runtime) -> str:
        unguarded = "an output that the target allocates itself is not guarded"
        return f"inputs: {super().checks(runtime)}; {unguarded}"

    def bound(self, resolved: ResolvedCase, runtime: Runtime) -> Callable[[], Any]:
        inputs = [given_view(operand, runtime) for operand in resolved.inputs]
        for output in resolved.outputs:
            if output.role is Role.IN_PLACE:
                handed = runtime.view if self.domain.strided else runtime.dense
                inputs.append(handed(output.block, output.box, resolved.dtype))
        return partial(self.function, resolved.for_target(), inputs)

    def runs(
        self, resolved: ResolvedCase, runtime: Runtime, chance: random.Random | None
    ) -> Iterator[Run]:
        yield Run("", partial(self._store_results, resolved, runtime))

    def _store_results(self, resolved: ResolvedCase, runtime: Runtime) -> None:
        returned = self.bound(resolved, runtime)()
        if returned is None:
            raise Failed("error", "the target returned None; an array target returns its result")
        results = returned if isinstance(returned, list | tuple) else [returned]
        if len(results) != len(resolved.outputs):
            count = len(resolved.outputs)
            raise Failed("wrong_value", f"the target returned {len(results)} results, not {count}")
        for output, result in zip(resolved.outputs, results, strict=True):
            runtime.store(output.block, output.box, resolved.dtype, result)
