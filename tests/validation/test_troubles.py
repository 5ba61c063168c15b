"""The harness's troubles are its own: none is a kernel's failure, and none is a pass."""

import os
import resource
import signal
import sys
import time
from pathlib import Path

import pytest

from padcheck.validation.case.errors import unfit_system

ONCE = "not os.path.exists('once') and open('once', 'w')"


def test_a_limit_on_address_space_leaves_room_for_many_inputs(shell):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    target = shell.array_target("return np.concatenate(inputs)", "concatenate")
    case = {"op": "concatenate", "dtype": "uint8", "inputs": [{"shape": [2]}] * 300}
    limits = {"preexec_fn": cap, "env": {"OPENBLAS_NUM_THREADS": "1"}}
    assert shell("replay", shell.write("c.json", case), "--target", target, **limits).status == 0
    case["inputs"] = [{"shape": [1 << 29]}] * 4
    assert shell("replay", shell.write("c.json", case), "--target", target, **limits).status == 3


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("if not state: state[0] = time.sleep(2.5)", 0, "CONFORMS"),
        ("os.closerange(0, 3)", 0, "CONFORMS"),
        ("if os.fork() == 0: os._exit(0)", 0, "CONFORMS"),
        (f"if {ONCE}: os.kill(os.getpid(), 9)", 0, "1 worker killed from outside by SIGKILL"),
        ("os.kill(os.getpid(), 9)", 3, "keep being killed"),
        ("raise MemoryError", 3, "not enough free memory"),
        ("open('/dev/full', 'wb', 0).write(b'x')", 3, "No space left"),
        ("if os.fork(): os.wait()", 2, "fork"),
        ("os.abort()", 1, "FAIL crash"),
    ],
)
def test_whose_trouble_it_is(shell, body, status, words):
    target = shell.array_target(f"{body}\nreturn x")
    ended = shell("replay", shell.bytes_case(3), "--target", target, "--timeout", 1)
    assert (ended.status, ended.says(words)) == (status, True), ended.output


def test_a_driver_may_finish_any_build_at_the_first_launch(shell):
    # The second case builds again, and its launch outlasts the timeout as PoCL's can.
    slow_launch = f"if output.size == 2 and {ONCE}: time.sleep(5)"
    target = shell.kernel_target("out[i] = in[i];", "build.cache_clear()", slow_launch)
    cases = [{"op": "copy", "dtype": "uint8", "inputs": [{"shape": [n]}]} for n in (1, 2)]
    words = "--target", target, "--device", "pocl", "--timeout", 1, "--jobs", 1, "--no-simulator"
    assert shell.kinds("replay", shell.write("c.json", cases), *words) == (0, [])


@pytest.mark.parametrize("command", ["run", "fuzz"])
def test_a_where_that_raises_is_bad_usage(shell, command):
    target = shell.array_target("return x", domain="where=lambda case: case.output.shape[3]")
    ended = shell(command, "--target", target, "--out", "found")
    assert ended.status == 2 and ended.says("the where= of mine raised IndexError")
    assert not list(shell.folder.glob("found/*"))


def test_a_run_of_empty_cases_is_incomplete(shell):
    domain = "ranks=[2], dtypes=['int8'], empty=True, max_extent=3,"
    domain += "where=lambda case: 0 in case.output.shape"
    words = "--target", shell.array_target("return x + 1", domain=domain)
    assert shell("fuzz", *words, "--time", 1).status == 3
    for number in 1, 2:
        shard = "--cases", 100, "--shard", f"{number}/2", "--json", number
        assert shell("run", *words, *shard).status == 0
    ended = shell("report", 1, 2)
    assert ended.status == 3 and ended.says("no element was compared")
    case = {"op": "copy", "dtype": "int8", "inputs": [{"shape": [0, 1]}]}
    assert shell("replay", shell.write("c.json", case), *words).status == 0


def test_a_target_may_divide_its_buffers_on_a_gpu(shell):
    target = shell.kernel_target("out[i] = in[i];", "output.data.get_sub_region(0, output.nbytes)")
    words = shell.bytes_case(9), "--target", target, "--device", "pocl"
    ended = shell("replay", *words, env={"PADCHECK_AS_GPU": "1"})
    assert ended.status == 0 and ended.says("a canary behind and none in front")


@pytest.mark.parametrize("action", ["os.abort()", "raise ValueError", "return x + 1"])
def test_a_dense_array_target_may_rely_on_16_byte_alignment(shell, action):
    target = shell.array_target(f"if x.ctypes.data % 16: {action}\nreturn x")
    ended = shell("replay", shell.bytes_case(5), "--target", target)
    assert ended.status == 0 and ended.says("needed 16-byte alignment")


def test_a_crash_that_happens_once_is_not_put_down_to_alignment(shell):
    target = shell.array_target(f"if {ONCE}: os.abort()\nreturn x")
    assert shell.kinds("replay", shell.bytes_case(5), "--target", target) == (1, ["crash"])


def test_a_failure_stands_whatever_its_explanation_meets(shell):
    target = shell.array_target("if x[0] != 1: raise padcheck.Unsupported\nreturn x + 1")
    assert shell.kinds("replay", shell.bytes_case(5), "--target", target) == (1, ["wrong_value"])


def test_a_canary_that_is_read_on_a_gpu_is_not_excused(shell):
    target = shell.kernel_target("out[i] = in[i] | (i == n - 1 ? in[n] : 0);")
    words = shell.bytes_case(9), "--target", target, "--device", "pocl"
    assert shell("replay", *words, env={"PADCHECK_AS_GPU": "1"}).status == 1


def test_a_hang_up_keeps_the_failures_and_leaves_nothing(shell):
    body = """
    import subprocess
    if not os.path.lexists('pid'):
        child = subprocess.Popen(['sleep', '999'], start_new_session=True)
        os.symlink(str(child.pid), 'pid')
    if x.size == 3: state['seen'] = 1; return x + 1
    if len(state) and x.size > 999: open('late', 'w')
    return x
    """
    (shell.folder / "tmp").mkdir()
    words = "--target", shell.array_target(body), "--out", "found", "--max-failures", 0, "--jobs", 1
    process = shell.start("fuzz", *words, "--seed", 1, env={"TMPDIR": str(shell.folder / "tmp")})
    while not (shell.folder / "late").exists():
        assert process.poll() is None
        time.sleep(0.05)
    time.sleep(3)
    process.send_signal(signal.SIGHUP)
    assert shell.end(process).status == 130
    assert len(list(shell.folder.glob("found/*"))) == 1 and not list(shell.folder.glob("tmp/*"))
    child = Path("/proc", os.readlink(shell.folder / "pid"), "status")
    assert not child.exists() or "zombie" in child.read_text()


@pytest.mark.parametrize(
    ("variable", "flags", "status"),
    [("0:0,0", (), 0), ("portable", (), 0), ("pthread", (), 3), ("", ("--device", 4090), 3)],
)
def test_a_device_is_chosen_as_pyopencl_would(shell, variable, flags, status):
    ended = shell("replay", shell.bytes_case(1), *flags, env={"PYOPENCL_CTX": variable})
    assert ended.status == status and ended.says("no device matches") == bool(status)


def test_another_system_is_named(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "needs Linux" in unfit_system()


def test_what_a_target_printed_is_clean_text(shell):
    target = shell.array_target("print('size', x.size, flush=True)\nreturn x + (x.size == 9)")
    cases = [{"op": "copy", "dtype": "uint8", "inputs": [{"shape": [n]}]} for n in (8, 9)]
    words = shell.write("c.json", cases), "--target", target, "--jobs", 1, "--json", "r.json"
    shell("replay", *words)
    assert set(shell.read("r.json")["failures"][0]["log"].splitlines()) == {"size 9"}


@pytest.mark.slow
def test_dropped_cases_are_not_counted_as_resumed(shell):
    domain = "ranks=[1], max_extent=99, where=lambda case: case.output.shape[0] % 2"
    words = "--target", shell.array_target("return x", domain=domain), "--level", "quick"
    for more in (), ("--resume",):
        assert shell("qualify", "--out", "q", *words, "--shard", "1/20", *more).status == 0
    results = shell.read("q/results.json")
    assert results["subjects"][0]["dropped"] > 0
    assert results["summary"]["resumed"] == results["summary"]["passed"]
