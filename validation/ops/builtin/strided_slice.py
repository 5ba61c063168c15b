"""strided_slice."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from padcheck import reference
from padcheck.reference.dtypes import Array
from padcheck.reference.validity.rearranging import slices, strided_slice_shapes
from padcheck.validation.case.case import Shape
from padcheck.validation.case.features import Measures
from padcheck.validation.ops.arguments.argument import (
    Call,
    EachAxis,
    touched_axes,
)
from padcheck.validation.ops.arguments.numbers import PerAxis
from padcheck.validation.ops.operator import Read, define
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler

BoundList = tuple[int | None, ...]


class Steps(PerAxis):
    FORM: ClassVar[Any] = BoundList | None

    def resolved(self, value: BoundList | None, call: Call) -> Shape:
        return tuple(1 if step is None else step for step in value or (1,) * call.rank)

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> Any:
        if sampler.one_in(4):
            return None
        steps = super().draw(sampler, fixed, call)
        usual = sampler.pick((2, 2, 2, -1)) if fixed.is_regular and not sampler.one_in(4) else None
        return tuple(usual if usual and step != 1 else step for step in steps)

    def _on_axis(self, sampler: Sampler, call: Call, axis: int) -> int:
        return sampler.pick((2, -1, 2, 3, -2, -3, 4, call.shape[axis] + 1, sampler.extent(70)))

    def broken(self, value: Shape, call: Call) -> Iterator[tuple[str, Any]]:
        yield from super().broken(value, call)
        yield "nonzero_step", (0,) * call.rank


@dataclass(frozen=True, kw_only=True)
class Bounds(EachAxis):
    """The starts or the stops, in any of Python's spellings. They mostly leave something."""

    FORM: ClassVar[Any] = BoundList

    @property
    def idle(self) -> None:
        return None

    def draw(self, sampler: Sampler, fixed: PartialCase, call: Call) -> BoundList:
        steps = call.arguments["step"] or (1,) * call.rank
        return tuple(
            self._bound(sampler, fixed, n, step)
            if axis in sampler.free_axes(fixed, call.rank)
            and sampler.one_in(2 if call.rank < 4 else 3)
            else sampler.pick(
                (None, None, 0 if self.name == "start" else n) if step > 0 else [None]
            )
            for axis, (n, step) in enumerate(zip(call.shape, steps, strict=True))
        )

    def measures(self, value: BoundList, call: Call) -> Measures:
        given = [(a, b) for a, b in enumerate(value) if b is not None]
        whole = [(0, -n) if self.name == "start" else (n,) for n in call.shape]
        axes = [axis for axis, bound in given if bound not in whole[axis]]
        n = call.shape[-1]
        last = range(n)[value[-1] :].start if self.name == "start" else range(n)[: value[-1]].stop
        return touched_axes(self.name, call, axes) | {
            f"last {self.name}": last,
            f"{self.name} written negative": any(bound < 0 for _, bound in given),
            f"{self.name} past the end": any(abs(b) > call.shape[axis] for axis, b in given),
        }

    def along(self, value: BoundList, call: Call, axis: int) -> Measures:
        bound, extent = value[axis], call.shape[axis]
        taken = range(extent)[slices(call.rank, **call.arguments)[axis]]
        return {
            self.name: taken.start if self.name == "start" else taken.stop,
            f"{self.name} left out": bound is None,
            f"{self.name} written negative": (bound or 0) < 0,
            f"{self.name} past the end": abs(bound or 0) > extent,
            "span a multiple of the step": (taken.stop - taken.start) % taken.step == 0,
        }

    def _bound(self, sampler: Sampler, fixed: PartialCase, n: int, step: int) -> int:
        forwards = step > 0
        is_low = forwards == (self.name == "start")
        if sampler.one_in(6):
            far = sampler.pick((n + 1, n + 7, 2**31 - 1, 2**63 - 1))
            return -far if is_low else far
        most = n if sampler.one_in(8) else min(n // 2, 64)
        cut = sampler.extent(most) if most else 0
        if fixed.is_regular:  # the other phase of a step, a half, or whole vectors
            cut = min(sampler.pick((abs(step) - 1, abs(step) - 1, 1, 3, n // 2, 8)), most)
        bound = (cut if is_low else n - cut) - (not forwards)
        return bound - n if bound < 0 or (bound < n and sampler.one_in(3)) else bound

    def broken(self, value: BoundList, call: Call) -> Iterator[tuple[str, Any]]:
        yield "one_per_axis", (*value, 0)

    def smaller(self, value: BoundList) -> list[list[Any]]:
        unset = [[(*value[:at], None, *value[at + 1 :])] for at in range(len(value))]
        return [*unset, *super().smaller(value)]


def every_bound(sampler: Sampler) -> Iterator[PartialCase]:
    bounds = None, 0, 1, 4, 5, 9, -1, -2, -5, -6
    for start, stop, step in itertools.product(bounds, bounds, (1, -1, sampler.pick((2, -2)))):
        shape, axis = sampler.with_extent(5)
        values = {"start": start, "stop": stop, "step": step}
        if range(5)[start:stop:step] or (sampler.allows("empty") and sampler.one_in(4)):
            rest = {name: [1 if name == "step" else None] * len(shape) for name in values}
            lists = {k: (*rest[k][:axis], v, *rest[k][axis + 1 :]) for k, v in values.items()}
            yield PartialCase(shape=shape, arguments=lists)


def _formula(resolved: ResolvedCase, output: int, index: Sequence[Array]) -> Iterator[Read]:
    parts = slices(resolved.call.rank, **resolved.arguments)
    taken = [range(n)[part] for n, part in zip(resolved.call.shape, parts, strict=True)]
    yield Read(
        0, [r.start + i * (r.step if len(r) > 1 else 0) for r, i in zip(taken, index, strict=True)]
    )


STRIDED_SLICE = define(
    reference.strided_slice,
    {"step": Steps(-3, 3, neutral=1, default=None), "start": Bounds(), "stop": Bounds()},
    shapes=strided_slice_shapes,
    formula=_formula,
    sweeps=(every_bound,),
)
