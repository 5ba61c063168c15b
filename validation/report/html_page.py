"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.json_files import write_file
from padcheck.validation.report.results import Counts, Results, Subject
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
    simulation_text,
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


class _Row(NamedTuple):
    """A row of the support matrix: one operator of one target, with its counts by type."""

    subject: Subject
    by_type: dict[str, Counts]


def _support(results: Results) -> tuple[list[DataType], list[_Row]]:
    """The types that any case had, and the rows."""
    rows = [_Row(subject, {}) for subject in results.subjects]
    for subject, by_type in rows:
        for cell in subject.cells:
            by_type.setdefault(cell.dtype, Counts()).add(cell)
    seen = {name for subject, by_type in rows for name in (*by_type, *subject.dropped_types)}
    return [dtype for dtype in DataType if dtype in seen], rows


def _tested(results: Results) -> str:
    names = (
        subject.family.name if subject.family else subject.target for subject in results.subjects
    )
    return ", ".join(dict.fromkeys(names)) or "nothing"


def _checks(results: Results) -> list[tuple[str, str]]:
    """Each kind of check, and how far it was made."""
    simulates = any(subject.simulator for subject in results.subjects)
    races = "not checked: that takes the simulator, and OpenCL kernels that padcheck launches"
    if simulates or results.device.type == "simulator":
        races = simulation_text(results.simulation) if simulates else "checked in the simulator"
    plan = results.plan
    is_cut = any(x.coverage and x.coverage.is_cut_by_budget for x in results.subjects)
    return [
        ("Values", "every element, bit for bit, against the golden model, but for any tolerance"),
        ("Accesses to memory", results.memory_check),
        ("Races", races),
        ("Dense tensors over 2 GiB", "checked" if plan and plan.level == "huge" else "not checked"),
        (
            "The whole plan",
            "run" if plan and not (is_cut or results.unfinished or plan.shards > 1) else "not run",
        ),
        ("Speed", "not measured"),
    ]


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
        support=_support,
        tested=_tested,
        checks=_checks,
        modes_of=modes_of,
        side_by_side=_side_by_side(runs),
    )
    write_file(path, printable(page))
