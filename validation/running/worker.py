"""A worker process: loads the targets, opens the device, and checks the cases it is sent."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import pyopencl as cl
from msgspec.structs import replace

from padcheck.validation.checking import guards
from padcheck.validation.checking.checker import Checker
from padcheck.validation.checking.devices import HOST, Device, open_device, opencl_devices
from padcheck.validation.checking.outcome import Outcome
from padcheck.validation.errors import BadInput, Unavailable
from padcheck.validation.running.messages import Batch, Dying, Phase, Ready, Setup, Task
from padcheck.validation.targets.loading import load_targets
from padcheck.validation.targets.target import Style, Target

_MOST_LOG_BYTES = 1 << 20
_LOG_SHOWN = 1500


def take_log() -> str:
    """Standard output and error are one file, opened for appending, that the parent made."""
    sys.stdout.flush()
    if not os.fstat(2).st_size:
        return ""
    text = os.pread(2, _MOST_LOG_BYTES, 0).decode(errors="replace")
    os.ftruncate(2, 0)
    return text


class Worker:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sending = threading.RLock()
        self._task: Task | None = None

    def _send(self, message: object) -> None:
        with self._sending:
            self._connection.send(message)

    def serve(self) -> None:
        setup: Setup = self._connection.recv()
        if setup.lists_devices:
            self._send([info for info, _ in opencl_devices()])
            return
        try:
            targets = self._start(setup)
        except (BadInput, Unavailable) as error:
            self._send(error)
            return
        while True:
            batch: Batch = self._connection.recv()
            for self._task in batch.tasks:
                outcome = self._check(targets[self._task.target], self._task, batch.thorough)
                if outcome.kind == "crash":
                    self._send(Dying(outcome))
                    return
                self._send(outcome)

    def _start(self, setup: Setup) -> list[Target]:
        loaded = load_targets(setup.targets)
        targets = self._targets = [target for target, _ in loaded]
        self._send(Phase("starting"))
        styles = {target.style for target in targets}
        if "kernel" in styles:
            # Users' kernels seldom fix a local size, and PoCL would compile again for each one.
            os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
        if styles == {"own"}:
            # Harmless in a user's kernel, but padcheck's own write no element from two work-items.
            os.environ["OCLGRIND_UNIFORM_WRITES"] = "1"
        device = open_device(HOST if styles == {"array"} and not setup.device else setup.device)
        if device.queue is None and "kernel" in styles:
            raise BadInput("a kernel target needs an OpenCL device, not the host back end")
        self._checker = Checker(device, take_log, lambda name: self._send(Phase("running", name)))
        self._report_builds()
        guards.on_bad_access(self._bad_access)
        own = [target.domain for target in targets if target.style == "own"]
        variants = {domain.op: self._checker.variants(domain) for domain in own}
        infos = [info for _, info in loaded]
        self._send(Ready(device.info, infos, variants, self._memory_check(device, styles)))
        return targets

    def _memory_check(self, device: Device, styles: set[Style]) -> str:
        if styles == {"array"} and device.queue:
            return "canaries and guard pages on the host: array targets do not use the device"
        if device.info.type == "simulator":
            return "the simulator (bad reads, writes and races)"
        if self._checker.device_memory.has_guards:
            return "canaries and guard pages"
        return "canaries (bad reads show only on a CPU or in the simulator)"

    def _report_builds(self) -> None:
        """A build has its own allowance, whoever starts it."""

        def timed_apart(build: Callable[..., Any]) -> Callable[..., Any]:
            def reported(*arguments: Any, **keywords: Any) -> Any:
                self._send(Phase("building"))
                try:
                    return build(*arguments, **keywords)
                finally:
                    self._send(Phase("built"))

            return reported

        for owner, name in (cl.Program, "build"), (cl.Program, "compile"), (cl, "link_program"):
            setattr(owner, name, timed_apart(getattr(owner, name)))

    def _check(self, target: Target, task: Task, thorough: bool) -> Outcome:
        take_log()
        try:
            outcome = self._checker.check(target, task.case, task.id, thorough, self._targets)
        except Exception as error:  # a fault of padcheck's is no verdict on the target
            return Outcome("skipped", message=f"padcheck itself failed: {error!r:.500}")
        if outcome.status == "failed" and thorough:
            ctypes.CDLL(None).fflush(None)
            outcome = replace(outcome, log=take_log()[:_LOG_SHOWN])
        return outcome

    def _bad_access(self, address: int) -> None:
        self._sending.acquire()  # for good: other threads may fault too
        if self._task:
            self._send(Dying(self._checker.bad_access(address)))


def main() -> None:
    descriptor, parent = map(int, sys.argv[1:])
    guards.die_with_parent(parent)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.set_inheritable(descriptor, False)
    with contextlib.suppress(EOFError, ConnectionError):
        Worker(Connection(descriptor)).serve()
    os._exit(0)  # drivers may hang in their clean-up


if __name__ == "__main__":
    main()
