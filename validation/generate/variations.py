"""Cases that differ from a given one in a single respect."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from more_itertools import collapse

from padcheck.validation.case.case import Case, QuantizationSpec
from padcheck.validation.generate.edits import Edit, Edits
from padcheck.validation.generate.measures import layout_class
from padcheck.validation.ops.drawing import drawn_once
from padcheck.validation.ops.inside import objection
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import Placed, ResolvedCase
from padcheck.validation.ops.sampler import Sampler

Path: TypeAlias = tuple[int, ...]
Change: TypeAlias = Callable[[int], int]

_DRAWN_AS = {"pitched": "rows", "overlapping": "broadcast"}
_MAX_NUMBERS = 40
_FILLED_ONE_IN = 30


def _numbers(value: Any, path: Path = ()) -> Iterator[Path]:
    """Where the integers in nested tuples are."""
    if type(value) is int:
        yield path
    elif isinstance(value, tuple | list):
        for at, part in enumerate(value[:_MAX_NUMBERS]):
            yield from _numbers(part, (*path, at))


def _changed(value: Any, path: Path, change: Change) -> Any:
    if not path:
        return change(value)
    at = path[0]
    return (*value[:at], _changed(value[at], path[1:], change), *value[at + 1 :])


def _less(fixed: PartialCase, *names: str | None) -> dict[str, Any]:
    return {key: value for key, value in fixed.arguments.items() if key not in names}


def _drawn_as(tensor: Placed) -> str:
    kind = layout_class(tensor.info.footprint)
    return _DRAWN_AS.get(kind, kind)


def like(resolved: ResolvedCase) -> PartialCase:
    """What draws a case much like this one."""
    operator, call, case = resolved.operator, resolved.call, resolved.case
    first, last = resolved.read[0], resolved.tensors[-1]
    pitches = [abs(stride) for x in (first, last) for stride in x.box.strides[-2:-1]]
    of_shape = {*operator.lead.pattern.groups, *operator.arguments}
    dims = {name: value for name, value in resolved.dims.items() if name not in of_shape}
    loose = (operator.lead.pattern.loose(shape, call.arguments) for shape in case.shapes)
    pairs = [tensor.info.quantization for tensor in resolved.tensors]
    return PartialCase(
        dtype=resolved.dtype,
        arguments=call.arguments,
        shape=call.shape,
        dims=resolved.named_extents | dims,
        variant=case.variant,
        layouts=(_drawn_as(first), _drawn_as(last)),
        offsets=(first.info.footprint.reach[0], last.info.footprint.reach[0]),
        pitch=max([each for each in pitches if each > 4 * math.prod(call.shape[-1:])], default=0),
        data=case.data,
        extents=[math.prod(each) for each in loose] if operator.takes_list else None,
        quantizations=[QuantizationSpec(*pair) for pair in pairs if pair],
        same_layout=_drawn_as(first) != "dense" and first.box.strides == last.box.strides,
    )


class Variations:
    """Each is a valid case of the domain with at most `most` elements, or None."""

    def __init__(self, operator: Operator, sampler: Sampler, most: int) -> None:
        self._operator, self._sampler, self._most = operator, sampler, most
        self._edits = Edits(operator, sampler.domain)

    def of(
        self, resolved: ResolvedCase, independent: Sequence[ResolvedCase]
    ) -> ResolvedCase | None:
        sampler = self._sampler
        way = sampler.below(12)
        if way < 2:
            alternatives = sampler.pick([each for each in self._edits.simpler(resolved) if each])
            return self._edited(resolved, sampler.pick(alternatives[: sampler.pick((1, 2, 4, 99))]))
        if way < 3:
            return self._edited(resolved, self._other_data)
        if way < 7:
            return self.with_number(resolved, self._nearby)
        if way < 9 and independent:
            return self._drawn(self._crossed(like(resolved), like(sampler.pick(independent))))
        changes = [self._other_type, self._other_layouts, self._other_argument]
        if not resolved.named_extents:
            changes += self._other_rank, self._other_order, self._another_axis
            if sampler.one_in(_FILLED_ONE_IN):
                return self._drawn(self._filled(resolved))
        return self._drawn(sampler.pick(changes)(like(resolved)))

    def with_number(self, resolved: ResolvedCase, change: Change) -> ResolvedCase | None:
        """The case with one of its extents, arguments, strides or offsets changed."""
        sampler, fixed, case = self._sampler, like(resolved), resolved.case

        def varied(value: Any) -> Any:
            paths = list(_numbers(value))
            return _changed(value, sampler.pick(paths), change) if paths else value

        numeric = _less(fixed, *sampler.domain.choices)
        names = [name for name, value in numeric.items() if value is not None]
        way = sampler.below(10)
        if way < 3 and names:
            name = sampler.pick(names)
            return self._drawn(fixed.with_arguments(**{name: varied(fixed.arguments[name])}))
        if way < 5 and (extents := fixed.extents):
            count = min(max(change(len(extents)), 1), 2 * len(extents) + 16)
            more = [extents[at % len(extents)] for at in range(count)]
            return self._drawn(fixed._replace(extents=sampler.pick((more, varied(extents)))))
        if way in (5, 6) and sampler.domain.strided:
            specs = [*case.inputs, *case.outputs]
            at = sampler.integer(0, len(specs) - 1)
            keys: dict[str, Any] = {"element_offset": change(specs[at].element_offset or 0)}
            if (strides := specs[at].element_strides) and sampler.one_in(2):
                keys = {"element_strides": varied(strides), "element_offset": None}
            return self._edited(resolved, partial(self._edits.with_spec, at, keys))
        has_groups = self._operator.lead.pattern.groups and not sampler.domain.axis_names
        if fixed.dims and (not has_groups or sampler.one_in(2)):
            name = sampler.pick(list(fixed.dims))
            return self._drawn(fixed._replace(dims={**fixed.dims, name: varied(fixed.dims[name])}))
        return self._drawn(fixed._replace(shape=varied(fixed.shape)))

    def _nearby(self, number: int) -> int:
        sampler, size = self._sampler, abs(number)
        step = sampler.pick((1, 1, 2, 4, 8, 16, 64, sampler.integer(2, 9)))
        scaled = size // 2, size * 2, size * sampler.integer(50, 99) // 100, 1 << size.bit_length()
        anew = sampler.extent(140), sampler.extent(8), 1, 2, sampler.pick((0, sampler.extent(1100)))
        size = sampler.pick((size + step, size + step, size - step, size - step, *scaled, *anew))
        return -size if (number < 0) != sampler.one_in(12) else size

    def _crossed(self, mine: PartialCase, theirs: PartialCase) -> PartialCase:
        """An independent case, given some of what this case has."""
        sampler, fixed = self._sampler, theirs._replace(variant=mine.variant)
        choices = {name: mine.arguments[name] for name in sampler.domain.choices}
        if sampler.one_in(2):
            fixed = fixed._replace(shape=mine.shape, dims=mine.dims, extents=mine.extents)
            fixed = fixed._replace(arguments=mine.arguments)
        elif len(mine.shape or ()) == len(theirs.shape or ()):
            dims = {name: sampler.pick((n, mine.dims[name])) for name, n in theirs.dims.items()}
            fixed = fixed._replace(shape=sampler.pick((mine.shape, theirs.shape)), dims=dims)
            kept = [name for name in mine.arguments if sampler.one_in(2)]
            fixed = fixed.with_arguments(**{name: mine.arguments[name] for name in kept})
        if sampler.one_in(2):
            fixed = fixed._replace(layouts=mine.layouts, offsets=mine.offsets, pitch=mine.pitch)
        typed = mine if sampler.one_in(2) else theirs
        if constant := self._operator.constant_name:
            fixed = fixed.with_arguments(**{constant: typed.arguments[constant]})
        fixed = fixed._replace(dtype=typed.dtype, quantizations=typed.quantizations)
        return fixed.with_arguments(**choices)

    def _other_data(self, case: Case) -> Case:
        data, seed = self._sampler.contents(PartialCase())
        return case.changed(data=data, seed=seed)

    def _other_rank(self, fixed: PartialCase) -> PartialCase:
        sampler = self._sampler
        shape, rank = fixed.shape or (), sampler.pick(sampler.domain.ranks)
        named = (*sampler.domain.choices, self._operator.constant_name)
        kept = {name: value for name, value in fixed.arguments.items() if name in named}
        shape = (*(sampler.integer(1, 2) for _ in range(rank - len(shape))), *shape[-rank:])
        return fixed._replace(shape=shape, arguments=kept)

    def _another_axis(self, fixed: PartialCase) -> PartialCase:
        """Whatever has an entry for each axis repeats one of them."""
        sampler, shape = self._sampler, fixed.shape or ()
        at = sampler.pick((0, len(shape), sampler.integer(0, len(shape))))
        like = sampler.integer(0, len(shape) - 1)
        longer = {
            name: (*value[:at], value[like], *value[at:])
            for name, value in fixed.arguments.items()
            if isinstance(value, tuple) and len(value) == len(shape)
        }
        shape = (*shape[:at], sampler.pick((1, 2, shape[like])), *shape[at:])
        return fixed.with_arguments(**longer)._replace(shape=shape)

    def _filled(self, resolved: ResolvedCase) -> PartialCase:
        """Dense and as long in memory, which tells a condition on a stride from one on a size."""
        fixed, view = like(resolved), resolved.read[0].box
        low, high = view.reach
        shape = [*view.shape]
        shape[self._sampler.integer(0, len(shape) - 1)] *= -(-(high - low) // max(view.size, 1))
        return fixed._replace(shape=tuple(shape), layouts=("dense", "dense"), pitch=0)

    def _other_order(self, fixed: PartialCase) -> PartialCase:
        """As many elements, which tells a condition on one extent from one on their product."""
        return fixed._replace(shape=tuple(self._sampler.shuffled(fixed.shape or ())))

    def _other_type(self, fixed: PartialCase) -> PartialCase:
        arguments = _less(fixed, self._operator.constant_name)
        return fixed._replace(dtype=None, quantizations=None, arguments=arguments)

    def _other_layouts(self, fixed: PartialCase) -> PartialCase:
        layouts = [self._sampler.layout_names(is_output) for is_output in (False, True)]
        source, output = map(self._sampler.pick, layouts)
        old = fixed.layouts or (source, output)
        new = self._sampler.pick(((source, old[1]), (old[0], output), None))
        return fixed._replace(layouts=new, offsets=None, pitch=0, same_layout=False)

    def _other_argument(self, fixed: PartialCase) -> PartialCase:
        name = self._sampler.pick([*self._operator.arguments, *self._sampler.domain.choices, ""])
        if not name:
            return fixed._replace(extents=None, quantizations=None, variant={})
        return fixed._replace(arguments=_less(fixed, name))

    def _edited(self, resolved: ResolvedCase, edit: Edit) -> ResolvedCase | None:
        return self._if_small(self._edits.applied(edit, resolved.case))

    def _drawn(self, fixed: PartialCase) -> ResolvedCase | None:
        if min(collapse([0, fixed.shape or (), fixed.extents or (), fixed.dims.values()])) < 0:
            return None
        # The parts of a varied case may not fit one another.
        with contextlib.suppress(LookupError, ValueError, ZeroDivisionError):
            resolved = self._if_small(drawn_once(self._operator, self._sampler, fixed))
            return None if resolved is None or objection(resolved) else resolved
        return None

    def _if_small(self, resolved: ResolvedCase | None) -> ResolvedCase | None:
        return resolved if resolved and resolved.case.elements <= self._most else None
