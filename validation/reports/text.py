"""Results as plain text, for terminals, CI logs and assertion messages."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Sequence

from padcheck.validation.checking.outcome import Evidence
from padcheck.validation.operators import OPERATORS
from padcheck.validation.reports.results import HEADLINES, Counts, Failure, Results, Subject

WIDTH = 100
LEGEND = {"X": "wrong", "?": "never written", "!": "must not be written"}
_LONGEST_CASE = 700
_MESSAGE_LINES = 14
_LOG_LINES = 4
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Control characters spelled out, so that users' text cannot steer a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def case_text(failure: Failure) -> str:
    return json.dumps(json.loads(bytes(failure.case)), ensure_ascii=False)


def table(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """The first `left` columns are aligned left, and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def _labelled(label: str, lines: Sequence[str]) -> list[str]:
    return [f"  {label if index == 0 else '':9}{line}" for index, line in enumerate(lines)]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH - 11, break_on_hyphens=False)


def _evidence(evidence: Evidence) -> list[str]:
    picture = evidence.picture
    used = [f"{mark} {text}" for mark, text in LEGEND.items() if mark in "".join(picture.marks)]
    lines = _labelled("where", _wrapped(evidence.where))
    lines += _labelled("pattern", evidence.patterns)
    drawn = [" ".join(row) for row in picture.marks]
    lines += _labelled("map", [f"{picture.caption}   ({', '.join(used)})", *drawn])
    for index, sample in enumerate(evidence.samples):
        pairs = [
            (sample.place, "expected", sample.expected, sample.expected_from),
            ("", "actual", sample.actual, sample.actual_from),
        ]
        lines += _labelled("values" * (index == 0), table(pairs, left=4))
    return lines


def failure_screen(failure: Failure, count: int = 1) -> str:
    cases = f", the smallest of {count:,} failing cases" if count > 1 else ""
    label = "KNOWN" if failure.known else "FAIL"
    lines = [f"{label} {failure.kind} in {failure.target} ({failure.op}){cases}"]
    message = [part for line in failure.message.splitlines() for part in _wrapped(line)]
    lines += _labelled("what", message[:_MESSAGE_LINES])
    lines += _labelled("case", _wrapped(textwrap.shorten(case_text(failure), _LONGEST_CASE)))
    if failure.evidence:
        lines += _evidence(failure.evidence)
    lines += _labelled("printed", failure.log.splitlines()[:_LOG_LINES])
    lines += _labelled("replay", [failure.replay] if failure.replay else [])
    return printable("\n".join(lines))


def modes_of(subject: Subject) -> list[str]:
    """In the operator's own order, where this version of padcheck knows the operator."""
    order = OPERATORS[subject.op].MODES if subject.op in OPERATORS else ()
    present = {cell.mode for cell in subject.cells}
    return [mode for mode in order if mode in present] + sorted(present.difference(order))


def _numbers(counts: Counts) -> list[str]:
    return [f"{number:,}" for number in (counts.passed, counts.failed, counts.skipped)]


def verdict_line(results: Results) -> str:
    summary = results.summary
    known = f" ({summary.known:,} known)" if summary.known else ""
    resumed = f", {summary.resumed:,} resumed" if summary.resumed else ""
    return (
        f"{HEADLINES[results.verdict]}: {summary.passed:,} passed, {summary.failed:,} failed"
        f"{known}, {summary.skipped:,} skipped{resumed} in {results.seconds:.1f} s"
    )


def summary_text(results: Results) -> str:
    rows, notes = [["target", "operator", "mode", "passed", "failed", "skipped"]], []
    for subject in results.subjects:
        for mode in modes_of(subject) or [""]:
            rows.append([subject.target, subject.op, mode, *_numbers(subject.total(mode))])
        if subject.variants:
            counts = ", ".join(f"{name} {count:,}" for name, count in subject.variants.items())
            notes.append(f"{subject.op} variants: {counts}")
        if subject.left_out:
            notes.append(
                f"{subject.label}: not declared, so left out: {'; '.join(subject.left_out)}"
            )
        if subject.dropped:
            notes.append(f"{subject.label}: {subject.dropped:,} dropped by where=")
        notes += [
            f"{subject.label}: {s.count:,} skipped: {s.reason}" for s in subject.skips if s.declared
        ]
    for surprise in results.unexpected_passes[:10]:
        notes.append(
            f"unexpected pass: {surprise.target}, case {surprise.id}, listed as {surprise.kind}"
        )
    wrapped = [textwrap.fill(note, WIDTH, subsequent_indent="  ") for note in notes]
    return printable("\n".join([*(table(rows, left=3) if results.subjects else ()), "", *wrapped]))
