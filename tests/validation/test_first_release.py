"""Programs, command lines and files of the first release go on working."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings

import padcheck
from padcheck import strategies
from padcheck.reference import DataType
from padcheck.validation.case_files import CaseFile
from padcheck.validation.identity.ledger import Ledger
from padcheck.validation.operators import OPERATORS
from padcheck.validation.outcome import Outcome
from padcheck.validation.reports.baseline import BaselineFile
from padcheck.validation.reports.results import read_results
from padcheck.validation.running.journal import Header, Journal

STORED = Path(__file__).with_name("stored")
TARGETS = STORED / "target_v1.py"


def test_command_lines(shell):
    right = f"--target {TARGETS}:pads --target {TARGETS}:fills"
    mine = "--target mine.py --device pocl"
    lines = {
        "devices": 0,
        "new copy mine.py": 0,
        f"fuzz {mine} --time 1 --seed 3 --out f --max-failures 2 --timeout 30 --jobs 1": 0,
        f"run --level quick {right} --op fill_border --shard 1/40 --json r.json --junit j.xml": 0,
        f"qualify --out q --level quick {mine} --shard 1/40 --overwrite": 0,
        f"qualify --out q --level quick {mine} --shard 1/40 --resume": 0,
        f"replay {STORED / 'cases-v1.json'} --device host --seed 1 --json h": 0,
        f"report {STORED / 'results-v1.json'} --html old.html --junit old.xml": 1,
        "report h --json merged.json": 0,
        "report r.json": 2,
    }
    assert {line: shell(*line.split()).status for line in lines} == lines


@settings(max_examples=20)
@given(
    case=strategies.cases("pad", modes=["wrap"], strided="pitched", wide=True),
    dtype=strategies.dtypes(),
    layout=strategies.layouts((2, 3), strided="pitched", output=True),
    padding=strategies.paddings((2, 3), mode="reflect", wide=False, cropping=True),
    shape=strategies.shapes(ranks=[2], empty=False),
)
def test_a_program(case, dtype, layout, padding, shape):
    assert padcheck.check(case, f"{TARGETS}:pads", device=None, timeout=20) is None
    assert dtype not in (DataType.COMPLEX64, DataType.FLOAT8_E5M2, DataType.FLOAT8_E4M3FN)
    assert (layout[0][1], len(padding), len(shape)) == (1, 2, 2)


def test_a_baseline_of_stray_writes_still_holds(shell):
    stored = STORED / "baseline-stray-write-v1.json"
    cases = [entry["case"] for entry in json.loads(stored.read_text())["failures"]]
    words = "--target", f"{TARGETS}:spills", "--device", "pocl", "--json", "r.json"
    ended = shell("run", *words, "--baseline", stored, "--cases", 3)
    results = shell.read("r.json")
    assert ended.status == 0 and ended.says("KNOWN FAILURES ONLY")
    assert results["summary"]["known"] == len(cases) > 5
    assert {failure["kind"] for failure in results["failures"]} == {"stray_write"}


def test_cases_keep_their_ids():
    assert [case.id for case in CaseFile(STORED / "cases-v1.json").cases()] == [
        "e7ea30605de77c79",
        "3b57c40fe43defa8",
        "91b12b8f228a3cc5",
        "961553294b9e9309",
        "924c9cc4c3b9d50d",
    ]


def test_results_open():
    results = read_results(STORED / "results-v1.json")
    failure = results.failures[0]
    assert (results.verdict, results.summary.failed, results.summary.passed) == ("fails", 3, 13)
    assert (failure.kind, failure.evidence.picture.marks) == ("wrong_value", ["XXX"])


@pytest.mark.parametrize("name", ["baseline-v1.json", "results-v1.json"])
def test_baselines_open(name):
    baseline = BaselineFile(STORED / name).for_subjects({("mine", "copy")}, OPERATORS)
    assert [known.kind for known in baseline.cases.values()] == ["wrong_value"] * 3


def test_a_journal_opens(tmp_path):
    path = Path(shutil.copy(STORED / "journal-v1.log", tmp_path))
    journal = Journal(path, Ledger())
    journal.begin(Header(**json.loads(path.read_text().splitlines()[0])), resume=True)
    journal.close()
    wrong = Outcome("failed", "wrong_value", "3 of 3 elements wrong")
    assert list(journal.done.values()) == [wrong, Outcome("passed")]


def test_a_journal_of_another_plan_is_refused_and_left_as_it_is(shell):
    stored, journal = STORED / "journal-v1.log", shell.folder / "q/journal.log"
    journal.parent.mkdir()
    shutil.copy(stored, journal)
    words = "--level", "quick", "--target", shell.array_target("return x"), "--resume"
    ended = shell("qualify", "--out", "q", *words)
    assert ended.status == 2 and ended.says("cannot resume q")
    assert [path.read_bytes() for path in journal.parent.iterdir()] == [stored.read_bytes()]
