"""The runs that one case takes: a target's one call, or every variant of padcheck's operator."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from padcheck.device import Tensor, Window
from padcheck.device.base import Operator
from padcheck.reference.layout import Layout
from padcheck.reference.rules import InvalidArgument
from padcheck.reference.tensor_info import TensorInfo
from padcheck.validation.cases.case import Case
from padcheck.validation.cases.problem import Problem
from padcheck.validation.checking.outcome import Failed
from padcheck.validation.targets.target import Target

SPLIT, FUNCTION = "split windows", "function"
_HUGE_ELEMENTS = 1 << 30


class Run(NamedTuple):
    variant: str
    launch: Callable[[Sequence[Tensor]], None]


def require_refusal(case: Case, context: Any) -> None:
    """Both `validate` and `configure` must refuse, and by the rule that the case names."""
    for attempt in "validate", "configure":
        rule = None
        try:
            if attempt == "validate":
                rule = case.validate(case.infos()).rule
            else:
                case.configured(case.infos(), context)
        except InvalidArgument as refusal:
            rule = refusal.rule
        if rule is None:
            raise Failed("wrong_verdict", f"{attempt} accepted a call that it had to refuse")
        if case.rule not in (None, rule):
            raise Failed("wrong_verdict", f"{attempt} refused by rule {rule}, not {case.rule}")


def own_runs(
    problem: Problem, context: Any, chance: random.Random, thorough: bool
) -> Iterator[Run]:
    """The variant that is chosen and every other that fits; split windows; the public function.

    The last two cost more than all the rest, so unless `thorough` only some cases get them.
    """
    try:
        operator = problem.case.configured(problem.infos, context)
    except InvalidArgument as refusal:
        raise Failed("wrong_verdict", f"a valid call was refused: {refusal}") from None
    chosen, variants, fitting = operator.variant, operator.variants, []
    yield Run(chosen, operator.run_op)
    if problem.region.size > _HUGE_ELEMENTS:  # each run takes a minute to compare
        if chosen != variants[-1] and operator.force(variants[-1]):
            yield Run(variants[-1], operator.run_op)
        return
    for variant in variants:
        if variant != chosen and operator.force(variant):
            fitting.append(variant)
            # run_op's checks of its arguments are the same for every variant.
            yield Run(variant, operator._launcher())
    luck = 0 if thorough else chance.random()
    if luck < 1 / 3 and operator.window.size > 1:
        operator.force(chance.choice([chosen, *fitting]))
        yield Run(SPLIT, partial(_in_parts, operator, _shuffled_parts(operator.window, chance)))
    if luck < 1 / 20:
        yield Run(FUNCTION, lambda tensors: function_call(problem, tensors)())


def function_call(problem: Problem, tensors: Sequence[Tensor]) -> Callable[[], Any]:
    """The operator's public function, with its arguments."""
    out = view_of(tensors[-1], problem.handed or problem.output.layout)
    return problem.case.function(problem, [tensor.array for tensor in tensors[:-1]], out)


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


def _in_parts(operator: Operator, parts: Sequence[Window], tensors: Sequence[Tensor]) -> None:
    for part in parts:
        operator.run_op(tensors, part)


def view_of(tensor: Tensor, layout: Layout) -> Any:
    info = TensorInfo(layout.shape, tensor.info.dtype, strides=layout.strides, offset=layout.offset)
    return Tensor(info, tensor.memory, tensor.queue).array


def target_run(target: Target, problem: Problem) -> Run:
    if target.style == "kernel":
        return Run("", lambda tensors: target_call(target, problem, tensors)())
    return Run("", partial(_call_on_arrays, target, problem))


def target_call(target: Target, problem: Problem, tensors: Sequence[Tensor]) -> Callable[[], Any]:
    """A kernel target with its arguments."""
    *sources, output = tensors
    inputs = [source.array for source in sources]
    return partial(
        target, output.queue, problem.for_target(), inputs, view_of(output, problem.given)
    )


def _call_on_arrays(target: Target, problem: Problem, tensors: Sequence[Tensor]) -> None:
    *sources, output = tensors
    place = view_of(output, problem.handed or problem.region)
    inputs = [source.array for source in sources]
    if problem.handed:
        inputs = [place if target.domain.strided else np.ascontiguousarray(place)]
    result = target(problem.for_target(), inputs)
    if result is None:
        raise Failed("error", "the target returned None; an array target returns its result")
    result = np.asarray(result)
    if (result.shape, result.dtype) != (place.shape, place.dtype):
        raise Failed(
            "wrong_value",
            f"the result is {result.dtype}{list(result.shape)},"
            f" not {place.dtype}{list(place.shape)}",
        )
    bits = problem.output.dtype.bits
    place.view(bits)[...] = result.view(bits)
