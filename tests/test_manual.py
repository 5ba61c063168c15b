"""The manual's `sh` and `python` examples run, page by page, and its tables match the code."""

import os
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest

from padcheck.reference.rules import RULES
from padcheck.validation.case.outcome import Kind

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# Other tests go the same ways.
SLOW = ("boards-sh", "c-sh", "ci-sh", "own-kernel-sh", "qualification-sh", "triton-sh")
EXAMPLES = [
    pytest.param(
        language,
        "\n".join(blocks),
        id=(name := f"{page.stem}-{language}"),
        marks=[pytest.mark.slow] * (name in SLOW),
    )
    for page in PAGES
    for language in ("sh", "python")
    if (
        blocks := re.findall(
            rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
        )
    )
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_examples(tmp_path, triggers, language, code):
    (tmp_path / "example").write_text(code)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    ended = subprocess.run(
        ["bash", "-e", "example"] if language == "sh" else [sys.executable, "example"],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr


def test_every_rule_and_kind_is_listed():
    rules, kinds = ((ROOT / "docs" / name).read_text() for name in ("operators.md", "failures.md"))
    assert [
        r.name for r in RULES.values() if f"| `{r.name}` | {r.requirement} |" not in rules
    ] == []
    assert [kind for kind in typing.get_args(Kind) if f"`{kind}`" not in kinds] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / name if name else page
        assert linked.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, (name, anchor)
