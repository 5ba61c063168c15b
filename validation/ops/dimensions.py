"""Draws the extents of named dimensions, so that shapes agree and indices have room."""

import itertools
import math
from collections.abc import Sequence

from padcheck.validation.case.case import Shape
from padcheck.validation.ops.operands.operand import Operand
from padcheck.validation.ops.operands.values import Values
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.patterns import Dims, names_in
from padcheck.validation.ops.sampler import Sampler

# The dimension that a sweep is after keeps its extent in operands of up to so many elements.
_MAX_AIMED = 1 << 21
# However large the domain's smallest case, the others may have so many times its elements.
_MIN_ROOM = 24
_ROUNDS = 12


class Dimensions:
    """Turns a shape that is drawn for the first operand into extents that the domain allows."""

    def __init__(self, sampler: Sampler, operands: Sequence[Operand], names: Sequence[str]) -> None:
        self._sampler, self._operands, self._names = sampler, operands, names
        self._free = [name for name in names if len(sampler.extents_of(name)) > 8]

    def _size(self, dims: Dims) -> int:
        shapes = (x.pattern.shape(dims, itertools.repeat(2)) for x in self._operands)
        return max(math.prod(filter(None, shape)) for shape in shapes)

    def draw(self, fixed: PartialCase, shape: Shape, dims: Dims) -> Dims:
        """`dims` has what `shape` and the arguments tell."""
        sampler, aim = self._sampler, max(shape)
        aimed = next((name for name in self._free if dims.get(name) == aim), None)
        if self._free and not fixed.dims and (aimed is None or sampler.one_in(4)):
            # What a sweep does to the first operand's longest axis, it does to every dimension.
            dims.pop(aimed or "", None)
            dims[aimed := sampler.pick(self._free)] = aim
        for name in self._names:
            extent = dims[name] if name in dims else sampler.extent(sampler.pick((4, 8, 70)))
            dims[name] = sampler.allowed(name, extent, is_exact=bool(fixed.dims))
        for pattern in (operand.pattern for operand in self._operands):
            for group in pattern.groups:
                rank = sampler.integer(int(not pattern.ranks.start), 2)
                dims.setdefault(group, tuple(sampler.extent(8) for _ in range(rank)))
        if self._names and not fixed.dims:
            self._fit(dims, aimed, math.prod(filter(None, shape)))
        for _ in range(_ROUNDS):
            if not any(self._made_room(x, dims) for x in self._operands if isinstance(x, Values)):
                break
        return dims

    def _fit(self, dims: Dims, aimed: str | None, elements: int) -> None:
        """Halves the largest dimensions while an operand is much larger than was meant."""
        least = {name: self._sampler.allowed(name, 1, is_exact=True) for name in self._names}
        room = max(2 * elements, self._sampler.most, _MIN_ROOM * self._size(dims | least))
        while (size := self._size(dims)) > room:
            larger = [name for name in self._free if dims[name] > max(least[name], 2)]
            if (size <= _MAX_AIMED and self._sampler.most > 4096) or len(larger) > 1:
                larger = [name for name in larger if name != aimed]
            if not larger:
                return
            name = max(larger, key=lambda name: dims[name] / least[name])
            half = self._sampler.allowed(name, dims[name] // 2, is_exact=True)
            dims[name] = half if half < dims[name] else least[name]

    def _made_room(self, operand: Values, dims: Dims) -> bool:
        """Raises the operand's bound, or shortens it, if it has no valid values."""
        sampler, shape = self._sampler, operand.pattern.shape(dims, itertools.repeat(2))
        needed = operand.least_bound(shape, sampler.allows("empty"))
        bound = math.prod(operand.bounds_for(dims))
        if bound >= needed:
            return False
        raised = [name for each in operand.bounds for name in names_in(each) if name in self._names]
        lowered = [name for name in operand.pattern.names if name in self._names]
        may_rise = [name for name in raised if sampler.extents_of(name)[-1] > dims[name]]
        if may_rise and not (lowered and sampler.one_in(4)):
            name = sampler.pick(may_rise)
            wanted = -(-max(dims[name], 1) * needed // max(bound, 1)) + sampler.pick((0, 0, 1, 3))
            dims[name] = sampler.allowed(name, wanted, is_exact=True)
        elif lowered:
            name = sampler.pick(lowered)
            dims[name] = sampler.allowed(name, max(dims[name] * bound // needed, 1), is_exact=True)
        return True
