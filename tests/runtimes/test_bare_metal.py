"""An agent with no operating system: built for this machine, and on a Cortex-M55 in QEMU."""

import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/cortex_m55"
SOURCE = r"""
#define PADCHECK_BARE_METAL
#include "padcheck_agent.h"
#include <stdio.h>
#include <stdlib.h>

static unsigned char arena[64 << 10];
static void take(void *bytes, size_t size) { if (fread(bytes, 1, size, stdin) < size) exit(0); }
static void give(const void *bytes, size_t size) { fwrite(bytes, 1, size, stdout); fflush(stdout); }

static const char *run(const padcheck_case *c)
{
    memcpy(c->outputs[0].data, c->inputs[0].data, c->inputs[0].size + OVERRUN);
    return NULL;
}

int main(void) { return padcheck_serve_on(run, take, give, arena, sizeof arena); }
"""


def on_this_machine(shell, overrun):
    shell.write("a.c", SOURCE)
    code = f"""
    import padcheck
    agent = padcheck.build(["cc", "-DOVERRUN={overrun}", "a.c"])
    mine = padcheck.command_target("copy", [agent], dtypes=["int8"], ranks=[1])
    """
    return "run", "--target", shell.write("t.py", code), "--cases", 120, "--jobs", 1


def test_cases_over_the_arena_are_allowed_skips_and_no_guard_page_is_claimed(shell):
    ended = shell(*on_this_machine(shell, 0))
    assert ended.status == 0 and ended.says("65,536 bytes") and not ended.says("guard pages")


def test_canaries_show_an_overrun(shell):
    assert shell.kinds(*on_this_machine(shell, 1), "--max-failures", 1) == (1, ["stray_write"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "wrong", "kinds"),
    [
        ("", "", []),
        ("done += 16) {", "done += 16) { if (done && count - done < 4) break;", ["wrong_value"]),
        ("value), vctp8q(count - done))", "value), vctp8q(16))", ["stray_write"]),
    ],
    ids=["right", "a tail", "an overrun"],
)
def test_a_cortex_m55(shell, right, wrong, kinds):
    shutil.copytree(EXAMPLE, shell.folder, dirs_exist_ok=True)
    shell.write("pad.c", (EXAMPLE / "pad.c").read_text().replace(right, wrong))
    words = "--target", "targets.py", "--cases", 150, "--out", "found"
    assert shell.kinds("run", *words) == (len(kinds), kinds)
    for path in shell.folder.glob("found/*"):
        height, width = shell.read(path)["inputs"][0]["shape"]
        assert height * width <= 17
