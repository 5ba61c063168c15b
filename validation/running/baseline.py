"""Known failures. A results file is a baseline too."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import msgspec

from padcheck.validation.cases.case import Case
from padcheck.validation.cases.files import parse_case
from padcheck.validation.checking.outcome import Kind
from padcheck.validation.errors import BadInput, Unavailable
from padcheck.validation.json_files import read_stored, write_file
from padcheck.validation.reports.results import Failure, Original, Results

VERSION = 1


class Entry(msgspec.Struct, omit_defaults=True):
    target: str
    kind: Kind
    case: msgspec.Raw
    shrunk_from: Original | None = None


class BaselineFile(msgspec.Struct):
    version: int
    failures: list[Entry]


class Known(NamedTuple):
    kind: Kind
    case: Case


# By target name and case id. Ids are worked out from the stored cases, never read.
Baseline = dict[tuple[str, str], Known]


def _expected(failure: Entry | Failure) -> list[Entry | Failure | Original]:
    """The cases that will fail again: the shrunk one and the plan's. A flaky one may not."""
    if failure.kind == "flaky":
        return []
    return [failure, failure.shrunk_from] if failure.shrunk_from else [failure]


def read_baseline(path: Path) -> Baseline:
    baseline = {}
    for index, entry in enumerate(read_stored(path, BaselineFile, VERSION).failures):
        for stored in _expected(entry):
            try:
                case = parse_case(msgspec.json.decode(stored.case), f"$.failures[{index}].case")
            except (BadInput, msgspec.DecodeError, RecursionError) as error:
                raise BadInput(f"{path}: {error}") from None
            baseline[entry.target, case.id] = Known(stored.kind, case)
    return baseline


def write_baseline(path: Path, results: Results) -> None:
    """One failure on each line, sorted, so that it diffs well."""
    if results.unfinished:
        raise Unavailable(f"{path} was not written, because the run did not finish")
    lines = {
        msgspec.json.encode(Entry(failure.target, stored.kind, stored.case))
        for failure in results.failures
        for stored in _expected(failure)
    }
    write_file(
        path, b'{"version": %d, "failures": [\n%b\n]}\n' % (VERSION, b",\n".join(sorted(lines)))
    )
