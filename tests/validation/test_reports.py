"""The pages, the XML, and the results file."""

import json
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from padcheck.validation.report.results import schema

STORED = Path(__file__).parents[1] / "released/ea7f03f/stored"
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
    assert page.texts[0] == "padcheck: conforms" and "bfloat16" in page.texts
    assert "Portable Computing Language" in page.texts[page.texts.index("On") + 1]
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
    assert page.texts[0] == f"{MARKUP}: does not conform"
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
    results = json.loads((STORED / "results.json").read_text())
    results["device"]["name"] = "another"
    status, output = shell(
        "report", STORED / "results.json", shell.write("b.json", results), "--html", "r.html"
    )
    assert status == 1 and "another" in output
    assert "Side by side" in (shell.folder / "r.html").read_text()


def test_a_verdict_is_worked_out_and_not_believed(shell):
    results = json.loads((STORED / "results.json").read_text())
    assert shell("report", shell.write("r.json", {**results, "verdict": "conforms"})).status == 1
    assert (
        shell("report", shell.write("r.json", {**results, "subjects": [], "failures": []})).status
        == 3
    )
    assert shell("report", shell.write("r.json", {**results, "version": 2})).status == 2


def test_results_whose_cells_were_removed_are_refused(shell):
    words = "--target", shell.array_target("return x"), "--cases", 60
    for number in 1, 2:
        shell("run", *words, "--shard", f"{number}/2", "--json", f"{number}.json")
    assert shell("report", "1.json", "2.json").status == 0
    cut = shell.read("2.json")
    cut["subjects"][0]["cells"] = []
    assert shell("report", "1.json", shell.write("2.json", cut)).status == 2


def test_shards_of_two_processors_merge_and_whole_runs_stand_side_by_side(shell):
    def run(name, shard, processor):
        words = (
            "--target",
            shell.kernel_target("out[i] = in[i];"),
            "--device",
            "pocl",
            "--cases",
            40,
            "--shard",
            shard,
            "--jobs",
            1,
        )
        shell("run", *words, "--json", name)
        results = shell.read(name)
        results["device"]["name"] = processor
        return shell.write(name, results)

    shards = run("1.json", "1/2", "cpu-zen"), run("2.json", "2/2", "cpu-lake")
    assert shell("report", *shards, "--json", "m.json").status == 0
    assert [name[:7] for name in shell.read("m.json")["processors"]] == ["cpu-lak", "cpu-zen"]
    wholes = [{**shell.read("m.json"), "device": shell.read(name)["device"]} for name in shards]
    files = map(shell.write, ["a.json", "b.json"], wholes)
    assert shell("report", *files, "--html", "r.html").status == 0
    assert "Side by side" in (shell.folder / "r.html").read_text()


def test_junit_has_only_the_attributes_that_jenkins_allows(shell):
    shell("replay", shell.bytes_case(1), "--device", "host", "--junit", "j.xml")
    root = ElementTree.parse(shell.folder / "j.xml").getroot()
    assert {"tests"} <= set(root.attrib) <= {"name", "time", "tests", "failures", "errors"}


@pytest.mark.parametrize(("body", "status"), [("return x + 1", 1), ("return x", 3)])
def test_a_full_disk_hides_no_failure_and_no_other_file(shell, body, status):
    words = "--target", shell.array_target(body), "--json", "/dev/full", "--junit", "j.xml"
    assert shell("replay", shell.bytes_case(1), *words).status == status
    assert ("<failure" in (shell.folder / "j.xml").read_text()) == (status == 1)
