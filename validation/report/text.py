"""Results as plain text, for terminals, CI logs and assertion messages."""

from __future__ import annotations

import json
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from padcheck.validation.case.outcome import Evidence
from padcheck.validation.case.spelling import counted
from padcheck.validation.report.results import (
    HEADLINES,
    Counts,
    Failure,
    Results,
    Simulation,
    Subject,
)

WIDTH = 100
LEGEND = {"X": "wrong", "?": "never written", "!": "must not be written"}
_MAX_CASE = 700
_LISTS, _MAX_LIST = ("inputs", "outputs", "sizes", "after"), 8
_FILES_SHOWN = 8
_MESSAGE_LINES = 14
_LOG_LINES = 4
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Control characters spelled out, so that users' text cannot steer a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def case_text(failure: Failure) -> str:
    return json.dumps(json.loads(bytes(failure.case)), ensure_ascii=False)


def _brief_case(keys: Any) -> str:
    """A long list is told by its length: that is what matters, and its entries would hide it."""

    def brief(key: str, value: Any) -> str:
        if key not in _LISTS or not isinstance(value, list) or len(value) <= _MAX_LIST:
            return json.dumps(value, ensure_ascii=False)
        alike = all(each == value[0] for each in value)
        return f"[{len(value):,} {key}, {'each' if alike else 'the first'} {json.dumps(value[0])}]"

    items = keys.items() if isinstance(keys, dict) else ()
    text = ", ".join(f"{json.dumps(key)}: {brief(key, value)}" for key, value in items)
    return textwrap.shorten(f"{{{text}}}", _MAX_CASE)


def what_happened(failure: Failure) -> str:
    notes = [f" (variant: {failure.variant})"] if failure.variant else []
    if failure.simulated:
        notes.append("\n(seen in the simulator)")
    if failure.listed_as:
        notes.append(f" (the baseline has {failure.listed_as} for this case)")
    return "".join([failure.message, *notes])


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
        lines += _labelled("" if index else "values", table(pairs, left=4))
    return lines


def failure_screen(failure: Failure, count: int = 1, was_shown: bool = False) -> str:
    cases = f", the smallest of {count:,} failing cases" if count > 1 else ""
    label = "KNOWN" if failure.known else "FAIL"
    lines = [f"{label} {failure.kind} in {failure.target} ({failure.op}){cases}"]
    unknown = failure.no_trigger and f"no trigger: {failure.no_trigger}"
    lines += _labelled("when", _wrapped(failure.cause or unknown))
    replay = _labelled("replay", [failure.replay] if failure.replay else [])
    if was_shown:
        return printable("\n".join([*lines, *_labelled("case", ["as shown above"]), *replay]))
    message = [part for line in what_happened(failure).splitlines() for part in _wrapped(line)]
    lines += _labelled("what", message[:_MESSAGE_LINES])
    lines += _labelled("case", _wrapped(_brief_case(json.loads(bytes(failure.case)))))
    if failure.evidence:
        lines += _evidence(failure.evidence)
    lines += _labelled("printed", failure.log.splitlines()[:_LOG_LINES])
    return printable("\n".join([*lines, *replay]))


def modes_of(subject: Subject) -> list[str]:
    return sorted({cell.mode for cell in subject.cells})


def _numbers(counts: Counts) -> list[str]:
    return [f"{number:,}" for number in (counts.passed, counts.failed, counts.skipped)]


def verdict_line(results: Results) -> str:
    summary = results.summary
    known = f" ({summary.known:,} known)" if summary.known else ""
    resumed = f", {summary.resumed:,} resumed" if summary.resumed else ""
    counts = (
        f"{summary.passed:,} passed, {summary.failed:,} failed{known}, {summary.skipped:,} skipped"
    )
    line = f"{headline(results)}: {counts}{resumed} in {results.seconds:.1f} s"
    return "; ".join([line, *scope(results)])


def simulation_text(simulation: Simulation) -> str:
    parts = []
    if simulation.passed or simulation.failed:
        known = f" ({simulation.known:,} known)" if simulation.known else ""
        failed = f", {simulation.failed:,} failed{known}" if simulation.failed else ""
        parts.append(f"in the simulator {simulation.passed:,} passed{failed}")
    if simulation.reason or not parts:
        extent = f" in {counted(simulation.skipped, 'case')}" if parts else ""
        reason = " ".join(simulation.reason.splitlines()[:2]) or "no case reached the simulator"
        parts.append(f"races and some bad reads went unchecked{extent}: {reason}")
    return "; ".join(parts)


def scope(results: Results) -> list[str]:
    """What the verdict's own line says beside the device's counts."""
    simulation, parts = results.simulation, []
    has_ended_early = results.verdict == "fails" and not (simulation.passed or simulation.failed)
    if any(subject.simulator for subject in results.subjects) and not has_ended_early:
        parts.append(simulation_text(simulation))
    if results.plan and results.plan.shards > 1:
        parts.append(f"shard {results.plan.shard}/{results.plan.shards} only")
    return parts


def headline(results: Results) -> str:
    """A search proves nothing by finding nothing, and a fixed fault is no failure to conform."""
    if results.verdict == "conforms" and results.command == "fuzz":
        return "NO FAULT FOUND"
    only_known = all(failure.known for failure in results.failures)
    if results.verdict == "fails" and only_known and results.unexpected_passes:
        return "THE BASELINE IS OUT OF DATE"
    return HEADLINES[results.verdict]


def coverage_text(subject: Subject) -> str:
    if not subject.coverage:
        return ""
    # Rounded down, so that 100% means all.
    percent = 100 * subject.coverage.pairs // max(subject.coverage.feasible_pairs, 1)
    return f"{percent}% of {subject.coverage.feasible_pairs:,}"


def remarks(results: Results) -> list[str]:
    """What limits the verdict."""
    notes = list(results.notes)
    if results.processors:
        notes.append(f"the shards ran on: {'; '.join(results.processors)}")
    by_text: dict[str, list[Subject]] = {}
    tolerated: Counter[str] = Counter()
    for subject in results.subjects:
        tolerated.update(subject.tolerances)
    for subject in results.subjects:
        about = [
            f"tolerates {words}; {counted(tolerated[words], 'case')} passed only by that"
            for words in subject.tolerances
        ]
        if unrun := [name for name in subject.over_limits if subject.variants.get(name) == 0]:
            about.append(f"the device is too small for the variants {', '.join(unrun)}")
        if len({each.checks for each in results.subjects}) > 1:
            about.append(f"memory checks: {subject.checks}")
        about += [f"needed {text}, in {counted(n, 'case')}" for text, n in subject.caveats.items()]
        if subject.is_unsupported:
            about = [f"not supported: {next(iter(subject.refusals), 'no reason was given')}"]
            by_text.setdefault(about[0], []).append(subject)
            continue
        if unexplained := subject.dropped - sum(subject.refusals.values()):
            about.append(f"{unexplained:,} dropped by where= or Unsupported")
        about += [f"{count:,} dropped: {reason}" for reason, count in subject.refusals.items()]
        about += [
            f"{skip.count:,} skipped: {skip.reason}" for skip in subject.skips if skip.declared
        ]
        for text in about:
            by_text.setdefault(text, []).append(subject)
    for text, subjects in by_text.items():
        labels = (x.target if x.family else x.label for x in subjects)
        is_of_all = len(subjects) == len(results.subjects) > 1
        notes.append(text if is_of_all else f"{', '.join(labels)}: {text}")
    if any(x.coverage and x.coverage.is_cut_by_budget for x in results.subjects):
        notes.append("the budget cut the plan short")
    for each in results.waivers:
        waived = f"{counted(each.cases, 'case')} waived as {each.kind}"
        notes.append(f"{each.target}: {each.op}: {waived} by the trigger: {each.trigger.words}")
    return notes


def details(results: Results) -> list[str]:
    """What else the results say of the run."""
    notes = []
    for subject in results.subjects:
        if subject.left_out:
            notes.append(
                f"{subject.label}: not declared, so left out: {'; '.join(subject.left_out)}"
            )
        if subject.variants:
            counts = ", ".join(f"{name} {count:,}" for name, count in subject.variants.items())
            notes.append(f"{subject.label}: variants: {counts}")
    return notes + [f"the driver printed: {text}" for text in results.driver_output]


def summary_text(results: Results, verbose: bool = False) -> str:
    heads = "target", "operator", "mode", "passed", "failed", "skipped"
    rows: list[Sequence[str]] = [(*heads, "launched Triton", "pairs covered")]
    for subject in results.subjects:
        once = "" if subject.launches is None else f"{subject.launches:,}", coverage_text(subject)
        modes: Sequence[str | None] = modes_of(subject) if verbose else ()
        for mode in modes or [None]:
            counts = _numbers(subject.total(mode))
            rows.append([subject.target, subject.op, mode or "", *counts, *once])
            once = "", ""
    columns = enumerate(zip(*rows, strict=True))
    shown = [column for at, column in columns if any(column[1:]) or (at == 2 and verbose)]
    rows = list(zip(*shown, strict=True))
    notes = remarks(results) + (details(results) if verbose else [])
    if verbose and (files := [f"{file.name} {file.sha256[:12]}" for file in results.files]):
        more = f", and {len(files) - _FILES_SHOWN:,} more" if len(files) > _FILES_SHOWN else ""
        notes.append(f"checked: {', '.join(files[:_FILES_SHOWN])}{more}")
    for surprise in results.unexpected_passes[:10]:
        case = _brief_case(surprise.case) if surprise.case else surprise.id
        notes.append(f"unexpected pass: {surprise.target}, listed as {surprise.kind}: {case}")
    wrapped = [
        textwrap.fill(note, WIDTH, subsequent_indent="  ", break_on_hyphens=False) for note in notes
    ]
    return printable(
        "\n".join([*(table(rows, left=2 + verbose) if results.subjects else ()), "", *wrapped])
    )
