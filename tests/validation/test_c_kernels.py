"""A kernel that comes in through ctypes gets padcheck's guarded memory on both sides."""

import os
import sys

import pytest

ROWS = "for (long y = 0; y < h; y++) for (long x = 0; x < w; x++)"
COPY = f"{ROWS} out[y * op + x] = in[y * ip + x];"
CASE = {
    "op": "copy",
    "dtype": "uint8",
    "inputs": [{"shape": [3, 5], "element_strides": [6, 1]}],
    "output": {"element_strides": [7, 1]},
}
SOURCE_END, OUTPUT_END = "in[(h - 1) * ip + w", "out[(h - 1) * op + w"


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("out_of_bounds", f"{COPY} in[-1];"),
        ("out_of_bounds", f"{COPY} {SOURCE_END}];"),
        ("out_of_bounds", f"{COPY} out[-1];"),
        ("out_of_bounds", f"{COPY} {OUTPUT_END}];"),
        ("out_of_bounds", f"{COPY} {OUTPUT_END}] = {OUTPUT_END}];"),
        ("stray_write", f"{COPY} out[-1] = 0;"),
        ("stray_write", f"{COPY} {OUTPUT_END}] = 0;"),
        ("input_modified out_of_bounds", f"{COPY} in[-1] = 0;"),
        ("stray_write wrong_value", f"{ROWS} out[y * w + x] = in[y * ip + x];"),
        ("unwritten", f"{ROWS} if (y < h - 1 || x < w - 1) out[y * op + x] = in[y * ip + x];"),
    ],
)
def test_each_fault_gets_its_kind(shell, kind, body):
    words = shell.write("c.json", CASE), "--target", shell.c_target(body)
    assert shell.kinds("replay", *words) == (1, kind.split())


def test_a_right_kernel_passes(shell):
    ended = shell("run", "--target", shell.c_target(COPY), "--cases", 600, "-v")
    assert ended.status == 0 and ended.says("canaries and guard pages") and ended.says("libk.so")


@pytest.mark.parametrize(("past", "verdict"), [(16, (0, [])), (17, (1, ["out_of_bounds"]))])
def test_read_slack_allows_exactly_its_bytes(shell, past, verdict):
    target = shell.c_target(f"{COPY} {SOURCE_END} + {past - 1}];", "read_slack=16")
    assert shell.kinds("replay", shell.write("c.json", CASE), "--target", target) == verdict


def test_the_gate_reads_outside_an_output_too(shell):
    target = shell.c_target(f"{COPY} {OUTPUT_END}] = {OUTPUT_END}];")
    words = "--target", target, "--time", 2, "--max-failures", 1
    assert shell.kinds("run", *words) == (1, ["out_of_bounds"])


def test_an_array_target_is_told_that_its_output_is_not_guarded(shell):
    ended = shell("replay", shell.bytes_case(1), "--target", shell.array_target("return x"))
    assert ended.says("an output that the target allocates itself is not guarded")


def test_a_host_run_needs_no_pyopencl(shell):
    shell.write("sitecustomize.py", "import sys\nsys.modules['pyopencl'] = None")
    paths = {"env": {"PYTHONPATH": os.pathsep.join([str(shell.folder), *sys.path])}, "umask": -1}
    case = shell.write("c.json", CASE)
    assert shell("replay", case, "--target", shell.c_target(COPY), **paths).status == 0
    assert shell("replay", case, "--device", "host", **paths).status == 0
    ended = shell("replay", case, "--device", "pocl", **paths)
    assert ended.status == 3 and ended.says("pip install pyopencl")
