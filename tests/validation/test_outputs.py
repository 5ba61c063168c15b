"""Output files replace only their own kind, and hold nothing that is private."""

import json
import os
import time
from xml.etree import ElementTree

import pytest

from padcheck.validation.case.errors import BadInput
from padcheck.validation.cli.outputs import Outputs

RESULTS = json.dumps({"version": 1, "verdict": "conforms", "failures": []})
EARLIER = {
    "results": RESULTS,
    "baseline": json.dumps({"version": 1, "failures": []}),
    "junit": '<?xml version="1.0"?>\n<testsuites name="padcheck">',
    "report": "<!DOCTYPE html>\n<title>padcheck: conforms</title>",
}
OTHERS = {"case": json.dumps({"version": 1, "op": "copy"}), "source": "import padcheck\n"}
QUALIFY = "qualify", "--level", "quick", "--shard", "1/20", "--jobs", 1


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", EARLIER)
@pytest.mark.parametrize("held", [*EARLIER, *OTHERS, "nothing"])
def test_an_output_replaces_only_its_kind(tmp_path, kind, held):
    text = (EARLIER | OTHERS).get(held, "")
    (path := tmp_path / "file").write_text(text)
    if held in (kind, "nothing"):
        Outputs({kind: path})
    else:
        with pytest.raises(BadInput, match="left as it is"):
            Outputs({kind: path})
    assert path.read_text() == text


def test_no_output_replaces_an_input_or_another_output(tmp_path):
    (path := tmp_path / "r.json").write_text(RESULTS)
    (link := tmp_path / "latest.json").symlink_to(path)
    with pytest.raises(BadInput, match="read by this command"):
        Outputs({"results": link}, [path])
    with pytest.raises(BadInput, match="two outputs"):
        Outputs({"results": tmp_path / "same", "junit": tmp_path / "same"})


@pytest.mark.parametrize("words", [("--timeout", "0"), ("--no-such-flag",), ("--target", "no.py")])
def test_a_refused_command_changes_nothing(shell, words):
    shell.write("r.json", RESULTS)
    shell.write("j.xml", EARLIER["junit"])
    run = "replay", shell.bytes_case(1), "--device", "host", "--json", "r.json", "--junit=j.xml"
    before = contents(shell.folder)
    assert shell(*run, *words).status == 2
    assert contents(shell.folder) == before


def test_no_older_pass_outlives_a_run_that_is_killed(shell):
    target = shell.array_target("open('started', 'w').close(); time.sleep(60)")
    words = shell.bytes_case(1), "--target", target, "--json", shell.write("r.json", RESULTS)
    process = shell.start("replay", *words)
    while not (shell.folder / "started").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    assert shell.end(process).status == -9
    assert not (shell.folder / "r.json").exists()


def test_qualify_removes_only_the_cases_that_it_wrote(shell):
    (shell.folder / "failures").mkdir()
    kept = shell.write("failures/mine-copy-wrong_value-0123456789abcdef.json", {"op": "copy"})
    assert shell(*QUALIFY, "--out", ".", "--target", shell.array_target("return x + 1")).status == 1
    assert len(list(shell.folder.glob("failures/*"))) == 2
    words = "--out", ".", "--overwrite", "--target", shell.array_target("return x")
    assert shell(*QUALIFY, *words).status == 0
    assert list(shell.folder.glob("failures/*")) == [shell.folder / kept]


@pytest.mark.parametrize("name", [b"private folder", b"private\xff"])
def test_a_qualification_holds_no_folder_and_no_source(shell, name):
    shell.folder /= os.fsdecode(name)
    shell.folder.mkdir()
    target = shell.array_target("assert x.size < 9, 'the tail'  # private\nreturn x")
    assert shell(*QUALIFY, "--out", "q", "--target", shell.folder / target).status == 1
    files = contents(shell.folder / "q")
    assert [path.name for path, text in files.items() if b"private" in text] == []
    assert b"AssertionError: the tail" in files[shell.folder / "q/report.html"]


def test_an_agent_is_named_by_its_program_alone(shell):
    code = "import padcheck\npadcheck.command_target('copy', ['env', 'KEY=private', 'false'])"
    words = "--target", shell.write("t.py", code), "--json", "r.json", "--junit", "j.xml"
    assert shell("run", *words).status == 3
    for name in "r.json", "j.xml":
        text = (shell.folder / name).read_text()
        assert "env" in text and "private" not in text


def test_every_file_states_a_tolerance_and_how_often_it_was_needed(shell):
    domain = "dtypes=['float32'], ranks=[1], nan_payloads=False"
    target = shell.array_target("return np.where(x != x, np.float32('nan'), x)", domain=domain)
    case = {"op": "copy", "dtype": "float32", "inputs": [{"shape": [64]}]}
    cases = shell.write("c.json", [case, {**case, "data": "special"}])
    stated = "tolerates any NaN for a NaN; 1 case passed only by that"
    ended = shell("replay", cases, "--target", target, "--json", "r.json")
    assert ended.status == 0 and ended.says(stated)
    assert shell.read("r.json")["subjects"][0]["tolerances"] == {"any NaN for a NaN": 1}
    shell("report", "r.json", "--html", "r.html")
    assert stated in (shell.folder / "r.html").read_text()


def test_junit_says_in_each_test_what_gitlab_shows(shell):
    shell(
        "replay", shell.bytes_case(1), "--target", shell.array_target("return x + 1"), "--junit=j"
    )
    test = next(ElementTree.parse(shell.folder / "j").iter("testcase"))
    assert " on " in test.get("classname") and "1 of 1" in test.find("failure").text


def test_a_passing_run_is_quiet_and_v_says_the_rest(shell):
    words = "run", "--target", shell.array_target("return x"), "--cases", 60
    quiet, verbose = shell(*words), shell(*words, "-v")
    assert len([line for line in quiet.output.splitlines() if line]) <= 6
    for words in "not declared", "checked: t.py", "hash":
        assert verbose.says(words) and not quiet.says(words)
