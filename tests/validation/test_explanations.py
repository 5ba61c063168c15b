"""What the checker says of a failure, and which memory it works on."""

import numpy as np
import pyopencl as cl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import padcheck
from padcheck import device, strategies
from padcheck.validation.case.outcome import Effort
from padcheck.validation.check import checker, streamed
from padcheck.validation.check.checker import Checker
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import parse_case
from padcheck.validation.runtimes import open_runtime
from padcheck.validation.runtimes.runtime import Events
from padcheck.validation.targets.own import own_target

PAD = {"op": "pad", "dtype": "int32", "inputs": [{"shape": [3, 5]}], "padding": [[2, 1], [3, 2]]}
OWN = {op: own_target(op) for op in OPERATORS}


def check(keys, target, place="host"):
    case = parse_case(keys)
    runtime = open_runtime(target.arrays, place, Events())
    return Checker(target, runtime).check(case, case.id, Effort.THOROUGH)


def padder(function):
    return padcheck.array_target("pad", strided=True, wide=True)(
        lambda case, xs: function(case, xs[0])
    )


def dense_reading(x):
    return np.lib.stride_tricks.as_strided(x, strides=np.empty_like(x, order="C").strides)


@pytest.mark.parametrize(
    ("keys", "function", "pattern"),
    [
        ({"mode": "reflect"}, lambda c, x: np.pad(x, c.padding, "symmetric"), "mode 'symmetric'"),
        ({}, lambda c, x: np.pad(x, [(2, 1), (4, 1)]), "one late on axis -1"),
        ({}, lambda c, x: np.pad(x, [pair[::-1] for pair in c.padding]), "swapped"),
        (
            {"constant": 2**24 + 1},
            lambda c, x: np.pad(x, c.padding, constant_values=np.float32(c.constant)),
            "converted through float32",
        ),
        (
            {"inputs": [{"shape": [3, 5], "element_strides": [7, 1]}]},
            lambda c, x: np.pad(dense_reading(x), c.padding),
            "source's strides are ignored",
        ),
        (
            {"dtype": "float32", "data": "special"},
            lambda c, x: np.pad(x + 0, c.padding),
            "float arithmetic",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_pattern_is_named(keys, function, pattern):
    (found,) = check({**PAD, **keys}, padder(function)).evidence.patterns
    assert pattern in found


def test_no_pattern_is_guessed():
    def one_corner(case, x):
        padded = np.pad(x, case.padding)
        padded[0, -1] = x[1, 2]
        return padded

    outcome = check(PAD, padder(one_corner))
    evidence, (sample,) = outcome.evidence, outcome.evidence.samples
    assert (outcome.message, evidence.patterns) == ("1 of 60 elements wrong", [])
    assert evidence.where.startswith("1 in the top right corner")
    assert evidence.picture.marks[0] == ".........X"
    assert (sample.expected_from, sample.actual, sample.actual_from) == (
        "the constant",
        "8 (0x00000008)",
        "input 0[1, 2]",
    )


@pytest.mark.parametrize(
    ("rounding", "status"), [(lambda y: np.floor(y + 0.5), "passed"), (np.floor, "failed")]
)
def test_others_may_break_a_tie_either_way(rounding, status):
    inputs = [{"shape": [256], "quantization": {"scale": 0.25}}]
    keys = {
        "op": "concatenate",
        "dtype": "qasymm8",
        "inputs": inputs,
        "output": {"quantization": {"scale": 1}},
    }
    target = padcheck.array_target("concatenate", requantize=True)
    assert (
        check(keys, target(lambda case, xs: rounding(xs[0] / 4).astype(np.uint8))).status == status
    )


def test_a_stale_argument_is_not_taken_for_swapped_sides(shell):
    body = "return np.pad(x, state.setdefault(x.shape, case.padding))"
    target = shell.array_target(body, op="pad", domain="")
    case = {**PAD, "after": [{**PAD, "padding": [[1, 2], [2, 3]]}]}
    ended = shell("replay", shell.write("c.json", case), "--target", target)
    assert ended.says("the earlier call's padding") and not ended.says("swapped")


def test_a_rounding_fault_is_named_as_one_and_blames_no_other_element():
    keys = {
        "op": "concatenate",
        "dtype": "qasymm8",
        "inputs": [{"shape": [256], "quantization": {"scale": 0.3}}],
        "output": {"quantization": {"scale": 1}},
    }
    declare = padcheck.array_target("concatenate", requantize=True)
    evidence = check(keys, declare(lambda case, xs: (xs[0] * 0.3).astype(np.uint8))).evidence
    assert evidence.patterns == ["every wrong code is off by one, as from another rounding"]
    assert not any("input 0[" in sample.actual_from for sample in evidence.samples)


def test_many_inputs_are_counted_and_not_listed():
    case = {"op": "concatenate", "dtype": "int32", "inputs": [{"shape": [1]}] * 129}
    declare = padcheck.array_target("concatenate")
    with pytest.raises(padcheck.CheckFailed, match="129 inputs") as failed:
        padcheck.check(case, declare(lambda case, xs: np.concatenate([*xs[:128], xs[0]])))
    assert len(str(failed.value).splitlines()) < 24


def write_past_the_end(queue, case, inputs, output):
    device.pad(inputs[0], case.padding, out=output)
    past = output.base_data.offset + output.nbytes
    cl.enqueue_copy(queue, output.base_data.associated_memobject, np.uint8([0]), dst_offset=past)


def test_the_memory_of_a_gpu_has_canaries_too(monkeypatch):
    monkeypatch.setenv("PADCHECK_AS_GPU", "1")
    assert check(PAD, OWN["pad"], "pocl").status == "passed"
    outcome = check(PAD, padcheck.kernel_target("pad")(write_past_the_end), "pocl")
    assert (outcome.kind, outcome.evidence.where) == (
        "stray_write",
        "1 in the canary after the buffer",
    )


@pytest.fixture(scope="module")
def in_small_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checker, "STREAM_FROM_BYTES", 0)
        patch.setattr(streamed, "PIECE", 257)
        yield


@pytest.mark.usefixtures("in_small_pieces")
class TestStreamed:
    @pytest.mark.parametrize("op", OWN)
    @settings(max_examples=12)
    @given(data=st.data())
    def test_a_right_operator_passes(self, op, data):
        options = {"strided": "pitched", **dict.fromkeys(OPERATORS[op].whole.options, True)}
        assert check(data.draw(strategies.cases(op, **options)), OWN[op]).status == "passed"

    def test_each_kind_is_seen(self, monkeypatch):
        monkeypatch.setenv("PADCHECK_AS_GPU", "1")

        def changes_its_source(case, x):
            padded = np.pad(x, case.padding)
            x[-1, -1] = 0
            return padded

        stray = check(PAD, padcheck.kernel_target("pad")(write_past_the_end), "pocl")
        idle = check(PAD, padcheck.kernel_target("pad")(lambda *arguments: None), "pocl")
        wrong = check(PAD, padder(lambda case, x: np.pad(x, case.padding, "edge")))
        outcomes = stray, idle, wrong, check(PAD, padder(changes_its_source))
        assert [each.kind for each in outcomes] == [
            "stray_write",
            "unwritten",
            "wrong_value",
            "input_modified",
        ]
        assert "in its piece" in wrong.message
