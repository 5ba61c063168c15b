"""The gate can fail, with the right kind; and nothing short of a pass is a pass."""

import os
import signal
import time
from pathlib import Path

import pytest

COPY = "out[i] = in[i];"
READ = "volatile uchar sink = ((volatile global uchar *)in)"


@pytest.mark.parametrize(
    ("device", "kind", "body"),
    [
        ("pocl", "wrong_value", "out[i] = in[i] + (i == 5);"),
        ("pocl", "unwritten", f"if (i != 5) {COPY}"),
        ("pocl", "stray_write", f"{COPY} if (i == 0) out[n] = 0;"),
        ("pocl", "stray_write", f"{COPY} if (i == 0) out[-1] = 0;"),
        ("pocl", "input_modified", f"{COPY} in[i] = 0;"),
        ("pocl", "out_of_bounds", f"{COPY} {READ}[i + 1];"),
        ("pocl", "out_of_bounds", f"{COPY} {READ}[i - 1];"),
        ("pocl", "crash", f"{COPY} out[1L << 58] = 0;"),
        ("pocl", "build_error", "out[i] = nothing;"),
        ("oclgrind", "out_of_bounds", f"{COPY} uchar unused = in[i + 1];"),
        ("oclgrind", "out_of_bounds", f"{COPY} if (i == 0) out[n] = 0;"),
        ("oclgrind", "race", f"if (i == 0) {{ uchar unused = out[1]; }} {COPY}"),
    ],
)
def test_each_kind(shell, device, kind, body):
    target = shell.kernel_target(body)
    words = "--device", device, "--target", target, "--timeout", 30
    status, output = shell("replay", shell.bytes_case(128), *words, "--json", "r.json")
    assert (status, [each["kind"] for each in shell.read("r.json")["failures"]]) == (1, [kind])
    if device == "oclgrind":
        assert "At line 3" in output


def test_an_endless_kernel_is_a_timeout(shell):
    target = shell.kernel_target(f"{COPY} while (n == 2) {{ {READ}[i]; }}")
    # The first call is allowed time to compile, so it is one that ends.
    cases = [{"op": "copy", "dtype": "uint8", "inputs": [{"shape": [n]}]} for n in (1, 2)]
    words = "--target", target, "--device", "pocl", "--timeout", 1, "--jobs", 1
    assert shell.kinds("replay", shell.write("c.json", cases), *words) == (1, ["timeout"])


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("error", "raise SystemExit(0)"),
        ("error", "return None"),
        ("crash", "os._exit(0)"),
        ("wrong_value", "return x.astype(int)"),
        ("wrong_value", "return x[None]"),
        ("input_modified", "y = x.copy(); x[0] += 1; return y"),
    ],
)
def test_array_targets_cannot_slip_out(shell, kind, body):
    status, output = shell("replay", shell.bytes_case(4), "--target", shell.array_target(body))
    assert status == 1 and f"FAIL {kind}" in output


def test_the_run_goes_on_after_a_crash(shell):
    target = shell.array_target("if x.size == 2: os.abort()\nreturn x")
    cases = [{"op": "copy", "dtype": "uint8", "inputs": [{"shape": [n]}]} for n in range(1, 40)]
    shell(
        "replay", shell.write("c.json", cases), "--target", target, "--jobs", 1, "--json", "r.json"
    )
    summary = shell.read("r.json")["summary"]
    assert (summary["passed"], summary["failed"]) == (38, 1)


def test_a_valid_case_that_expects_refusal_is_a_wrong_verdict(shell):
    case = {"op": "copy", "dtype": "uint8", "inputs": [{"shape": [1]}], "expect": "reject"}
    status, output = shell("replay", shell.write("c.json", case), "--device", "host")
    assert status == 1 and "wrong_verdict" in output


def test_no_device_is_exit_3_and_red_in_junit(shell, tmp_path):
    status, output = shell("run", "--junit", "j.xml", env={"OCL_ICD_VENDORS": str(tmp_path)})
    assert status == 3 and "pocl-opencl-icd" in output
    assert "<error" in (tmp_path / "j.xml").read_text()
    assert shell("run", "--device", "no such thing").status == 3


def test_no_cases_and_skips_are_exit_3(shell):
    target = shell.array_target("return x")
    assert shell("replay", shell.write("none.json", [])).status == 3
    assert shell("run", "--target", target, "--op", "pad").status == 3
    outside = {"op": "copy", "dtype": "int8", "inputs": [{"shape": [1]}]}
    status, output = shell(
        "replay", shell.bytes_case(1), shell.write("o.json", outside), "--target", target
    )
    assert status == 3 and "does not declare type int8" in output
    too_large = shell.bytes_case(1 << 39)
    status, output = shell("replay", too_large, "--device", "pocl")
    assert status == 3 and "the case needs more" in output


def test_a_predicate_that_drops_everything_is_exit_3(shell):
    target = shell.array_target("return x", domain="where=lambda case: False")
    status, output = shell("run", "--target", target, "--shard", "1/9")
    assert status == 3 and "dropped by where=" in output


@pytest.mark.parametrize("code", ["import nothing_like_it", "import os; os.abort()", "x = 1"])
def test_a_target_that_does_not_load_is_exit_2(shell, code):
    assert shell("run", "--target", shell.write("t.py", code)).status == 2


@pytest.mark.parametrize(
    "words", [("--shard", "0/2"), ("--timeout", "0"), ("--op", "slice2"), ("--json", ".")]
)
def test_bad_usage_is_exit_2(shell, words):
    assert shell("run", *words).status == 2


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_worker_outlives_the_command(shell, number, status):
    target = shell.array_target("os.symlink(str(os.getpid()), 'pid'); time.sleep(999)")
    process = shell.start("replay", shell.bytes_case(1), "--target", target, "--timeout", 200)
    while not (shell.folder / "pid").is_symlink():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(number)
    assert shell.end(process).status == status
    state = Path("/proc", os.readlink(shell.folder / "pid"), "status")
    for _ in range(100):
        if not state.exists() or "zombie" in state.read_text():
            return
        time.sleep(0.05)
    pytest.fail("the worker is still alive")


def test_replay_passes_nothing_that_did_not_run(shell):
    def copy_of(count):
        return {"op": "copy", "dtype": "uint8", "inputs": [{"shape": [count]}]}

    target = shell.array_target("return x", domain="where=lambda case: case.output.shape != (2,)")
    after = {**copy_of(1), "after": [copy_of(0)]}
    other_op = {**copy_of(1), "op": "pad"}
    for cases in [copy_of(1), copy_of(2)], [after], [copy_of(1), other_op]:
        assert shell("replay", shell.write("c.json", cases), "--target", target).status == 3
    assert shell("replay", shell.write("c.json", {**copy_of(1), "after": [other_op]})).status == 0


def test_no_target_of_a_file_is_overlooked(shell):
    head = "import padcheck\ndeclare = padcheck.array_target('copy')\n"
    head += "@declare\ndef right(case, inputs): return inputs[0]\n"
    listed = head + "def wrong(case, inputs): return inputs[0] + 1\nall = [declare(wrong)]"
    shadowed = head + "@declare\ndef right(case, inputs): return inputs[0]\n"
    for code, status in (listed, 1), (shadowed, 2):
        assert (
            shell("replay", shell.bytes_case(1), "--target", shell.write("t.py", code)).status
            == status
        )
