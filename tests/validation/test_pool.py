"""Every task gets one result, whatever its worker does."""

import os

import pytest

from padcheck.validation.ops.case_files import parse_case
from padcheck.validation.run.messages import Setup, Task
from padcheck.validation.run.pool import Pool
from padcheck.validation.targets.loading import Spec

BODY = """
if x.size == 50: os._exit(0)
if x.size == 60: time.sleep(99)
if x.size == 70 and not os.path.exists(once := __file__ + 'x'):
    open(once, 'w'); os.kill(os.getpid(), 9)
return x
"""


def task(count, **keys):
    case = parse_case({"op": "copy", "dtype": "uint8", "inputs": [{"shape": [count]}]})
    return Task(0, case.id, case, **keys)


@pytest.fixture
def pool(shell):
    path = shell.folder / shell.array_target(BODY, domain="strided=True")
    with Pool(Setup(None, (Spec(os.fspath(path)),)), jobs=2, timeout=1) as pool:
        yield pool


def test_a_death_is_charged_to_the_running_task_and_the_rest_of_its_batch_runs(pool):
    results = list(pool.each(task(n, patience=1) for n in range(1, 200)))
    kinds = {x.task.case.shapes[0][0]: x.outcome.kind or x.outcome.status for x in results}
    assert len(results) == 199 and pool.kills == {"SIGKILL": 1}
    assert kinds == dict.fromkeys(range(1, 200), "passed") | {50: "crash", 60: "timeout"}


def test_a_task_that_is_late_or_unwanted_has_no_result(pool):
    tasks = [task(1, until=0), task(2), task(3)]
    results = pool.run(lambda: tasks and tasks.pop(), lambda task: task.case.shapes != [(2,)])
    assert [result.task.case.shapes for result in results] == [[(3,)]]


def test_the_history_is_that_of_one_worker(pool):
    pool.jobs = 1
    *_, last = pool.each(map(task, (1, 50, 2, 3)))
    assert [each.case.shapes[0] for each in last.history] == [(2,), (3,)]
