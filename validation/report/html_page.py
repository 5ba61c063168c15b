"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from pathlib import Path

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.json_files import write_file
from padcheck.validation.report.results import Counts, Results
from padcheck.validation.report.text import (
    LEGEND,
    case_text,
    coverage_text,
    details,
    headline,
    modes_of,
    printable,
    remarks,
    scope,
    what_happened,
)


def _state(counts: Counts | None) -> str:
    if counts is None:
        return "none"
    if counts.failed:
        return "fail" if counts.failed > counts.known else "known"
    return "skip" if counts.skipped or not counts.passed else "pass"


def _side_by_side(runs: Sequence[Results]) -> dict[str, dict[int, Counts]]:
    rows: dict[str, dict[int, Counts]] = {}
    for column, results in enumerate(runs):
        for subject in results.subjects:
            for mode in modes_of(subject):
                rows.setdefault(f"{subject.label} {mode}", {})[column] = subject.total(mode)
    return rows


def write_html(path: Path, runs: Sequence[Results]) -> None:
    import jinja2  # which takes a while, and few commands need it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"thousands": "{:,}".format, "state": _state, "case": case_text}
    page = environment.get_template("report.html").render(
        runs=runs,
        headline=headline,
        coverage_text=coverage_text,
        remarks=remarks,
        details=details,
        scope=scope,
        what_happened=what_happened,
        legend=LEGEND,
        dtypes=list(DataType),
        modes_of=modes_of,
        side_by_side=_side_by_side(runs),
    )
    write_file(path, printable(page))
