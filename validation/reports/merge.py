"""Joins the shards of one plan. Results of other devices or targets stay side by side."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from padcheck.validation.errors import BadInput
from padcheck.validation.reports.results import Results, Subject


def merge(files: Sequence[tuple[Path, Results]]) -> list[Results]:
    groups: dict[object, list[tuple[Path, Results]]] = {}
    for path, results in files:
        device, level = results.device, results.plan.level if results.plan else results.command
        subjects = tuple(subject.label for subject in results.subjects)
        groups.setdefault((device.label, subjects, level), []).append((path, results))
    try:
        return [_joined(group) for group in groups.values()]
    except BadInput as error:
        labels = sorted({results.device.label for _, results in files})
        mixed = f" (the files are of several devices: {'; '.join(labels)})" * (len(labels) > 1)
        raise BadInput(f"{error}{mixed}") from None


def _require_one_of_each(group: Sequence[tuple[Path, Results]]) -> None:
    first_path, first = group[0]
    seen: dict[int, Path] = {}
    for path, results in group:
        plan, wanted = results.plan, first.plan
        if plan and wanted and (plan.hash, plan.shards) != (wanted.hash, wanted.shards):
            raise BadInput(
                f"{path} is of plan {plan.hash} in {plan.shards} shards, but {first_path} is of"
                f" plan {wanted.hash} in {wanted.shards}; the seed, targets and versions must agree"
            )
        number = plan.shard if plan else 1
        if number in seen:
            raise BadInput(
                f"{seen[number]} and {path} are both shard {number} on {first.device.label}"
            )
        seen[number] = path
    shards = first.plan.shards if first.plan else 1
    if sorted(seen) != list(range(1, len(seen) + 1)) or len(seen) != shards:
        missing = next(number for number in range(1, len(seen) + 2) if number not in seen)
        raise BadInput(f"shard {missing}/{shards} on {first.device.label} is missing")
    if len({r.plan.digest for _, r in group if r.plan and r.plan.digest}) > 1:
        raise BadInput(f"the shards on {first.device.label} were cut from different sets of cases")


def _joined(group: Sequence[tuple[Path, Results]]) -> Results:
    _require_one_of_each(group)
    first, *others = (results for _, results in group)
    whole = copy.copy(first)
    for results in others:
        whole.seconds += results.seconds
        whole.summary.resumed += results.summary.resumed
        whole.interrupted |= results.interrupted
        whole.unfinished = list(dict.fromkeys(whole.unfinished + results.unfinished))
        whole.failures += results.failures
        whole.unexpected_passes += results.unexpected_passes
        for subject, more in zip(whole.subjects, results.subjects, strict=True):
            _add(subject, more)
    if whole.plan:
        whole.plan = replace(whole.plan, shard=1, shards=1)
    whole.judge()
    return whole


def _add(subject: Subject, more: Subject) -> None:
    subject.dropped += more.dropped
    variants = Counter(subject.variants)
    variants.update(more.variants)
    subject.variants = dict(variants)
    cells = {(cell.mode, cell.dtype): cell for cell in subject.cells}
    for cell in more.cells:
        if (mine := cells.setdefault((cell.mode, cell.dtype), cell)) is not cell:
            mine.add(cell)
    subject.cells = list(cells.values())
    skips = {skip.reason: skip for skip in subject.skips}
    for skip in more.skips:
        if (same := skips.setdefault(skip.reason, skip)) is not skip:
            same.count += skip.count
    subject.skips = list(skips.values())
