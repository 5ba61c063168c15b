import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from padcheck.reference import DataType, InvalidArgument
from padcheck.validation.cases.files import corpus, parse_case
from padcheck.validation.checking.streamed import can_stream
from padcheck.validation.generation.domain import Domain
from padcheck.validation.generation.plan import SWEPT_FOR_EACH_DRAWN, Level, Plan, sweep_pass
from padcheck.validation.operators import OPERATORS
from padcheck.validation.targets.target import declared_domain

WHOLE = [Domain.whole(op, kind) for op, kind in OPERATORS.items()]


def test_the_sizes_of_the_levels():
    assert sum(map(Plan(Level.QUICK, 0).count, WHOLE)) >= 20_000
    assert sum(map(Plan(Level.FULL, 0).count, WHOLE)) >= 500_000


@pytest.mark.parametrize("domain", WHOLE, ids=list(OPERATORS))
def test_the_quick_plan_has_every_sweep_type_mode_and_rank(domain):
    swept = list(sweep_pass(domain, "fixed", 20_000, costly=True))
    planned = len(swept) * (1 + 1 / SWEPT_FOR_EACH_DRAWN) + len(corpus())
    assert planned <= Plan(Level.QUICK, 0).count(domain)
    seen = {
        (case.type, case.mode_name, len(case.shapes[0])) for case in swept if case.expect == "pass"
    }
    assert seen == set(itertools.product(DataType, domain.modes or [""], domain.ranks))


def test_a_plan_depends_on_its_seed_alone():
    def ids(seed):
        return [
            case_id for case_id, _ in itertools.islice(Plan(Level.QUICK, seed).cases(WHOLE[0]), 300)
        ]

    assert ids(1) == ids(1) != ids(2)
    assert len(set(ids(1))) == 300


@st.composite
def domains(draw):
    whole = draw(st.sampled_from(WHOLE))
    keys = {key: draw(st.booleans()) for key in whole.options}
    for key, every in ("dtypes", whole.dtypes), ("modes", whole.modes), ("ranks", whole.ranks):
        keys[key] = (
            draw(st.lists(st.sampled_from(every), min_size=1, max_size=2)) if every else None
        )
    keys["strided"] = draw(st.sampled_from([False, "pitched", True]))
    return declared_domain(whole.op, keys, writes_output=draw(st.booleans()))


@settings(max_examples=40)
@given(domain=domains(), seed=st.integers(0, 99))
def test_cases_are_made_inside_any_domain_and_read_back(domain, seed):
    for case in itertools.islice(Plan(Level.QUICK, seed).endless(domain), 150):
        assert domain.objection(case) is None, case
        assert parse_case(case.to_json()) == case
    for _, case in Plan(Level.HUGE, 0).cases(domain):
        assert domain.objection(case) is None, case
        assert math.prod(case.output_shape()) > 2**31
        assert can_stream(case.problem(), tolerant=True)


def test_an_undeclared_feature_is_named():
    domain = declared_domain("pad", {"strided": "pitched"})

    def objection(padding, **layout):
        keys = {"op": "pad", "dtype": "int8", "mode": "reflect", "padding": padding}
        return domain.objection(parse_case({**keys, "inputs": [{"shape": [3], **layout}]}))

    assert objection([[2, 2]], element_offset=1) is None
    assert "wide" in objection([[3, 0]])
    assert "cropping" in objection([[-1, 0]])
    assert "strided=True" in objection([[0, 0]], element_strides=[2])


@pytest.mark.parametrize(
    "keys",
    [
        {"dtypes": []},
        {"modes": ["mirror"]},
        {"ranks": [9]},
        {"strided": "yes"},
        {"dtype": ["int8"]},
    ],
)
def test_a_bad_domain_is_refused(keys):
    with pytest.raises((ValueError, InvalidArgument)):
        declared_domain("pad", keys)
