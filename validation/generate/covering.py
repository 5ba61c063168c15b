"""Cases that cover combinations of features on purpose.

Each part of a case is drawn so that its classes are about equally likely, whatever their natural
shares. Of several such cases, the one that adds most new pairs of features is kept, as in a greedy
covering array; once pairs run out, that with most new triples.
"""

import itertools
import math
from collections.abc import Callable, Iterator

from padcheck.validation.case.case import Shape
from padcheck.validation.case.features import Pairs, features
from padcheck.validation.generate.measures import measures
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler

_EXTENTS = (
    (1,),
    (2, 3, 4, 5, 6, 7),
    (8, 9, 12, 15, 16, 17, 20, 23, 31),
    (32, 33, 36, 47, 63, 64, 65, 100, 127, 128, 129, 203),
    (256, 257, 260, 301, 511, 512, 1023, 1024, 1025),
)
_OUTER = (1, 1, 2, 2, 3, 4, 5, 9)
_LAUNCH_LIMITS = (65535, 65536, 65537, 65540, 65543)


def _with_outer_axes(sampler: Sampler, rank: int, tail: Shape) -> Shape:
    room, outer = sampler.most // math.prod(filter(None, tail[-rank:])), []
    for _ in range(rank - len(tail)):
        outer.append(sampler.pick([n for n in _OUTER if n <= room] or [1]))
        room //= outer[-1]
    return (*sampler.shuffled(outer), *tail[-rank:])


def balanced(sampler: Sampler) -> PartialCase:
    """Every class of extent, layout and start is about as likely as any other."""
    rank = sampler.pick(sampler.domain.ranks) if sampler.one_in(2) else sampler.rank()
    tail = [sampler.pick(sampler.pick(_EXTENTS)) for _ in range(min(rank, 2))]
    chosen, most = sampler.below(len(tail)), sampler.most
    if sampler.most >= 4096 and sampler.one_in(12):
        tail[chosen], most = sampler.pick(_LAUNCH_LIMITS), 3 << 16
    while len(tail) > 1 and math.prod(tail) > max(most, tail[chosen]):
        tail[1 - chosen] = sampler.pick(sampler.pick(_EXTENTS[:-1]))
    shape = list(_with_outer_axes(sampler, rank, tuple(tail)))
    if sampler.allows("empty") and sampler.one_in(16):
        shape[-1 - sampler.below(min(rank, 3))] = 0
    layouts = [sampler.pick(("dense", *sampler.layout_names(out))) for out in (False, True)]
    offsets = [sampler.pick((0, 16, sampler.integer(1, 15))) for _ in range(2)]
    return PartialCase(
        shape=tuple(shape), layouts=(layouts[0], layouts[1]), offsets=(offsets[0], offsets[1])
    )


class _Seen:
    """Triples are the pairs that were seen beside one feature. A case's few lead features do."""

    def __init__(self) -> None:
        self.pairs = Pairs()
        self._beside: dict[str, Pairs] = {}

    def gain(self, together: list[str], turn: int) -> tuple[int, int]:
        leads = [self._beside.get(name) for name in together[turn % 8 :: 8]]
        fresh = len(together) ** 2
        return self.pairs.gain(together), sum(x.gain(together) if x else fresh for x in leads)

    def add(self, together: list[str]) -> None:
        self.pairs.add(together)
        for name in together:
            self._beside.setdefault(name, Pairs()).add(together)


def covering(
    operator: Operator,
    sampler: Sampler,
    make: Callable[[Sampler], PartialCase],
    candidates: int = 1,
    chosen_cases: int = 0,
) -> Iterator[tuple[ResolvedCase | None, PartialCase]]:
    """Without end. The first `chosen_cases` are each the best of up to `candidates`."""
    seen, domain = _Seen(), sampler.domain
    # In turn, so that even a short prefix has every type and every rank.
    dtypes = itertools.cycle(sampler.shuffled(domain.dtypes))
    for turn in itertools.count():
        dtype = next(dtypes) if turn < len(domain.dtypes) or turn % 4 == 0 else None
        if turn >= chosen_cases:
            fixed = make(sampler)
            yield draw(operator, sampler, fixed), fixed
            continue
        ranked = []
        for _ in range(candidates):
            fixed = make(sampler)
            fixed = fixed._replace(dtype=fixed.dtype or dtype)
            if case := draw(operator, sampler, fixed):
                together = features(measures(case))
                ranked.append((seen.gain(together, turn), together, case, fixed))
        if not ranked:
            yield None, fixed
            continue
        _, together, case, fixed = max(ranked, key=lambda each: each[0])
        seen.add(together)
        yield case, fixed
