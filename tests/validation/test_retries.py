"""The retry policy, without workers: a kernel is a function from a task to a kind of failure."""

import itertools
from collections import deque
from types import SimpleNamespace

import pytest

from padcheck.validation.case.errors import Unavailable
from padcheck.validation.case.outcome import Effort, Outcome
from padcheck.validation.ops.case_files import parse_case
from padcheck.validation.run.messages import Task
from padcheck.validation.run.process import Result
from padcheck.validation.run.retries import RetryPolicy, follow_up, while_answering

TASK = Task(0, "1", parse_case({"op": "copy", "dtype": "uint8", "inputs": [{"shape": [3]}]}))
TARGET = SimpleNamespace(has_guards=True, memory_may_cause=("error", "wrong_value", "crash"))


def result(task, kind):
    status = {None: "passed", "killed": "skipped"}.get(kind, "failed")
    outcome = Outcome(status, kind if status == "failed" else None)
    return Result(task, outcome, deque(), 0, was_killed=kind == "killed")


def settled(kernel, policy=None, task=TASK):
    """The outcome that stands, and how many runs it took."""
    policy = policy or RetryPolicy()
    for runs in itertools.count(1):
        task = policy.adjusted(task)
        task = policy.settle(result(task, kernel(task)), TARGET)
        if isinstance(task, Result):
            return task.outcome.kind or task.outcome.status, runs


def in_turn(*kinds):
    left = itertools.chain(kinds, itertools.repeat(kinds[-1]))
    return lambda task: next(left)


@pytest.mark.parametrize(
    ("kinds", "outcome"),
    [
        ([None], ("passed", 1)),
        (["timeout"], ("timeout", 1)),
        (["wrong_value"], ("wrong_value", 2)),
        (["wrong_value", None], ("wrong_value", 3)),
        (["wrong_value", None, "wrong_value", None], ("wrong_value", 5)),
        (["out_of_bounds", "stray_write"], ("stray_write", 2)),
        (["out_of_bounds", None], ("out_of_bounds", 2)),
        (["killed", "killed", None], ("passed", 3)),
        (["killed"], ("skipped", 3)),
    ],
)
def test_no_failure_is_lost_by_trying_again(kinds, outcome):
    assert settled(in_turn(*kinds)) == outcome


@pytest.mark.parametrize(("plain", "status"), [(None, "passed"), ("wrong_value", "wrong_value")])
def test_a_target_that_needs_plain_memory_keeps_it(plain, status):
    def kernel(task):
        return plain if task.plain_memory else "error"

    policy = RetryPolicy()
    assert [settled(kernel, policy) for _ in range(2)] == [(status, 8), (status, 1)]


def test_after_a_guard_hit_every_case_gets_canaries():
    policy = RetryPolicy()
    settled(in_turn("out_of_bounds"), policy)
    assert policy.adjusted(TASK).effort is Effort.CAREFUL


def test_a_machine_that_kills_every_worker_ends_the_run():
    policy = RetryPolicy()
    with pytest.raises(Unavailable):
        for name in "abcd":
            settled(in_turn("killed"), policy, TASK._replace(id=name))


def test_a_follow_up_waives_one_more_kind_each_time():
    first = follow_up(TASK, Outcome("failed", "stray_write"), looks_past=True)
    second = follow_up(first, Outcome("failed", "unwritten"), looks_past=True)
    assert second.waived == ("stray_write", "unwritten", "wrong_value")
    assert follow_up(second, Outcome("failed", "crash"), looks_past=True) is None


def test_crashes_are_the_kernels_only_while_an_earlier_pass_still_passes():
    stream = [result(TASK, kind) for kind in (None, "crash", "crash")]
    assert list(while_answering(stream, lambda task: False)) == stream
    answers = while_answering(stream, lambda task: True)
    assert next(answers) is stream[0]
    with pytest.raises(Unavailable, match="stopped answering"):
        next(answers)
