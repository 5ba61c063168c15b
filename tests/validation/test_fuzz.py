"""Finding, shrinking and explaining failures."""

import math
import signal
import time

import pytest

SHORT_ROWS = "dtypes=['int32'], ranks=[1], max_extent=12"


def saved(shell):
    return [shell.read(path) for path in sorted((shell.folder / "found").iterdir())]


def fuzz(shell, target, *words):
    return shell("fuzz", "--target", target, "--time", 60, "--seed", 1, "--out", "found", *words)


@pytest.mark.parametrize("op", ["pad", "fill_border", "concatenate", "copy"])
def test_a_starter_passes_and_is_not_overwritten(shell, op):
    assert shell("new", op, "mine.py").status == 0
    assert shell("run", "--target", "mine.py", "--device", "pocl", "--cases", 200).status == 0
    assert shell("new", op, "mine.py").status == 2


def test_a_vector_tail_fault_shrinks_and_replays(shell):
    shell("new", "pad", "mine.py")
    kernel = shell.folder / "mine.cl"
    right = kernel.read_text()
    tail = "if (width > 16 && width % 16 == 15 && x - left == width - 1) column--;\n    int row ="
    kernel.write_text(right.replace("int row =", tail))
    status, output = fuzz(shell, "mine.py", "--device", "pocl")
    (case,) = saved(shell)
    assert (status, case["inputs"][0]["shape"]) == (1, [1, 31])
    assert "previous element on axis -1" in output and "input 0[0, 29]" in output
    replay = output.partition("replay   padcheck ")[2].splitlines()[0].split()
    assert shell(*replay).status == 1
    assert shell(*replay[:2]).status == 0
    kernel.write_text(right)
    assert shell(*replay).status == 0


@pytest.mark.parametrize(
    ("kind", "action"), [("crash", "os.abort()"), ("timeout", "time.sleep(99)")]
)
def test_crashes_and_hangs_shrink(shell, kind, action):
    target = shell.array_target(f"if x.size >= 9: {action}\nreturn x", domain=SHORT_ROWS)
    status, output = fuzz(shell, target, "--timeout", 1, "--max-failures", 1, "--jobs", 1)
    assert status == 1 and f"FAIL {kind}" in output
    assert [math.prod(case["inputs"][0]["shape"]) for case in saved(shell)] == [9]


def test_a_failure_that_does_not_come_back_is_flaky_and_red(shell):
    body = "if not os.path.exists('once'): open('once', 'w'); return x + 1\nreturn x"
    status, output = fuzz(shell, shell.array_target(body), "--max-failures", 1, "--jobs", 1)
    assert status == 1 and "FAIL flaky" in output


def test_a_failure_that_needs_an_earlier_call_is_saved_with_it(shell):
    body = "if x.size == 33: state['armed'] = 1\nreturn x + 1 if x.size == 7 and state else x"
    target = shell.array_target(body)
    assert fuzz(shell, target, "--max-failures", 1, "--jobs", 1).status == 1
    (case,) = saved(shell)
    assert [each["inputs"][0]["shape"] for each in (*case["after"], case)] == [[33], [7]]
    assert shell("replay", *(shell.folder / "found").iterdir(), "--target", target).status == 1


def test_ctrl_c_keeps_what_was_found(shell):
    body = "if x.size == 3: state['seen'] = 1; return x + 1\n"
    body += "if len(state) and x.size > 999: open('late', 'w')\nreturn x"
    words = "--time", 200, "--seed", 1, "--out", "found", "--max-failures", 0, "--jobs", 1
    process = shell.start("fuzz", "--target", shell.array_target(body), *words)
    while not (shell.folder / "late").exists():
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(3)
    process.send_signal(signal.SIGINT)
    assert shell.end(process).status == 130
    assert [case["inputs"][0]["shape"] for case in saved(shell)] == [[3]]


def test_the_numpy_target_passes(shell):
    assert shell("run", "--target", "numpy", "--op", "pad,split,gather", "--cases", 200).status == 0


@pytest.mark.parametrize(
    "target", ["opencv", "onnxruntime:onnxruntime_pad", "onnxruntime:onnxruntime_concatenate"]
)
def test_the_library_adapters_pass_ordinary_cases(shell, target):
    assert shell("fuzz", "--target", target, "--time", 1, "--seed", 0, "--jobs", 1).status == 0
