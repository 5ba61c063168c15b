"""Known failures, as listed cases and as triggers. A results file is a baseline of listed cases."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from padcheck.validation.case_files import Operators, parse_case
from padcheck.validation.cases.case import Case
from padcheck.validation.conditions import Trigger
from padcheck.validation.errors import BadInput, Unavailable
from padcheck.validation.json_files import read_stored, write_file
from padcheck.validation.outcome import Kind
from padcheck.validation.reports.results import Failure, Original, Results

VERSION = 1


class Entry(msgspec.Struct, omit_defaults=True):
    target: str
    kind: Kind
    case: msgspec.Raw
    shrunk_from: Original | None = None


class StoredTrigger(Trigger, frozen=True, kw_only=True):
    target: str
    op: str
    kind: Kind

    def __post_init__(self) -> None:
        if not self.conditions:
            raise ValueError("a trigger needs at least one condition")


class _File(msgspec.Struct):
    version: int
    failures: list[Entry]
    triggers: list[StoredTrigger] = []


class _Named(msgspec.Struct):
    op: str = ""


class Known(NamedTuple):
    kind: Kind
    case: Case


@dataclass
class Baseline:
    """`cases` goes by target name and case id. Ids are worked out from the cases, never read.

    `unmatched` counts the entries of targets and operators that are not being checked.
    """

    cases: dict[tuple[str, str], Known] = field(default_factory=dict)
    triggers: list[StoredTrigger] = field(default_factory=list)
    unmatched: int = 0


def _expected(failure: Entry | Failure) -> list[Entry | Failure | Original]:
    """The cases that will fail again: the shrunk one and the plan's. A flaky one may not."""
    if failure.kind == "flaky":
        return []
    return [failure, failure.shrunk_from] if failure.shrunk_from else [failure]


class BaselineFile:
    """Read at once. Its cases are parsed when the operators are known."""

    def __init__(self, path: Path) -> None:
        self._path, self._stored = path, read_stored(path, _File, VERSION)

    def for_subjects(self, subjects: Collection[tuple[str, str]], operators: Operators) -> Baseline:
        """`subjects` are the names of the targets that are checked, each with its operator's."""
        triggers = [
            x
            for x in self._stored.triggers
            if (x.target, x.op.lower()) in {(t, op.lower()) for t, op in subjects}
        ]
        baseline = Baseline({}, triggers, len(self._stored.triggers) - len(triggers))
        names = {name for name, _ in subjects}
        for index, entry in enumerate(self._stored.failures):
            for stored in _expected(entry):
                try:
                    op = msgspec.json.decode(stored.case, type=_Named).op
                    if entry.target not in names and op not in operators:
                        baseline.unmatched += 1
                        continue
                    case = parse_case(
                        msgspec.json.decode(stored.case), operators, f"$.failures[{index}].case"
                    )
                except (BadInput, msgspec.DecodeError, RecursionError) as error:
                    raise BadInput(f"{self._path}: {error}") from None
                if (entry.target, case.op) in subjects:
                    baseline.cases[entry.target, case.id] = Known(stored.kind, case)
                else:
                    baseline.unmatched += 1
        return baseline


def write_baseline(path: Path, results: Results) -> None:
    """One entry on each line, sorted, so that it diffs well. A trigger stands for its cases, but
    for one that shows when the fault is mended."""
    if results.unfinished:
        raise Unavailable(f"{path} was not written, because the run did not finish")
    triggers, causes = set(), set()
    for failure in results.failures:
        if failure.trigger and failure.trigger.is_selective and failure.kind != "flaky":
            causes.add(failure.group)
            keys = {"target": failure.target, "op": failure.op, "kind": failure.kind}
            when = {"words": failure.trigger.words, "conditions": failure.trigger.conditions}
            triggers.add(msgspec.json.encode(keys | when))
    entries = {
        msgspec.json.encode(Entry(failure.target, stored.kind, stored.case))
        for failure in results.failures
        if failure.distinct or failure.group not in causes
        for stored in _expected(failure)
    }
    known, listed = (b",\n".join(sorted(lines)) for lines in (triggers, entries))
    write_file(
        path,
        b'{"version": %d, "triggers": [\n%b\n], "failures": [\n%b\n]}\n' % (VERSION, known, listed),
    )
