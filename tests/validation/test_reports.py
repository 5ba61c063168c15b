"""The pages, the XML, and the stored formats."""

import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import jsonschema

from padcheck.validation.cases.files import read_cases
from padcheck.validation.checking.outcome import Outcome
from padcheck.validation.reports.results import read_results, schema
from padcheck.validation.running.baseline import read_baseline
from padcheck.validation.running.journal import Header, Journal

STORED = Path(__file__).with_name("stored")
SCHEMA = json.loads((Path(__file__).parents[2] / "docs/results.schema.json").read_text())
MARKUP = "<img src=x onerror=alert(1)></pre><script>document.title='owned'</script>&amp;"


class Page(HTMLParser):
    """What a browser makes of a file."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        browser = next(
            filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
        )
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
        flags += " --disable-background-networking --disable-component-update"
        flags += " --no-sandbox" * (os.geteuid() == 0)
        command = [
            browser,
            *flags.split(),
            f"--user-data-dir={path.parent / 'profile'}",
            path.as_uri(),
        ]
        self.feed(
            subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
        )

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not {"src", "href"} & dict(attributes).keys()

    def handle_data(self, data):
        if "body" in self.tags and data.strip():
            self.texts.append(data.strip())


def test_a_passing_device(shell):
    words = "--level", "quick", "--device", "pocl", "--op", "copy", "--shard", "1/10"
    assert shell("qualify", "--out", "q", *words).status == 0
    page = Page(shell.folder / "q/report.html")
    assert page.texts[0] == "CONFORMS"
    assert "Portable Computing Language" in page.texts[1] and "bfloat16" in page.texts
    jsonschema.validate(shell.read("q/results.json"), SCHEMA)


def test_markup_from_a_faulty_target_stays_text(shell):
    code = f"""
    import padcheck
    def mine(case, inputs):
        if inputs[0].size == 2:
            raise RuntimeError({MARKUP!r} + "\\x00\\x1b[2J")
        return inputs[0] + (inputs[0].size == 3)
    mine.__name__ = {MARKUP!r}
    mine = padcheck.array_target("copy", dtypes=["uint8"], ranks=[1])(mine)
    """
    status, output = shell(
        "qualify", "--out", "q", "--level", "quick", "--target", shell.write("t.py", code)
    )
    assert status == 1 and "\x1b" not in output
    page = Page(shell.folder / "q/report.html")
    assert page.texts[0] == "DOES NOT CONFORM"
    assert not {"img", "script"} & set(page.tags)
    assert any(f"RuntimeError: {MARKUP}" in text for text in page.texts)
    assert {"Expected", "Actual", "Difference"} <= set(page.texts)
    junit = ElementTree.parse(shell.folder / "q/junit.xml")
    assert any(MARKUP in each.get("message") for each in junit.iter("failure"))
    jsonschema.validate(shell.read("q/results.json"), SCHEMA)


def test_the_published_schema_is_the_codes():
    assert schema()["$defs"].keys() == SCHEMA["$defs"].keys()
    for name, definition in schema()["$defs"].items():
        assert definition["properties"].keys() == SCHEMA["$defs"][name]["properties"].keys()


def test_devices_stand_side_by_side(shell):
    results = json.loads((STORED / "results-v1.json").read_text())
    results["device"]["name"] = "another"
    status, output = shell(
        "report", STORED / "results-v1.json", shell.write("b.json", results), "--html", "r.html"
    )
    assert status == 1 and "another" in output
    assert "Side by side" in (shell.folder / "r.html").read_text()


def test_a_verdict_is_worked_out_and_not_believed(shell):
    results = json.loads((STORED / "results-v1.json").read_text())
    assert shell("report", shell.write("r.json", {**results, "verdict": "conforms"})).status == 1
    assert (
        shell("report", shell.write("r.json", {**results, "subjects": [], "failures": []})).status
        == 3
    )
    assert shell("report", shell.write("r.json", {**results, "version": 2})).status == 2


def test_stored_cases_open():
    assert [case.id for case in read_cases(STORED / "cases-v1.json")] == [
        "e7ea30605de77c79",
        "3b57c40fe43defa8",
        "91b12b8f228a3cc5",
        "961553294b9e9309",
        "924c9cc4c3b9d50d",
    ]


def test_stored_results_open():
    results = read_results(STORED / "results-v1.json")
    failure = results.failures[0]
    assert (results.verdict, results.summary.failed, results.summary.passed) == ("fails", 3, 13)
    assert (failure.kind, failure.evidence.picture.marks) == ("wrong_value", ["XXX"])


def test_stored_baselines_open():
    baseline = read_baseline(STORED / "baseline-v1.json")
    assert baseline == read_baseline(STORED / "results-v1.json")
    assert {known.kind for known in baseline.values()} == {"wrong_value"}


def test_a_stored_journal_opens(tmp_path):
    path = Path(shutil.copy(STORED / "journal-v1.log", tmp_path))
    journal = Journal(path)
    journal.begin(Header(**json.loads(path.read_text().splitlines()[0])), resume=True)
    journal.close()
    wrong = Outcome("failed", "wrong_value", "3 of 3 elements wrong")
    assert list(journal.done.values()) == [wrong, Outcome("passed")]
