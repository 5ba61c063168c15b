"""The Hypothesis search: its draws, and cheap neighbours of each."""

from __future__ import annotations

import random
from collections.abc import Iterator
from functools import cache
from typing import Any

import hypothesis
from hypothesis import strategies as st

from padcheck.validation.cases.case import Case
from padcheck.validation.generation.domain import Domain
from padcheck.validation.generation.sampler import Hints, Sampler
from padcheck.validation.operators import OPERATORS

# A Hypothesis draw costs as much as checking several cases, so each is also varied by replaying
# its choices with some of them drawn again.
_NEIGHBOURS = 15
_CHANGED_SHARE = 0.3
_DRAWS_PER_ROUND = 40


@cache
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


def sampler_for(draw: Any, domain: Domain, most: int, tape: list[int]) -> Sampler:
    """A sampler whose choices Hypothesis makes, and `tape` records."""

    def below(count: int) -> int:
        tape.append(draw(_below(count)))
        return tape[-1]

    return Sampler(domain, below, most)


def _hypothesis_draws(domain: Domain, most: int, seed: int) -> list[tuple[Case, list[int]]]:
    drawn = []

    @st.composite
    def cases(draw: st.DrawFn) -> tuple[Case, list[int]]:
        tape: list[int] = []
        return OPERATORS[domain.op].draw(sampler_for(draw, domain, most, tape), Hints()), tape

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
    def collect(example: tuple[Case, list[int]]) -> None:
        drawn.append(example)

    collect()
    return drawn


def _neighbour(domain: Domain, most: int, tape: list[int], chance: random.Random) -> Case:
    replayed = iter(tape)

    def below(count: int) -> int:
        choice = next(replayed, count)
        keep = choice < count and chance.random() > _CHANGED_SHARE
        return choice if keep else int(chance.random() * count)

    return OPERATORS[domain.op].draw(Sampler(domain, below, most), Hints())


def search(domain: Domain, most: int, seed: int) -> Iterator[Case]:
    """Cases without end, the same for the same seed. Some may repeat."""
    chance = random.Random(f"search {domain.op} {seed}")
    while True:
        for case, tape in _hypothesis_draws(domain, most, chance.getrandbits(64)):
            yield case.canonical()
            for _ in range(_NEIGHBOURS):
                # Each neighbour's choices drift apart from the draw's once one changes a length.
                yield _neighbour(domain, most, tape, chance).canonical()
