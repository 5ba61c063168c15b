"""The Hypothesis search: its draws, and cheap neighbours of each."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import cache
from typing import Any

from padcheck.validation.case.domain import Domain
from padcheck.validation.ops.drawing import draw as draw_case
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Below, Sampler

# A Hypothesis draw costs as much as checking several cases, so each is also varied by replaying
# its choices with some of them drawn again.
_NEIGHBOURS = 15
_CHANGED_SHARE = 0.3
_DRAWS_PER_ROUND = 40
# A case, and the choices that made it.
_Drawn = tuple[ResolvedCase | None, list[int]]


@cache
def _below(count: int) -> Any:
    from hypothesis import strategies as st

    return st.integers(0, count - 1)


def sampler_for(draw: Any, domain: Domain, most: int, tape: list[int]) -> Sampler:
    """A sampler whose choices Hypothesis makes, and `tape` records."""

    def below(count: int) -> int:
        tape.append(draw(_below(count)))
        return tape[-1]

    return Sampler(domain, below, most)


def _hypothesis_draws(operator: Operator, domain: Domain, most: int, seed: int) -> list[_Drawn]:
    # Imported only now, since most faults show before the search has its first turn.
    import hypothesis
    from hypothesis import strategies as st

    drawn = []

    @st.composite
    def cases(draw: st.DrawFn) -> _Drawn:
        tape: list[int] = []
        return draw_case(operator, sampler_for(draw, domain, most, tape), PartialCase()), tape

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=_DRAWS_PER_ROUND,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(cases())
    def collect(example: _Drawn) -> None:
        drawn.append(example)

    collect()
    return drawn


def _replayed(tape: list[int], chance: random.Random) -> Below:
    replayed = iter(tape)

    def below(count: int) -> int:
        choice = next(replayed, count)
        keep = choice < count and chance.random() > _CHANGED_SHARE
        return choice if keep else int(chance.random() * count)

    return below


def search(
    operator: Operator, domain: Domain, most: int, seed: int
) -> Iterator[ResolvedCase | None]:
    """Draws without end, the same for the same seed. Some repeat, and some find no case."""
    chance = random.Random(f"search {domain.op} {seed}")
    while True:
        yield None  # a round may end with no draw at all
        for case, tape in _hypothesis_draws(operator, domain, most, chance.getrandbits(64)):
            yield case
            for _ in range(_NEIGHBOURS):
                # Each neighbour's choices drift apart from the draw's once one changes a length.
                yield draw_case(
                    operator, Sampler(domain, _replayed(tape, chance), most), PartialCase()
                )
