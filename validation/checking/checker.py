"""Checks one case against one target, inside a worker."""

from __future__ import annotations

import contextlib
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyopencl as cl

from padcheck.device import CompileContext, Scheduler, Tensor
from padcheck.reference.dtypes import Array
from padcheck.validation.cases.case import Case
from padcheck.validation.cases.problem import Problem
from padcheck.validation.checking import simulator
from padcheck.validation.checking.devices import Device, answers, host_info
from padcheck.validation.checking.evidence import explain
from padcheck.validation.checking.memory import (
    CANARY_BYTES,
    GuardedMemory,
    Memory,
    Placement,
    device_memory,
)
from padcheck.validation.checking.mismatch import Mismatch, counted
from padcheck.validation.checking.outcome import Failed, Outcome, failure
from padcheck.validation.checking.runs import (
    FUNCTION,
    SPLIT,
    Run,
    own_runs,
    require_refusal,
    target_run,
)
from padcheck.validation.checking.scene import Scene, Stage
from padcheck.validation.checking.streamed import Stream, can_stream
from padcheck.validation.generation.domain import Domain
from padcheck.validation.generation.sampler import GUARD_ALIGNMENT, Hints, Sampler
from padcheck.validation.operators import OPERATORS
from padcheck.validation.targets.loading import user_traceback
from padcheck.validation.targets.target import Target

STREAM_FROM_BYTES = 64 << 20
_MOST_HELD_BYTES = 1 << 30
_MOST_EXPLAINED_ELEMENTS = 1 << 22
_BUILD_ROUTINES = ("clBuildProgram", "clCompileProgram", "clLinkProgram")


class Checker:
    """`take_log` gives what the process has printed since the last call. `announce` is told of
    each of padcheck's variants before it runs, so that a crash can be traced to it."""

    def __init__(
        self, device: Device, take_log: Callable[[], str], announce: Callable[[str], None]
    ) -> None:
        self._device, self._take_log, self._announce = device, take_log, announce
        self._context = CompileContext(device.queue) if device.queue else Scheduler()
        self.device_memory = device_memory(device)
        self._host_memory = GuardedMemory(None)
        self._simulated = device.info.type == "simulator"
        if device.queue and self._simulated:
            simulator.require_reporting(device.queue, take_log)
        self._memory: Memory = self.device_memory
        self._queue = device.queue
        self._problem: Problem | None = None
        self._in_sequence = False

    def check(
        self,
        target: Target,
        case: Case,
        case_id: str,
        thorough: bool,
        others: Sequence[Target] = (),
    ) -> Outcome:
        """`thorough` tries every guard on every variant, and gathers the evidence of a failure.

        An earlier case of another operator goes to the first of `others` that is for it.
        """
        self._in_sequence = bool(case.after)
        first_failure = None
        for index, earlier in enumerate(case.after):
            taker = next((t for t in (target, *others) if t.domain.op == earlier.op), None)
            if taker is None:
                return Outcome("skipped", message=f"no target is for the {earlier.op} in 'after'")
            outcome = self._outcome(taker, earlier, earlier.id, thorough=False)
            if outcome.kind == "crash" or outcome.status not in ("passed", "failed"):
                return outcome
            if outcome.kind and not first_failure:
                message = f"after[{index}] failed: {outcome.message}"
                first_failure = Outcome("failed", outcome.kind, message, step=index)
        outcome = self._outcome(target, case, case_id, thorough)
        return outcome if outcome.kind else first_failure or outcome

    def _outcome(self, target: Target, case: Case, case_id: str, thorough: bool) -> Outcome:
        on_host = target.style == "array"
        self._memory = self._host_memory if on_host else self.device_memory
        self._queue = None if on_host else self._device.queue
        try:
            if case.expect == "reject" and target.domain.invalid:
                with self._charged():
                    require_refusal(case, self._context)
                return Outcome("passed")
            problem = self._problem = None if case.expect == "reject" else case.problem()
            if objection := target.domain.objection(case, problem):
                return Outcome("skipped", message=objection)
            assert problem is not None
            with self._charged():
                if target.where and not target.where(problem.for_target()):
                    return Outcome("dropped")
            return self._skip(target, problem) or self._run(
                target, problem, int(case_id, 16), thorough
            )
        except Failed as failed:
            return failure(failed.kind, failed.message, failed.evidence)
        except MemoryError:
            return Outcome("skipped", message="there was not enough free memory")

    def _skip(self, target: Target, problem: Problem) -> Outcome | None:
        info = self._device.info if self._queue else host_info()
        sizes = [tensor.allocation * tensor.dtype.itemsize for tensor in problem.infos]
        if max(sizes) + 2 * CANARY_BYTES > info.largest_buffer:
            limit = f"the device's largest buffer is {info.largest_buffer:,} bytes"
            return Outcome("limited", message=f"{limit}, and the case needs a larger one")
        if sum(sizes) > info.memory:
            limit = f"the device has {info.memory:,} bytes of memory"
            return Outcome("limited", message=f"{limit}, and the case needs more")
        if _held_bytes(problem) > _MOST_HELD_BYTES and not can_stream(
            problem, target.style != "own"
        ):
            reason = "over 1 GiB, only row-major outputs without requantization can be compared"
            return Outcome("skipped", message=reason)
        return None

    def _run(self, target: Target, problem: Problem, seed: int, thorough: bool) -> Outcome:
        chance = random.Random(seed)
        is_own = target.style == "own"
        runs = (
            self._own_runs(problem, chance, thorough)
            if is_own
            else iter([target_run(target, problem)])
        )
        scene, stream = None, None
        if _held_bytes(problem) > STREAM_FROM_BYTES and can_stream(problem, not is_own):
            with self._charged(allocates=True):
                stream = Stream(problem, self._queue)
        else:
            scene = Scene(problem, tolerant=not is_own)
        stages: dict[Placement, Stage] = {}
        variants = []
        for turn, run in enumerate(runs, seed):
            if thorough and is_own:
                self._announce(run.variant)
            try:
                if scene:
                    for placement in self._placements(problem, thorough or not is_own, turn):
                        self._compare(scene, run, placement, stages, thorough)
                elif stream:
                    with self._charged():
                        run.launch(stream.tensors)
                        stream.check()
            except Failed as failed:
                failed.message += f" (variant: {run.variant})" * is_own
                raise
            variants.append(run.variant)
        if not variants:
            return Outcome("skipped", message="no kernel variant accepted the case")
        return Outcome("passed", variants=tuple(filter(None, variants)))

    def _own_runs(self, problem: Problem, chance: random.Random, thorough: bool) -> Iterator[Run]:
        with self._charged():
            yield from own_runs(problem, self._context, chance, thorough or self._in_sequence)

    def _placements(self, problem: Problem, every: bool, turn: int) -> Iterable[Placement]:
        """Each has another poison than the one before, and on a CPU another guard."""
        options = [Placement.FRONT, Placement.BACK]
        if problem.case.IN_PLACE:  # a stray write shows better on a canary than on a guard
            options = [Placement.CANARIES, Placement.BACK, Placement.FRONT]
        if every:
            return options if self._memory.has_guards else options[:2]
        # The guard in front is exact for every size, so other cases see to that one.
        if any(
            info.allocation * info.dtype.itemsize % GUARD_ALIGNMENT == 0 for info in problem.inputs
        ):
            return [Placement.BACK]
        return [options[turn % len(options)]]

    def _compare(
        self,
        scene: Scene,
        run: Run,
        placement: Placement,
        stages: dict[Placement, Stage],
        thorough: bool,
    ) -> None:
        inverted = placement is Placement.BACK
        if placement not in stages:
            stages[placement] = scene.stage(self._memory, placement, inverted)
        after = self._launch(scene, run, stages[placement])
        if scene.matches(stages[placement], after):
            return
        mismatch = Mismatch(scene, stages[placement], after)
        if mismatch.unwritten.any():
            other = scene.stage(self._memory, placement, not inverted)
            mismatch.refine(Mismatch(scene, other, self._launch(scene, run, other)))
        explains = thorough and scene.problem.case.elements <= _MOST_EXPLAINED_ELEMENTS
        raise Failed(mismatch.kind, mismatch.message, explain(mismatch) if explains else None)

    def _launch(self, scene: Scene, run: Run, stage: Stage) -> Sequence[Array]:
        with self._charged(allocates=True):
            allocations = self._memory.load(stage.images)
        with self._charged():
            run.launch(
                list(map(Tensor, scene.problem.infos, allocations, itertools.repeat(self._queue)))
            )
            after = self._memory.read()
        if self._simulated:
            simulator.require_clean(self._take_log())
        return after

    @contextlib.contextmanager
    def _charged(self, allocates: bool = False) -> Iterator[None]:
        """Whatever the target or the driver raises in here is a failure of the case.

        Where padcheck itself `allocates`, a lack of memory is not.
        """
        try:
            yield
        except GeneratorExit:
            raise
        except BaseException as error:
            if self._queue and not answers(self._queue):
                raise Failed("crash", f"the device faulted: {user_traceback(error)}") from None
            if allocates and isinstance(error, MemoryError | cl.MemoryError):
                raise MemoryError from None
            if self._simulated:
                simulator.require_clean(self._take_log())
            if isinstance(error, Failed):
                raise
            raise _as_failure(error) from None

    def variants(self, domain: Domain) -> list[str]:
        """The kernel variants of padcheck's own operator on this device."""
        case = OPERATORS[domain.op].draw(Sampler(domain, lambda count: 0), Hints())
        return [*case.configured(case.infos(), None)._variant_names(self._context), SPLIT, FUNCTION]

    def bad_access(self, address: int) -> Outcome:
        """What a segmentation fault at this address means for the case that is running."""
        hit = self._memory.guard_at(address) if isinstance(self._memory, GuardedMemory) else None
        problem = self._problem
        if hit is None or problem is None:
            return failure("crash", f"segmentation fault at address {address:#x}")
        slot, offset = hit
        info = problem.infos[min(slot, len(problem.sources))]
        name = f"input {slot}" if slot < len(problem.sources) else "the output"
        size = info.allocation * info.dtype.itemsize
        side = f"{counted(-offset, 'byte')} before the start" if offset < 0 else "past the end"
        return failure(
            "out_of_bounds",
            f"a guard page was hit {side} of {name}, at byte {offset:,} of 0..{size - 1:,}",
        )


def _held_bytes(problem: Problem) -> int:
    """A broadcast source takes little memory, but the golden model copies it out."""
    return max(problem.nbytes, problem.case.elements * problem.output.dtype.itemsize)


def _as_failure(error: BaseException) -> Failed:
    cause: Any = error
    while cause is not None:
        if isinstance(cause, cl.Error) and any(name in str(cause) for name in _BUILD_ROUTINES):
            lines = [line for line in str(cause).splitlines() if line.strip()]
            errors = [line for line in lines if "error" in line.lower()]
            return Failed(
                "build_error", "\n".join(["the kernel does not build", *(errors or lines)[:8]])
            )
        cause = cause.__cause__
    return Failed("error", user_traceback(error))
