"""A run that left out what its target claims is no pass, and one that ends early loses nothing."""

import signal
import time

import pytest

DEAD_CHOICE = """
import numpy as np, padcheck
@padcheck.operator(ranks=[2], side=padcheck.arguments.Choice("left", "right"))
def double(x, *, side):
    return np.concatenate([x, x if side == "left" else x[0]], axis=1)
mine = padcheck.array_target(double, max_extent=9)(lambda case, x: np.tile(x[0], 2))
"""


@pytest.mark.parametrize(
    ("op", "domain", "name"),
    [
        ("copy", "dtypes=['uint8', 'int16'], where=lambda c: c.dtype != 'int16'", "type int16"),
        ("copy", "ranks=[1, 2], where=lambda c: len(c.output.shape) < 2", "rank 2"),
        ("pad", "modes=['edge', 'wrap'], where=lambda c: c.mode == 'edge'", "mode wrap"),
        ("split", "ranks=[2], arguments={'axis': [0, 1]}, where=lambda c: not c.axis", "axis 1"),
    ],
)
def test_what_a_target_names_must_get_a_case(shell, op, domain, name):
    body = {
        "copy": "return x",
        "pad": "return np.pad(x, case.padding, 'edge')",
        "split": "return np.split(x, np.cumsum(case.sizes)[:-1])",
    }[op]
    target = shell.array_target(body, op, f"max_extent=9, {domain}")
    ended = shell("run", "--target", target, "--cases", 100)
    assert ended.status == 3 and ended.says(f"no case ran with {name}"), ended.output


def test_drops_may_not_leave_under_a_tenth(shell):
    body = "state[len(state)] = 1\nif len(state) > 6: raise padcheck.Unsupported\nreturn x"
    ended = shell("run", "--target", shell.array_target(body), "--cases", 60, "--jobs", 1)
    assert ended.status == 3 and ended.says("declare the domain")


def test_a_choice_that_the_model_always_refuses_is_named(shell):
    ended = shell("run", "--target", shell.write("t.py", DEAD_CHOICE), "--cases", 60)
    assert ended.status == 3 and ended.says("side right") and ended.says("number of dimensions")


def test_an_empty_shard_passes_and_the_merged_run_is_judged(shell):
    words = "run", "--target", shell.array_target("return x"), "--cases", 1
    assert [shell(*words, "--shard", f"{n}/2", "--json", n).status for n in (1, 2)] == [0, 0]
    assert sorted(shell.read(name)["summary"]["passed"] for name in "12") == [0, 1]


def test_bad_usage_in_mid_run_keeps_the_failures(shell):
    domain = "dtypes=['uint8'], ranks=[1], where=lambda case: len(state) < 9 or 1 / 0"
    target = shell.array_target("state[x.size] = 1\nreturn x + 1", domain=domain)
    ended = shell("run", "--target", target, "--json", "r.json", "--jobs", 1, "--max-failures", 0)
    assert ended.status == 2 and ended.says("FAIL wrong_value") and ended.says("ZeroDivisionError")
    assert shell.read("r.json")["failures"] and list(shell.folder.glob("padcheck-failures/*"))


def test_an_interrupt_does_not_wait_for_a_case_that_is_being_shrunk(shell):
    body = """
    if not state and os.path.exists('first'): open('again', 'w'); time.sleep(999)
    state[0] = open('first', 'w')
    return x + 1
    """
    words = "--target", shell.array_target(body), "--jobs", 1, "--timeout", 999, "--cases", 3
    process = shell.start("run", *words)
    while not (shell.folder / "again").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    assert shell.end(process).status == 130
    assert list(shell.folder.glob("padcheck-failures/*"))


def test_an_import_that_fails_shows_its_innermost_frames(shell):
    calls = "".join(f"def f{n}(): f{n + 1}()\n" for n in range(6))
    ended = shell("run", "--target", shell.write("t.py", f"{calls}def f6(): 1 / 0\nf0()"))
    assert ended.status == 2 and ended.says("def f6(): 1 / 0") and not ended.says("def f1")


def test_a_list_of_one_result_is_that_result(shell):
    target = shell.array_target("return [x.copy()]")
    assert shell("replay", shell.bytes_case(3), "--target", target).status == 0
