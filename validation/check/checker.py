"""Checks one case against one target, inside a worker."""

import contextlib
import dataclasses
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from padcheck.validation.case.case import Case
from padcheck.validation.case.domain import ALLOCATOR_ALIGNMENT
from padcheck.validation.case.errors import Misuse, Unavailable, Unsupported, user_traceback
from padcheck.validation.case.outcome import (
    ON_REPEAT,
    Effort,
    Failed,
    Kind,
    Limited,
    Outcome,
    Skipped,
    Tolerance,
    failure,
)
from padcheck.validation.check.closeness import (
    FLOAT_IMAGES,
    NAN_PAYLOADS,
    QUIETED_NANS,
    TIES,
    ulps_words,
)
from padcheck.validation.check.evidence import explain
from padcheck.validation.check.expected import ExpectedMemory
from padcheck.validation.check.far import Spread, twin_of
from padcheck.validation.check.mismatch import Mismatch
from padcheck.validation.check.streamed import Stream, can_stream
from padcheck.validation.check.trouble import shortage
from padcheck.validation.ops.inside import objection
from padcheck.validation.ops.model import evaluate
from padcheck.validation.ops.resolved import Block, ResolvedCase
from padcheck.validation.ops.sampler import GUARD_ALIGNMENT
from padcheck.validation.runtimes.runtime import CANARY_BYTES, Guard, Request, Runtime
from padcheck.validation.targets.target import Run, Target

STREAM_FROM_BYTES = 64 << 20
_MAX_HELD_BYTES = 1 << 30
# The byte in a tensor that a target allocates and leaves unwritten, and the inverted one.
_OWN_POISON = 0xA5, 0x5A
_MAX_EXPLAINED_ELEMENTS = 1 << 22
# One case in so many is also run again at the same addresses, as every careful one is.
_REPEATED_ONE_IN, _MAX_REPEATED_BYTES = 4, 1 << 20
_FAR_HINT = "; its offsets are large, and a kernel that keeps them in 32 bits needs max_bytes="
# How OpenCL and Triton refuse a launch whose variant does not suit the case or the device. Only an
# error's first line counts, since the others quote the target's source.
_UNFIT_LAUNCH = re.compile(".*(INVALID_WORK_(GROUP|ITEM)_SIZE|OutOfResources)")


class Placement(NamedTuple):
    inputs: Guard
    outputs: Guard


_QUICK = Placement(Guard.FRONT, Guard.FRONT), Placement(Guard.BACK, Guard.BACK)
_CAREFUL = Placement(Guard.FRONT, Guard.NONE), Placement(Guard.BACK, Guard.NONE), *_QUICK
_UNGUARDED = Placement(Guard.NONE, Guard.NONE)


class Checker:
    """Runs a target on guarded, poisoned memory, and compares every byte with the golden model.

    `announce` is told of each kernel variant before it runs, so that a crash can be traced to it.
    `returned` is called whenever the target's code has ended.
    """

    def __init__(
        self,
        target: Target,
        runtime: Runtime,
        announce: Callable[[str], None] = lambda variant: None,
        returned: Callable[[], None] = lambda: None,
    ) -> None:
        self.target, self.runtime = target, runtime
        self._announce, self._returned = announce, returned
        ties, any_nan, quieted_nans = target.tolerance
        quieted_nans &= runtime.abilities.is_simulated
        self._tolerance = Tolerance(ties, any_nan, quieted_nans)
        self.resolved: ResolvedCase | None = None
        # Whether blocks are as an allocator gives them, at the cost of exact guards.
        self.plain_memory = False
        # The kinds of failure to look past, in the case that is running.
        self._waived: Collection[Kind] = ()
        # What holds the blocks as the expectation has them.
        self._memory = runtime
        # Whether the process can no longer be trusted with a case.
        self.is_broken = False

    @property
    def tolerances(self) -> list[str]:
        domain = self.target.domain
        applies = {
            TIES: self._tolerance.ties and "requantize" in self.target.domain.options,
            NAN_PAYLOADS: self._tolerance.any_nan,
            QUIETED_NANS: self._tolerance.quieted_nans,
            ulps_words(domain.ulps): bool(domain.ulps),
            FLOAT_IMAGES: domain.has_images and any(dtype.is_float for dtype in domain.dtypes),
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
        self.resolved = None
        try:
            resolved = ResolvedCase(self.target.operator, case, self.target.domain)
            if case.expect == "reject" and not resolved.has_bad_index:
                return self._refusal(resolved)
            if undeclared := objection(resolved):
                raise Skipped(f"the target does not declare {undeclared}")
            expectation = self._expectation(resolved)
            leaves_runs_out = effort < Effort.THOROUGH and not in_sequence
            return self._run(expectation, effort, int(case_id, 16), leaves_runs_out)
        except Unsupported as refusal:
            return Outcome("dropped", message=str(refusal)[:200])
        except Failed as failed:
            return failure(
                failed.kind, failed.message + self._hint, failed.evidence, failed.variant
            )
        except Skipped as skip:
            return Outcome("limited" if isinstance(skip, Limited) else "skipped", message=str(skip))
        except MemoryError as error:
            return Outcome("skipped", message=str(shortage(error)))

    @property
    def _hint(self) -> str:
        return _FAR_HINT if self.resolved and isinstance(self._memory, Spread) else ""

    def _refusal(self, resolved: ResolvedCase) -> Outcome:
        if not self.target.domain.invalid:
            raise Skipped("invalid cases go only to padcheck's own operators")
        with self._charged():
            self.target.require_refusal(resolved, self.runtime)
        return Outcome("passed", is_empty=True)

    def _require_room(self, resolved: ResolvedCase) -> None:
        info = self.runtime.info
        if resolved.nbytes > info.memory:
            raise Limited.by_memory(info.memory)
        largest = max(block.nbytes for block in resolved.blocks)
        if info.type == "interpreter":  # its limit is one of time, which far offsets do not take
            largest = min(largest, resolved.case.elements * resolved.dtype.itemsize)
        if info.largest_buffer < min(largest + 3 * CANARY_BYTES, info.memory):
            limit = f"the device's largest buffer is {info.largest_buffer:,} bytes"
            raise Limited(f"{limit}, and the case needs a larger one")

    def _expectation(self, resolved: ResolvedCase) -> ExpectedMemory | Stream:
        formula, self.resolved, self._memory = resolved.operator.formula, resolved, self.runtime
        if formula:  # or else only the model can tell what `where` is to see
            self.target.require_wanted(resolved)
        self._require_room(resolved)
        if twin := twin_of(resolved):
            if self.runtime.info.type == "agent":
                raise Limited("an agent is not sent offsets of several GiB")
            resolved, self._memory = twin[0], Spread(self.runtime, twin[1])
        # A broadcast source takes little memory, but the golden model copies it out.
        held = max(resolved.nbytes, resolved.case.elements * resolved.dtype.itemsize)
        if held > STREAM_FROM_BYTES and formula and can_stream(resolved, self._tolerance):
            return Stream(resolved, self._tolerance, formula)
        if held > _MAX_HELD_BYTES:
            raise Skipped("over 1 GiB, only row-major outputs of built-in operators are compared")
        evaluation = evaluate(resolved)
        if not formula:
            real = self.resolved.case
            self.resolved = (
                dataclasses.replace(evaluation.resolved, case=real) if twin else evaluation.resolved
            )
            self.target.require_wanted(self.resolved)
            self._require_room(self.resolved)
        return ExpectedMemory(evaluation, self._tolerance)

    def _run(
        self, expectation: ExpectedMemory | Stream, effort: Effort, seed: int, leaves_runs_out: bool
    ) -> Outcome:
        assert self.resolved
        resolved, variants, refusal = self.resolved, [], Unsupported("no variant fits")
        for turn, run in enumerate(self._runs(resolved, seed if leaves_runs_out else None), seed):
            if effort is Effort.THOROUGH and run.variant:
                self._announce(run.variant)
            try:
                for placement, inverted in self._placements(expectation, run, effort, turn):
                    self._compare(expectation, run, placement, inverted, effort)
                is_repeated = effort or turn % _REPEATED_ONE_IN == 0
                if is_repeated and not run.is_one_of_many and resolved.nbytes < _MAX_REPEATED_BYTES:
                    self._repeat(expectation.resolved, run, placement, inverted, effort)
                variants.append(run.variant)
            except Unsupported as unfit:
                refusal = unfit
            except Failed as failed:
                failed.variant = run.variant
                is_unfit = failed.kind == "error" and _UNFIT_LAUNCH.match(failed.message)
                if not (run.variant and is_unfit):
                    raise
            if self.is_broken:
                break
        if not variants:
            raise refusal
        caveat = ""
        if self.plain_memory:
            caveat = "16-byte alignment, with which the guard behind is exact only for such sizes"
            if self.runtime.abilities.uses_sub_buffers:
                caveat = "buffers of their own, with a canary behind and none in front"
        return Outcome(
            "passed",
            variants=tuple(filter(None, variants)),
            is_empty=resolved.is_empty or resolved.has_bad_index or expectation.is_all_undefined,
            caveat=caveat,
            tolerated=tuple(sorted(expectation.tolerated)),
            over_limits=self.target.over_limits(self.runtime),
        )

    def _repeat(
        self, resolved: ResolvedCase, run: Run, placement: Placement, inverted: bool, effort: Effort
    ) -> None:
        """The call that has just passed, where it has just been, on other data."""
        if other := self._on_other_data(resolved):
            try:
                self._compare(other, run, placement, inverted, effort)
            except Failed as failed:
                failed.message += f"; {ON_REPEAT} ({other.resolved.case.data})"
                raise

    def _runs(self, resolved: ResolvedCase, seed: int | None) -> Iterator[Run]:
        with self._charged():
            yield from self.target.runs(resolved, self.runtime, seed)

    def _placements(
        self, expectation: ExpectedMemory | Stream, run: Run, effort: Effort, turn: int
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
            return [(_UNGUARDED, False), options[-1]] if effort and has_guards else options[-1:]
        if effort is Effort.THOROUGH or self._waived or not run.is_one_of_many:
            return options
        # The guard in front is exact for every size, so other cases see to that one.
        is_exact = any(b.nbytes % GUARD_ALIGNMENT == 0 for b in expectation.resolved.blocks)
        guard = Guard.BACK if is_exact or turn % 2 else Guard.FRONT
        return [option for option in options if option[0].inputs is guard]

    def _compare(
        self,
        expectation: ExpectedMemory | Stream,
        run: Run,
        placement: Placement,
        inverted: bool,
        effort: Effort,
    ) -> None:
        found = self._launch(expectation, run, placement, inverted)
        if found is None:
            return
        evidence = None
        # Nothing that goes wrong while the failure is explained may take its place.
        with contextlib.suppress(Exception):
            if found.has_unwritten and (
                other := self._launch(found.memory, run, placement, not inverted)
            ):
                found.refine(other)
            is_small = found.resolved.case.elements <= _MAX_EXPLAINED_ELEMENTS
            if effort is Effort.THOROUGH and is_small and not found.is_waived:
                other_data = self._on_other_data(found.resolved)
                witness = self._launch(other_data, run, placement, inverted) if other_data else None
                evidence = explain(found, witness)
        if not found.is_waived:
            raise Failed(found.kind, found.message, evidence)

    def _on_other_data(self, resolved: ResolvedCase) -> ExpectedMemory | None:
        """The same seed gives the same indices, which are arguments as much as data."""
        other = resolved.case.on_other_data(bool(resolved.domain.ulps))
        with contextlib.suppress(Unsupported):
            evaluation = evaluate(dataclasses.replace(resolved, case=other))
            if evaluation.resolved.results == resolved.results:
                return ExpectedMemory(evaluation, self._tolerance)
        return None

    def _request(self, block: Block, placement: Placement) -> Request:
        alignment = self.target.alignment(block.operand)
        alignment = max(alignment, ALLOCATOR_ALIGNMENT) if self.plain_memory else alignment
        size, slack = block.dtype.itemsize, 0
        if block.data and not block.is_written and not block.image:
            slack = self.target.read_slack + -self.target.read_slack % size
        guard = placement.outputs if block.is_written else placement.inputs
        return Request(
            block.nbytes, guard, math.lcm(alignment, size), slack, self.plain_memory, block.image
        )

    def _launch(
        self,
        expectation: ExpectedMemory | Stream,
        run: Run,
        placement: Placement,
        inverted: bool,
    ) -> Mismatch | None:
        """Poison, run and compare. A large case's first wrong piece is raised as its failure."""
        runtime = self._memory
        requests = [self._request(b, placement) for b in expectation.resolved.blocks]
        with self._charged(is_target=False):
            margins = runtime.place(requests)
            for piece in expectation.pieces(margins, inverted):
                runtime.write(piece.block, piece.offset, piece.before)
            runtime.start()
        if not expectation.resolved.has_bad_index:
            self._call(run, inverted)
        else:
            self._call_to_be_refused(run, inverted)
            if self.is_broken:  # by its assert, after which nothing can be read
                return None
        own = _OWN_POISON[inverted] if self.runtime.abilities.guards_allocations else None
        with self._charged(is_target=False):
            for piece in expectation.pieces(margins, inverted):
                actual = runtime.read(piece.block, piece.offset, len(piece.after))
                if not expectation.agrees(piece, actual):
                    if isinstance(expectation, Stream):
                        if (failed := expectation.failure(piece, actual, own)).kind in self._waived:
                            continue
                        raise failed
                    pieces = expectation.pieces(margins, inverted)
                    after = [runtime.read(each.block, 0, len(each.after)) for each in pieces]
                    return Mismatch(expectation, margins, pieces, after, self._waived, own)
        return None

    def _call(self, run: Run, inverted: bool) -> None:
        with self._charged():
            try:
                with self.runtime.guarding(_OWN_POISON[inverted]):
                    finish = run.launch()
                run.keep(finish)
            finally:
                self._returned()
            self.runtime.wait()

    def _call_to_be_refused(self, run: Run, inverted: bool) -> None:
        try:
            self._call(run, inverted)
        except Failed as failed:
            is_assert = failed.kind == "crash" and "assert" in failed.message.lower()
            if failed.kind != "error" and not is_assert:
                raise
        else:
            raise Failed("wrong_verdict", "an index is out of range, and the call was accepted")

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
        if message := self.runtime.own_guard_hit(address):
            return failure("out_of_bounds", message)
        if hit is None or self.resolved is None:
            return failure("crash", f"segmentation fault at address {address:#x}{self._hint}")
        return failure(
            "out_of_bounds", self.resolved.blocks[hit[0]].guard_message(hit[1]) + self._hint
        )
