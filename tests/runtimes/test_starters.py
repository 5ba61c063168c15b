"""Every starter that needs no GPU runs as it is written."""

import pytest

from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.targets.starter import StarterKind, write_starter

CASES = {
    "pad": {"padding": [[1, 2], [3, 0]], "constant": 7},
    "transpose": {},
    "gather": {"inputs": [{"shape": [3]}, {"shape": [2], "dtype": "int32"}]},
}


def case_of(op):
    return {"op": op, "dtype": "float32", "inputs": [{"shape": [67, 70]}], **CASES[op]}


@pytest.mark.parametrize("kind", ["opencl", "c", "triton", "agent"])
def test_the_working_ones_pass_and_a_blank_one_fails(shell, kind):
    device = "pocl" if kind == "opencl" else "host"
    targets = []
    for op in CASES:
        write_starter(op, shell.folder / f"{op}.py", StarterKind(kind))
        targets += ["--target", f"{op}.py"]
    cases = shell.write("c.json", [case_of(op) for op in CASES])
    shell("replay", cases, *targets, "--device", device, "--jobs", 1, "--json", "r.json")
    results = shell.read("r.json")
    assert results["summary"]["passed"] == 2
    assert [failure["op"] for failure in results["failures"]] == ["gather"]
    assert results["failures"][0]["kind"] in ("unwritten", "wrong_value")


@pytest.mark.parametrize("kind", StarterKind)
def test_every_pair_is_python_that_names_its_operator(tmp_path, kind):
    for op in ("pad", "concatenate", "split") if kind is StarterKind.IMAGE else OPERATORS:
        write_starter(op, tmp_path / f"{op}.py", kind)
        assert f"my_{op}" in compile((tmp_path / f"{op}.py").read_text(), op, "exec").co_names


def test_cuda_without_a_device_is_incomplete(shell):
    shell("new", "pad", "mine.py", "--kind", "cuda")
    ended = shell("run", "--target", "mine.py", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (ended.status, ended.says("To get")) == (3, True)


def test_a_kernel_that_does_not_compile_shows_the_compilers_words(shell):
    shell("new", "pad", "mine.py", "--kind", "c")
    shell.write("mine.c", "#error not yet\n")
    ended = shell("run", "--target", "mine.py")
    assert (ended.status, ended.says("not yet")) == (2, True)
