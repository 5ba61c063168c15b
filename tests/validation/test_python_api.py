import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import padcheck

CASE = {"op": "copy", "dtype": "uint8", "inputs": [{"shape": [3]}]}


@padcheck.array_target("copy", dtypes=[np.uint8], where=lambda case: case.output.shape != (5,))
def backwards(case, inputs):
    return inputs[0][::-1]


def test_a_failure_is_an_assertion_with_its_report():
    with pytest.raises(AssertionError, match="2 of 3 elements wrong") as failed:
        padcheck.check(CASE, backwards)
    assert failed.value.kind == "wrong_value"


@pytest.mark.parametrize(
    "case",
    [
        {**CASE, "dtype": "int8"},
        {**CASE, "op": "concatenate"},
        {**CASE, "inputs": [{"shape": [5]}]},
        [],
    ],
)
def test_a_case_that_did_not_run_is_no_pass(case):
    with pytest.raises(padcheck.CheckIncomplete):
        padcheck.check(case, backwards)


def test_a_missing_device_is_no_pass():
    with pytest.raises(padcheck.CheckIncomplete, match="no device matches"):
        padcheck.check(CASE, device="nothing like it")


def test_an_empty_name_is_not_padchecks_own_target():
    with pytest.raises(ValueError, match="target"):
        padcheck.check(CASE, "")


def test_a_closure_is_checked_as_it_is_now():
    added = [0]
    target = padcheck.array_target("copy")(lambda case, inputs: inputs[0] + added[0])
    padcheck.check(CASE, target)
    added[0] = 1
    with pytest.raises(padcheck.CheckFailed):
        padcheck.check(CASE, target)


@pytest.mark.slow
def test_the_example_project_under_xdist(tmp_path):
    shutil.copytree(
        Path(__file__).parents[2] / "examples/pytest_project", tmp_path, dirs_exist_ok=True
    )

    def run(device):
        command = [sys.executable, "-m", "pytest", "-n", "2", "--padcheck-device", device]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    assert " 3 passed" in run("pocl")
    kernel = tmp_path / "edge_pad.cl"
    kernel.write_text(kernel.read_text().replace("row * pitch", "row * width"))
    output = run("pocl")
    assert "2 failed" in output and "strides are ignored" in output


def test_an_edited_kernel_is_checked_as_it_is_now(shell):
    shell("new", "copy", "mine.py")
    case, target = {**CASE, "inputs": [{"shape": [2, 3]}]}, str(shell.folder / "mine.py")
    padcheck.check(case, target, device="pocl")
    kernel = shell.folder / "mine.cl"
    kernel.write_text(kernel.read_text().replace("y * y_stride", "0"))
    with pytest.raises(padcheck.CheckFailed):
        padcheck.check(case, target, device="pocl")


def test_a_worker_that_ended_with_its_thread_is_no_crash():
    thread = threading.Thread(target=padcheck.check, args=[CASE], kwargs={"device": "host"})
    thread.start()
    thread.join()
    time.sleep(0.5)
    assert padcheck.check(CASE, device="host") is None


def test_a_test_module_that_needs_pytests_setup_works_or_is_named(shell):
    shell.write("conftest.py", "import pytest\ndef pytest_configure(): pytest.block_size = 4")
    code = f"""
    import padcheck, pytest
    BLOCK = pytest.block_size
    right = padcheck.array_target("copy")(lambda case, inputs: inputs[0] + (BLOCK - 4))
    def test_it(padcheck_check): padcheck_check({CASE}, right)
    """
    command = sys.executable, "-m", "pytest", shell.write("test_it.py", code)
    ended = subprocess.run(command, cwd=shell.folder, capture_output=True, text=True)
    assert " 1 passed" in ended.stdout, ended.stdout
