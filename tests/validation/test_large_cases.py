"""Plans reach the paths of large tensors early, and a known fault shows at once."""

import itertools
import math

import pytest

import padcheck
from padcheck.operands import In, Lengths
from padcheck.validation.generate.derived import stale_pairs
from padcheck.validation.generate.plan import Plan, seeded_sampler
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.targets.domains import declared_domain


def first_cases(op, count, **domain):
    plan = Plan(OPERATORS[op], declared_domain(OPERATORS[op], domain))
    return [x.resolved for x in itertools.islice(plan.cases(), count) if x.case.expect == "pass"]


def test_size_is_paired_with_modes_types_and_layouts_in_300_cases():
    cases = first_cases("pad", 300, strided=True, dtypes=["uint8", "float16", "float32"])
    sizes = [x.blocks[0].nbytes for x in cases]
    large = [x for x, size in zip(cases, sizes, strict=True) if 1 << 20 <= size < 1 << 28]
    assert {size.bit_length() for size in sizes} >= set(range(17, 25))
    assert len({x.arguments["mode"] for x in large}) == 5 and len({x.dtype for x in large}) == 3
    assert {x.case.inputs[0].element_strides is None for x in large} == {False, True}


@pytest.mark.parametrize("threshold", [1024, 4096, 16384, 65536])
def test_an_axis_crosses_each_threshold_beside_others(threshold):
    shapes = [x.call.shape for x in first_cases("flip", 1500, ranks=[2, 3])]
    assert any(threshold < max(x) <= threshold + 100 and min(x) > 1 for x in shapes)


def test_a_users_model_gets_no_case_that_it_cannot_hold():
    kinds = {"x": In("tokens dim"), "lengths": Lengths("seqs", total="tokens")}
    operator = padcheck.operator(**kinds)(lambda x, lengths: x)
    plan = Plan(operator, declared_domain(operator, {"dtypes": ["int8"]}))
    dims = [x.case.dimensions for x in itertools.islice(plan.cases(), 400)]
    assert max(math.prod(each.values()) for each in dims) <= 64 << 20
    assert sum(each["tokens"] * each["dim"] >= 1 << 20 for each in dims) >= 10


@pytest.mark.parametrize("op", ["pad", "tile", "im2col"])
def test_no_case_grows_out_of_hand(op):
    cases = first_cases(op, 300, strided=True, wide=True, empty=True)
    assert max(x.case.elements * x.dtype.itemsize for x in cases) < 64 << 20


def test_nor_does_the_twin_of_a_small_case():
    operator = OPERATORS["tile"]
    pairs = stale_pairs(operator, seeded_sampler(operator.whole, "test", 20_000), 150)
    assert max(x.case.elements for x in pairs if x) <= 1 << 20


def test_max_bytes_holds_for_every_operand():
    cases = first_cases("tile", 400, strided=True, max_bytes=1 << 16)
    assert 1 << 15 < max(block.nbytes for x in cases for block in x.blocks) <= 1 << 16


def test_an_offset_of_32_bits_is_caught_with_few_elements(shell):
    body = "for (int y = 0; y < h; y++) for (int x = 0; x < w; x++) "
    target = shell.c_target(body + "out[y * op + x] = in[(unsigned)(y * ip) + x];")
    assert shell("run", "--target", target, "--out", "found", "--max-failures", 1).status == 1
    (path,) = (shell.folder / "found").iterdir()
    assert math.prod(shell.read(path)["inputs"][0]["shape"]) < 200


def test_a_used_up_domain_ends_the_plan(shell):
    domain = "dtypes=['uint8'], ranks=[1], max_extent=2"
    ended = shell("run", "--target", shell.array_target("return x", domain=domain))
    assert ended.status == 0 and ended.says("used up")


def test_fuzz_begins_with_the_failures_that_it_has_saved(shell):
    words = "--target", shell.array_target("return x + (x.size == 3217)"), "--out", "found"
    (shell.folder / "found").mkdir()
    (shell.folder / shell.bytes_case(3217)).rename(shell.folder / f"found/mine-{'0' * 16}.json")
    assert shell("fuzz", *words, "--time", 5, "--max-failures", 1, "--seed", 0).status == 1


def test_a_second_call_is_blamed_only_where_the_first_matters(shell):
    words = "run", "--cases", 40, "--max-failures", 1, "--jobs", 1, "--target"
    remembers = "return state.setdefault((x.ctypes.data, x.shape), x.copy())"
    assert shell(*words, shell.array_target(remembers)).says("on a second call")
    ended = shell(
        *words, shell.array_target("return x.astype('i4').astype(int)", "copy", "dtypes=[int]")
    )
    assert ended.status == 1 and not ended.says("on a second call")
