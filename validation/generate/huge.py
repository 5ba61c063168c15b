"""The huge level: offsets that do not fit 31 or 32 bits, counted in elements and in bytes."""

import itertools
import math
from collections.abc import Iterator

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.case import Shape
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.inside import objection
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import DENSE, PartialCase, on_axis
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler

# As long rows, as one row, and as very many short ones.
_PAST_ELEMENTS = (46349, 46349), ((1 << 32) + 77,), (65537, 65539), ((1 << 26) + 5, 8, 8)
_DRAWS = 60
# The inputs and the outputs together may hold this many times the elements that are aimed at.
_MAX_COPIES = 2.2


def _shape(sampler: Sampler, tail: Shape, turn: int) -> Shape:
    ranks = sampler.domain.ranks
    rank = next((rank for rank in ranks if rank >= len(tail)), ranks[-1])
    if rank < len(tail):
        return on_axis(rank, 0, math.prod(tail))
    shape = (1,) * (rank - len(tail)) + tail
    return shape if turn < _DRAWS // 3 else tuple(sampler.shuffled(shape))


def _aims(sampler: Sampler) -> Iterator[tuple[DataType, Shape]]:
    yield from ((sampler.narrowest_type(), tail) for tail in _PAST_ELEMENTS)
    widest = max(sampler.domain.dtypes, key=lambda dtype: dtype.itemsize)
    if widest.itemsize > 1:
        for bits in 31, 32:
            yield widest, (((1 << bits) // widest.itemsize) // 4099 + 2, 4099)


def huge_cases(operator: Operator, sampler: Sampler) -> Iterator[ResolvedCase]:
    """Only for an operator with a formula. An aim that its arguments cannot reach is left out."""
    aims = _aims(sampler) if operator.formula else iter(())
    for (dtype, tail), mode in zip(aims, itertools.cycle(sampler.domain.modes)):
        least = 1 << math.prod(tail).bit_length() - 1
        for turn in range(_DRAWS):
            shape = _shape(sampler, tail, turn)
            fixed = PartialCase(dtype, mode, shape, layouts=DENSE, data="position", is_huge=True)
            if (resolved := draw(operator, sampler, fixed)) and not objection(resolved):
                case = resolved.case
                sides = [sum(map(math.prod, each)) for each in (case.shapes, case.output_shapes)]
                if max(sides) > least and min(sides) > 1 << 16 and sum(sides) < _MAX_COPIES * least:
                    yield resolved
                    break
