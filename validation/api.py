"""Checking cases from Python."""

from __future__ import annotations

import atexit
import os
import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import cloudpickle

from padcheck.validation.cases.case import Case
from padcheck.validation.cases.files import parse_cases, read_cases
from padcheck.validation.checking.outcome import Outcome
from padcheck.validation.errors import BadInput, Unavailable
from padcheck.validation.reports.results import Failure
from padcheck.validation.reports.text import failure_screen
from padcheck.validation.running.messages import Setup, Task
from padcheck.validation.running.pool import Pool
from padcheck.validation.running.session import DEFAULT_TIMEOUT
from padcheck.validation.targets.loading import digest_of
from padcheck.validation.targets.target import Target

Cases: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | str | os.PathLike[str]
_MOST_WORKERS_KEPT = 4


class CheckFailed(AssertionError):
    """A case failed. `kind` is the kind of failure, and the message is its report."""

    def __init__(self, report: str, kind: str = "") -> None:
        super().__init__(report)
        self.kind = kind


class CheckIncomplete(RuntimeError):
    """Nothing can be said: there is no such device, or a case was skipped. Never a pass."""


class _Workers:
    """Workers stay up between calls, since starting one costs as much as a thousand cases."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._pools: OrderedDict[object, Pool] = OrderedDict()
        atexit.register(self.close)

    def pool(self, target: Target | str | None, device: str | None) -> Pool:
        spec = _spec(target)
        key = os.getpid(), device, spec
        if key not in self._pools or _was_edited(self._pools[key]):
            if key in self._pools or len(self._pools) >= _MOST_WORKERS_KEPT:
                self._pools.pop(key if key in self._pools else next(iter(self._pools))).close()
            self._pools[key] = Pool(Setup(device, (spec,)), 1, DEFAULT_TIMEOUT)
        self._pools.move_to_end(key)
        return self._pools[key]

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].close()


_workers = _Workers()


def _was_edited(pool: Pool) -> bool:
    """An edited kernel must never be checked as it was."""
    targets = pool.ready.targets if pool.ready else []
    return any(each.files and digest_of(each.files) != each.digest for each in targets)


def _spec(target: Target | str | None) -> str | bytes:
    """How a worker gets the target: from its file if it is a module's variable, else pickled."""
    if target is None or isinstance(target, str | os.PathLike):
        return os.fspath(target or "padcheck")
    if not isinstance(target, Target):
        raise BadInput(f"{target!r} is not under @padcheck.kernel_target or array_target")
    module = getattr(target.function, "__globals__", {})
    name = next((name for name, value in module.items() if value is target), None)
    if (
        name
        and module.get("__file__")
        and module["__name__"] != "__main__"
        and not module.get("__package__")
    ):
        return f"{os.path.abspath(module['__file__'])}:{name}"
    try:
        return bytes(cloudpickle.dumps(target))
    except Exception as error:
        advice = "define it at the top level of a module"
        raise BadInput(f"{target.name} cannot be sent to a worker ({error}); {advice}") from None


def _require_pass(name: str, case: Case, outcome: Outcome) -> None:
    __tracebackhide__ = True
    if outcome.kind:
        failure = Failure(name, case.op, case.id, outcome.kind, outcome.message, case.to_raw())
        failure.evidence, failure.log = outcome.evidence, outcome.log
        raise CheckFailed(failure_screen(failure), outcome.kind)
    if outcome.status != "passed":
        reason = outcome.message or "the target's where= dropped it"
        raise CheckIncomplete(f"{name} did not run {case.to_json()}: {reason}")


def check(
    case: Cases,
    target: Target | str | None = None,
    *,
    device: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> None:
    """Check a case, a list of them or a case file, in a worker process, as `padcheck replay` does.

    `target` is a decorated function, or as for --target. Returns only if every case passed;
    raises CheckFailed, CheckIncomplete, or ValueError for bad input.
    """
    __tracebackhide__ = True
    if isinstance(case, str | os.PathLike):
        cases = read_cases(Path(case))
    else:
        cases = parse_cases(dict(case) if isinstance(case, Mapping) else list(case))
    if not cases:
        raise CheckIncomplete("there is no case to check")
    with _workers.lock:
        try:
            pool = _workers.pool(target, device)
            pool.timeout = timeout
            targets = pool.start().targets
            for each in cases:
                takers = [i for i, info in enumerate(targets) if info.domain.op == each.op]
                if not takers:
                    raise CheckIncomplete(f"the target is not for {each.op}")
                for index in takers:
                    _require_pass(targets[index].name, each, pool.one(Task(index, each.id, each)))
        except Unavailable as error:
            raise CheckIncomplete(str(error)) from None
