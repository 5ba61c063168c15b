"""A level is a plan: the corpus, fixed sweeps, and seeded draws up to a number of cases."""

from __future__ import annotations

import hashlib
import itertools
import random
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import cache, partial
from importlib import metadata, resources
from pathlib import Path
from typing import NamedTuple

import msgspec
from more_itertools import roundrobin

from padcheck.validation.cases.case import Case
from padcheck.validation.cases.files import corpus
from padcheck.validation.generation.derived import refusals, stale_pairs
from padcheck.validation.generation.domain import Domain
from padcheck.validation.generation.sampler import Sampler, Sweep
from padcheck.validation.generation.search import search
from padcheck.validation.generation.sweeps import (
    COMMON_SWEEPS,
    COSTLY_SWEEPS,
    narrowest_type,
    on_axis,
)
from padcheck.validation.operators import OPERATORS


class Level(StrEnum):
    QUICK = "quick"
    FULL = "full"
    HUGE = "huge"


class Size(NamedTuple):
    """`scale` multiplies each operator's QUICK_CASES."""

    scale: float
    most_drawn: int
    most_elements: int | None = None


_SIZES = {
    (Level.QUICK, False): Size(1, 20_000),
    (Level.FULL, False): Size(24, 40_000),
    # The simulator is thousands of times slower, so it gets a sample of the small cases.
    (Level.QUICK, True): Size(0.05, 300, 1200),
    (Level.FULL, True): Size(0.5, 600, 2500),
}
_STALE_PAIRS = 25
_PASSES_FOR_EACH_COSTLY = 8
SWEPT_FOR_EACH_DRAWN = 4


def seeded_sampler(domain: Domain, label: str, most: int) -> Sampler:
    chance = random.Random(f"{domain.op} {label}").random
    return Sampler(domain, lambda count: int(chance() * count), most)


def _swept(sweep: Sweep, domain: Domain, label: str, most: int) -> Iterator[Case]:
    """In a fixed shuffled order, so that an early stop has still seen some of everything."""
    sampler = seeded_sampler(domain, f"{sweep.__name__} {label}", most)
    for hints in sampler.shuffled(sweep(sampler)):
        yield OPERATORS[domain.op].draw(sampler, hints).canonical()


def sweep_pass(domain: Domain, label: str, most: int, costly: bool) -> Iterator[Case]:
    """Every sweep once. What a sweep leaves open is drawn, and differs with the label."""
    kind = OPERATORS[domain.op]
    sweeps = (*kind.sweeps(), *COMMON_SWEEPS, *(COSTLY_SWEEPS if costly else ()))
    return roundrobin(
        *(_swept(sweep, domain, label, most) for sweep in sweeps),
        stale_pairs(kind, seeded_sampler(domain, f"stale {label}", most), _STALE_PAIRS),
        refusals(kind, seeded_sampler(domain, f"refusals {label}", most)),
    )


def _huge_cases(domain: Domain) -> Iterator[Case]:
    """Just past 2^31 and 2^32 elements: as one row, as long rows, and as very many short ones."""
    kind, sampler = OPERATORS[domain.op], seeded_sampler(domain, "huge", 1)
    tails = [(46349, 46349), ((1 << 32) + 77,), (65537, 65539), ((1 << 26) + 5, 8, 8)]
    for tail, mode in zip(tails, itertools.cycle(domain.modes or [None])):
        rank = next((rank for rank in domain.ranks if rank >= len(tail)), domain.ranks[-1])
        shape = (1,) * (rank - len(tail)) + tail
        if rank < len(tail):
            shape = on_axis(rank, 0, tail[0] * tail[1] * (1, 8)[len(tail) - 2])
        if hints := kind.huge(sampler, shape):
            hints = hints._replace(dtype=narrowest_type(sampler), mode=mode, data="position")
            yield kind.draw(sampler, hints._replace(layouts=("dense", "dense"))).canonical()


class Plan(NamedTuple):
    level: Level
    seed: int
    simulated: bool = False

    @property
    def _size(self) -> Size:
        return _SIZES[self.level, self.simulated]

    def count(self, domain: Domain) -> int:
        """How many cases `cases` gives."""
        if self.level is Level.HUGE:
            return sum(1 for _ in self.cases(domain))
        return int(OPERATORS[domain.op].QUICK_CASES * self._size.scale)

    def cases(self, domain: Domain) -> Iterator[tuple[str, Case]]:
        """Distinct cases with their ids, in an order that depends on nothing else."""
        if self.level is Level.HUGE:
            return distinct(_huge_cases(domain))
        every = itertools.chain(
            self._small(filter(domain.admits, corpus())),
            self._mixed(domain, "fixed", SWEPT_FOR_EACH_DRAWN),
        )
        return itertools.islice(distinct(every), self.count(domain))

    def endless(self, domain: Domain) -> Iterator[Case]:
        """For fuzzing: no pass is the fixed one, and every other case is the search's."""
        return self._mixed(domain, f"{self.seed}", 1)

    def _mixed(self, domain: Domain, first_label: str, swept_for_each_drawn: int) -> Iterator[Case]:
        """Pass after pass of the sweeps, so a narrow domain gets as many as a wide one."""
        most = self._size.most_drawn
        passes = (
            sweep_pass(
                domain,
                f"{self.seed} {number}" if number else first_label,
                most,
                costly=number % _PASSES_FOR_EACH_COSTLY == 0,
            )
            for number in itertools.count()
        )
        swept = self._small(itertools.chain.from_iterable(passes))
        drawn = self._small(search(domain, most, self.seed))
        while True:
            yield from itertools.islice(swept, swept_for_each_drawn)
            yield next(drawn)

    def _small(self, cases: Iterator[Case]) -> Iterator[Case]:
        most = self._size.most_elements
        return filter(partial(_is_small, most), cases) if most else cases

    def hash(self, targets: Sequence[object]) -> str:
        """Covers all that decides which cases there are and what they are run on."""
        recipe = [self, targets, metadata.version("hypothesis"), _source_digest()]
        return hashlib.blake2b(msgspec.json.encode(recipe), digest_size=8).hexdigest()


def _is_small(most: int, case: Case) -> bool:
    if case.expect == "reject":
        return False  # a refusal runs no kernel
    return case.elements <= most and case.problem().nbytes <= 64 * most


def distinct(cases: Iterator[Case]) -> Iterator[tuple[str, Case]]:
    seen = set()
    for case in cases:
        if (case_id := case.id) not in seen:
            seen.add(case_id)
            yield case_id, case


@cache
def _source_digest() -> str:
    """Of all of padcheck: a result of other generators, checks or kernels is another result."""
    digest = hashlib.blake2b(digest_size=8)
    for package in "reference", "device", "validation":
        for file in sorted(Path(str(resources.files(f"padcheck.{package}"))).rglob("*")):
            if file.suffix in (".py", ".json", ".cl"):
                digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()
