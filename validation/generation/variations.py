"""Cases that differ from a given one in a single respect."""

from __future__ import annotations

import contextlib
from typing import Any

from padcheck.reference.rules import InvalidArgument
from padcheck.validation.cases.case import Case, Shape, with_extent
from padcheck.validation.problems.drawing import draw
from padcheck.validation.problems.inside import admits
from padcheck.validation.problems.measures import layout_class
from padcheck.validation.problems.operator import Operator
from padcheck.validation.problems.problem import Operand, Problem
from padcheck.validation.sampling.hints import Hints
from padcheck.validation.sampling.sampler import Sampler

_DRAWN_AS = {"pitched": "rows", "overlapping": "broadcast"}


def _hints_for(operator: Operator, problem: Problem) -> Hints:
    def name(operand: Operand) -> str:
        kind = layout_class(operand.info.footprint)
        return _DRAWN_AS.get(kind, kind)

    first, output, case = problem.read[0], problem.outputs[0], problem.case
    pitches = [abs(stride) for x in (first, output) for stride in x.box.strides[-2:-1]]
    return operator.form.hints(problem)._replace(
        dtype=problem.dtype,
        arguments=problem.call.arguments,
        layouts=(name(first), name(output)),
        offsets=(first.info.footprint.reach[0], output.info.footprint.reach[0]),
        pitch=max([pitch for pitch in pitches if pitch > 4 * problem.call.shape[-1]], default=0),
        data=case.data,
    )


def _nearby(sampler: Sampler, number: int) -> int:
    """Of the same sign, and not 0 unless it was."""
    size = abs(number)
    others = size + 1, size - 1, size + sampler.integer(2, 9), size - sampler.integer(2, 9)
    halves = size // 2, size * 2, size * sampler.integer(50, 99) // 100, 1 << size.bit_length() >> 1
    size = max(sampler.pick((*others, *halves, sampler.extent(140), sampler.extent(8))), 1)
    return -size if number < 0 else size


def _perturbed(sampler: Sampler, value: Any) -> Any:
    if isinstance(value, tuple | list) and value:
        at = len(value) - 1 - sampler.below(len(value))
        return (*value[:at], _perturbed(sampler, value[at]), *value[at + 1 :])
    return _nearby(sampler, value) if type(value) is int else value


def _varied(operator: Operator, sampler: Sampler, hints: Hints) -> Hints:
    shape: Shape = hints.shape or ()
    what = sampler.below(12)
    if what < 4:
        axis = -1 if sampler.one_in(3) else sampler.below(len(shape))
        extent = (
            0 if sampler.allows("empty") and sampler.one_in(20) else _nearby(sampler, shape[axis])
        )
        return hints._replace(shape=with_extent(shape, axis, extent))
    if what == 4:
        rank, choices = sampler.pick(sampler.domain.ranks), sampler.domain.choices
        kept = {name: value for name, value in hints.arguments.items() if name in choices}
        shape = (*(sampler.integer(1, 2) for _ in range(rank - len(shape))), *shape[-rank:])
        return hints._replace(shape=shape, arguments=kept)
    if what == 5:
        return hints._replace(
            dtype=None, quantizations=None, arguments=_less(hints, operator.constant_name)
        )
    if what == 6:
        return hints._replace(layouts=None, offsets=None, pitch=0)
    if what == 7:
        offsets = sampler.pick((None, _perturbed(sampler, hints.offsets)))
        return hints._replace(
            data=None, offsets=offsets, pitch=hints.pitch and _nearby(sampler, hints.pitch)
        )
    if what == 8 and hints.extents:
        count = _nearby(sampler, len(hints.extents))
        more = [hints.extents[at % len(hints.extents)] for at in range(count)]
        return hints._replace(
            extents=sampler.pick((None, more, _perturbed(sampler, hints.extents)))
        )
    name = sampler.pick(list(operator.arguments) or [""])
    if name in ("", operator.constant_name, *sampler.domain.choices) or sampler.one_in(2):
        return hints._replace(arguments=_less(hints, name))
    return hints.with_arguments(**{name: _perturbed(sampler, hints.arguments[name])})


def _less(hints: Hints, name: str | None) -> dict[str, Any]:
    return {key: value for key, value in hints.arguments.items() if key != name}


def variation(operator: Operator, sampler: Sampler, case: Case, most: int) -> Case | None:
    """A valid case of the domain with at most `most` elements, or None if this try gave none."""
    with contextlib.suppress(InvalidArgument):
        hints = _varied(operator, sampler, _hints_for(operator, operator.problem(case)))
        varied = draw(operator, sampler, hints, attempts=1)
        if varied and varied.elements <= most and admits(operator, sampler.domain, varied):
            return varied
    return None
