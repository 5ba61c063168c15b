import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from padcheck.reference.dtypes import DEFAULT_TYPES
from padcheck.validation.case.domain import STRIDE_LEVELS
from padcheck.validation.case.features import Pairs, features
from padcheck.validation.case.outcome import Tolerance
from padcheck.validation.check.streamed import can_stream
from padcheck.validation.generate.measures import measures
from padcheck.validation.generate.plan import Level, Plan, seeded_sampler
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import parse_case
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.inside import admitted, objection
from padcheck.validation.ops.model import evaluate
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.targets.domains import declared_domain
from padcheck.validation.targets.own import own_target

FIRST_FOUR = ["pad", "fill_border", "concatenate", "copy"]


def plan(op, level=Level.QUICK, seed=0, **options):
    return Plan(OPERATORS[op], declared_domain(OPERATORS[op], options), level, seed)


def own_plan(op, level=Level.QUICK):
    return Plan(OPERATORS[op], own_target(op).domain, level)


def first(count, cases):
    return [planned.case for planned in itertools.islice(cases, count)]


def test_the_sizes_of_the_levels():
    assert sum(own_plan(op).length() for op in FIRST_FOUR) >= 20_000
    assert sum(own_plan(op, Level.FULL).length() for op in FIRST_FOUR) >= 500_000
    assert min(plan(op).length() for op in OPERATORS) >= 3000


@pytest.mark.parametrize("op", FIRST_FOUR)
def test_the_quick_plan_has_every_type_mode_and_rank_together(op):
    whole = plan(op)
    cases = [planned.case for planned in whole.cases()]
    seen = {(case.type, whole.operator.mode_of(case), len(case.shapes[0])) for case in cases}
    modes = whole.domain.choices.get("mode", [""])
    assert seen == set(itertools.product(DEFAULT_TYPES, modes, whole.domain.ranks))


def test_a_plan_depends_on_its_seed_alone():
    def ids(seed):
        return [case.id for case in first(300, plan("pad", seed=seed).cases())]

    assert ids(1) == ids(1) != ids(2)
    assert len(set(ids(1))) == 300


@pytest.mark.parametrize("op", ["pad", "transpose", "gather"])
def test_300_cases_cover_most_pairs_of_features(op):
    whole, pairs, counts = plan(op, dtypes=["float16"]), Pairs(), []
    cases = whole.cases()
    for count in 300, 2500:
        for case in first(count, cases):
            pairs.add(features(measures(whole.resolve(case))))
        counts.append(len(list(pairs)))
    assert counts[0] >= 0.95 * counts[1]


@st.composite
def domains(draw, operator):
    whole = operator.whole
    keys = {key: draw(st.booleans()) for key in whole.options}
    lists = {"dtypes": whole.dtypes, "modes": whole.choices.get("mode"), "ranks": whole.ranks}
    for key, every in lists.items():
        if every:
            keys[key] = draw(st.lists(st.sampled_from(every), min_size=1, max_size=2))
    keys["strided"] = draw(st.sampled_from(STRIDE_LEVELS))
    keys["max_extent"] = draw(st.sampled_from([None, None, 7, 100]))
    return declared_domain(operator, keys)


@pytest.mark.parametrize("op", OPERATORS)
@settings(max_examples=4)
@given(data=st.data(), seed=st.integers(0, 99))
def test_cases_are_made_inside_any_domain_and_read_back(op, data, seed):
    operator = OPERATORS[op]
    domain = data.draw(domains(operator))
    level = data.draw(st.sampled_from([Level.QUICK, Level.FULL]))
    cases = first(60, Plan(operator, domain, level, seed).cases())
    assert len(cases) > 5
    for case in cases:
        assert objection(operator.resolve(case, domain)) is None, case
        assert parse_case(case.to_json()) == case


@pytest.mark.parametrize("op", OPERATORS)
def test_huge_cases_are_valid_at_every_rank(op):
    operator, count = OPERATORS[op], 0
    for rank, is_free in itertools.product(operator.ranks, [False, True]):
        options = dict.fromkeys([*operator.whole.options, "strided"], is_free)
        huge = plan(op, Level.HUGE, ranks=[rank], dtypes=["uint8", "float32"], **options)
        for case in first(99, huge.cases()):
            count += 1
            assert admitted(operator, huge.domain, parse_case(case.to_json())), case
            assert can_stream(operator.resolve(case), Tolerance())
            assert case.elements * case.type.itemsize > 2**31
    assert count >= 3


def test_huge_cases_pass_2_31_and_2_32_bytes_with_fewer_elements():
    counts = [math.prod(case.shapes[0]) for case in first(9, plan("copy", Level.HUGE).cases())]
    assert {(count * 8).bit_length() for count in counts if count < 2**31} == {32, 33}


@pytest.mark.parametrize(
    ("op", "options", "is_wanted"),
    [
        ("concatenate", {}, lambda c: c.arguments.get("axis", 0) < 0),
        ("concatenate", {}, lambda c: len(c.inputs) == 2 and c.inputs[1].buffer is not None),
        ("concatenate", {}, lambda c: len(c.inputs) > 128),
        ("transpose", {}, lambda c: min(c.arguments.get("axes") or [0]) < 0),
        ("split", {}, lambda c: len(c.arguments["sizes"]) > 8),
        ("roll", {}, lambda c: c.arguments["shifts"][-1] > c.shapes[0][-1]),
    ],
)
def test_a_plan_has(op, options, is_wanted):
    assert any(is_wanted(case) for case in (x.case for x in plan(op, **options).cases()))


def test_an_empty_tensor_is_not_tiled_past_the_size_limit():
    fixed = PartialCase(shape=(3, 3, 2, 0, 1, 2, 2, 2), arguments={"repeats": (99,) * 8})
    sampler = seeded_sampler(plan("tile", empty=True).domain, "test", 20_000)
    assert draw(OPERATORS["tile"], sampler, fixed, attempts=1) is None


def test_a_fold_reaches_past_what_a_crop_leaves():
    def is_between(case):
        sides = zip(case.shapes[0], case.arguments["padding"], strict=True)
        return any(min(pair) < 0 and n + min(pair) < max(pair) < n for n, pair in sides)

    cases = plan("pad", modes=["reflect"], cropping=True, wide=True).cases()
    assert any(is_between(planned.case) for planned in cases)


def test_narrowed_arguments_are_generated_and_not_filtered():
    narrow = plan("concatenate", inputs=[2, 3], arguments={"axis": [-1]}, max_extent=40)
    cases = first(9999, narrow.cases())
    assert len(cases) == narrow.length()
    assert {len(case.inputs) for case in cases} == {2, 3}
    assert all(case.arguments.get("axis", 0) in (-1, len(case.shapes[0]) - 1) for case in cases)
    assert max(max(case.output_shapes[0]) for case in cases) == 40


def test_an_undeclared_feature_is_named():
    pad = OPERATORS["pad"]
    domain = declared_domain(pad, {"strided": "pitched"})

    def lacking(padding, **layout):
        keys = {"op": "pad", "dtype": "int8", "mode": "reflect", "padding": padding}
        case = parse_case({**keys, "inputs": [{"shape": [3], **layout}]})
        return objection(pad.resolve(case, domain))

    assert lacking([[2, 2]], element_offset=1) is None
    assert lacking([[3, 0]]) == "wide=True"
    assert lacking([[-1, 0]]) == "cropping=True"
    assert lacking([[0, 0]], element_strides=[2]) == "strided='forward'"
    assert lacking([[0, 0]], element_strides=[-1], element_offset=2) == "strided=True"


@pytest.mark.parametrize(
    "keys",
    [
        {"dtypes": []},
        {"modes": ["mirror"]},
        {"ranks": [9]},
        {"strided": "yes"},
        {"dtype": ["int8"]},
        {"inputs": [2]},
        {"max_extent": 0},
        {"arguments": {"axis": [0]}},
    ],
)
def test_a_bad_domain_is_refused(keys):
    with pytest.raises(ValueError):
        plan("pad", **keys)


def test_large_tensors_of_bytes_do_not_repeat_at_16_bits():
    cases = (x.case for x in plan("copy", dtypes=["uint8"], ranks=[1]).cases())
    large = [case for case in cases if 66560 < case.shapes[0][0] < 1 << 21][:20]
    assert len(large) > 5
    for case in large:
        (source,) = evaluate(OPERATORS["copy"].resolve(case)).arrays
        assert (source[: 1 << 10] != source[1 << 16 :][: 1 << 10]).any()
