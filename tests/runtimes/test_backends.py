"""Torch launchers, whole back ends, and scripts for upstream."""

import itertools
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import padcheck
from padcheck.validation.case.outcome import Effort
from padcheck.validation.check.checker import Checker
from padcheck.validation.generate.plan import Plan
from padcheck.validation.runtimes.host import HostRuntime

KERNELS = Path(__file__).with_name("kernels")
ON_HOST = "--device", "host", "--jobs", 1


def test_launchers_as_people_write_them(shell):
    case = shell.write("c.json", {"op": "copy", "dtype": "int32", "inputs": [{"shape": [70]}]})
    ended = shell("replay", case, "--target", KERNELS / "launchers.py", *ON_HOST, "--json", "r")
    results = shell.read("r")
    assert {x["target"]: x["kind"] for x in results["failures"]} == {
        "stores_past": "stray_write",
        "leaves_one": "unwritten",
        "one_configuration_wrong": "wrong_value",
        "trusts_masked_lanes": "wrong_value",
    }
    assert results["summary"]["passed"] == 3
    assert ended.says("BLOCK=1024") and ended.says("| tl.store(output + at, elements")


def run_script(shell):
    """In a Python that cannot import padcheck."""
    code = "import runpy, sys; sys.modules['padcheck'] = None; runpy.run_path('repro.py')"
    assert len((shell.folder / "repro.py").read_text().splitlines()) <= 40
    return subprocess.run([sys.executable, "-c", code], cwd=shell.folder, capture_output=True)


OVERRIDES = """
import contextlib, torch
@contextlib.contextmanager
def overrides():
    def flip(x, dims):
        return x.clone() if FAULTY else x.index_select(0, torch.arange(len(x) - 1, -1, -1))
    def roll(*arguments):
        raise NotImplementedError("no roll yet")
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("flip", flip, "CPU")
        library.impl("roll", roll, "CPU")
        yield
"""


def test_a_back_ends_fault_has_a_script_and_its_refusal_is_counted(shell):
    shell.write("vendor.py", f"FAULTY = True\n{OVERRIDES}")
    code = "import padcheck, vendor\nours = padcheck.torch_backend('v', context=vendor.overrides)"
    words = "--target", shell.write("t.py", code), *ON_HOST
    cases = [
        {"op": "flip", "dtype": "bfloat16", "inputs": [{"shape": [99]}], "axes": [0]},
        {"op": "roll", "dtype": "bfloat16", "inputs": [{"shape": [3]}], "shifts": [1]},
    ]
    ended = shell("replay", shell.write("c.json", cases), *words, "--script", "repro.py")
    assert ended.status == 1 and ended.says("no roll yet")
    assert b"expected [99]" in run_script(shell).stderr
    shell.write("vendor.py", f"FAULTY = False\n{OVERRIDES}")
    assert run_script(shell).returncode == 0


def test_a_compiled_back_end_passes_only_what_it_compiled(shell):
    code = """
    import padcheck
    def negating(graph, inputs):
        return lambda *tensors: [-x for x in graph(*tensors)]
    right = padcheck.torch_backend("right", compile="eager", ops=["flip"])
    wrong = padcheck.torch_backend("wrong", compile=negating, ops=["flip"])
    """
    cases = [{"op": "flip", "dtype": "int8", "inputs": [{"shape": [n]}]} for n in range(2, 12)]
    words = "--target", shell.write("t.py", code), *ON_HOST, "--json", "r.json"
    shell("replay", shell.write("c.json", cases), *words)
    results = shell.read("r.json")
    assert [x["target"] for x in results["failures"]] == ["wrong_flip"] * 10
    assert results["summary"]["passed"] == 10


def test_no_script_is_written_for_a_fault_that_needs_a_first_call(shell):
    body = """
        kept = {}
        def copy(x):
            return kept.setdefault(x.ctypes.data, x.copy())
    """
    shell.write("library.py", textwrap.dedent(body))
    code = "import library, padcheck\nmine = padcheck.function_target('copy')(library.copy)"
    words = "--target", shell.write("t.py", code), "--script", "repro.py"
    ended = shell("replay", shell.bytes_case(4), *words)
    assert ended.says("a script cannot hold earlier calls")
    assert not (shell.folder / "repro.py").exists()


def test_a_script_shows_a_stray_write(shell):
    body = "import ctypes\ndef copy(x):\n    ctypes.memset(x.ctypes.data - 1, 0, 1)\n    return x"
    shell.write("library.py", body)
    code = "import library, padcheck\nmine = padcheck.function_target('copy')(library.copy)"
    words = "--target", shell.write("t.py", code), "--script", "repro.py"
    assert shell("replay", shell.bytes_case(4), *words).status == 1
    assert run_script(shell).returncode == 1
    assert shell("replay", shell.bytes_case(4), *words).status == 2  # it replaces nothing


def outcomes(targets, cases):
    for target in targets:
        checker = Checker(target, HostRuntime())
        for planned in itertools.islice(Plan(target.operator, target.domain).cases(), cases):
            yield target.name, checker.check(planned.case, planned.id, Effort.QUICK)


def evaluated(model, inputs):
    onnx.checker.check_model(model, full_check=True)
    evaluator = ReferenceEvaluator(model)
    return evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=True)))


def test_onnx_models_are_valid_and_mean_what_the_golden_model_does():
    targets = padcheck.model_targets("onnx", evaluated, max_bytes=1 << 14)
    found = list(outcomes(targets, 25))
    assert [(name, x.message) for name, x in found if x.kind] == []
    assert len({name for name, x in found if x.status == "passed"}) == len(targets)


def interpreted(model, inputs):
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(model_content=model)
    runner.allocate_tensors()
    for detail, array in zip(runner.get_input_details(), inputs, strict=True):
        runner.set_tensor(detail["index"], np.ascontiguousarray(array))
    try:
        runner.invoke()
    except RuntimeError as error:
        if "Non-contiguous `axes` not supported" in str(error):
            raise padcheck.Unsupported from None
        raise
    return [runner.get_tensor(detail["index"]) for detail in runner.get_output_details()]


def test_litert_runs_each_tflite_model():
    targets = padcheck.model_targets("tflite", interpreted, dtypes=["int32"], ranks=[1, 2, 4])
    found = list(outcomes(targets, 10))
    assert [(name, x.message) for name, x in found if x.kind] == []
    assert len({name for name, x in found if x.status == "passed"}) == len(targets)


RUNTIME = """
import onnx, padcheck
def run(model, inputs):
    if onnx.load_from_string(model).graph.node[0].op_type != "Identity":
        raise padcheck.Unsupported("only Identity")
    return [inputs[0] + FAULT]
npu = padcheck.model_targets("onnx", run, name="npu", dtypes=["int8"], ranks=[1], ops=OPS)
"""


@pytest.mark.parametrize(
    ("ops", "chosen", "status"),
    [(None, "copy,tile", 0), (["copy", "tile"], "copy,tile", 3), (None, "tile", 3)],
)
def test_a_refused_operator_is_a_gap_only_if_it_is_named_or_alone(shell, ops, chosen, status):
    target = shell.write("t.py", f"FAULT, OPS = 0, {ops}\n{RUNTIME}")
    ended = shell("run", "--target", target, "--op", chosen, "--cases", 10, "--jobs", 1)
    assert ended.status == status and ended.says("only Identity")


def test_a_failing_model_is_saved_and_the_report_says_what_is_supported(shell):
    target = shell.write("t.py", f"FAULT, OPS = 1, None\n{RUNTIME}")
    words = "--target", target, "--op", "copy,tile", "--cases", 10, "--jobs", 1, "--out", "q"
    assert shell("qualify", *words, "--title", "NPU <3>", "--meta", "SDK=2.4").status == 1
    (model,) = shell.folder.glob("q/failures/*.onnx")
    onnx.checker.check_model(model)
    page = (shell.folder / "q/report.html").read_text()
    for text in "NPU &lt;3&gt;: does not conform", "<th>SDK</th><td>2.4", ">refused<", "--cases 10":
        assert text in page
    case = model.with_suffix(".json")
    assert shell("replay", case, "--target", target, "--script", "repro.py").status == 1
    assert b"expected [1]" in run_script(shell).stderr
