"""What followed a release's manual still runs, and what a release stored still opens, whole.

Each folder is named for a release. Its scripts run in processes of their own, on the padcheck that
is installed, which under tox is the wheel. The release itself wrote the files in `stored/`.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import padcheck
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import CaseFile
from padcheck.validation.report.baseline import BaselineFile
from padcheck.validation.run.journal import Header, Journal
from padcheck.validation.targets.provenance.ledger import Ledger

HERE = Path(__file__).parent
RELEASES = [path.parent.name for path in HERE.glob("*/program.py")]
each_release = pytest.mark.parametrize("release", RELEASES)


@each_release
@pytest.mark.parametrize(
    "command", [(sys.executable, "program.py"), ("bash", "-ex", "commands.sh")]
)
def test_scripts(tmp_path, release, command):
    shutil.copytree(HERE / release, tmp_path, dirs_exist_ok=True)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = {**os.environ, "PATH": path, "PYTHONPATH": ""}
    ended = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


def test_every_source_file_is_installed():
    root, installed = HERE.parents[1], Path(padcheck.__file__).parent
    names = [
        path.relative_to(root)
        for top in ("reference", "device", "validation")
        for path in (root / top).rglob("*.*")
        if "__pycache__" not in path.parts
    ]
    assert len(names) > 150 and [name for name in names if not (installed / name).exists()] == []


@each_release
def test_cases_keep_their_ids(release):
    stored = HERE / release / "stored"
    ids = [case.id for case in CaseFile(stored / "cases.json").cases()]
    assert ids == (stored / "ids.txt").read_text().split()


def lacking(old, new, where=""):
    """The places in `old` whose values are not in `new`."""
    if isinstance(old, dict):
        return [x for key in old for x in lacking(old[key], new.get(key), f"{where}/{key}")]
    if isinstance(old, list) and len(old) == len(new):
        return [x for pair in zip(old, new, strict=True) for x in lacking(*pair, where)]
    return [] if old == new else [where]


@each_release
def test_results_open_whole(shell, release):
    stored = HERE / release / "stored/results.json"
    assert shell("report", stored, "--json", "again.json").status == 1
    changed = lacking(json.loads(stored.read_text()), shell.read("again.json"))
    assert set(changed) <= {"/files/path"}  # which is written as a relative one


@each_release
@pytest.mark.parametrize("name", ["baseline.json", "results.json"])
def test_baselines_open_whole(release, name):
    path = HERE / release / "stored" / name
    stored = json.loads(path.read_text())
    baseline = BaselineFile(path).for_subjects({("mine", "copy"), ("tail", "copy")}, OPERATORS)
    shapes = {known.case.shapes[0] for known in baseline.cases.values()}
    assert shapes >= {tuple(x["case"]["inputs"][0]["shape"]) for x in stored["failures"]} != set()
    assert len(baseline.triggers) == len(stored.get("triggers", []))


def test_a_baseline_of_stray_writes_still_holds(shell):
    stored = HERE / "ea7f03f/stored/baseline-stray-write.json"
    words = "--target", f"{HERE}/ea7f03f/targets.py:spills", "--device", "pocl", "--json", "r.json"
    ended = shell("run", *words, "--baseline", stored, "--cases", 3)
    results = shell.read("r.json")
    assert ended.status == 0 and ended.says("KNOWN FAILURES ONLY")
    assert results["summary"]["known"] == len(json.loads(stored.read_text())["failures"]) > 5
    assert {failure["kind"] for failure in results["failures"]} == {"stray_write"}


@each_release
def test_a_journal_opens_whole(tmp_path, release):
    path = Path(shutil.copy(HERE / release / "stored/journal.log", tmp_path))
    header, *lines = path.read_text().splitlines()
    journal = Journal(path, Ledger())
    journal.begin(Header(**json.loads(header)), resume=True)
    journal.close()
    assert len(journal.done) == len(lines)
    assert {outcome.kind for outcome in journal.done.values()} >= {None}


@each_release
def test_a_journal_of_another_plan_is_refused_and_left_as_it_is(shell, release):
    stored, journal = HERE / release / "stored/journal.log", shell.folder / "q/journal.log"
    journal.parent.mkdir()
    shutil.copy(stored, journal)
    words = "--level", "quick", "--target", shell.array_target("return x"), "--resume"
    ended = shell("qualify", "--out", "q", *words)
    assert ended.status == 2 and ended.says("cannot resume q")
    assert [path.read_bytes() for path in journal.parent.iterdir()] == [stored.read_bytes()]
