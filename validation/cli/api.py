"""Checking cases from Python."""

import atexit
import os
import threading
import warnings
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from padcheck.validation.case.case import Case
from padcheck.validation.case.errors import BadInput, CheckFailed, CheckIncomplete, Unavailable
from padcheck.validation.case.outcome import Effort, Outcome
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import CaseFile, Operators, parse_cases
from padcheck.validation.ops.inside import admitted
from padcheck.validation.report.results import Failure
from padcheck.validation.report.text import failure_screen
from padcheck.validation.run.messages import Setup, Source, Task
from padcheck.validation.run.pool import Pool
from padcheck.validation.run.session import DEFAULT_TIMEOUT
from padcheck.validation.run.simulation import fits_simulator, simulator_has_judged
from padcheck.validation.targets.family import Family
from padcheck.validation.targets.loading import Spec
from padcheck.validation.targets.own import OWN
from padcheck.validation.targets.sending import Sent
from padcheck.validation.targets.target import Target

Cases: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | str | os.PathLike[str]
_MAX_WORKERS_KEPT = 4


class _Workers:
    """Workers stay up between calls, since starting one costs as much as a thousand cases."""

    def __init__(self) -> None:
        self._forget()
        atexit.register(self.close)
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self.lock = threading.Lock()
        self._pools: OrderedDict[object, Pool] = OrderedDict()

    def pool(self, source: Source, device: str | None) -> Pool:
        """A worker is kept only while all that it started with is as it was."""
        variables = sorted(item for item in os.environ.items() if item[0] != "PYTEST_CURRENT_TEST")
        key = device, source, source.origin, os.getcwd(), tuple(variables)
        if key in self._pools and self._pools[key].ledger.changed():
            self._pools.pop(key).close()
        if key not in self._pools:
            if len(self._pools) >= _MAX_WORKERS_KEPT:
                self._pools.popitem(last=False)[1].close()
            self._pools[key] = Pool(Setup(device, (source,)), 1, DEFAULT_TIMEOUT)
        self._pools.move_to_end(key)
        return self._pools[key]

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()


_workers = _Workers()


def _source(target: Target | Family | str | None) -> Source:
    if target is None or isinstance(target, str | os.PathLike):
        return Spec.parse(OWN if target is None else os.fspath(target))
    if not isinstance(target, Target):
        raise BadInput(f"{target!r} is not under @padcheck.target or the like")
    return Sent.of(target)


def _parsed(case: Cases, operators: Operators) -> list[Case]:
    if isinstance(case, str | os.PathLike):
        cases = CaseFile(Path(case)).cases(operators)
    else:
        cases = parse_cases(dict(case) if isinstance(case, Mapping) else list(case), operators)
    if not cases:
        raise CheckIncomplete("there is no case to check")
    return cases


def _require_pass(name: str, task: Task, outcome: Outcome) -> None:
    __tracebackhide__ = True
    case = task.case
    if task.simulated and not simulator_has_judged(outcome):
        reason = outcome.message.partition("\n")[0]
        warnings.warn(f"{name}: races and some bad reads went unchecked: {reason}", stacklevel=3)
        return
    if outcome.kind:
        failure = Failure(name, case.op, case.id, outcome.kind, "", case.to_raw())
        failure.simulated = task.simulated
        failure.take(outcome)
        raise CheckFailed(failure_screen(failure), outcome.kind)
    if outcome.status != "passed":
        reason = outcome.message or "the target dropped it, by where= or Unsupported"
        raise CheckIncomplete(f"{name} did not run {case.to_json()}: {reason}")


def check(
    case: Cases,
    target: Target | Family | str | None = None,
    *,
    device: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    simulator: bool = True,
) -> None:
    """Check a case, a list of them or a case file, in a worker process, as `padcheck replay` does.

    `target` is a decorated function, or as for --target. Returns only if every case passed;
    raises CheckFailed, CheckIncomplete, or ValueError for bad input. An OpenCL target's small cases
    also run in the `simulator`, with a warning where that cannot judge them.
    """
    __tracebackhide__ = True
    if isinstance(target, Family):
        for each in _parsed(case, OPERATORS):
            members = [x for x in target if admitted(x.operator, x.domain, each)]
            if not members:
                raise CheckIncomplete(f"no target of the back end takes {each.to_json()}")
            for member in members:
                check(each.to_json(), member, device=device, timeout=timeout)
        return
    source, cases = _source(target), None
    if isinstance(target, Target):
        cases = _parsed(case, OPERATORS | {target.operator.name: target.operator})
    elif not source.path:  # a file may declare operators, which only a worker can tell of
        cases = _parsed(case, OPERATORS)
    with _workers.lock:
        try:
            pool = _workers.pool(source, device)
            pool.timeout = timeout
            loaded = pool.start()
            for each in cases or _parsed(case, loaded.operators_by_name):
                takers = [i for i, info in enumerate(loaded.targets) if info.domain.op == each.op]
                if not takers:
                    raise CheckIncomplete(f"the target is not for {each.op}")
                for index in takers:
                    task, info = Task(index, each.id, each, Effort.THOROUGH), loaded.targets[index]
                    _require_pass(info.name, task, pool.one(task))
                    if simulator and info.can_be_simulated and fits_simulator(each):
                        task = task._replace(simulated=True)
                        _require_pass(info.name, task, pool.one(task))
        except Unavailable as error:
            raise CheckIncomplete(str(error)) from None
