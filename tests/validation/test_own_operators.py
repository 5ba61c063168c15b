"""An operator that a user declares gets all that a built-in one does."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest

import padcheck
from padcheck.operands import In, Indices, InOut, Lengths, Mask
from padcheck.validation.case.outcome import Effort
from padcheck.validation.check.checker import Checker
from padcheck.validation.generate.plan import Plan
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import parse_case
from padcheck.validation.runtimes.host import HostRuntime
from padcheck.validation.targets.domains import declared_domain

HEAD = "import numpy as np, padcheck\nfrom padcheck import arguments\n"
DILATE = """
@padcheck.operator(ranks=[1, 2], gap=arguments.Integer(0, 5), constant=arguments.Constant())
def dilate(x, *, gap, constant):
    spread = np.full((*x.shape[:-1], x.shape[-1] * (gap + 1)), constant, x.dtype)
    spread[..., :: gap + 1] = x
    return spread

@padcheck.target(dilate, dtypes=["int16", "float32"])
def mine(case, inputs, outputs):
    constant = 0 if case.gap == FAULTY else case.constant
    outputs[0][...] = dilate(inputs[0], gap=case.gap, constant=constant)
"""
DEAL = """
@padcheck.operator(axis=arguments.Axis(), hands=arguments.Integer(2, 4))
def deal(x, *, axis, hands):
    return [x.take(range(first, x.shape[axis], hands), axis) for first in range(hands)]

@padcheck.array_target(deal, dtypes=["int32"], ranks=[1, 2], max_extent=40)
def mine(case, inputs):
    hands = deal(inputs[0], axis=case.axis, hands=case.hands)
    if case.hands == FAULTY:
        hands[-1] = ~hands[-1]
    return hands
"""


@pytest.mark.parametrize(
    ("code", "smallest", "trigger"),
    [
        (DILATE, {"inputs": [{"shape": [1]}], "gap": 3, "constant": 1}, "gap 3, constant's bits"),
        pytest.param(
            DEAL, {"inputs": [{"shape": [3]}], "hands": 3}, "hands 3", marks=pytest.mark.slow
        ),
    ],
    ids=["a constant", "several outputs"],
)
def test_a_planted_fault_shrinks_and_replays(shell, triggers, code, smallest, trigger):
    target = shell.write("t.py", f"{HEAD}FAULTY = 3\n{code}")
    ended = shell("run", "--target", target, "--out", "found", "--jobs", 1)
    (path,) = (shell.folder / "found").iterdir()
    assert ended.status == 1 and ended.says(f"when {trigger}")
    assert smallest.items() <= shell.read(path).items()
    assert shell("replay", path, "--target", target).status == 1
    shell.write("t.py", f"{HEAD}FAULTY = None\n{code}")
    assert shell("replay", path, "--target", target).status == 0
    assert shell("run", "--target", target, "--cases", 300).status == 0


def check(operator, function, cases=80, **domain):
    """The outcomes of a plan's first cases, in this process."""
    target = padcheck.function_target(operator, max_bytes=1 << 16, **domain)(function)
    checker, plan = Checker(target, HostRuntime()), Plan(operator, target.domain)
    planned = itertools.islice(plan.cases(), cases)
    return [checker.check(x.case, x.id, Effort.CAREFUL) for x in planned]


def statuses(*arguments, **domain):
    """A case whose result is over `max_bytes` is dropped, and says nothing."""
    return {outcome.kind or outcome.status for outcome in check(*arguments, **domain)} - {"dropped"}


@padcheck.operator(x=In("*shape"), keep=Mask("*shape"))
def masked(x, keep):
    return np.where(keep, x, np.zeros_like(x))


@padcheck.operator()
def without_nans(x):
    return np.where(x != x, np.zeros_like(x), x)


@padcheck.operator(ranks=[1])
def swapped_words(x):
    return np.roll(x, 8 // x.itemsize)


@pytest.mark.parametrize(
    ("operator", "wrong"),
    [
        (masked, lambda x, keep: x),
        (without_nans, np.copy),
        (swapped_words, lambda x: np.roll(x, 1)),
    ],
)
def test_the_model_sees_real_data_of_the_real_type(operator, wrong):
    assert statuses(operator, operator.model, dtypes=["float32"]) == {"passed"}
    assert "wrong_value" in statuses(operator, wrong, dtypes=["float32"])


@padcheck.operator(x=In("rows n", "int32"))
def requantize(x):
    return np.clip(np.rint(x * 0.003), -128, 127).astype(np.int8)


def in_fixed_point(x):
    return np.clip((x.astype(np.int64) * 6442451) >> 31, -128, 127).astype(np.int8)


def test_ulps_allow_another_rounding_but_no_misplaced_element():
    def one_misplaced(x):
        result = in_fixed_point(x)
        result[-1, -1] = result[-1, 0]
        return result

    assert "wrong_value" in statuses(requantize, in_fixed_point)
    assert statuses(requantize, in_fixed_point, ulps=1) == {"passed"}
    kinds = [outcome.kind for outcome in check(requantize, one_misplaced, ulps=1)]
    assert kinds.count("wrong_value") > len(kinds) / 2


@padcheck.operator(x=In("n", "float32"), returns=["float16"])
def to_half(x):
    with np.errstate(over="ignore"):
        return x.astype(np.float16)


def test_a_computed_nan_may_be_any_but_a_copied_one_may_not():
    def other_nans(y):
        return np.where(y != y, y.dtype.type(np.nan), y)

    copied = padcheck.operator(x=In("n", "float32"))(lambda x: x)
    assert statuses(to_half, lambda x: other_nans(to_half(x))) == {"passed"}
    assert "wrong_value" in statuses(copied, other_nans)


def test_masked_elements_are_undefined():
    evens = padcheck.operator(x=In("n"))(lambda x: np.ma.array(x, mask=np.arange(len(x)) % 2))
    assert statuses(evens, lambda x: np.repeat(x[::2], 2)[: len(x)]) == {"passed"}
    assert "wrong_value" in statuses(evens, lambda x: np.roll(x, 1))


@padcheck.operator(table=In("rows dim"), ids=Indices("count", below="rows"))
def lookup(table, ids):
    return table[ids]


def test_a_target_that_checks_indices_must_raise():
    def checked(table, ids):
        if ((ids < 0) | (ids >= len(table))).any():
            raise IndexError("out of range")
        return table[ids]

    def clipped(table, ids):
        return table.take(ids, 0, mode="clip")

    assert statuses(lookup, checked, 300, checks_indices=True) == {"passed"}
    assert statuses(lookup, clipped, 300, checks_indices=True) == {"passed", "wrong_verdict"}
    assert statuses(lookup, clipped, 300) == {"passed"}


@padcheck.operator(
    x=In("*batch #n _"),
    cache=InOut("n+1 m", ["float16", "float32"]),
    places=Indices("k 2", below=["n", "m"], distinct=True),
    per_row=Indices("k j", below="m*2", distinct="rows", skip=-1),
    parts=Lengths("k", total="m"),
)
def of_every_form(x, cache, places, per_row, parts):
    assert len({tuple(place) for place in places.tolist()}) == len(places)
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in per_row)
    assert parts.sum() == cache.shape[1] and parts.all() and x.shape[-2] in (1, len(cache) - 1)
    cache[tuple(places.T)] = 0
    return x


def test_every_form_of_operand_is_drawn_valid_and_reads_back():
    assert statuses(of_every_form, of_every_form.model, strided=True) == {"passed"}
    plan = Plan(of_every_form, declared_domain(of_every_form, {"strided": True}))
    for planned in itertools.islice(plan.cases(), 200):
        assert parse_case(planned.case.to_json(), {"of_every_form": of_every_form}) == planned.case


@pytest.mark.parametrize(
    ("kinds", "body", "domain", "words"),
    [
        ('x=In("n"), i=Indices("n", below="m")', "return x", "", "i: m is in no shape"),
        ('x=In("n"), i=Indices("8", below=4, distinct=True)', "return x", "", "i names a place"),
        ('x=In("n"), i=Mask("n")', "raise ValueError('never')", "", "no valid call of op(x, i)"),
        ('x=In("n"), i=Mask("n")', "return x / 3", "dtypes=['int8']", 'returns=["float64"]'),
        ('x=In("n"), i=Mask("n")', "return ~x", "dtypes=['float16']", "op fails on float16"),
        ('x=In("n"), i=Mask("n")', "return x", "dims={'n': 9}, max_extent=8", "no extent of n"),
        ('x=In("n"), i=Mask("n")', "return x", "variants={'k': [1]}", "must take (x, i, k=)"),
        ('x=In("n ..."), i=Mask("n")', "return x", "", "'...' is not made of"),
    ],
)
def test_a_declaration_that_cannot_hold_is_refused(shell, kinds, body, domain, words):
    code = f"""
    import padcheck
    from padcheck.operands import *
    @padcheck.operator({kinds})
    def op(x, i):
        {body}
    mine = padcheck.function_target(op, {domain})(lambda x, i: x)
    """
    ended = shell("run", "--target", shell.write("t.py", code))
    assert ended.status == 2 and ended.says(words), ended.output


def test_a_narrow_domain_is_generated_and_not_filtered():
    dims = {"n": 1, "c": range(16, 4096, 16)}
    domain = declared_domain(
        OPERATORS["pad"], {"shape": "n h w c", "dims": dims, "acts_on": ["h", "w"]}
    )
    cases = [x.case for x in itertools.islice(Plan(OPERATORS["pad"], domain).cases(), 1000)]
    assert len(cases) == 1000 and len({case.shapes[0] for case in cases}) > 400
    for case in cases:
        (n, _, _, c), padding = case.shapes[0], case.arguments["padding"]
        assert (n, c % 16, padding[0], padding[3]) == (1, 0, (0, 0), (0, 0))


def test_a_fault_of_one_variant_has_it_as_its_trigger(shell, triggers):
    body = "return x[::-1] if case.local == [16, 8] else x"
    variants = ', variants={"local": [[4, 4], [16, 8], [64, 1]]}'
    target = shell.array_target(
        body, domain='dtypes=["int32"], ranks=[1], max_extent=99' + variants
    )
    ended = shell("run", "--target", target, "--out", "found")
    assert ended.status == 1 and ended.says("when local [16, 8],")
    (path,) = (shell.folder / "found").iterdir()
    unnamed = {key: value for key, value in shell.read(path).items() if key != "variant"}
    ended = shell("replay", shell.write("c.json", unnamed), "--target", target)
    assert ended.status == 1 and ended.says("variant: local [16, 8]")


def test_alignment_is_as_declared():
    def aligned(x):
        assert x.ctypes.data % 256 == 0
        return x

    assert statuses(OPERATORS["copy"], aligned, alignment=256) == {"passed"}
    assert "error" in statuses(OPERATORS["copy"], aligned, alignment=32)


def test_the_serving_examples_conform(shell):
    folder = Path(__file__).parents[2] / "examples" / "serving"
    shell.write("t.py", "".join(path.read_text() for path in sorted(folder.glob("*.py"))))
    ended = shell("run", "--target", "t.py", "--device", "host", "--cases", 20, "--jobs", 1)
    assert ended.status == 0 and ended.says("80 passed")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "right", "wrong", "kind"),
    [
        ("cache", "if slot >= 0:", "if slot >= -1:", "stray_write"),
        ("cache", "token * row_stride", "token * width", "wrong_value"),
        ("cache", "inside = column < width", "inside = column < width // 4 * 4", "unwritten"),
        ("ragged", "element < length * dim", "element < (length - 1) * dim", "wrong_value"),
        (
            "experts",
            "if place >= 0:",
            "place = tl.maximum(place, 0)\n        if True:",
            "stray_write",
        ),
    ],
    ids=[
        "a skip written",
        "a stride ignored",
        "a tail",
        "a length off by one",
        "a clobbered InOut",
    ],
)
def test_faults_in_the_serving_examples_shrink_and_replay(shell, example, right, wrong, kind):
    pytest.importorskip("triton")
    source = (Path(__file__).parents[2] / "examples" / "serving" / f"{example}.py").read_text()
    assert source.count(right) == 1
    target = shell.write("t.py", source.replace(right, wrong)) + ":ragged_unpack" * (
        example == "ragged"
    )
    words = "--target", target, "--device", "host"
    status, kinds = shell.kinds(
        "run", *words, "--cases", 300, "--max-failures", 1, "--out", "found", "--jobs", 1
    )
    assert status == 1 and kinds in ([kind], ["out_of_bounds"], ["wrong_value"])
    (path,) = (shell.folder / "found").iterdir()
    assert math.prod(shell.read(path)["dimensions"].values()) <= 16
    assert shell("replay", path, *words).status == 1
