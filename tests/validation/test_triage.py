"""Shrinking and the search for a trigger, against kernels that are only conditions."""

import itertools

import pytest

from padcheck.validation.case.outcome import Outcome
from padcheck.validation.generate.plan import Plan
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.run.triage import clock
from padcheck.validation.run.triage.clock import Deadline
from padcheck.validation.run.triage.shrink import shrink
from padcheck.validation.run.triage.trials import Trials
from padcheck.validation.run.triage.triggers import FULL_PROOF, TriggerSearch
from padcheck.validation.targets.domains import declared_domain

DOMAIN = {"dtypes": ["uint8", "int16", "float32"], "ranks": [1, 2, 3], "max_extent": 300}
PLAN = Plan(OPERATORS["flip"], declared_domain(OPERATORS["flip"], DOMAIN))
CASES = [x.case for x in itertools.islice(PLAN.cases(), 200) if not x.case.after]


def smallest(fails):
    return shrink(PLAN.resolve(next(filter(fails, CASES[::-1]))), fails, Deadline(60))[-1]


def trigger_of(fails, seconds=60):
    def run(case):
        return Outcome("failed", "error") if fails(case) else Outcome("passed")

    failed, passed = list(filter(fails, CASES)), list(itertools.filterfalse(fails, CASES))
    search = TriggerSearch(PLAN, Trials(PLAN, "error", run), smallest(fails), FULL_PROOF, [passed])
    return search.find(failed, passed, Deadline(seconds))


def has_a_tail(case):
    return case.type.itemsize == 2 and case.shapes[0][-1] > 16 and case.shapes[0][-1] % 8


def test_a_failure_shrinks_to_the_least_that_fails():
    case = smallest(has_a_tail)
    assert (case.shapes, case.dtype, case.data) == ([(17,)], "int16", "position")


def test_shrinking_ends_at_its_deadline():
    start = PLAN.resolve(max(CASES, key=lambda case: case.elements))
    assert shrink(start, lambda case: True, Deadline(0)) == [start.case]


def test_a_trigger_is_the_kernels_own_condition():
    words = set(trigger_of(has_a_tail).words.split(", "))
    assert words == {"2-byte types", "width at least 17", "width not a multiple of 8"}


def test_a_fault_that_follows_no_rule_gets_what_its_failures_share():
    reason = trigger_of(lambda case: case.dtype == "int16" and case.id < "8", seconds=2)
    assert reason.endswith("failures had: 2-byte types")


@pytest.mark.parametrize(("waited", "is_past"), [(0, True), (3, False)])
def test_time_spent_waiting_for_a_core_does_not_count(monkeypatch, waited, is_past):
    times, usage = iter([0, 3]), iter([(0, 0), (1, waited)])
    monkeypatch.setattr(clock, "time", type("Clock", (), {"monotonic": lambda: next(times)}))
    monkeypatch.setattr(clock, "_ran_and_waited", lambda: next(usage))
    assert Deadline(1).is_past() == is_past
