"""Measurements as a table and as a JSON document."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from padcheck.validation.cli.bench.bandwidth import Measurement
from padcheck.validation.cli.bench.contestant import Timing
from padcheck.validation.cli.bench.workloads import RANDOM, SIMILAR
from padcheck.validation.report.text import table
from padcheck.validation.targets.own import OWN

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


def _by_group(measurements: Sequence[Measurement]) -> dict[str, list[Measurement]]:
    groups: dict[str, list[Measurement]] = {}
    for each in measurements:
        groups.setdefault(each.group, []).append(each)
    return groups


def spread(measurements: Sequence[Measurement]) -> dict[str, float]:
    """padcheck's shares of the roof. Nine workloads in ten reach the 10th percentile."""
    shares = sorted(filter(None, (each.roof_share(OWN) for each in measurements)))
    if not shares:
        return {}
    median, tenth = statistics.median(shares), shares[len(shares) // 10]
    return {"median": median, "10th percentile": tenth, "worst": shares[0]}


def _cell(measurement: Measurement, timing: Timing) -> str:
    if not timing.seconds:
        return "WRONG" if timing.is_wrong else "-"
    if measurement.roof is None:
        return f"{timing.seconds * 1e6:,.0f} us"
    rate = measurement.moved_bytes / timing.seconds / 1e9
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}"


def _ratio(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)


def _row(each: Measurement, subject: str) -> list[str]:
    """The roof and the peers stand in padcheck's row."""
    timing = each.subjects[subject]
    names, beside = [f"  {subject}", ""], [""] * (1 + len(each.peers))
    if subject == OWN:
        roof = _cell(each, Timing(each.moved_bytes / each.roof)) if each.roof else ""
        names = [each.name, each.variant]
        beside = [roof, *(_cell(each, peer) for peer in each.peers.values())]
    return [
        *names,
        _cell(each, timing),
        _ratio(each.roof_share(subject), "{:.0%}"),
        _ratio(each.speedup(subject), "{:.2f}"),
        *beside,
        _ratio(timing.first_call, "{:.2f} s"),
    ]


def _summary(label: str, measurements: Sequence[Measurement]) -> Iterator[str]:
    for subject, figures in means(measurements).items():
        share = _ratio(figures.pop("roof"), "{:.1%}")
        ratios = "".join(f", {value:.2f} x {name}" for name, value in figures.items() if value)
        yield f"{subject}, geometric means{label}: {share} of the roof{ratios}"


def text(measurements: Sequence[Measurement]) -> str:
    peers = list(measurements[0].peers)
    rows = [["workload", "variant", "GB/s", "of roof", "x best peer", "roof", *peers, "first call"]]
    rows += (_row(each, subject) for each in measurements for subject in each.subjects)
    lines = [*table(rows, left=2), "", *_summary("", measurements)]
    groups = _by_group(measurements)
    if len(groups) > 1:
        for group, members in groups.items():
            lines += _summary(f" on {group}", members)
    if shares := spread(groups.get(RANDOM) or groups.get(SIMILAR) or []):
        figures = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
        lines.append(f"{OWN}, share of the roof: {figures}")
    lines += dict.fromkeys(
        f"{OWN}'s {each.case['op']} was timed with {name}={value}"
        for each in measurements
        for name, value in each.keywords.items()
    )
    timings = [pair for each in measurements for pair in (each.subjects | each.peers).items()]
    lines += dict.fromkeys(f"not timed: {name}: {t.note}" for name, t in timings if t.note)
    return "\n".join(lines)


def document(device: object, measurements: Sequence[Measurement]) -> dict[str, Any]:
    groups = _by_group(measurements).items()
    return {
        "version": VERSION,
        "device": device,
        "means": means(measurements),
        "groups": {name: {"means": means(each), "spread": spread(each)} for name, each in groups},
        "workloads": measurements,
    }
