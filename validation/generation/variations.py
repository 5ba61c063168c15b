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


def _other_extent(operator: Operator, sampler: Sampler, hints: Hints) -> Hints:
    shape: Shape = hints.shape or ()
    axis = -1 if sampler.one_in(3) else sampler.below(len(shape))
    extent = 0 if sampler.allows("empty") and sampler.one_in(20) else _nearby(sampler, shape[axis])
    return hints._replace(shape=with_extent(shape, axis, extent))


def _other_rank(operator: Operator, sampler: Sampler, hints: Hints) -> Hints:
    shape, rank = hints.shape or (), sampler.pick(sampler.domain.ranks)
    kept = {name: x for name, x in hints.arguments.items() if name in sampler.domain.choices}
    shape = (*(sampler.integer(1, 2) for _ in range(rank - len(shape))), *shape[-rank:])
    return hints._replace(shape=shape, arguments=kept)


def _other_type(operator: Operator, sampler: Sampler, hints: Hints) -> Hints:
    arguments = _less(hints, operator.constant_name)
    return hints._replace(dtype=None, quantizations=None, arguments=arguments)


def _other_layouts(operator: Operator, sampler: Sampler, hints: Hints) -> Hints:
    return hints._replace(layouts=None, offsets=None, pitch=0)


def _other_data_and_starts(operator: Operator, sampler: Sampler, hints: Hints) -> Hints:
    offsets = sampler.pick((None, _perturbed(sampler, hints.offsets)))
    pitch = hints.pitch and _nearby(sampler, hints.pitch)
    return hints._replace(data=None, offsets=offsets, pitch=pitch)


def _other_parts(operator: Operator, sampler: Sampler, hints: Hints) -> Hints:
    if not hints.extents:
        return _other_argument(operator, sampler, hints)
    count = _nearby(sampler, len(hints.extents))
    more = [hints.extents[at % len(hints.extents)] for at in range(count)]
    return hints._replace(extents=sampler.pick((None, more, _perturbed(sampler, hints.extents))))


def _other_argument(operator: Operator, sampler: Sampler, hints: Hints) -> Hints:
    name = sampler.pick(list(operator.arguments) or [""])
    if name in ("", operator.constant_name, *sampler.domain.choices) or sampler.one_in(2):
        return hints._replace(arguments=_less(hints, name))
    return hints.with_arguments(**{name: _perturbed(sampler, hints.arguments[name])})


_CHANGES = (
    *[_other_extent] * 4,
    *(_other_rank, _other_type, _other_layouts, _other_data_and_starts, _other_parts),
    *[_other_argument] * 3,
)


def _less(hints: Hints, name: str | None) -> dict[str, Any]:
    return {key: value for key, value in hints.arguments.items() if key != name}


def variation(operator: Operator, sampler: Sampler, case: Case, most: int) -> Case | None:
    """A valid case of the domain with at most `most` elements, or None if this try gave none."""
    with contextlib.suppress(InvalidArgument):
        hints = sampler.pick(_CHANGES)(
            operator, sampler, _hints_for(operator, operator.problem(case))
        )
        varied = draw(operator, sampler, hints, attempts=1)
        if varied and varied.elements <= most and admits(operator, sampler.domain, varied):
            return varied
    return None
