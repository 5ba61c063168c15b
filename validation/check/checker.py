"""Checks one case against one target, inside a worker."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import random
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from padcheck.validation.case.case import Case
from padcheck.validation.case.errors import Misuse, Unavailable, Unsupported, user_traceback
from padcheck.validation.case.outcome import (
    Effort,
    Failed,
    Kind,
    Limited,
    Outcome,
    Skipped,
    failure,
)
from padcheck.validation.case.spelling import counted
from padcheck.validation.check.evidence import explain
from padcheck.validation.check.expected import Scene
from padcheck.validation.check.mismatch import Mismatch
from padcheck.validation.check.pieces import NAN_PAYLOADS, QUIETED_NANS, TIES, Excuses
from padcheck.validation.check.streamed import Stream, can_stream
from padcheck.validation.check.trouble import shortage
from padcheck.validation.ops.inside import objection
from padcheck.validation.ops.resolved import Block, Problem
from padcheck.validation.ops.sampler import GUARD_ALIGNMENT
from padcheck.validation.runtimes.runtime import CANARY_BYTES, Guard, Request, Runtime
from padcheck.validation.targets.target import ALLOCATOR_ALIGNMENT, Run, Target

STREAM_FROM_BYTES = 64 << 20
_MOST_HELD_BYTES = 1 << 30
_MOST_EXPLAINED_ELEMENTS = 1 << 22
_PLAIN_MEMORY_TRIALS = 3


class Placement(NamedTuple):
    inputs: Guard
    outputs: Guard


_QUICK = Placement(Guard.FRONT, Guard.FRONT), Placement(Guard.BACK, Guard.BACK)
_CAREFUL = Placement(Guard.FRONT, Guard.NONE), Placement(Guard.BACK, Guard.NONE), *_QUICK


_UNGUARDED = Placement(Guard.NONE, Guard.NONE)


class Checker:
    """`announce` is told of each kernel variant before it runs, so that a crash can be traced to
    it. `returned` is called whenever the target's code has ended."""

    def __init__(
        self,
        target: Target,
        runtime: Runtime,
        announce: Callable[[str], None] = lambda variant: None,
        returned: Callable[[], None] = lambda: None,
    ) -> None:
        self.target, self.runtime = target, runtime
        self._announce, self._returned = announce, returned
        ties, nan_payloads, quieted_nans = target.tolerance
        quieted_nans &= runtime.abilities.is_simulated
        self._excuses = Excuses(ties, nan_payloads, quieted_nans)
        self._problem: Problem | None = None
        self._needs_plain_memory = self.is_aligned = False
        # The kinds of failure to look past, in the case that is running.
        self._waived: Collection[Kind] = ()
        # Whether the process can no longer be trusted with a case.
        self.is_broken = False

    @property
    def tolerances(self) -> list[str]:
        applies = {
            TIES: self._excuses.ties and "requantize" in self.target.domain.options,
            NAN_PAYLOADS: self._excuses.nan_payloads,
            QUIETED_NANS: self._excuses.quieted_nans,
        }
        return [words for words, is_on in applies.items() if is_on]

    def check(
        self,
        case: Case,
        case_id: str,
        effort: Effort,
        in_sequence: bool = False,
        waived: Collection[Kind] = (),
    ) -> Outcome:
        """One call. The cases in `after` are the caller's to run first.

        A call that fails only in `waived` ways passes, so that one fault hides no other.
        """
        self._waived = self.runtime.waived = waived
        try:
            if case.expect == "reject":
                return self._refusal(case)
            problem = self._problem = self.target.operator.problem(case)
            if undeclared := objection(self.target.operator, self.target.domain, problem):
                raise Skipped(f"the target does not declare {undeclared}")
            if self._is_dropped(problem):
                return Outcome("dropped")
            self._require_room(problem)
            seed = int(case_id, 16)
            leaves_runs_out = effort < Effort.THOROUGH and not in_sequence
            return self._run(problem, effort, seed, leaves_runs_out)
        except Unsupported:
            return Outcome("dropped")
        except Failed as failed:
            return failure(failed.kind, failed.message, failed.evidence, failed.variant)
        except Skipped as skip:
            return Outcome("limited" if isinstance(skip, Limited) else "skipped", message=str(skip))
        except MemoryError as error:
            return Outcome("skipped", message=str(shortage(error)))

    def _refusal(self, case: Case) -> Outcome:
        if not self.target.domain.invalid:
            raise Skipped("invalid cases go only to padcheck's own operators")
        with self._charged():
            self.target.require_refusal(case, self.runtime)
        return Outcome("passed", is_empty=True)

    def _is_dropped(self, problem: Problem) -> bool:
        try:
            return bool(self.target.where and not self.target.where(problem.for_target()))
        except (Unsupported, MemoryError):
            raise
        except BaseException as error:
            cause = f"{user_traceback(error)}\non {problem.case.to_json()!s:.500}"
            raise Misuse(f"the where= of {self.target.name} raised {cause}") from None

    def _require_room(self, problem: Problem) -> None:
        info = self.runtime.info
        if max(block.nbytes for block in problem.blocks) + 3 * CANARY_BYTES > info.largest_buffer:
            limit = f"the device's largest buffer is {info.largest_buffer:,} bytes"
            raise Limited(f"{limit}, and the case needs a larger one")
        if problem.nbytes > info.memory:
            raise Limited(
                f"the device has {info.memory:,} bytes of memory, and the case needs more"
            )

    def _expectation(self, problem: Problem) -> Scene | Stream:
        # A broadcast source takes little memory, but the golden model copies it out.
        held = max(problem.nbytes, problem.case.elements * problem.dtype.itemsize)
        formula = self.target.operator.formula
        if held > STREAM_FROM_BYTES and formula and can_stream(problem, self._excuses):
            return Stream(problem, self._excuses, formula)
        if held > _MOST_HELD_BYTES:
            raise Skipped(
                "over 1 GiB, only row-major outputs of built-in operators can be compared"
            )
        return Scene(problem, self._excuses)

    def _run(self, problem: Problem, effort: Effort, seed: int, leaves_runs_out: bool) -> Outcome:
        expectation, variants = self._expectation(problem), []
        for turn, run in enumerate(self._runs(problem, seed if leaves_runs_out else None), seed):
            if effort is Effort.THOROUGH and run.variant:
                self._announce(run.variant)
            try:
                for placement, inverted in self._placements(expectation, effort, turn):
                    self._compare(expectation, run, placement, inverted, effort)
            except Failed as failed:
                failed.variant = run.variant
                raise
            variants.append(run.variant)
        if not variants:
            raise Skipped("no kernel variant accepted the case")
        caveat = ""
        if self._needs_plain_memory or self.is_aligned:
            caveat = "16-byte alignment, with which the guard behind is exact only for such sizes"
            if self.runtime.abilities.lends_parts:
                caveat = "buffers of their own, with a canary behind and none in front"
        return Outcome(
            "passed",
            variants=tuple(filter(None, variants)),
            is_empty=problem.is_empty,
            caveat=caveat,
            tolerated=tuple(sorted(expectation.tolerated)),
            over_limits=self.target.over_limits(self.runtime),
        )

    def _runs(self, problem: Problem, seed: int | None) -> Iterator[Run]:
        chance = random.Random(seed) if seed is not None and self.target.has_many_runs else None
        with self._charged():
            yield from self.target.runs(problem, self.runtime, chance)

    def _placements(
        self, expectation: Scene | Stream, effort: Effort, turn: int
    ) -> Sequence[tuple[Placement, bool]]:
        """Each with whether its poison is inverted, which it is in every other one."""
        has_guards = self.runtime.abilities.has_guards
        if has_guards and "out_of_bounds" in self._waived:
            return [(_UNGUARDED, False), (_UNGUARDED, True)]
        every = _CAREFUL if effort and has_guards else _QUICK
        if has_guards and self._waived:  # a waived write must not end the worker at a guard
            every = _CAREFUL[:2] if "stray_write" in self._waived else _CAREFUL
        options = [(placement, placement.inputs is Guard.BACK) for placement in every]
        if isinstance(expectation, Stream):  # a run takes minutes, and its poison never matches
            canaries = _UNGUARDED, False
            return [canaries, options[-1]] if effort and has_guards else options[-1:]
        if effort is Effort.THOROUGH or self._waived or not self.target.has_many_runs:
            return options
        # The guard in front is exact for every size, so other cases see to that one.
        is_exact = any(b.nbytes % GUARD_ALIGNMENT == 0 for b in expectation.problem.blocks)
        guard = Guard.BACK if is_exact or turn % 2 else Guard.FRONT
        return [option for option in options if option[0].inputs is guard]

    def _compare(
        self,
        expectation: Scene | Stream,
        run: Run,
        placement: Placement,
        inverted: bool,
        effort: Effort,
    ) -> None:
        def attempt(is_plain: bool) -> Failed | Mismatch | None:
            try:
                return self._launch(expectation, run, placement, inverted, is_plain)
            except Failed as failed:
                return failed

        found = attempt(self._needs_plain_memory)
        if found is None:
            return
        if self._may_need_plain_memory(found):
            plain = attempt(True)
            # An error that becomes a wrong output on plain memory had been hiding it.
            is_unmasked = isinstance(plain, Mismatch) and found.kind == "error"
            if (plain is None or is_unmasked) and all(
                attempt(False) and bool(attempt(True)) == is_unmasked
                for _ in range(_PLAIN_MEMORY_TRIALS)
            ):
                self._needs_plain_memory = True
                return self._compare(expectation, run, placement, inverted, effort)
        if isinstance(found, Failed):
            raise found
        evidence = None
        # Nothing that goes wrong while the failure is explained may take its place.
        with contextlib.suppress(Exception):
            if found.has_unwritten and (
                other := self._again(found.scene, run, placement, not inverted)
            ):
                found.refine(other)
            is_small = found.problem.case.elements <= _MOST_EXPLAINED_ELEMENTS
            if effort is Effort.THOROUGH and is_small and not found.is_waived:
                witness = self._again(self._on_other_data(found.problem), run, placement, inverted)
                evidence = explain(self.target.operator, found, witness)
        if not found.is_waived:
            raise Failed(found.kind, found.message, evidence)

    def _may_need_plain_memory(self, found: Failed | Mismatch) -> bool:
        """A target may rely on what any allocator gives: whole buffers that start on 16 bytes."""
        if self._needs_plain_memory or self.is_broken or self.target.has_many_runs or self._waived:
            return False
        if self.runtime.abilities.lends_parts:  # a wrong value may be a canary that was read
            return found.kind in ("error", "unwritten")
        return self.target.lacks_alignment and found.kind in ("error", "unwritten", "wrong_value")

    def _on_other_data(self, problem: Problem) -> Scene:
        """The same indices, since they are arguments as much as data."""
        case = problem.case.changed(data="random", seed=problem.case.seed + 1)
        blocks = self.target.operator.problem(case).blocks
        return Scene(dataclasses.replace(problem, blocks=blocks), self._excuses)

    def _again(
        self, scene: Scene, run: Run, placement: Placement, inverted: bool
    ) -> Mismatch | None:
        return self._launch(scene, run, placement, inverted, self._needs_plain_memory)

    def _request(self, block: Block, placement: Placement, is_plain: bool) -> Request:
        alignment = self.target.alignment
        if (is_plain or self.is_aligned) and self.target.lacks_alignment:
            alignment = ALLOCATOR_ALIGNMENT
        size, slack = block.dtype.itemsize, 0
        if block.data and not block.is_written:
            slack = self.target.read_slack + -self.target.read_slack % size
        guard = placement.outputs if block.is_written else placement.inputs
        return Request(block.nbytes, guard, math.lcm(alignment, size), slack, is_plain)

    def _launch(
        self,
        expectation: Scene | Stream,
        run: Run,
        placement: Placement,
        inverted: bool,
        is_plain: bool,
    ) -> Mismatch | None:
        """Poison, run and compare. A large case's first wrong piece is raised as its failure."""
        runtime = self.runtime
        requests = [self._request(b, placement, is_plain) for b in expectation.problem.blocks]
        with self._charged(is_target=False):
            margins = runtime.place(requests)
            for piece in expectation.pieces(margins, inverted):
                runtime.write(piece.block, piece.offset, piece.before)
            runtime.start()
        with self._charged():
            try:
                run.launch()
            finally:
                self._returned()
            runtime.wait()
        with self._charged(is_target=False):
            for piece in expectation.pieces(margins, inverted):
                actual = runtime.read(piece.block, piece.offset, len(piece.after))
                if not expectation.agrees(piece, actual):
                    if isinstance(expectation, Stream):
                        if (failed := expectation.failure(piece, actual)).kind in self._waived:
                            continue
                        raise failed
                    pieces = expectation.pieces(margins, inverted)
                    after = [runtime.read(each.block, 0, len(each.after)) for each in pieces]
                    return Mismatch(expectation, margins, pieces, after, self._waived)
        return None

    @contextlib.contextmanager
    def _charged(self, is_target: bool = True) -> Iterator[None]:
        """What the target's code raises is its failure, unless the machine is to blame. What
        padcheck's own code raises never is, unless the device has stopped answering."""
        try:
            yield
        except (GeneratorExit, Misuse):
            raise
        except BaseException as error:
            verdict = error if isinstance(error, Failed | Skipped) else self.runtime.classify(error)
            if not self.runtime.is_healthy():
                self.is_broken = True
                verdict = verdict or Failed("crash", f"the device faulted: {user_traceback(error)}")
            if verdict:
                raise verdict from None
            if reason := shortage(error):
                raise Skipped(reason) from None
            if isinstance(error, Unsupported | Unavailable) or not is_target:
                raise
            raise Failed("error", user_traceback(error)) from None

    def bad_access(self, address: int) -> Outcome:
        """What a segmentation fault at this address means for the case that is running."""
        hit = self.runtime.guard_at(address)
        if hit is None or self._problem is None:
            return failure("crash", f"segmentation fault at address {address:#x}")
        return failure("out_of_bounds", guard_message(self._problem.blocks[hit[0]], hit[1]))


def guard_message(block: Block, offset: int) -> str:
    side = f"{counted(-offset, 'byte')} before the start" if offset < 0 else "past the end"
    name = "the output" if block.name == "output" else block.name
    return f"a guard page was hit {side} of {name}, at byte {offset:,} of 0..{block.nbytes - 1:,}"
