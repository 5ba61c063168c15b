"""Measurements as a table and as a JSON document."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from padcheck.validation.bench.bandwidth import Measurement, Timing
from padcheck.validation.reports.text import table
from padcheck.validation.targets.target import OWN

VERSION = 1


def _mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value]
    return statistics.geometric_mean(present) if present else None


def means(measurements: Sequence[Measurement]) -> dict[str, dict[str, float | None]]:
    """Geometric means for each subject, over the workloads that have a roof."""
    result = {}
    for subject in dict.fromkeys(name for each in measurements for name in each.subjects):
        rows = [each for each in measurements if each.roof and subject in each.subjects]
        peers = dict.fromkeys(name for each in rows for name in each.peers)
        result[subject] = {
            "roof": _mean(each.roof_share(subject) for each in rows),
            "best peer": _mean(each.speedup(subject) for each in rows),
            **{peer: _mean(each.speedup(subject, peer) for each in rows) for peer in peers},
        }
    return result


def _cell(measurement: Measurement, timing: Timing) -> str:
    if not timing.seconds:
        return "WRONG" if timing.is_wrong else "-"
    if measurement.roof is None:
        return f"{timing.seconds * 1e6:,.0f} us"
    rate = measurement.moved_bytes / timing.seconds / 1e9
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}"


def _ratio(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)


def text(measurements: Sequence[Measurement]) -> str:
    peers = list(measurements[0].peers)
    rows = [["workload", "variant", "GB/s", "of roof", "x best peer", "roof", *peers, "first call"]]
    notes: dict[str, None] = {}
    for each in measurements:
        for subject, timing in each.subjects.items():
            own = subject == OWN
            rows.append(
                [
                    each.name if own else f"  {subject}",
                    each.variant * own,
                    _cell(each, timing),
                    _ratio(each.roof_share(subject), "{:.0%}"),
                    _ratio(each.speedup(subject), "{:.2f}"),
                    _cell(each, Timing(each.moved_bytes / each.roof)) if each.roof and own else "",
                    *(_cell(each, each.peers[peer]) * own for peer in peers),
                    _ratio(timing.first_call, "{:.2f} s"),
                ]
            )
        notes |= {
            f"{name}: {t.note}": None for name, t in (each.subjects | each.peers).items() if t.note
        }
    lines = [*table(rows, left=2), ""]
    for subject, figures in means(measurements).items():
        share = _ratio(figures.pop("roof"), "{:.1%}")
        ratios = "".join(f", {value:.2f} x {name}" for name, value in figures.items() if value)
        lines.append(f"{subject}, geometric means: {share} of the roof{ratios}")
    return "\n".join([*lines, *(f"not timed: {note}" for note in notes)])


def document(device: object, measurements: Sequence[Measurement]) -> dict[str, Any]:
    return {
        "version": VERSION,
        "device": device,
        "means": means(measurements),
        "workloads": measurements,
    }
