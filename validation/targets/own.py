"""padcheck's own operators as a target: every kernel variant, split windows, and the function."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from padcheck import device
from padcheck.device import Tensor, Window
from padcheck.device.base import Operator as DeviceOperator
from padcheck.device.operators import called, configured
from padcheck.reference.rules import InvalidArgument
from padcheck.validation.case.errors import Unavailable
from padcheck.validation.case.outcome import Failed, Kind
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler
from padcheck.validation.runtimes import OWN_ARRAYS
from padcheck.validation.runtimes.runtime import Runtime
from padcheck.validation.targets.target import Run, Target, Variant

OWN = "padcheck"
# The variant under which a case may name one of these, or one of the kernels.
KERNEL = "kernel"
SPLIT, FUNCTION = "split windows", "function"
_HUGE_ELEMENTS = 1 << 29
# About this many of an operator's quick cases try the tiled variants too.
_COSTLY_CASES = 200
# The quick plans' lengths. Each case runs every variant that fits it.
_CASES = {"pad": 8400, "concatenate": 4800, "fill_border": 4700, "copy": 3100}
_USUAL_CASES = 600
# These are checked when a case is read, since an operator sees no values and no case file.
_RULES_OF_CASES = ("index_range", "distinct_indices", "output_aliases", "padding_form")


@cache
def _context(runtime: Runtime) -> Any:
    try:
        return device.CompileContext(runtime.queue) if runtime.queue else device.Scheduler()
    except (ValueError, RuntimeError) as unfit:
        raise Unavailable(f"padcheck's own kernels cannot run here: {unfit}") from None


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnTarget(Target):
    # More keywords for the public function.
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def memory_may_cause(self, runtime: Runtime) -> tuple[Kind, ...]:
        return ()

    def _keywords(self, resolved: ResolvedCase) -> dict[str, Any]:
        """The arguments, with those that place a result. A halo is part of the tensor's info."""
        call, kinds = resolved.call, self.operator.arguments.items()
        return {n: kind.passed(call.arguments[n], call) for n, kind in kinds if n != "halo"}

    def _configured(self, resolved: ResolvedCase, context: Any) -> DeviceOperator:
        inputs = [
            info for operand, info in resolved.infos if operand.ROLE in (Role.SOURCE, Role.INDEX)
        ]
        outputs = [info for _, info in resolved.infos[len(inputs) :]]
        return configured(resolved.case.op, inputs, outputs, self._keywords(resolved), context)

    def operator_for(self, resolved: ResolvedCase, runtime: Runtime) -> DeviceOperator:
        try:
            return self._configured(resolved, _context(runtime))
        except (InvalidArgument, AssertionError) as refusal:
            raise Failed("wrong_verdict", f"a valid call was refused: {refusal}") from None

    def require_refusal(self, resolved: ResolvedCase, runtime: Runtime) -> None:
        case, rule = resolved.case, None
        try:
            self._configured(resolved, _context(runtime))
        except InvalidArgument as refusal:
            rule = refusal.rule
        except AssertionError as disagreement:
            raise Failed("wrong_verdict", str(disagreement)) from None
        if rule is None:
            try:
                resolved.checked()
            except InvalidArgument as refusal:
                rule = refusal.rule if refusal.rule in _RULES_OF_CASES else None
        if rule is None:
            raise Failed("wrong_verdict", "a call was accepted that had to be refused")
        if case.rule not in (None, rule):
            raise Failed("wrong_verdict", f"the call was refused by rule {rule}, not {case.rule}")

    def variants(self, runtime: Runtime) -> list[str]:
        sampler = Sampler(self.domain, random.Random(0).randrange, 64)
        resolved = draw(self.operator, sampler, PartialCase())
        assert resolved is not None
        unbuilt = self._configured(resolved, None)
        rare = {variant.name for variant in unbuilt._variants if variant.is_rare}
        names = unbuilt._variant_names(_context(runtime))
        return [*(name for name in names if name not in rare), SPLIT, FUNCTION]

    def over_limits(self, runtime: Runtime) -> tuple[str, ...]:
        return tuple(_context(runtime)._over_limits) if runtime.queue else ()

    def runs(self, resolved: ResolvedCase, runtime: Runtime, seed: int | None) -> Iterator[Run]:
        named = resolved.case.variant.get(KERNEL)
        chance = None if named or seed is None else random.Random(seed)
        return (
            run for run in self._all_runs(resolved, runtime, chance) if named in (None, run.variant)
        )

    def _all_runs(
        self, resolved: ResolvedCase, runtime: Runtime, chance: random.Random | None
    ) -> Iterator[Run]:
        """Split windows and the public function cost more than all the variants together."""

        def run(variant: str, launch: Callable[[Sequence[Tensor]], None]) -> Run:
            return Run(variant, lambda: launch(_tensors(resolved, runtime)), True)

        operator = self.operator_for(resolved, runtime)
        chosen, variants, fitting = operator.variant, operator.variants, []
        yield run(chosen, operator.run_op)
        if operator.window.size > _HUGE_ELEMENTS:  # each run takes a minute to compare
            if chosen != variants[-1] and operator.force(variants[-1]):
                yield run(variants[-1], operator.run_op)
            return
        left_out = [] if self._has_time(runtime, chance) else operator._costly_variants
        for variant in variants:
            if variant != chosen and variant not in left_out and operator.force(variant):
                fitting.append(variant)
                # run_op's checks of its arguments are the same for every variant.
                yield run(variant, operator._whole_run().run)
        luck = chance.random() if chance else 0
        chance = chance or random.Random(resolved.case.id)
        if luck < 1 / 3 and operator.window.size > 1:
            operator.force(chance.choice([chosen, *fitting]))
            yield run(SPLIT, partial(_in_parts, operator, _shuffled_parts(operator.window, chance)))
        if luck < 1 / 20:
            yield Run(FUNCTION, lambda: self.bound(resolved, runtime, {})(), True)

    def _has_time(self, runtime: Runtime, chance: random.Random | None) -> bool:
        """For the variants that take longer to prepare than the rest of a case takes to check."""
        if chance is None or runtime.info.type == "simulator":
            return True
        return chance.random() * self.domain.cases < _COSTLY_CASES

    def bound(
        self, resolved: ResolvedCase, runtime: Runtime, variant: Variant
    ) -> Callable[[], Any]:
        """The operator's public function."""
        views = [
            runtime.view(x.block, x.box if x.role is Role.IN_PLACE else x.info.layout, x.info.dtype)
            for x in (*resolved.inputs, *resolved.outputs)
        ]
        keywords = {**self._keywords(resolved), **self.keywords}
        if name := self.operator.constant_name:
            keywords[name] = resolved.arguments[name]
        quantizations = [x.info.quantization for x in (*resolved.inputs, *resolved.outputs)]
        count = len(resolved.inputs)
        return called(resolved.case.op, views[:count], views[count:], keywords, quantizations)


def _tensors(resolved: ResolvedCase, runtime: Runtime) -> list[Tensor]:
    operands = *resolved.inputs, *resolved.outputs
    return [Tensor(x.info, runtime.allocation(x.block), runtime.queue) for x in operands]


def _shuffled_parts(whole: Window, chance: random.Random) -> list[Window]:
    parts = [whole]
    for _ in range(chance.randint(1, 2)):
        part = max(parts, key=lambda part: part.size)
        if axes := [axis for axis, extent in enumerate(part.shape) if extent > 1]:
            axis = chance.choice(axes)
            start, stop = part.start[axis], part.stop[axis]
            cut = chance.randrange(start + 1, stop)
            parts.remove(part)
            parts += part.along(axis, start, cut), part.along(axis, cut, stop)
    chance.shuffle(parts)
    return parts


def _in_parts(operator: DeviceOperator, parts: Sequence[Window], tensors: Sequence[Tensor]) -> None:
    for part in parts:
        operator.run_op(tensors, part)


def own_target(op: str, name: str = OWN) -> OwnTarget:
    return OwnTarget(
        name=name,
        operator=OPERATORS[op],
        domain=replace(OPERATORS[op].whole, invalid=True, cases=_CASES.get(op, _USUAL_CASES)),
        arrays=OWN_ARRAYS,
        function=vars(device)[op],
    )


def own_targets() -> list[Target]:
    """One for each operator that has kernels of padcheck's."""
    return [own_target(op) for op in OPERATORS if op in device.__all__]
