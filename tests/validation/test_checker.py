"""The checker alone, in this process. `ci/mutate_checker.py` holds these tests to its mutants."""

import ctypes
import errno
from types import SimpleNamespace

import numpy as np
import pytest

import padcheck
from padcheck.operands import In, Indices, InOut, Packed
from padcheck.reference.dtypes import DataType
from padcheck.validation.case.errors import Misuse, Unavailable
from padcheck.validation.case.outcome import ON_REPEAT, Effort, Failed, Skipped
from padcheck.validation.check import checker as checking
from padcheck.validation.check import closeness, far, pieces, streamed
from padcheck.validation.check.checker import Checker
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import parse_case
from padcheck.validation.runtimes.host import HostRuntime
from padcheck.validation.runtimes.runtime import Guard, Request
from padcheck.validation.targets.own import own_target

QUICK, CAREFUL, THOROUGH = Effort
NONE, FRONT, BACK = Guard
NAN, SIGNALLING = 0x7FC00001, 0x7F800001


class Recording(HostRuntime):
    """Notes what it is asked for, and always has canaries, so that no test ends at a guard."""

    def __init__(self, info=None, **abilities):
        super().__init__()
        self.abilities, self.requests = self.abilities._replace(**abilities), []
        self.info = type(self.info)(**{**_fields(self.info), **(info or {})})

    def place(self, requests):
        self.requests.append(requests)
        return super().place([request._replace(guard=NONE, image=None) for request in requests])

    @property
    def guards(self):
        return [tuple(request.guard for request in requests) for requests in self.requests]


def _fields(struct):
    return {name: getattr(struct, name) for name in struct.__struct_fields__}


def copy_of(*shape, dtype="uint8", **keys):
    return {"op": "copy", "dtype": dtype, "inputs": [{"shape": list(shape or [8])}], **keys}


def copied(case, inputs, outputs):
    outputs[0][...] = inputs[0]


def then(change):
    """A right copy, and then `change(source, output)`."""

    def function(case, inputs, outputs):
        copied(case, inputs, outputs)
        change(inputs[0], outputs[0])

    return function


def flip_byte(array, at):
    ctypes.c_ubyte.from_address(array.ctypes.data + at).value ^= 1


def raising(error):
    def function(*arguments):
        raise error

    return function


def checker_of(function, op="copy", runtime=None, kind=padcheck.target, **domain):
    return Checker(kind(op, **domain)(function), runtime or Recording())


def run(checker, case, effort=QUICK, turn=1, **keys):
    operator = checker.target.operator
    return checker.check(parse_case(case, {operator.name: operator}), f"{turn:x}", effort, **keys)


def check(function, case=None, effort=QUICK, waived=(), op=None, **domain):
    case = case or copy_of()
    return run(checker_of(function, op or case["op"], **domain), case, effort, waived=waived)


def ending(*arguments, **keys):
    outcome = check(*arguments, **keys)
    return outcome.kind or outcome.status


@pytest.fixture(params=["held", "streamed"])
def at_any_size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(checking, "STREAM_FROM_BYTES", 0)
        monkeypatch.setattr(streamed, "PIECE", 256)


FAULTS = {
    "wrong_value": then(lambda x, y: flip_byte(y, 7)),
    "unwritten": lambda case, inputs, outputs: np.copyto(outputs[0][1:], inputs[0][1:]),
    "stray_write": then(lambda x, y: flip_byte(y, 8)),
    "input_modified": then(lambda x, y: flip_byte(x, 0)),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_each_kind_fails_unless_it_is_the_one_waived(at_any_size, kind):
    assert ending(FAULTS[kind]) == ending(FAULTS[kind], waived=FAULTS.keys() - {kind}) == kind
    assert ending(FAULTS[kind], waived=[kind]) == "passed"


@pytest.mark.parametrize("at", [-1024, -1, 3, 19, 1024 + 18])
def test_every_canary_and_gap_is_compared(at_any_size, at):
    layout = {"element_strides": [8, 1]}
    case = copy_of(3, 3, inputs=[{"shape": [3, 3], **layout}], output=layout)
    assert ending(copied, case, strided=True) == "passed"
    assert ending(then(lambda x, y: flip_byte(y, at)), case, strided=True) == "stray_write"
    assert ending(then(lambda x, y: flip_byte(x, at)), case, strided=True) == "input_modified"


def test_an_element_that_equals_its_poison_cannot_pass_unwritten(at_any_size):
    case = copy_of(3000, data="random")
    outcome = check(lambda case, inputs, outputs: None, case)
    assert outcome.kind == "unwritten"
    assert "3,000 of 3,000" in outcome.message or "250 of the 250" in outcome.message


def test_a_wrong_value_that_equals_one_poison_is_not_unwritten():
    seen = []

    def function(case, inputs, outputs):
        seen.append(outputs[0].copy())
        outputs[0][...] = seen[0]

    assert ending(function) == "wrong_value" and (seen[0] != seen[1]).all()


def test_one_worse_element_decides_the_kind(at_any_size):
    def leaving_one(change):
        return lambda case, x, y: FAULTS["unwritten"](case, x, y) or change(y[0])

    assert ending(leaving_one(lambda y: flip_byte(y, 3))) == "wrong_value"
    case = copy_of(output={"element_strides": [2]})
    assert ending(leaving_one(lambda y: flip_byte(y, 3)), case, strided=True) == "stray_write"
    assert not check(copied).is_empty


def test_a_plain_wrong_value_needs_no_second_poison():
    runtime = Recording()
    assert ending(FAULTS["wrong_value"], runtime=runtime) and len(runtime.requests) == 1


def test_evidence_names_the_element_at_fault():
    assert "address 8 " in check(FAULTS["stray_write"], None, THOROUGH).evidence.samples[0].place

    def second_wrong(case, inputs, outputs):
        outputs[0][...], outputs[1][...] = inputs[0][:2], inputs[0][2:]
        flip_byte(outputs[1], 4)

    evidence = check(second_wrong, copy_of(op="split", sizes=[2, 6]), THOROUGH).evidence
    assert evidence.samples[0].place.endswith("1[4]")


def test_a_right_refusal_compares_no_element():
    case = copy_of(expect="reject", start=[0, 0])
    outcome = run(Checker(own_target("copy"), HostRuntime()), case)
    assert (outcome.status, outcome.is_empty) == ("passed", True)


def test_the_message_counts_each_kind_of_element():
    def function(case, inputs, outputs):
        outputs[0][:6] = inputs[0][:6] + (np.arange(6) < 3)
        flip_byte(outputs[0], -1)
        flip_byte(inputs[0], 8)

    outcome = check(function)
    assert outcome.kind == "input_modified" and outcome.message.split("; ") == [
        "1 element in or beside input 0 changed",
        "1 element written that must keep their bytes",
        "3 of 8 elements wrong",
        "2 of 8 elements never written",
    ]


@pytest.mark.parametrize(
    ("effort", "waived", "has_guards", "guards"),
    [
        (QUICK, (), True, [(FRONT, FRONT), (BACK, BACK)]),
        (QUICK, ["race"], True, [(FRONT, NONE), (BACK, NONE), (FRONT, FRONT), (BACK, BACK)]),
        (QUICK, ["stray_write"], True, [(FRONT, NONE), (BACK, NONE)]),
        (QUICK, ["out_of_bounds"], True, [(NONE, NONE)] * 2),
        (QUICK, ["out_of_bounds"], False, [(FRONT, FRONT), (BACK, BACK)]),
        (CAREFUL, (), True, [(FRONT, NONE), (BACK, NONE), (FRONT, FRONT), *[(BACK, BACK)] * 2]),
        (CAREFUL, (), False, [(FRONT, FRONT), *[(BACK, BACK)] * 2]),
    ],
)
def test_each_end_meets_a_guard_with_each_poison(effort, waived, has_guards, guards):
    runtime, poisons = Recording(has_guards=has_guards), []

    def function(case, inputs, outputs):
        poisons.append(outputs[0].copy())
        copied(case, inputs, outputs)

    assert ending(function, None, effort, waived, runtime=runtime) == "passed"
    assert runtime.guards == guards and (poisons[0] == ~poisons[1]).all()


@pytest.mark.parametrize(
    ("effort", "has_guards", "guards"),
    [
        (QUICK, True, [(BACK, BACK)]),
        (CAREFUL, True, [(NONE, NONE), (BACK, BACK)]),
        (CAREFUL, False, [(BACK, BACK)]),
    ],
)
def test_a_streamed_case_runs_as_seldom_as_can_be(monkeypatch, effort, has_guards, guards):
    monkeypatch.setattr(checking, "STREAM_FROM_BYTES", 0)
    monkeypatch.setattr(checking, "_MAX_REPEATED_BYTES", 0)
    runtime = Recording(has_guards=has_guards)
    assert ending(copied, None, effort, runtime=runtime) == "passed" and runtime.guards == guards


@pytest.mark.parametrize(
    ("count", "effort", "turn", "waived", "guards"),
    [
        (7, QUICK, 1, (), [BACK]),
        (7, QUICK, 4, (), [FRONT]),
        (128, QUICK, 4, (), [BACK]),
        (7, QUICK, 4, ["race"], [FRONT, BACK] * 2),
        (7, THOROUGH, 4, (), [FRONT, BACK] * 2),
    ],
)
def test_one_of_many_variants_gets_one_guard(monkeypatch, count, effort, turn, waived, guards):
    checker, seeds = checker_of(copied), []
    runs = type(checker.target).runs

    def of_many(target, resolved, runtime, seed):
        seeds.append(seed)
        return [each._replace(is_one_of_many=True) for each in runs(target, resolved, runtime, 0)]

    monkeypatch.setattr(type(checker.target), "runs", of_many)
    assert run(checker, copy_of(count), effort, turn, waived=waived).status == "passed"
    assert [inputs for inputs, _ in checker.runtime.guards] == guards
    run(checker, copy_of(count), effort, turn, in_sequence=True)
    assert seeds == [None if effort is THOROUGH else turn, None]


def test_blocks_are_asked_for_as_the_domain_says():
    checker = checker_of(copied, strided=True, read_slack=5)
    assert run(checker, copy_of(dtype="int32")).caveat == ""
    source, output = checker.runtime.requests[0]
    assert (source.size, source.alignment, source.slack, output.slack) == (32, 4, 8, 0)
    checker.plain_memory = True
    assert "16-byte" in run(checker, copy_of(dtype="int32")).caveat
    assert [(x.alignment, x.whole) for x in checker.runtime.requests[-1]] == [(16, True)] * 2
    checker = checker_of(copied, runtime=Recording(uses_sub_buffers=True), alignment=64)
    checker.plain_memory = True
    assert "buffers of their own" in run(checker, copy_of()).caveat
    assert checker.runtime.requests[0][0].alignment == 64


@pytest.mark.parametrize(
    ("data", "domain", "other"),
    [
        ("position", {}, "random"),
        ("random", {}, "position"),
        ("scattered", {}, "position"),
        ("position", {"ulps": 1}, "scattered"),
    ],
)
def test_a_remembered_result_fails_on_other_data(data, domain, other):
    def remembering(case, inputs, outputs, first=[]):  # noqa: B006
        first.append(inputs[0].copy())
        outputs[0][...] = first[0]

    checker = checker_of(remembering, **domain)
    assert run(checker, copy_of(data=data), turn=1).status == "passed"
    assert run(checker, copy_of(data=data), turn=4).message.endswith(f"{ON_REPEAT} ({other})")


def test_evidence_is_gathered_only_when_it_is_asked_for(monkeypatch):
    assert check(FAULTS["wrong_value"], None, CAREFUL).evidence is None
    shifted = then(lambda x, y: np.copyto(y[1:], x[:-1]))
    assert check(shifted, copy_of(40), THOROUGH).evidence.patterns
    monkeypatch.setattr(checking, "explain", raising(ZeroDivisionError()))
    assert ending(FAULTS["wrong_value"], None, THOROUGH) == "wrong_value"


@pytest.mark.parametrize(
    ("error", "wanted"),
    [
        (ValueError(), "error"),
        (SystemExit(0), "error"),
        (padcheck.Unsupported(), "dropped"),
        (MemoryError(), "skipped"),
        (OSError(errno.ENOSPC, "full"), "skipped"),
        (Skipped(), "skipped"),
        (Failed("race", ""), "race"),
        (RuntimeError("INVALID_WORK_GROUP_SIZE"), "error"),
    ],
)
def test_what_a_target_raises(error, wanted):
    returns = []
    checker = Checker(padcheck.target("copy")(raising(error)), Recording(), print, returns.clear)
    returns.append("not yet")
    outcome = run(checker, copy_of())
    assert (outcome.kind or outcome.status, returns, checker.is_broken) == (wanted, [], False)


@pytest.mark.parametrize("error", [Misuse(), Unavailable()])
def test_what_ends_the_run_is_raised_on(error):
    with pytest.raises(type(error)):
        check(raising(error))


@pytest.mark.parametrize("method", ["place", "read"])
def test_an_error_of_padchecks_own_is_not_the_targets(method):
    checker = checker_of(copied)
    setattr(checker.runtime, method, raising(KeyError()))
    with pytest.raises(KeyError):
        run(checker, copy_of())
    checker.runtime.is_healthy = lambda: False
    assert run(checker, copy_of()).kind == "crash" and checker.is_broken
    checker.runtime.classify = lambda error: Failed("out_of_bounds", "")
    assert run(checker, copy_of()).kind == "out_of_bounds"


def test_a_fault_that_shows_only_in_waiting_is_the_targets():
    checker = checker_of(copied)
    checker.runtime.wait = raising(RuntimeError())
    assert run(checker, copy_of()).kind == "error"


def test_a_model_without_memory_is_a_skip(monkeypatch):
    monkeypatch.setattr(checking, "evaluate", raising(MemoryError()))
    assert ending(copied) == "skipped"


def test_variants_that_do_not_fit_are_no_failure_and_no_pass():
    def function(case, inputs, outputs):
        if case.size in ("refused", "wrong"):
            raise RuntimeError("INVALID_WORK_GROUP_SIZE" if case.size == "refused" else "")
        if case.size == "unfit":
            raise padcheck.Unsupported("too large")
        copied(case, inputs, outputs)

    def with_sizes(*sizes, effort=QUICK):
        target = padcheck.target("copy", variants={"size": sizes})(function)
        return run(Checker(target, Recording(), announced.append), copy_of(), effort)

    announced = []
    assert with_sizes("refused", "unfit", 1, 2).variants == ("size 1", "size 2") and not announced
    assert with_sizes("refused").status == "dropped"
    assert with_sizes("unfit").message == "too large"
    assert with_sizes(1, "wrong", effort=THOROUGH).variant == 'size "wrong"'
    assert announced == ["size 1", 'size "wrong"']


def test_a_case_that_cannot_run_is_never_a_pass(monkeypatch):
    assert ending(copied, dtypes=["int8"]) == "skipped"
    assert ending(copied, where=lambda case: False) == "dropped"
    assert ending(copied, copy_of(expect="reject", start=[0, 0])) == "skipped"
    assert check(copied, copy_of(0), empty=True).is_empty and not check(copied).is_empty
    monkeypatch.setattr(checking, "_MAX_HELD_BYTES", 15)
    assert ending(copied) == "skipped"
    monkeypatch.setattr(checking, "_MAX_HELD_BYTES", 16)
    assert ending(copied) == "passed"


@pytest.mark.parametrize(
    ("info", "wanted"),
    [
        ({"memory": 15}, "limited"),
        ({"memory": 16, "largest_buffer": 16}, "passed"),
        ({"largest_buffer": 8 + 3 * 4096 - 1}, "limited"),
        ({"largest_buffer": 8 + 3 * 4096}, "passed"),
    ],
)
def test_a_devices_declared_limits(info, wanted):
    assert ending(copied, runtime=Recording(info)) == wanted


def test_a_segmentation_fault_names_the_guard_that_was_hit():
    checker = checker_of(copied)
    assert checker.bad_access(8).kind == "crash"
    run(checker, copy_of())
    page_end = checker.runtime.allocation(0).ctypes.data + 4096
    assert checker.bad_access(8).kind == "crash"
    assert "past the end of input 0" in checker.bad_access(page_end).message
    checker.runtime.own_guard_hit = lambda address: "its own"
    assert checker.bad_access(8).kind == "out_of_bounds"


@padcheck.operator(table=In("rows"), ids=Indices("count", below="rows"))
def lookup(table, ids):
    return table[ids]


def looking_up(*ids, **keys):
    inputs = [{"shape": [4]}, {"shape": [len(ids)], "dtype": "int32", "values": list(ids)}]
    return {"op": "lookup", "dtype": "uint8", "inputs": inputs, **keys}


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (raising(IndexError()), "passed"),
        (lambda case, inputs, outputs: outputs[0].fill(0) or inputs[0][9], "passed"),
        (raising(Failed("crash", "device-side assert")), "passed"),
        (raising(Failed("crash", "trap")), "crash"),
        (raising(Failed("race", "assert")), "race"),
        (lambda case, inputs, outputs: None, "wrong_verdict"),
        (lambda case, inputs, outputs: flip_byte(outputs[0], 1) or inputs[0][9], "stray_write"),
    ],
)
def test_a_bad_index_must_be_refused_within_the_operands(function, wanted):
    case = looking_up(9, expect="reject", rule="index_range")
    outcome = check(function, case, op=lookup, checks_indices=True)
    assert (outcome.kind or outcome.status, outcome.is_empty) == (wanted, wanted == "passed")


def test_after_a_devices_assert_nothing_more_runs():
    checker = checker_of(raising(AssertionError()), lookup, checks_indices=True)
    checker.runtime.is_healthy, checker.runtime.read = lambda: False, raising(KeyError())
    assert run(checker, looking_up(9, expect="reject", rule="index_range")).status == "passed"


def test_where_sees_the_results_of_a_users_operator():
    def right(case, inputs, outputs):
        outputs[0][...] = lookup(*inputs)

    domain = {"op": lookup, "where": lambda case: case.output.shape == (2,)}
    assert ending(right, looking_up(3, 0), **domain) == "passed"
    assert ending(right, looking_up(3), **domain) == "dropped"


@padcheck.operator(cache=InOut("n"), new=In("1"))
def prepend(cache, new):
    cache[0] = new[0] + cache[0]


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (prepend.model, "passed"),
        (lambda cache, new: None, "unwritten"),
        (lambda cache, new: prepend(cache, new) or cache.put(0, 99), "wrong_value"),
        (lambda cache, new: prepend(cache, new) or flip_byte(cache, 1), "stray_write"),
    ],
)
def test_an_operand_that_is_changed_in_place_keeps_its_data(function, wanted):
    case = {"op": "prepend", "dtype": "uint8", "inputs": [{"shape": [1]}], "output": {"shape": [3]}}
    assert ending(function, case, op=prepend, kind=padcheck.function_target) == wanted


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        (lambda output, updates: output.put([3, 1], updates), "passed"),
        (lambda output, updates: output.put([3], updates), "unwritten"),
        (lambda output, updates: output.put([1, 3], updates), "wrong_value"),
        (lambda output, updates: output.put([3, 1, 0], updates), "stray_write"),
    ],
)
def test_a_scatter_changes_only_what_it_names(at_any_size, change, wanted):
    inputs = [{"shape": [2]}, {"shape": [2], "dtype": "int32", "values": [3, 1]}]
    case = {"op": "scatter", "dtype": "int16", "inputs": inputs, "output": {"shape": [5]}}
    assert ending(lambda case, x, y: change(y[0], x[0]), case) == wanted


def scattering(dtype, **keys):
    inputs = [{"shape": [1]}, {"shape": [1], "dtype": "int32", "values": [1]}]
    return {"op": "scatter", "dtype": dtype, "inputs": inputs, "output": {"shape": [40], **keys}}


def test_in_place_the_gaps_and_what_is_to_be_replaced_are_poisoned():
    seen = []

    def function(case, inputs, outputs):
        seen.append(np.frombuffer(ctypes.string_at(outputs[0].ctypes.data, 4), "u1"))
        outputs[0][1] = inputs[0][0]

    assert ending(function, scattering("uint8", element_strides=[2]), strided=True) == "passed"
    assert (seen[0] == seen[1]).tolist() == [True, False, False, False]


def test_a_ring_that_is_left_is_unwritten(at_any_size):
    case = copy_of(3, 3, op="fill_border", border=[1, 0, 0, 0], mode="replicate")
    assert ending(lambda case, inputs, outputs: None, case) == "unwritten"


def test_a_nan_that_is_to_stay_must_keep_its_bits():
    def function(case, inputs, outputs):
        outputs[0][1] = inputs[0][0]
        outputs[0].view("u4")[np.isnan(outputs[0]) & (np.arange(40) > 1)] = NAN + 99

    case = scattering("float32") | {"data": "special"}
    assert ending(function, case, nan_payloads=False) == "stray_write"

    def returning(case, inputs):
        function(case, inputs, inputs[2:])
        return inputs[2]

    assert ending(returning, case, kind=padcheck.array_target) == "stray_write"
    assert ending(returning, case, kind=padcheck.array_target, nan_payloads=False) == "passed"


@pytest.mark.parametrize(
    "case",
    [
        {"op": "pad", "padding": [[2, 1], [0, 3]], "constant": 9},
        {"op": "pad", "padding": [[2, 1], [5, 3]], "mode": "reflect"},
        {"op": "concatenate", "inputs": [{"shape": [9, 2]}, {"shape": [9, 300]}], "axis": 1},
        {"op": "split", "sizes": [1, 99], "axis": 1},
        {"op": "im2col", "inputs": [{"shape": [1, 2, 5, 6]}], "kernel": [2, 3], "constant": 1}
        | {"padding": [[1, 1], [2, 2]]},
        {"op": "transpose", "inputs": [{"shape": [3000, 2]}]},
    ],
    ids=lambda case: case["op"],
)
def test_the_formula_and_the_model_agree(at_any_size, case):
    case = {"dtype": "int16", "inputs": [{"shape": [9, 100]}], **case}
    model = getattr(padcheck.reference, case["op"])
    assert ending(model, case, kind=padcheck.function_target) == "passed"


def streams(case, **domain):
    target = padcheck.target(case["op"], **domain)(copied)
    resolved = target.operator.resolve(parse_case(case), target.domain)
    return streamed.can_stream(resolved, target.tolerance)


def requantizing(dtype="qasymm8", scale=2):
    inputs = [{"shape": [8], "quantization": {"scale": x}} for x in (1, scale)]
    output = {"quantization": {"scale": scale}}
    return {"op": "concatenate", "dtype": dtype, "inputs": inputs, "output": output}


def test_only_outputs_in_order_with_one_right_answer_are_streamed():
    def with_strides(*strides):
        return copy_of(2, 1, 3, output={"element_strides": list(strides)})

    assert streams(with_strides(3, 0, 1)) and streams(with_strides(76, 999, 1))
    assert not streams(with_strides(77, 0, 1)) and not streams(with_strides(1, 0, 2))
    assert not streams(copy_of(0))
    assert not streams(copy_of(), packed=Packed("(c k) -> c k", k=4, spare="any"))
    shared = [{"shape": [8], "buffer": 0}], {"buffer": 0, "element_offset": 8}
    assert not streams(copy_of(inputs=shared[0], output=shared[1]))
    assert streams(requantizing(), ties="even") and not streams(requantizing())
    assert not streams(requantizing(), ties="even", ulps=1)


def test_a_streamed_failure_names_its_first_element(monkeypatch):
    monkeypatch.setattr(checking, "STREAM_FROM_BYTES", 0)
    outcome = check(then(lambda x, y: flip_byte(y, 6)), copy_of(dtype="int16"))
    assert "address 3 is 0x0005, not 0x0004; 1 of the 8" in outcome.message


def far_copy(pitch=1 << 32, **keys):
    return copy_of(inputs=[{"shape": [3, 5], "element_strides": [pitch, 1], **keys}])


def test_rows_that_lie_far_apart_are_checked_where_they_are():
    seen = []
    noting = then(lambda x, y: seen.append(x.strides))
    assert ending(noting, far_copy(), strided=True) == "passed" and seen[0] == (1 << 32, 1)
    for at in -1, 0, 5, (1 << 32) - 512, (1 << 32) + 516, 2 << 32, (2 << 32) + 5:
        beside = then(lambda x, y, at=at: flip_byte(x, at))
        assert ending(beside, far_copy(), strided=True) == "input_modified"
    first_row = then(lambda x, y: np.copyto(y, x[0]))
    assert "max_bytes=" in check(first_row, far_copy(element_offset=3), strided=True).message


def test_a_twin_has_the_same_rows_close_together():
    def twin(strides, **keys):
        shape = [1, 2, 3, 5][: len(strides)]
        case = parse_case(copy_of(inputs=[{"shape": shape, "element_strides": strides, **keys}]))
        return far.twin_of(OPERATORS["copy"].resolve(case))

    pitch = (1 << 31) + 7
    near, rows = twin([0, pitch, 9, 1])
    assert near.inputs[0].box.strides == (0, 1095, 9, 1) and (pitch - 1095) % 64 == 0
    assert twin([0, pitch, 0, 1]) and not twin([0, pitch, -9, 1])
    assert not twin([0, pitch], buffer=0) and not twin([0, pitch], element_offset=1 << 25)
    spread = far.Spread(runtime := Recording(), rows)
    spread.place([Request(near.blocks[0].nbytes)])
    assert runtime.requests[0][0].size == pitch + 2 * 9 + 5


def test_far_rows_are_a_limit_where_there_is_no_room():
    assert ending(copied, far_copy(), runtime=Recording({"type": "agent"}), strided=1) == "limited"
    interpreter = Recording({"type": "interpreter", "largest_buffer": 1 << 20})
    assert ending(copied, far_copy(), runtime=interpreter, strided=True) == "passed"
    checker = checker_of(copied, strided=True)
    checker.runtime.place = raising(MemoryError())
    assert run(checker, far_copy()).status == "limited"
    checker.runtime.place = raising(KeyError())
    with pytest.raises(KeyError):
        run(checker, far_copy())


def filling(constant, written, dtype="float32", **domain):
    """A pad with one constant element, for which the target writes other bits."""
    case = {"op": "pad", "dtype": dtype, "inputs": [{"shape": [1]}], "padding": [[0, 1]]}

    def function(case, inputs, outputs):
        outputs[0][0] = inputs[0][0]
        outputs[0].view(f"u{outputs[0].itemsize}")[1] = written

    return check(function, case | {"constant": hex(constant)}, **domain)


def test_another_nan_passes_only_if_that_is_declared(at_any_size):
    assert filling(NAN, NAN + 1).kind == "wrong_value"
    assert filling(NAN, NAN + 1, nan_payloads=False).tolerated == (closeness.NAN_PAYLOADS,)
    assert filling(NAN, NAN, nan_payloads=False).tolerated == ()
    assert filling(NAN, 0, nan_payloads=False).kind and filling(0, NAN, nan_payloads=False).kind


def test_a_failure_of_nans_alone_names_the_option():
    assert "nan_payloads=False" in filling(NAN, NAN + 1).message
    assert "nan_payloads=False" not in filling(NAN, 0).message
    both = then(lambda x, y: flip_byte(y, 1) or flip_byte(y, 4))
    assert "nan_payloads" not in check(both, copy_of(dtype="float32", data="special")).message


def test_only_the_simulator_may_quiet_a_nan(at_any_size):
    def simulated(*arguments, **domain):
        return filling(*arguments, runtime=Recording(is_simulated=True), **domain)

    assert filling(SIGNALLING, NAN).kind and simulated(SIGNALLING, NAN + 1).kind
    assert simulated(1, 1 | 1 << 22).kind
    assert simulated(SIGNALLING, NAN, "uint32").tolerated == (closeness.QUIETED_NANS,)
    assert simulated(SIGNALLING, NAN, nan_payloads=False).tolerated == (closeness.NAN_PAYLOADS,)


def test_no_tolerance_reaches_a_source_or_an_unwritten_element():
    case = copy_of(dtype="float32", data="special")  # whose first element is a NaN
    modified = then(lambda x, y: flip_byte(x, 1))
    assert ending(modified, case, nan_payloads=False) == "input_modified"
    assert ending(FAULTS["unwritten"], case, nan_payloads=False) == "unwritten"


def test_the_summary_lists_the_tolerances_that_apply():
    image = Packed("h (c k) -> h c k", k=4, spare="zero", image=True)
    for op, domain, count in [
        ("copy", {}, 0),
        ("concatenate", {"requantize": True}, 1),
        ("concatenate", {"requantize": True, "ties": "even"}, 0),
        ("copy", {"nan_payloads": False, "ulps": 2}, 2),
        ("copy", {"packed": image, "arrays": "pyopencl"}, 1),
        ("copy", {"packed": image, "arrays": "pyopencl", "dtypes": ["int8"]}, 0),
    ]:
        assert len(checker_of(copied, op, **domain).tolerances) == count


@pytest.mark.parametrize(
    ("halved", "last", "domain", "tolerated"),
    [
        (lambda x: np.rint(x / 2), 0, {"ties": "even"}, ()),
        (lambda x: x // 2, 0, {}, (closeness.TIES,)),
        (lambda x: (x + 1) // 2, 0, {}, (closeness.TIES,)),
        (lambda x: x // 2, 0, {"ties": "even"}, None),
        (lambda x: x // 2 + 1, 0, {}, None),
        (lambda x: x // 2 + 1, 0, {"ties": "even", "ulps": 1}, ("a difference of 1 ulp",)),
        (lambda x: x // 2 + 2, 0, {"ties": "even", "ulps": 1}, None),
        (lambda x: x // 2, 1, {"ties": "even", "ulps": 1}, None),
    ],
)
def test_only_requantized_elements_may_be_near(halved, last, domain, tolerated):
    def function(case, inputs, outputs):
        outputs[0][...] = np.concatenate([halved(inputs[0]), inputs[1] + last])

    outcome = check(function, requantizing(), requantize=True, **domain)
    assert (outcome.tolerated if outcome.status == "passed" else None) == tolerated


def own(model, function, dtype="float32", data="position", **domain):
    operator = padcheck.operator(x=In("n"), returns=["float16"])(model)
    case = copy_of(40, op=operator.name, dtype=dtype, data=data)
    return check(function, case, op=operator, kind=padcheck.function_target, **domain)


def test_ulps_leave_booleans_and_indices_exact():
    assert not own(lambda x: x, lambda x: x + 1, "int32", ulps=1).kind
    assert own(lambda x: x.astype("i8"), lambda x: x.astype("i8") + 1, "int32", ulps=1).kind
    assert own(lambda x: x > 0, lambda x: x < 0, ulps=1).kind
    assert filling(5, 6, "uint8", ulps=1).kind  # and a built-in operator's constant


def test_a_model_may_leave_elements_undefined():
    def with_mask(mask):
        return lambda x: np.ma.array(x, mask=mask(x))

    lenient = {"ulps": 1, "nan_payloads": False, "runtime": Recording(is_simulated=True)}
    outcome = own(with_mask(lambda x: x > 3), lambda x: np.minimum(x, 3), **lenient)
    assert (outcome.status, outcome.is_empty, outcome.tolerated) == ("passed", False, ())
    assert own(with_mask(lambda x: x > 3), lambda x: np.minimum(x, 2)).kind
    assert own(with_mask(lambda x: x > 0), np.negative).is_empty


def test_a_computed_nan_may_be_any_and_a_moved_one_may_not():
    def quieted(x):
        return np.where(x != x, np.float32("nan"), x)

    def nans(bits):
        return lambda x: np.full(3, bits, "u4").view("f4")

    assert own(lambda x: x, quieted, data="special").kind
    assert not own(nans(NAN + 7), nans(NAN)).kind and own(nans(NAN + 7), nans(0)).kind


def test_a_result_of_another_shape_on_other_data_is_not_run_again():
    assert own(lambda x: x[x > 0], lambda x: x[x > 0], effort=CAREFUL).status == "passed"


@pytest.mark.parametrize(("spare", "wanted"), [("zero", "wrong_value"), ("any", "passed")])
def test_spare_elements(spare, wanted):
    packed = Packed("(c k) -> c k", k=4, spare=spare)
    assert ending(then(lambda x, y: y[1, 1:].fill(7)), copy_of(5), packed=packed) == wanted
    assert ending(then(lambda x, y: y[1].fill(7)), copy_of(5), packed=packed) == "wrong_value"


def in_an_image(source, written, dtype="float32"):
    """An operator that writes one constant, given by its float32 bits, into an image."""
    operator = padcheck.operator(x=In("h c", "float32"), returns=[dtype])(
        lambda x: np.full_like(x, np.uint32(source).view("f4")).astype(dtype)
    )
    image = {"outputs": Packed("h (c k) -> h c k", k=4, spare="zero", image=True)}
    target = padcheck.target(operator, arrays="pyopencl", packed=image)(
        lambda case, inputs, outputs: outputs[0].view(f"u{outputs[0].itemsize}").fill(written)
    )
    case = copy_of(1, 4, op=operator.name, dtype="float32")
    return run(Checker(target, Recording()), case)


@pytest.mark.parametrize(
    ("source", "written", "passes"),
    [(0x7FFFFE, 0, 1), (1 << 31 | 1, 0, 1), (0x800000, 0, 0), (1, 2, 0), (0, 1 << 31, 0)],
)
def test_a_float_image_may_flush_a_subnormal(source, written, passes):
    assert in_an_image(source, written).tolerated == (closeness.FLOAT_IMAGES,) * passes
    assert bool(in_an_image(source, written).kind) != passes


def test_an_image_in_place_has_no_more_freedom():
    operator = padcheck.operator(x=InOut("h c", "float32"))(lambda x: x.fill(77))
    image = Packed("h (c k) -> h c k", k=4, spare="zero", image=True)
    target = padcheck.target(operator, arrays="pyopencl", packed=image)(
        lambda _, x, y: y[0].fill(9)
    )
    case = copy_of(1, 4, op=operator.name, dtype="float32")
    assert run(Checker(target, Recording()), case).kind == "wrong_value"


def test_only_a_half_image_may_round_towards_zero():
    cut = then(lambda x, y: np.copyto(y, closeness.truncated_to_half(x)))
    keys = {"packed": Packed("h (c k) -> h c k", k=4, spare="zero", image=True)}
    assert check(
        cut, copy_of(1, 8, dtype="float32", data="scattered"), arrays="pyopencl", **keys
    ).kind
    operator = padcheck.operator(x=In("h c", "float32"), returns=["float16"])(
        lambda x: x.astype("f2")
    )
    image = {"outputs": Packed("h (c k) -> h c k", k=4, spare="zero", image=True)}

    def ending_with(step):
        def function(case, inputs, outputs):
            cut = closeness.truncated_to_half(inputs[0]).astype("f2").view("u2") + step
            outputs[0].view("u2")[...] = cut.reshape(outputs[0].shape)

        target = padcheck.target(operator, arrays="pyopencl", packed=image)(function)
        case = copy_of(1, 64, op=operator.name, dtype="float32", data="scattered")
        return run(Checker(target, Recording()), case).kind

    assert (ending_with(0), ending_with(1)) == (None, "wrong_value")
    values = np.float32([1 + 3 / 4096, -1 - 3 / 4096, 1, 1e6])
    assert closeness.truncated_to_half(values).tolist() == [1, -1, 1, 65504]


@pytest.mark.parametrize(
    ("dtype", "first", "second", "steps"),
    [
        ("float16", 0x0001, 0x8001, 2),
        ("float16", 0x8000, 0x0000, 0),
        ("float16", 0xBC00, 0xBC03, 3),
        ("int8", 0xFF, 0x01, 2),
        ("uint8", 0x7F, 0x81, 2),
        ("complex64", 5 << 32 | 1, 2 << 32 | 1, 3),
    ],
)
def test_steps_between_elements(dtype, first, second, steps):
    pair = (np.array([x], DataType(dtype).bits) for x in (first, second))
    old, new = pair
    assert closeness.within(steps, old, new, DataType(dtype)).all()
    assert not steps or not closeness.within(steps - 1, new, old, DataType(dtype)).any()


def test_a_nan_is_near_nothing_but_itself():
    old, new = np.uint16([[0x7C00, 0x7C01, 0x7C01], [0x7C01, 0x7C00, 0x7C01]])
    assert closeness.within(1, old, new, DataType.FLOAT16).tolist() == [False, False, True]
    old, new = np.uint64([[NAN << 32 | 1] * 2, [NAN + 1 << 32 | 1, NAN + 1 << 32 | 2]])
    assert closeness.nans_alike(old, new, DataType.COMPLEX64).tolist() == [True, False]


def test_what_a_target_allocates_and_leaves_is_unwritten(at_any_size):
    runtime, state = Recording(guards_allocations=True), SimpleNamespace()

    def guarding(poison):
        state.poison = poison
        return HostRuntime.guarding(runtime, poison)

    def function(x):
        return np.full(x.nbytes, state.poison, "u1").view(x.dtype)

    runtime.guarding, keys = guarding, {"kind": padcheck.function_target}
    assert ending(function, copy_of(dtype="int16"), runtime=runtime, **keys) == "unwritten"
    assert ending(function, copy_of(dtype="int16"), **keys) == "wrong_value"


def test_poison_is_no_usual_stray_value_and_differs_between_blocks():
    first, second = (pieces.poison(block, 0, 1 << 17, False) for block in (0, 1))
    assert (first.min(), first.max()) == (1, 254) and (first == second).mean() < 0.01
    assert (pieces.poison(0, 5, 9, False) == first[5:14]).all()


def test_bytes_are_compared_to_the_last():
    first = np.zeros(200_000, np.uint8)
    for at in 0, 65535, 65536, 199_999:
        assert not pieces.same_bytes(first, (np.arange(200_000) == at).view(np.uint8))
