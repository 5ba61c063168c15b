"""The results file, and the one place that turns results into a verdict."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import Struct, field

from padcheck.validation.case.conditions import Trigger
from padcheck.validation.case.domain import Membership
from padcheck.validation.case.errors import BadInput, Exit
from padcheck.validation.case.json_files import read_stored, write_file
from padcheck.validation.case.outcome import Evidence, Kind, Outcome
from padcheck.validation.case.spelling import counted
from padcheck.validation.runtimes.runtime import DeviceInfo
from padcheck.validation.targets.provenance.ledger import FileRecord

VERSION = 1
_MAX_DROPS_OF_AN_EMPTY_SHARD = 100
_MIN_SHARE_RUN = 0.1
Verdict: TypeAlias = Literal["conforms", "known_failures", "fails", "incomplete", "interrupted"]
EXITS: dict[Verdict, Exit] = {
    "conforms": Exit.CONFORMS,
    "known_failures": Exit.CONFORMS,
    "fails": Exit.FAILS,
    "incomplete": Exit.INCOMPLETE,
    "interrupted": Exit.INTERRUPTED,
}
HEADLINES: dict[Verdict, str] = {
    "conforms": "CONFORMS",
    "known_failures": "KNOWN FAILURES ONLY",
    "fails": "DOES NOT CONFORM",
    "incomplete": "INCOMPLETE",
    "interrupted": "INTERRUPTED",
}


class Original(Struct, frozen=True):
    """The plan's case that a failure was shrunk from."""

    id: str
    kind: Kind
    case: msgspec.Raw
    simulated: bool = False


class Failure(Struct, omit_defaults=True):
    """One failing case. `distinct` marks the one shown for its cause, which has any `trigger`.

    `cause` is the words of the trigger that it lies in. `listed_as` is another kind that the
    baseline has for it. One that is `simulated` shows in the simulator, beside the device.
    """

    target: str
    op: str
    id: str
    kind: Kind
    message: str
    case: msgspec.Raw
    known: bool = False
    distinct: bool = False
    shrunk_from: Original | None = None
    evidence: Evidence | None = None
    log: str = ""
    replay: str = ""
    variant: str = ""
    cause: str = ""
    trigger: Trigger | None = None
    listed_as: Kind | None = None
    simulated: bool = False
    # Why it has no trigger, if one was sought.
    no_trigger: str = ""

    @property
    def group(self) -> tuple[str, str, Kind, bool, str]:
        return self.target, self.op, self.kind, self.known, self.cause

    def take(self, outcome: Outcome) -> None:
        self.message, self.variant = outcome.message, outcome.variant
        self.evidence, self.log = outcome.evidence, outcome.log


class UnexpectedPass(Struct, frozen=True):
    """A case that the baseline lists as failing with `kind`."""

    target: str
    op: str
    id: str
    kind: Kind
    case: dict[str, Any] = {}


class Waiver(Struct):
    """A trigger of the baseline, and how many failing cases it made known."""

    target: str
    op: str
    kind: Kind
    trigger: Trigger
    cases: int = 0


class Coverage(Struct, frozen=True):
    """How many of the feasible pairs of features were run. `met` has a bit for each, to merge by.

    `missing` names the plan's types, modes and ranks that got no case, and `unreached` those that
    the target names, its arguments' values too. `planned` counts the cases that were to run.
    """

    pairs: int
    feasible_pairs: int
    is_cut_by_budget: bool = False
    missing: list[str] = []
    met: str = ""
    unreached: list[str] = []
    planned: int = 0


class Counts(Struct):
    """`failed` includes `known`."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    known: int = 0

    def add(self, other: Counts) -> None:
        for name in Counts.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Summary(Counts):
    resumed: int = 0


class Cell(Counts, kw_only=True):
    """The cases of one mode and type."""

    mode: str
    dtype: str


class Simulation(Counts):
    """The cases that also ran in the simulator. `reason` says why it skipped any, or ran none."""

    reason: str = ""


class Skip(Struct):
    """`declared` if it is for a limit that the device declares. `example` is one such case."""

    reason: str
    declared: bool
    count: int
    example: msgspec.Raw


class Subject(Struct):
    """One operator of one target. `dropped` counts what it turned down, and `empty` the passes
    that compared no element. `caveats` counts passes that got less than its `checks`, and
    `tolerances` those that needed each. Variants that are `over_limits` need a larger device."""

    target: str
    op: str
    left_out: list[str] = []
    dropped: int = 0
    variants: dict[str, int] = {}
    cells: list[Cell] = []
    skips: list[Skip] = []
    empty: int = 0
    checks: str = ""
    caveats: dict[str, int] = {}
    coverage: Coverage | None = None
    tolerances: dict[str, int] = {}
    over_limits: list[str] = []
    simulator: Simulation | None = None
    # Of the dropped cases, those that came with a reason. Its numbers are written as N.
    refusals: dict[str, int] = {}
    dropped_types: dict[str, int] = {}
    # Its domain in words, and what it lists itself, such as "rank 2".
    domain: list[str] = []
    named: list[str] = []
    family: Membership | None = None
    # How many cases launched a Triton kernel, if it has any.
    launches: int | None = None

    @property
    def is_optional(self) -> bool:
        return bool(self.family and not self.family.is_named)

    @property
    def is_unsupported(self) -> bool:
        """Whether a back end refuses the whole operator, as it may."""
        return self.is_optional and bool(self.dropped) and not (self.cells or self.skips)

    @property
    def label(self) -> str:
        return f"{self.target}: {self.op}"

    def total(self, mode: str | None = None) -> Counts:
        total = Counts()
        for cell in self.cells:
            if mode in (None, cell.mode):
                total.add(cell)
        return total


class PlanRecord(Struct, frozen=True):
    """`hash` covers the recipe. `digest` covers the ids of all shards' cases, once all are made."""

    level: str
    seed: int
    hash: str
    shard: int = 1
    shards: int = 1
    digest: str = ""


class Results(Struct, kw_only=True):
    """`unfinished` says why a run ended early. `reasons` explains the verdict."""

    version: int = VERSION
    verdict: Verdict = "incomplete"
    reasons: list[str] = []
    command: str
    device: DeviceInfo
    memory_check: str = ""
    packages: dict[str, str] = {}
    plan: PlanRecord | None = None
    seed: int = 0
    started: str = ""
    seconds: float = 0.0
    summary: Summary = field(default_factory=Summary)
    unfinished: list[str] = []
    interrupted: bool = False
    subjects: list[Subject] = []
    unexpected_passes: list[UnexpectedPass] = []
    files: list[FileRecord] = []
    # Of merged shards that ran on different processors.
    processors: list[str] = []
    notes: list[str] = []
    # What drivers printed while they built kernels.
    driver_output: list[str] = []
    waivers: list[Waiver] = []
    # For the report: its title and the vendor's own fields, the options of each build, the
    # revisions of the targets' repositories, and the command that repeats the run.
    title: str = ""
    meta: dict[str, str] = {}
    builds: list[str] = []
    revisions: list[str] = []
    repeat: str = ""
    failures: list[Failure]

    @property
    def exit(self) -> Exit:
        return EXITS[self.verdict]

    @property
    def simulation(self) -> Simulation:
        total = Simulation()
        for each in filter(None, (subject.simulator for subject in self.subjects)):
            total.add(each)
            total.reason = total.reason or each.reason
        return total

    def distinct_failures(self) -> list[tuple[Failure, int]]:
        """The failure shown for each group, new ones first, with the number of its cases."""
        sizes = Counter(failure.group for failure in self.failures)
        shown: dict[object, Failure] = {}
        for failure in self.failures:
            best = shown.setdefault(failure.group, failure)
            if (not failure.distinct, len(failure.case)) < (not best.distinct, len(best.case)):
                shown[failure.group] = failure
        ordered = sorted(shown.values(), key=lambda failure: failure.known)
        return [(failure, sizes[failure.group]) for failure in ordered]

    def _gaps(self) -> list[str]:
        """Why a run without failures still proves too little."""
        gaps = list(self.unfinished)
        if not self.subjects and not gaps:
            gaps.append("no target and operator was selected")
        is_shard = self.plan and self.plan.shards > 1
        is_whole = not (self.unfinished or is_shard or self.command == "replay")
        for subject in self.subjects:
            for skip in subject.skips:
                if not skip.declared or self.command == "replay":
                    gaps.append(f"{subject.label}: {skip.count:,} skipped: {skip.reason}")
            if subject.dropped and self.command == "replay":
                gaps.append(
                    f"{subject.label}: {subject.dropped:,} dropped by where= or Unsupported"
                )
            total = subject.total()
            # A shard may get few cases or none, so only the merged run must have a pass.
            needs_pass = not is_shard or subject.dropped > _MAX_DROPS_OF_AN_EMPTY_SHARD
            needs_pass &= not subject.is_unsupported
            if not total.passed and not self.unfinished and total.failed == total.known:
                gaps += [f"{subject.label}: no case passed"] * needs_pass
            elif is_whole and total.failed == total.known:
                gaps += [f"{subject.label}: {gap}" for gap in self._thinness(subject)]
        if is_whole and not self.summary.failed:
            gaps += self._unreached_by_families()
        if self.subjects and all(x.is_unsupported for x in self.subjects) and not is_shard:
            gaps.append("every operator was refused, so no case passed")
        return gaps

    def _unreached_by_families(self) -> list[str]:
        """A back end need not have a type or a rank for every operator, but must for one."""
        named, reached = dict[tuple[str, str], None](), set()
        for subject in self.subjects:
            if subject.family and subject.coverage:
                keys = [(subject.family.name, name) for name in subject.named]
                named |= dict.fromkeys(keys)
                ran = {f"type {cell.dtype}" for cell in subject.cells}
                reached |= {
                    x
                    for x in keys
                    if x[1] in ran
                    or not (x[1].startswith("type ") or x[1] in subject.coverage.unreached)
                }
        return [
            f"{family}: no case ran with {name}"
            for family, name in named
            if (family, name) not in reached
        ]

    def _thinness(self, subject: Subject) -> list[str]:
        total, coverage = subject.total(), subject.coverage
        if subject.empty == total.passed:
            return ["every case that passed was empty, so no element was compared"]
        ran = total.passed + total.failed + total.skipped
        is_starved = coverage and subject.dropped and ran < _MIN_SHARE_RUN * coverage.planned
        if coverage and is_starved and not subject.is_optional:
            return [
                f"only {ran:,} of {coverage.planned:,} cases ran, since where= or Unsupported"
                " dropped the rest; declare the domain with ranks=, arguments= and the like"
            ]
        if subject.family:
            return []
        if coverage and (coverage.unreached or coverage.is_cut_by_budget):
            cut = coverage.missing if coverage.is_cut_by_budget else []
            gaps = [f"no case ran with {name}" for name in coverage.unreached if name not in cut]
            return gaps + [f"the budget left no case for {', '.join(cut)}"] * bool(cut)
        if not self.plan or self.plan.level == "huge" or total.failed:
            return []
        return [
            f"no case ran variant {name}"
            for name, count in subject.variants.items()
            if not count and name not in subject.over_limits
        ]

    def judge(self) -> None:
        """Set the summary and the verdict from everything else."""
        self.summary = summary = Summary(resumed=self.summary.resumed)
        for subject in self.subjects:
            summary.add(subject.total())
        new = max(summary.failed - summary.known, sum(not f.known for f in self.failures))
        known = summary.known or self.simulation.known
        red = [counted(new, "new failing case" if known else "failing case")] if new else []
        if self.unexpected_passes:
            listed = f"{len(self.unexpected_passes):,} passed that the baseline lists as failing"
            red.append(f"{listed}; if the fault is fixed, save the baseline again")
        gaps = self._gaps()
        self.reasons = red + gaps
        if self.interrupted:
            self.verdict = "interrupted"
        elif red or gaps:
            self.verdict = "fails" if red else "incomplete"
        else:
            self.verdict = "known_failures" if known else "conforms"


def write_results(path: Path, results: Results) -> None:
    encoded = msgspec.json.encode(results)
    # Indenting a long list of failures would triple its size.
    is_short = len(encoded) < 4 << 20
    write_file(path, (msgspec.json.format(encoded, indent=1) if is_short else encoded) + b"\n")


def read_results(path: Path) -> Results:
    results = read_stored(path, Results, VERSION)
    stated = results.summary
    results.judge()
    if results.subjects and results.summary != stated:
        raise BadInput(f"{path}: the counts by mode and type do not add up to the summary")
    return results


def schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **msgspec.json.schema(Results),
    }
