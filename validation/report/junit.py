"""JUnit XML: one test for each mode and type, so its size does not grow with the plan."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from padcheck.validation.case.json_files import write_file
from padcheck.validation.report.results import Results, Subject
from padcheck.validation.report.text import (
    failure_screen,
    printable,
    simulation_text,
    verdict_line,
    what_happened,
)


def _test(
    classname: str, name: str, result: Any = None, message: str = "", text: str = ""
) -> TestCase:
    test = TestCase(printable(name), printable(classname))
    if result:
        outcome = result(printable(message))
        outcome.text = printable(text or message)  # GitLab shows only the text
        test.result = [outcome]
    elif message:
        test.system_out = printable(message)
    return test


def _tests(results: Results, subject: Subject) -> list[TestCase]:
    classname, tests = f"{subject.target}.{subject.op} on {results.device.name}", []
    for failure, count in results.distinct_failures():
        if (failure.target, failure.op) == (subject.target, subject.op):
            name = f"{failure.kind}: {failure.cause}" if failure.cause else failure.kind
            name, kind = (f"known {name}", Skipped) if failure.known else (name, Failure)
            screen = failure_screen(failure, count)
            tests.append(_test(classname, name, kind, what_happened(failure), screen))
    for cell in sorted(subject.cells, key=lambda cell: (cell.mode, cell.dtype)):
        counts = f"{cell.passed} passed, {cell.failed} failed ({cell.known} known)"
        counts += f", {cell.skipped} skipped"
        result: Any = Skipped if cell.known or not cell.passed else None
        if cell.failed > cell.known:
            result = Failure
        tests.append(_test(classname, f"{cell.mode} {cell.dtype}".strip(), result, counts))
    if simulator := subject.simulator:
        result = Skipped if simulator.reason or simulator.known or not simulator.passed else None
        result = Failure if simulator.failed > simulator.known else result
        tests.append(_test(classname, "in the simulator", result, simulation_text(simulator)))
    for skip in subject.skips:
        tests.append(_test(classname, f"skipped: {skip.reason}", Skipped, f"{skip.count} cases"))
    return tests


def write_junit(path: Path, runs: Sequence[Results]) -> None:
    report = JUnitXml("padcheck")
    for results in runs:
        suite = TestSuite(printable(results.device.label))
        suite.add_testcases(
            [test for subject in results.subjects for test in _tests(results, subject)]
        )
        # An incomplete run has no failing test, and must not look green.
        result = {"fails": Failure, "incomplete": Error, "interrupted": Error}.get(results.verdict)
        line = verdict_line(results)
        text = "\n".join([line, *results.reasons])
        suite.add_testcase(
            _test(f"padcheck on {results.device.name}", "verdict", result, line, text)
        )
        report.append(suite)
    report.update_statistics()
    del report._elem.attrib["skipped"]  # Jenkins's schema allows it only on each suite
    content = io.BytesIO()
    report.write(content)
    write_file(path, content.getvalue())
