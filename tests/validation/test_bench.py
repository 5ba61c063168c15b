"""The benchmark runs and checks its outputs. Its speeds are not tested."""

import pytest

from padcheck.validation.case.outcome import Tolerance
from padcheck.validation.check.expected import ExpectedMemory
from padcheck.validation.cli.bench.peers import installed_peers
from padcheck.validation.cli.bench.workloads import drawn_workloads, standard_workloads
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.model import evaluate

CASE = {"name": "mine", "op": "copy", "dtype": "uint8", "inputs": [{"shape": [4096]}]}


@pytest.mark.slow
def test_the_standard_workloads_beside_the_peers(shell):
    status, _ = shell("bench", "--device", "pocl", "--scale", 0.005, "--json", "b.json")
    workloads = shell.read("b.json")["workloads"]
    assert (status, len(workloads)) == (0, 32)
    assert all(
        each["subjects"]["padcheck"]["seconds"] and each["peers"]["numpy"]["seconds"]
        for each in workloads
    )


def test_random_workloads_reach_every_operator_and_repeat_for_a_seed(shell):
    words = "--random", 120, "--seed", 1, "--scale", 0.0005, "--no-peers"
    assert shell("bench", "--device", "host", *words, "--json", "b.json").status == 0
    first = shell.read("b.json")
    cases = [each["case"] for each in first["workloads"]]
    assert {case["op"] for case in cases} == set(OPERATORS)
    assert cases == [
        each.case.to_json() for each in drawn_workloads("random", 120, 1, 0.0005 / 8, ())
    ]
    assert cases != [
        each.case.to_json() for each in drawn_workloads("random", 120, 2, 0.0005 / 8, ())
    ]
    spread = first["groups"]["random"]["spread"]
    assert 0 < spread["worst"] <= spread["10th percentile"] < spread["median"]


def test_similar_workloads_keep_the_standard_arguments_on_other_extents():
    layouts = [each.case for each in standard_workloads(1) if each.group == "layouts"]
    similar = [each.case for each in drawn_workloads("similar", 34, 1, 0.01, ())]
    assert [(x.op, x.arguments) for x in similar] == [(x.op, x.arguments) for x in layouts * 2]
    assert len({case.shapes[0][1:] for case in similar}) > 25


@pytest.mark.parametrize("name", ["numpy", "torch"])
def test_a_peer_gives_every_operator_its_golden_result(name):
    pytest.importorskip(name)
    for _, case in drawn_workloads("random", 200, 0, 0.0001, ()):
        # torch has no symmetric mode, and takes a constant as a Python number.
        is_foreign = case.arguments.get("mode") == "symmetric" or "x" in str(
            case.arguments.get("constant")
        )
        if name == "numpy" or not is_foreign:
            memory = ExpectedMemory(evaluate(OPERATORS[case.op].resolve(case)), Tolerance())
            peer = installed_peers(on_gpu=False)[name](
                memory.resolved.for_target({}), memory.arrays
            )
            results = [x.tobytes() for x in peer.fetch(peer.call())]
            assert results == [x.tobytes() for x in memory.expected], case.to_json()


def test_a_sector_that_is_touched_counts_whole_and_once(shell):
    def moved(**keys):
        workload = {"dtype": "float32", "inputs": [{"shape": [64, 64]}], **keys}
        words = shell.write("w.json", workload), "--device", "host", "--no-peers"
        assert shell("bench", *words, "--json", "b.json").status == 0
        return shell.read("b.json")["workloads"][0]["moved_bytes"]

    whole, every = 64 * 64 * 4, {"op": "strided_slice", "start": [0, 0], "stop": [64, 64]}
    assert moved(**every, step=[2, 2]) == whole // 2 + whole // 4
    assert moved(**every, step=[1, 16]) == whole // 2 + whole // 16
    assert moved(op="tile", repeats=[3, 1]) == 4 * whole
    ring = {"op": "fill_border", "border": [1, 0, 0, 0], "mode": "replicate"}
    assert moved(**ring) == 2 * 256
    indices = {"shape": [8], "dtype": "int32", "values": [5] * 7 + [-1]}
    assert moved(op="gather", inputs=[{"shape": [64, 64]}, indices]) == (2 + 8) * 256 + 32


def test_an_interrupted_run_keeps_what_it_has_timed(shell):
    target = shell.write(
        "stop.py",
        """
import itertools, padcheck

calls = itertools.count()

@padcheck.target("copy", dtypes=["uint8"])
def stop(case, xs, outs):
    if xs[0].size == 7 and next(calls) == 15:  # more than a check makes
        raise KeyboardInterrupt
    outs[0][...] = xs[0]
""",
    )
    workloads = shell.write("w.json", [CASE, {**CASE, "inputs": [{"shape": [7]}]}])
    words = "--device", "host", "--no-peers", "--target", target, "--json", "b.json"
    assert shell("bench", workloads, *words).status == 130
    written = shell.read("b.json")
    assert (len(written["workloads"]), written["planned"]) == (1, 2)


def test_a_ring_that_is_left_undefined_has_no_roof(shell):
    ring = {"op": "fill_border", "inputs": [{"shape": [9, 9]}], "border": 1, "mode": "undefined"}
    words = shell.write("w.json", CASE | ring), "--device", "host", "--no-peers", "--json", "b.json"
    assert shell("bench", *words).status == 0
    assert shell.read("b.json")["workloads"][0]["roof"] is None


def test_a_wrong_target_gets_no_time(shell):
    words = (
        "bench",
        shell.write("w.json", CASE),
        "--device",
        "pocl",
        "--no-peers",
        "--json",
        "b.json",
    )
    assert shell(*words, "--target", shell.kernel_target("out[i] = in[i];")).status == 0
    assert shell.read("b.json")["workloads"][0]["subjects"]["mine"]["seconds"] > 0
    assert shell(*words, "--target", shell.kernel_target("out[i] = in[0];")).status == 1
    assert "seconds" not in shell.read("b.json")["workloads"][0]["subjects"]["mine"]
