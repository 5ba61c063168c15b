"""A level is a plan: the corpus, covering and typical cases, sweeps and a search, interleaved."""

import hashlib
import itertools
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property, partial
from importlib import metadata, resources
from pathlib import Path
from typing import NamedTuple

import msgspec
from more_itertools import roundrobin

from padcheck.validation.case.case import FAR_BYTES, Case, TensorSpec
from padcheck.validation.case.domain import Domain
from padcheck.validation.generate.covering import balanced, covering
from padcheck.validation.generate.derived import refusals, stale_pairs
from padcheck.validation.generate.huge import huge_cases
from padcheck.validation.generate.large import far_cases, large, may_be_large
from padcheck.validation.generate.search import search
from padcheck.validation.generate.sweeps import (
    COMMON_SWEEPS,
    COSTLY_SWEEPS,
    every_dimension,
    many_alike,
)
from padcheck.validation.generate.typical import typical_call
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import CaseFile
from padcheck.validation.ops.drawing import draw, nudged
from padcheck.validation.ops.inside import admitted
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import MAX_CHOICES, Sampler, Sweep


class Level(StrEnum):
    QUICK = "quick"
    FULL = "full"
    HUGE = "huge"


class Size(NamedTuple):
    """`scale` multiplies the number of cases. The others limit the elements of one case."""

    scale: float
    most_drawn: int
    most_elements: int | None = None


class Shares(NamedTuple):
    """How many cases of each round come from each source."""

    covering: int
    typical: int
    swept: int
    searched: int
    large: int


class Depth(NamedTuple):
    """The first `chosen` covering cases are each the best of so many `candidates`. The pairs of
    features that the first `surveyed` cases reach count as the feasible ones. The early rounds
    have the `opening` shares."""

    shares: Shares
    candidates: int
    chosen: int
    surveyed: int
    opening: Shares


class Planned(NamedTuple):
    """A case of a plan. `fixed` says what it is for, should it have to be replaced."""

    id: str
    resolved: ResolvedCase
    fixed: PartialCase

    @property
    def case(self) -> Case:
        return self.resolved.case


_Drawn = tuple[ResolvedCase | None, PartialCase]
_SIZES = {
    (Level.QUICK, False): Size(1, 20_000),
    (Level.FULL, False): Size(24, 40_000),
    # The simulator is thousands of times slower, so it gets a sample of the small cases.
    (Level.QUICK, True): Size(0.05, 300, 1200),
    (Level.FULL, True): Size(0.5, 600, 2500),
}
# An interpreter takes a millisecond for each tile. Its cases still span several tiles each way.
_INTERPRETED_SIZES = {Level.QUICK: Size(0.25, 3000, 20_000), Level.FULL: Size(3, 10_000, 70_000)}
_MIN_SIMULATED = 100
# Whatever the limit on elements, a case may be so many times the smallest of its domain.
_MIN_ROOM = 8
_MAX_ABRIDGED_ELEMENTS = 1 << 22
_STALE_PAIRS = 25
_PASSES_FOR_EACH_COSTLY = 8
# Most faults show in the first few small cases, which have every type. Large ones come after.
_FIRST, _FIRST_ROUNDS = Shares(covering=6, typical=4, swept=1, searched=0, large=0), 4
_OPENING, _OPENING_ROUNDS = Shares(covering=3, typical=4, swept=2, searched=0, large=3), 24
_FUZZING = Shares(covering=2, typical=6, swept=6, searched=5, large=1)
_USUAL = Depth(
    Shares(covering=6, typical=24, swept=36, searched=6, large=1), 12, 130, 500, _OPENING
)
# For a plan of a stated length, whose cases cost less to check than to choose among candidates.
_ABRIDGED = Depth(Shares(20, 20, 100, 20, 1), 2, 60, 300, _FIRST)
_LARGE_CANDIDATES = _FUZZING_CANDIDATES = 3
# A domain is used up when its repeats have outrun its new cases by so many. A new case makes up for
# a few repeats, and a draw that gives nothing counts as a part of one.
_MAX_REPEATS, _REPEATS_FOR_A_NEW_CASE, _NO_CASE = 1000, 8, 0.3
_REPLACEMENTS_IN_KIND = 8


def seeded_sampler(domain: Domain, label: str, most: int) -> Sampler:
    chance = random.Random(f"{domain.op} {label}").random
    return Sampler(domain, lambda count: int(chance() * count), most)


@cache
def corpus() -> list[Case]:
    """Small inputs of faults reported against real libraries and drivers, or found by mutation."""
    with resources.as_file(resources.files(__package__) / "corpus.json") as path:
        return CaseFile(path).cases()


def _as_they_are(cases: Iterable[ResolvedCase | None]) -> Iterator[_Drawn]:
    return ((case, PartialCase()) for case in cases)


@dataclass(frozen=True)
class Plan:
    """The cases of one operator in one domain, in an order that depends on nothing else."""

    operator: Operator
    domain: Domain
    level: Level = Level.QUICK
    seed: int = 0
    simulated: bool = False
    interpreted: bool = False

    @cached_property
    def _size(self) -> Size:
        size = _SIZES[self.level, self.simulated]
        if self.interpreted:
            size = _INTERPRETED_SIZES[self.level]
        elif 0 < self.domain.cases < self.operator.quick_cases and self.level is Level.QUICK:
            size = size._replace(most_elements=size.most_elements or _MAX_ABRIDGED_ELEMENTS)
        if size.most_elements and self.domain.dims:
            sampler = seeded_sampler(self.domain, "smallest", 1)
            names = self.operator.dimensions or self.domain.axis_names
            fixed = PartialCase(shape=sampler.ending_in(1), dims=dict.fromkeys(names, 1))
            if smallest := draw(self.operator, sampler, fixed):
                most = max(size.most_elements, _MIN_ROOM * smallest.case.elements)
                size = size._replace(most_elements=most)
        return size

    @property
    def depth(self) -> Depth:
        return _ABRIDGED if self.domain.cases else _USUAL

    def resolve(self, case: Case) -> ResolvedCase:
        return ResolvedCase(self.operator, case, self.domain)

    def _sampler(self, label: str) -> Sampler:
        return seeded_sampler(self.domain, label, self._size.most_drawn)

    def length(self) -> int:
        """How many cases `cases` gives, unless the domain has fewer."""
        if self.level is Level.HUGE:
            return sum(1 for _ in self.cases())
        quick = self.domain.cases or self.operator.quick_cases
        return max(int(quick * self._size.scale), _MIN_SIMULATED)

    def cases(self) -> Iterator[Planned]:
        if self.level is Level.HUGE:
            sampler = seeded_sampler(self.domain, "huge", 1)
            return _distinct(_as_they_are(huge_cases(self.operator, sampler)))
        is_built_in = OPERATORS.get(self.domain.op) is self.operator
        known = [admitted(self.operator, self.domain, x) for x in corpus() if is_built_in]
        every = itertools.chain(_as_they_are(known), self._mixed("fixed", self.depth.shares))
        return itertools.islice(_distinct(map(self._if_small, every)), self.length())

    def endless(self) -> Iterator[Planned]:
        """For fuzzing: no pass of the sweeps is the fixed one, and the search has more turns."""
        return _distinct(map(self._if_small, self._mixed(f"{self.seed}", _FUZZING)))

    def _large(self, label: str, chosen: int) -> Iterator[_Drawn]:
        if self.simulated or self.interpreted or not may_be_large(self.operator, self.domain):
            return iter(())
        sampler, make = self._sampler(f"large {label}"), partial(large, self.operator)
        return covering(self.operator, sampler, make, _LARGE_CANDIDATES, chosen)

    def independent_cases(self, label: str, is_large: bool = False) -> Iterator[ResolvedCase]:
        """Valid single calls like those of another seed, but quicker to make."""
        sweeps = (x for n in itertools.count() for x in self.sweep_pass(f"{label} {n}", False))
        mixed = roundrobin(
            sweeps,
            covering(self.operator, self._sampler(f"covering {label}"), balanced),
            sweeps,
            covering(
                self.operator,
                self._sampler(f"typical {label}"),
                partial(typical_call, self.operator),
            ),
            *[self._large(label, 0)] * is_large,
        )
        planned = _distinct(map(self._if_small, mixed))
        return (x.resolved for x in planned if x.case.expect == "pass" and not x.case.after)

    def replacement(self, dropped: Planned, attempt: int) -> Planned | None:
        """A case in place of one that the target drops: at first of the same purpose, later any."""
        if self.level is Level.HUGE:
            return None
        sampler = self._sampler(f"in place of {dropped.id} {attempt}")
        fixed = dropped.fixed
        if attempt > 3:  # a fixed constant fits only the fixed type
            has_constant = self.operator.constant_name in fixed.arguments
            fixed = fixed._replace(dtype=fixed.dtype if has_constant else None, layouts=None)
        if attempt > _REPLACEMENTS_IN_KIND:
            fixed = PartialCase()
        if attempt % 2 == 0 and not self.operator.shapes:
            fixed = nudged(fixed, sampler)
        if fixed.seed is None:  # a seed that no planned case has, so that none is run twice
            fixed = fixed._replace(seed=sampler.integer(MAX_CHOICES, 1 << 30))
        resolved, _ = self._if_small((draw(self.operator, sampler, fixed), fixed))
        return Planned(resolved.case.id, resolved, dropped.fixed) if resolved else None

    def sweep_pass(self, label: str, costly: bool) -> Iterator[_Drawn]:
        """Every sweep once. What a sweep leaves open is drawn, and differs with the label."""
        operator = self.operator
        of_arguments = [kind.sweep for kind in operator.arguments.values()]
        sweeps = [*operator.sweeps, *of_arguments, *COMMON_SWEEPS]
        sweeps += [many_alike] * operator.takes_list
        if names := operator.dimensions or self.domain.axis_names:
            sweeps += [partial(every_dimension, dimensions=names)] * 2
        numbered = enumerate([*sweeps, *COSTLY_SWEEPS] if costly else sweeps)
        stale = stale_pairs(operator, self._sampler(f"stale {label}"), _STALE_PAIRS)
        return roundrobin(
            *(self._swept(sweep, f"sweep {number} {label}") for number, sweep in numbered),
            # Three turns in each round, since a cache can forget any one of many things.
            *[_as_they_are(stale)] * 3,
            _as_they_are(far_cases(operator, self._sampler(f"far {label}")) if costly else ()),
            _as_they_are(refusals(operator, self._sampler(f"refusals {label}"))),
        )

    def _swept(self, sweep: Sweep, label: str) -> Iterator[_Drawn]:
        """A sweep's cases, shuffled so that an early stop has still seen some of everything."""
        sampler, most = self._sampler(label), self._size.most_elements
        for fixed in sampler.shuffled(sweep(sampler)):
            if not most or math.prod(fixed.shape or ()) <= most:
                yield draw(self.operator, sampler, fixed), fixed

    def _mixed(self, first_label: str, shares: Shares) -> Iterator[_Drawn]:
        """Pass after pass of the sweeps, so a narrow domain gets as many as a wide one."""
        passes = (
            self.sweep_pass(
                f"{self.seed} {number}" if number else first_label,
                costly=number % _PASSES_FOR_EACH_COSTLY == 0,
            )
            for number in itertools.count()
        )
        _, candidates, chosen, _, opening = self.depth
        if shares is _FUZZING:  # someone is waiting for its first cases
            candidates = min(candidates, _FUZZING_CANDIDATES)
        typical = partial(typical_call, self.operator)
        streams = (
            covering(
                self.operator, self._sampler(f"covering {self.seed}"), balanced, candidates, chosen
            ),
            covering(self.operator, self._sampler(f"typical {self.seed}"), typical),
            itertools.chain.from_iterable(passes),
            _as_they_are(search(self.operator, self.domain, self._size.most_drawn, self.seed)),
            self._large(f"{self.seed}", chosen),
        )
        for counts in itertools.chain(
            [_FIRST] * _FIRST_ROUNDS, [opening] * _OPENING_ROUNDS, itertools.repeat(shares)
        ):
            for stream, count in zip(streams, counts, strict=True):
                yield from itertools.islice(stream, count)

    def _if_small(self, drawn: _Drawn) -> _Drawn:
        resolved, most = drawn[0], self._size.most_elements
        if resolved is None or most is None:
            return drawn
        case = resolved.case
        if case.expect == "reject":  # a refusal runs no kernel
            return (None, PartialCase()) if self.simulated else drawn
        spread = sum(map(_spread, (*case.inputs, *case.outputs)))
        is_near = spread <= 8 * most or (spread > FAR_BYTES and not self.simulated)
        return drawn if case.elements <= most and is_near else (None, PartialCase())


def _spread(spec: TensorSpec) -> int:
    return (spec.element_offset or 0) + max(map(abs, spec.element_strides or (0,)))


def _distinct(drawn: Iterator[_Drawn]) -> Iterator[Planned]:
    seen: set[str] = set()
    repeats = 0.0
    for resolved, fixed in drawn:
        if resolved and (case_id := resolved.case.id) not in seen:
            seen.add(case_id)
            repeats = max(repeats - _REPEATS_FOR_A_NEW_CASE, 0)
            yield Planned(case_id, resolved, fixed)
        elif (repeats := repeats + (1 if resolved else _NO_CASE)) > _MAX_REPEATS:
            return


def recipe_hash(recipe: Sequence[object]) -> str:
    """Covers all that decides which cases there are, beside the recipe itself."""
    parts = [recipe, metadata.version("hypothesis"), _source_digest()]
    return hashlib.blake2b(msgspec.json.encode(parts, enc_hook=repr), digest_size=8).hexdigest()


@cache
def _source_digest() -> str:
    """A hash of all of padcheck: other generators, checks or kernels give another result."""
    digest = hashlib.blake2b(digest_size=8)
    for package in "reference", "device", "validation":
        for file in sorted(Path(str(resources.files(f"padcheck.{package}"))).rglob("*")):
            if file.suffix in (".py", ".json", ".cl"):
                digest.update(file.read_text(encoding="utf-8").encode())
    return digest.hexdigest()
