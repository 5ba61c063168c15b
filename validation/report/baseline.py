"""Known failures, as listed cases and as triggers. A results file is a baseline of listed cases."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec

from padcheck.validation.case.case import Case
from padcheck.validation.case.conditions import Trigger
from padcheck.validation.case.errors import BadInput, Unavailable
from padcheck.validation.case.json_files import read_stored, write_file
from padcheck.validation.case.outcome import Kind
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import Operators, parse_case
from padcheck.validation.report.results import Failure, Original, Results

VERSION = 1


class Entry(msgspec.Struct, omit_defaults=True):
    target: str
    kind: Kind
    case: msgspec.Raw
    shrunk_from: Original | None = None
    simulated: bool = False


class StoredTrigger(Trigger, frozen=True, kw_only=True):
    target: str
    op: str
    kind: Kind

    def __post_init__(self) -> None:
        if not self.conditions:
            raise ValueError("a trigger needs at least one condition")


class _File(msgspec.Struct):
    version: int
    failures: list[Entry]
    triggers: list[StoredTrigger] = []


class _Named(msgspec.Struct):
    op: str = ""


class Known(NamedTuple):
    """`kinds` says for each whether it shows only in the simulator."""

    kinds: dict[Kind, bool]
    case: Case


# A target's name, a case's id, and whether it ran in the simulator beside the device.
Checked: TypeAlias = tuple[str, str, bool]


@dataclass
class Baseline:
    """`cases` goes by target name and case id. Ids are worked out from the cases, never read.

    `unmatched` counts the entries of targets and operators that are not being checked.
    """

    cases: dict[tuple[str, str], Known] = field(default_factory=dict)
    triggers: list[StoredTrigger] = field(default_factory=list)
    unmatched: int = 0


def _expected(failure: Entry | Failure) -> list[Entry | Failure | Original]:
    """The cases that will fail again: the shrunk one and the plan's. A flaky one may not."""
    if failure.kind == "flaky":
        return []
    return [failure, failure.shrunk_from] if failure.shrunk_from else [failure]


def case_key(case: msgspec.Raw, operators: Operators) -> str:
    """Its id, or its text if the operator is of a target file that is not loaded."""
    keys = msgspec.json.decode(case)
    try:
        return parse_case(keys, operators).id
    except BadInput:
        return json.dumps(keys, sort_keys=True)


class BaselineFile:
    """Read at once. Its cases are parsed when the operators are known."""

    def __init__(self, path: Path) -> None:
        self._path, self._stored = path, read_stored(path, _File, VERSION)

    def unchecked(self, checked: Collection[Checked], operators: Operators) -> _File:
        """The entries that a run has said nothing of. A trigger is checked by the listed cases of
        its target, operator and kind; one that has none always stays."""
        entries, groups = [], dict[tuple[str, str, Kind], bool]()
        for entry in self._stored.failures:
            for stored in _expected(entry):
                is_checked = (
                    entry.target,
                    case_key(stored.case, operators),
                    stored.simulated,
                ) in checked
                op = msgspec.json.decode(stored.case, type=_Named).op.lower()
                group = entry.target, op, stored.kind
                groups[group] = groups.get(group, True) and is_checked
                if not is_checked:
                    case = msgspec.Raw(msgspec.json.format(stored.case, indent=-1))
                    entries.append(Entry(entry.target, stored.kind, case, None, stored.simulated))
        triggers = self._stored.triggers
        kept = [x for x in triggers if not groups.get((x.target, x.op.lower(), x.kind))]
        return _File(VERSION, entries, kept)

    @property
    def triggers(self) -> list[StoredTrigger]:
        return self._stored.triggers

    def for_subjects(self, subjects: Collection[tuple[str, str]], operators: Operators) -> Baseline:
        """`subjects` are the names of the targets that are checked, each with its operator's."""
        triggers = [
            x
            for x in self._stored.triggers
            if (x.target, x.op.lower()) in {(t, op.lower()) for t, op in subjects}
        ]
        baseline = Baseline({}, triggers, len(self._stored.triggers) - len(triggers))
        names = {name for name, _ in subjects}
        for index, entry in enumerate(self._stored.failures):
            for stored in _expected(entry):
                try:
                    op = msgspec.json.decode(stored.case, type=_Named).op
                    if entry.target not in names and op not in operators:
                        baseline.unmatched += 1
                        continue
                    case = parse_case(
                        msgspec.json.decode(stored.case), operators, f"$.failures[{index}].case"
                    )
                except (BadInput, msgspec.DecodeError, RecursionError) as error:
                    raise BadInput(f"{self._path}: {error}") from None
                if (entry.target, case.op) in subjects:
                    known = baseline.cases.setdefault((entry.target, case.id), Known({}, case))
                    known.kinds[stored.kind] = stored.simulated
                else:
                    baseline.unmatched += 1
        return baseline


def _trigger_line(target: str, op: str, kind: Kind, trigger: Trigger) -> bytes:
    keys = {"target": target, "op": op, "kind": kind, "words": trigger.words}
    return msgspec.json.encode(keys | {"conditions": trigger.conditions})


def write_baseline(
    path: Path,
    results: Results,
    earlier: Sequence[BaselineFile] = (),
    checked: Collection[Checked] = (),
    operators: Operators = OPERATORS,
) -> None:
    """One entry on each line, sorted, so that it diffs well. A trigger stands for its cases, but
    for one that shows when the fault is fixed.

    Entries of the `earlier` baselines stay, unless the run failed, passed or has `checked` them.
    """
    if results.unfinished:
        raise Unavailable(f"{path} was not written, because the run did not finish")
    triggers, causes = set(), set()
    for failure in results.failures:
        if failure.trigger and failure.trigger.is_selective and failure.kind != "flaky":
            causes.add(failure.group)
            triggers.add(_trigger_line(failure.target, failure.op, failure.kind, failure.trigger))
    entries = {
        msgspec.json.encode(Entry(failure.target, stored.kind, stored.case, None, stored.simulated))
        for failure in results.failures
        if failure.distinct or failure.group not in causes
        for stored in _expected(failure)
    }
    seen = [(x.target, stored.case) for x in results.failures for stored in _expected(x)]
    seen += [
        (x.target, msgspec.Raw(msgspec.json.encode(x.case))) for x in results.unexpected_passes
    ]
    keys = {(target, case_key(case, operators)) for target, case in seen} if earlier else set()
    checked = {*checked, *((*key, simulated) for key in keys for simulated in (False, True))}
    # Where a fault is still there and has no new trigger, the old ones stay too.
    unexplained = {(x.target, x.op, x.kind) for x in results.failures if x.group not in causes}
    for file in earlier:
        kept = file.unchecked(checked, operators)
        entries |= set(map(msgspec.json.encode, kept.failures))
        for x in file.triggers:
            if x in kept.triggers or (x.target, x.op, x.kind) in unexplained:
                triggers.add(_trigger_line(x.target, x.op, x.kind, x))
    known, listed = (b",\n".join(sorted(lines)) for lines in (triggers, entries))
    write_file(
        path,
        b'{"version": %d, "triggers": [\n%b\n], "failures": [\n%b\n]}\n' % (VERSION, known, listed),
    )
