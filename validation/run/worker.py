"""A worker process: loads the targets, opens the device, and checks the cases it is sent."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import resource
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import Any

from msgspec.structs import replace

from padcheck.validation import runtimes
from padcheck.validation.case.errors import BadInput, Unavailable
from padcheck.validation.case.outcome import Effort, Outcome
from padcheck.validation.check.checker import Checker
from padcheck.validation.generate.probe import require_a_case
from padcheck.validation.generate.profile import profile
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.run import printed
from padcheck.validation.run.forks import ForkGuard
from padcheck.validation.run.messages import (
    CUT_OFF,
    Batch,
    Built,
    DriverOutput,
    Dying,
    Late,
    Phase,
    Ready,
    Setup,
    Step,
    TargetInfo,
    Task,
    Used,
    Variant,
)
from padcheck.validation.runtimes import guards
from padcheck.validation.runtimes.arrays.choice import select_early
from padcheck.validation.runtimes.arrays.triton_hooks import HOOKS, LAUNCHES
from padcheck.validation.runtimes.opencl.builds import watch_builds
from padcheck.validation.runtimes.runtime import Events, Runtime
from padcheck.validation.targets.loading import Loaded
from padcheck.validation.targets.provenance.watcher import BUILT_EVENT, Watcher
from padcheck.validation.targets.scripts.script import exported
from padcheck.validation.targets.sending import by_value
from padcheck.validation.targets.target import Target

_LOG_SHOWN = 1500


def _narrowed(target: Target, runtime: Runtime) -> Target:
    """To what the runtime can hand it."""
    domain, abilities = target.domain, runtime.abilities
    dtypes = tuple(dtype for dtype in domain.dtypes if dtype in abilities.dtypes)
    if domain.has_images:
        lacking = [dtype for dtype in dtypes if dtype not in abilities.image_types]
        if named := [
            x for x in lacking if f"type {x}" in domain.named or len(lacking) == len(dtypes)
        ]:
            raise Unavailable(f"{runtime.info.label} has no RGBA images of {named[0]}")
        dtypes = tuple(dtype for dtype in dtypes if dtype not in lacking)
        domain = replace(domain, max_image=abilities.max_image)
    if not dtypes:
        raise BadInput(f"{target.name}: its kind of arrays has none of the types that it declares")
    strided = (
        "forward" if domain.strided is True and not abilities.negative_strides else domain.strided
    )
    return dataclasses.replace(target, domain=replace(domain, dtypes=dtypes, strided=strided))


def _with_launches(outcome: Outcome) -> Outcome:
    if not LAUNCHES.is_launched:
        return outcome
    is_access = outcome.kind in ("out_of_bounds", "stray_write", "input_modified", "crash")
    return replace(
        outcome, is_launched=True, message=outcome.message + LAUNCHES.bad_line * is_access
    )


class Worker:
    def __init__(self, connection: Connection, fault_notice: int) -> None:
        self._connection, self._fault_notice = connection, fault_notice
        self._sending = threading.RLock()
        self._log = os.dup(2)
        self._forks = ForkGuard()
        self._checkers: dict[int, Checker] = {}
        self._running: Checker | None = None

    def _send(self, message: object) -> None:
        with self._sending:
            self._connection.send(message)

    def _report(self, message: object) -> None:
        """The files come first, so that no result is ever stored without them."""
        if files := self._watcher.take():
            self._send(Used(files))
        self._send(message)

    def serve(self) -> None:
        setup: Setup = self._connection.recv()
        try:
            runtimes.prepare(setup.device)
            if not setup.sources:
                self._send(runtimes.list_devices())
                return
            self._start(setup)
            while self._serve_batch(self._connection.recv()):
                pass
        except (BadInput, Unavailable) as error:
            self._send(error)
        except MemoryError:
            self._send(Unavailable("there was not enough free memory for a worker"))

    def _serve_batch(self, batch: Batch) -> bool:
        for task in batch.tasks:
            if time.monotonic() > task.until:
                self._send(Late())
                continue
            outcome = self._check(self._checkers[task.target - batch.first], task)
            if outcome.kind == "crash" or any(
                checker.is_broken for checker in self._checkers.values()
            ):
                self._report(Dying(outcome))
                return False
            self._report(outcome)
        return True

    @contextlib.contextmanager
    def _building(self) -> Iterator[None]:
        """A build has its own allowance, whoever starts it."""
        self._send(Phase.BUILDING)
        try:
            yield
        finally:
            self._send(Phase.BUILT)

    @contextlib.contextmanager
    def _building_opencl(self) -> Iterator[None]:
        with self._building(), printed.set_aside(self._log, lambda x: self._send(DriverOutput(x))):
            yield

    def _load(self, setup: Setup) -> list[Loaded]:
        path = setup.sources[0].path
        watcher = self._watcher = Watcher(path, tempfile.gettempdir())
        self._events = Events(self._building, partial(watcher.note, is_named=True))
        watcher.after_import["pyopencl"] = partial(
            watch_builds, events=Events(self._building_opencl), compiled=self._compiled
        )
        watcher.after_import |= HOOKS
        LAUNCHES.announce = self._announce
        select_early(setup.device, watcher.after_import)
        sys.addaudithook(self._note_build)
        watcher.on_command = partial(self._send, Phase.COMMAND)
        watcher.start()
        found = [each for source in setup.sources for each in source.load(watcher.paths)]
        loaded = list({(x.spec, x.target.name, x.target.domain.op): x for x in found}.values())
        self._forks.returned()
        if path:
            watcher.beside(path)
        for target, _ in loaded:
            if missing := [file for file in target.files if not os.path.exists(file)]:
                raise BadInput(f"{target.name}: files= names {missing[0]}, which does not exist")
            watcher.named(target.files)
        return loaded

    def _start(self, setup: Setup) -> None:
        loaded = self._load(setup)
        self._send(Phase.STARTING)
        runtimes.before_opening({target.arrays for target, _ in loaded})
        opened = cache(partial(runtimes.open_runtime, device=setup.device, events=self._events))
        infos, operators = [], []
        # A target of numpy arrays may make an OpenCL context of its own.
        has_opencl = "pyopencl" in sys.modules
        with self._watcher.ignoring_drivers():
            for number, (target, spec) in enumerate(loaded):
                is_opencl = target.arrays == "pyopencl" or (has_opencl and target.arrays == "numpy")
                if setup.is_beside_device and not is_opencl:
                    continue
                runtime = opened(target.arrays)
                runtime = runtime.with_images() if target.domain.has_images else runtime
                target = _narrowed(target, runtime)
                if target.domain.is_narrowed or not target.operator.formula:
                    require_a_case(target.operator, target.domain, target.name)
                checker = Checker(target, runtime, self._announce, self._forks.returned)
                self._checkers[number] = checker
                abilities = runtime.abilities
                infos.append(
                    TargetInfo(
                        target.name,
                        target.domain,
                        spec,
                        runtime.info,
                        target.checks(runtime),
                        abilities.has_guards,
                        target.variants(runtime),
                        abilities.restarts_slowly,
                        target.memory_may_cause(runtime),
                        checker.tolerances,
                        has_triton="triton" in sys.modules and "torch" in str(target.arrays),
                        family=target.family,
                        where=getattr(target.where, "__name__", "") if target.where else None,
                        can_be_simulated=is_opencl and not abilities.is_simulated,
                    )
                )
                is_built_in = OPERATORS.get(target.domain.op) is target.operator
                declaration = dataclasses.replace(target.operator, model=None)
                operators.append(b"" if is_built_in else by_value(declaration, may_refer=False))
            elsewhere = [info.device for info in infos if info.device.type != "host"]
            if setup.device and not elsewhere:
                elsewhere.append(runtimes.named_device(setup.device))
        guards.on_bad_access(self._bad_access, self._fault_notice)
        self._report(Ready(next(iter(elsewhere), infos[0].device), infos, operators))

    def _note_build(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == BUILT_EVENT:
            self._send(Built(arguments[-1]))

    def _compiled(self, source: str, options: Sequence[str]) -> None:
        self._watcher.compiled(source, options)
        self._send(Built(f"OpenCL: {' '.join(options)}" if options else ""))

    def _announce(self, variant: str) -> None:
        self._send(Variant(variant))

    def _check(self, checker: Checker, task: Task) -> Outcome:
        printed.take(self._log, 0)
        checker.plain_memory = task.plain_memory
        LAUNCHES.begin_case()
        try:
            if task.export is not None:
                return Outcome(
                    "passed",
                    files=exported(checker.target, checker.runtime, task.case, task.export),
                )
            outcome = self._in_sequence(checker, task)
        except (BadInput, Unavailable):
            raise
        except Exception as error:  # a fault of padcheck's is no verdict on the target
            return Outcome("skipped", message=f"padcheck itself failed: {error!r:.500}")
        outcome = _with_launches(outcome)
        if outcome.kind and checker.resolved and not checker.resolved.operator.formula:
            # A stored trigger may speak of results, which only the model can tell.
            with contextlib.suppress(Exception):
                outcome = replace(outcome, profile=profile(checker.resolved).plain())
        if outcome.status == "failed" and task.effort is Effort.THOROUGH:
            outcome = replace(outcome, log=printed.take(self._log, _LOG_SHOWN))
        return outcome

    def _in_sequence(self, checker: Checker, task: Task) -> Outcome:
        """An earlier case of another operator goes to the first target here that is for it."""
        case, first_failure = task.case, None
        for index, earlier in enumerate(case.after):
            checkers = checker, *self._checkers.values()
            takers = (x for x in checkers if x.target.domain.op == earlier.op)
            self._running = taker = next(takers, None)
            if taker is None:
                return Outcome("skipped", message=f"no target is for the {earlier.op} in 'after'")
            self._send(Step(index))
            effort = min(task.effort, Effort.CAREFUL)
            outcome = taker.check(earlier, earlier.id, effort, True, task.waived)
            if taker.is_broken or outcome.status not in ("passed", "failed"):
                return outcome
            if outcome.kind and not first_failure:
                message = f"after[{index}] failed: {outcome.message}"
                first_failure = replace(outcome, message=message, step=index)
        if case.after:
            self._send(Step(None))
        self._running = checker
        outcome = checker.check(case, task.id, task.effort, bool(case.after), task.waived)
        return outcome if outcome.kind else first_failure or outcome

    def _bad_access(self, address: int) -> None:
        if self._forks.is_child:
            return
        self._sending.acquire()  # for good: other threads may fault too
        if self._running:
            self._report(Dying(_with_launches(self._running.bad_access(address))))


def main() -> None:
    descriptor, fault_notice, parent = map(int, sys.argv[1:])
    guards.die_with_parent(parent)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.set_inheritable(descriptor, False)
    try:
        Worker(Connection(descriptor), fault_notice).serve()
    except (EOFError, OSError):
        os._exit(CUT_OFF)
    os._exit(0)  # drivers may hang in their clean-up


if __name__ == "__main__":
    main()
