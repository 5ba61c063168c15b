"""Calls as real models make them, each bent in a way or two.

A fast path is written for several common conditions at once, and is wrong for a case that meets
them all and differs in something that its author took for granted.
"""

import math

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.case import Shape
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import DENSE, PartialCase
from padcheck.validation.ops.sampler import Sampler

_POPULAR_TYPES = tuple(
    map(
        DataType, ("float32", "float32", "float16", "float16", "bfloat16", "uint8", "uint8", "int8")
    )
)
_POPULAR_RANKS = (4, 4, 4, 4, 3, 3, 2, 2, 5, 1)
_CHANNELS = (3, 3, 3, 4, 4, 4, 8, 8, 1, 2)
_WIDTHS = (8, 16, 16, 32, 32, 32, 64, 64, 64, 128, 256, 24, 48, 96)
_HEIGHTS = (1, 2, 4, 8, 8, 16, 16, 32, 32, 64, 128)
# An outer extent of 1 hides most faults.
_OUTER = (1, 2, 2, 2, 3, 3, 4, 5, 8, 16)
_VIEWS = ("rows", "rows", "rows", "offset", "offset", "planes", "permuted", "broadcast", "gapped")
_MAX_ELEMENTS = 1 << 14


def _shape(sampler: Sampler) -> Shape:
    ranks = [rank for rank in _POPULAR_RANKS if rank in sampler.domain.ranks]
    rank = sampler.pick(ranks) if ranks and not sampler.one_in(12) else sampler.rank()
    height = sampler.pick(_HEIGHTS)
    width = sampler.pick(_CHANNELS if sampler.one_in(3) else _WIDTHS)
    if sampler.one_in(8):
        height = width
    if height > 1 and sampler.one_in(3):
        height += sampler.pick((1, -1, 2, 3))
    if width > 4 and sampler.one_in(5):
        width += sampler.pick((1, -1, 2, 3, 4))
    if rank == 1:
        return (min(height * width, sampler.most) if sampler.one_in(2) else width,)
    outer = [sampler.pick(_OUTER if rank < 6 else (1, 2)) for _ in range(rank - 2)]
    shape = [*outer, height, width]
    while math.prod(shape) > min(sampler.most, _MAX_ELEMENTS) and max(shape[:-1]) > 1:
        largest = shape.index(max(shape[:-1]))
        shape[largest] //= 2
    return tuple(shape)


def _placed(sampler: Sampler, fixed: PartialCase) -> PartialCase:
    """Mostly one side is a view and the other dense, since fast paths tend to test only one."""
    names = sampler.layout_names(is_output=False)
    view = sampler.pick([name for name in _VIEWS if name in names] or ["dense"])
    layouts = sampler.pick((DENSE, DENSE, (view, "dense"), (view, "dense"), ("dense", view)))
    if sampler.one_in(5):
        layouts = view, view
    start = sampler.pick((1, 2, 3, 4, 5, 7, 8, 16)) if view == "offset" else 0
    offsets = [0 if name == "dense" else start for name in layouts]
    return fixed._replace(layouts=layouts, offsets=(offsets[0], offsets[1]))


def typical_call(operator: Operator, sampler: Sampler) -> PartialCase:
    popular = [dtype for dtype in _POPULAR_TYPES if dtype in sampler.domain.dtypes]
    dtype = sampler.pick(popular) if popular and not sampler.one_in(5) else None
    fixed = PartialCase(dtype, shape=_shape(sampler), is_regular=not sampler.one_in(5))
    fixed = _placed(sampler, fixed)
    return operator.typical(sampler, fixed) if operator.typical and not sampler.one_in(3) else fixed
