"""Joins the shards of one plan. Results of other devices or targets stay side by side."""

import copy
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from padcheck.validation.case.errors import BadInput
from padcheck.validation.report.results import Coverage, Results, Subject
from padcheck.validation.targets.provenance.ledger import FileRecord

_Files = Sequence[tuple[Path, Results]]


def _grouped(files: _Files) -> list[_Files]:
    """By device. Shards on the processors that one driver runs on go together, unless each
    processor has a whole set: a pool of hosted runners has several models."""
    by_driver: dict[object, dict[str, list[tuple[Path, Results]]]] = {}
    for path, results in files:
        device, level = results.device, results.plan.level if results.plan else results.command
        drivers = {"cpu": f"{device.platform} {device.driver}", "host": device.driver}
        subjects = tuple(subject.label for subject in results.subjects)
        key = drivers.get(device.type, device.label), subjects, level
        by_driver.setdefault(key, {}).setdefault(device.label, []).append((path, results))
    groups: list[_Files] = []
    for by_processor in by_driver.values():
        partial = []
        for group in by_processor.values():
            plan = group[0][1].plan
            if plan and len(group) < plan.shards:
                partial += group
            else:
                groups.append(group)
        groups += [partial] if partial else []
    return groups


def merge(files: _Files) -> list[Results]:
    try:
        return [_joined(group) for group in _grouped(files)]
    except BadInput as error:
        labels = sorted({results.device.label for _, results in files})
        mixed = f" (the files are of several devices: {'; '.join(labels)})"
        raise BadInput(f"{error}{mixed if len(labels) > 1 else ''}") from None


def _require_one_of_each(group: _Files) -> None:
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


def _files(group: _Files) -> list[FileRecord]:
    """A shard records only what its cases used, so files are compared where both have them."""
    seen: dict[str, tuple[Path, FileRecord]] = {}
    for path, results in group:
        for record in results.files:
            for key in f"path {record.path}", f"name {record.name}":
                other_path, other = seen.setdefault(key, (path, record))
                if other.sha256 != record.sha256:
                    raise BadInput(
                        f"{other_path} and {path} checked different versions of {record.name}"
                    )
    return list({record.name: record for _, record in seen.values()}.values())


def _joined(group: _Files) -> Results:
    _require_one_of_each(group)
    first, *others = (results for _, results in group)
    whole = copy.copy(first)
    whole.files = _files(group)
    if len(labels := sorted({results.device.label for _, results in group})) > 1:
        whole.processors = labels
    for results in others:
        whole.seconds += results.seconds
        whole.summary.resumed += results.summary.resumed
        whole.interrupted |= results.interrupted
        whole.unfinished = list(dict.fromkeys(whole.unfinished + results.unfinished))
        whole.failures += results.failures
        whole.unexpected_passes += results.unexpected_passes
        whole.notes += results.notes
        whole.builds = sorted({*whole.builds, *results.builds})
        whole.driver_output = list(dict.fromkeys(whole.driver_output + results.driver_output))
        waivers = {(x.target, x.op, x.kind, x.trigger): x for x in whole.waivers}
        for x in results.waivers:
            if (same := waivers.setdefault((x.target, x.op, x.kind, x.trigger), x)) is not x:
                same.cases += x.cases
        whole.waivers = list(waivers.values())
        for subject, more in zip(whole.subjects, results.subjects, strict=True):
            _add(subject, more)
    if whole.plan:
        whole.plan = replace(whole.plan, shard=1, shards=1)
        whole.repeat = re.sub(r" --shard \d+/\d+", "", whole.repeat)
    whole.judge()
    return whole


def _both(first: Coverage, second: Coverage) -> Coverage:
    met = int(first.met or "0", 16) | int(second.met or "0", 16)
    missing = [name for name in first.missing if name in second.missing]
    is_cut = first.is_cut_by_budget or second.is_cut_by_budget
    unreached = [name for name in first.unreached if name in second.unreached]
    planned, feasible = first.planned + second.planned, first.feasible_pairs
    return Coverage(met.bit_count(), feasible, is_cut, missing, f"{met:x}", unreached, planned)


def _add(subject: Subject, more: Subject) -> None:
    if subject.coverage and more.coverage:
        subject.coverage = _both(subject.coverage, more.coverage)
    if subject.simulator and more.simulator:
        subject.simulator.add(more.simulator)
        subject.simulator.reason = subject.simulator.reason or more.simulator.reason
    subject.over_limits = sorted({*subject.over_limits, *more.over_limits})
    for words, count in more.tolerances.items():
        subject.tolerances[words] = subject.tolerances.get(words, 0) + count
    subject.empty += more.empty
    subject.caveats = dict(Counter(subject.caveats) + Counter(more.caveats))
    subject.dropped += more.dropped
    subject.dropped_types = dict(Counter(subject.dropped_types) + Counter(more.dropped_types))
    if more.launches is not None:
        subject.launches = (subject.launches or 0) + more.launches
    subject.refusals = dict(Counter(subject.refusals) + Counter(more.refusals))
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
