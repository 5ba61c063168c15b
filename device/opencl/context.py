"""The compile context: builds each program once, and turns launches into enqueued kernels."""

import re
import warnings
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from padcheck.device.backend import Prepared, Work
from padcheck.device.locks import ForkSafeLock
from padcheck.device.move import Job
from padcheck.device.opencl.events import events_before, replace_events
from padcheck.device.opencl.held import hold_until_done
from padcheck.device.opencl.launch import (
    MAX_ARGUMENT_BYTES,
    MAX_ELEMENTS,
    Launch,
    Program,
    Variant,
    ceil_div,
)
from padcheck.device.opencl.memory import on_host_memory
from padcheck.device.tensor import Tensor, queue_of


@cache
def _source(name: str) -> str:
    """A kernel file with its includes in place: -I would put the install path in build options."""
    text = (resources.files(__package__) / "kernels" / f"{name}.cl").read_text(encoding="utf-8")
    return re.sub(r'#include "(\w+)\.cl"', lambda include: _source(include[1]), text)


def unfit_reason(device: cl.Device) -> str | None:
    """Why padcheck's kernels cannot run on this device, or None if they can."""
    if not device.compiler_available:
        return "it has no compiler"
    if re.match(r"OpenCL C 1\.[01]\b", device.opencl_c_version):
        return f"it has {device.opencl_c_version.strip()}, and OpenCL C 1.2 is needed"
    if device.profile == "EMBEDDED_PROFILE" and "cles_khr_int64" not in device.extensions.split():
        return "it has no 64-bit integers"
    if not device.endian_little:
        return "it is big-endian"
    if device.max_parameter_size < MAX_ARGUMENT_BYTES:
        return (
            f"it takes {device.max_parameter_size} bytes of kernel arguments,"
            f" and {MAX_ARGUMENT_BYTES} are needed"
        )
    return None


class _Ready(NamedTuple):
    kernel: cl.Kernel
    global_size: tuple[int]
    local_size: tuple[int]
    # Each tensor's place among the arguments, and its number.
    tensors: Sequence[tuple[int, int]]
    # All the arguments, with None for each tensor.
    constants: Sequence[Any]


class CompileContext:
    """The built kernels of one OpenCL context and device. It may be shared between threads."""

    def __init__(self, target: cl.CommandQueue | cl.Context) -> None:
        if isinstance(target, cl.CommandQueue):
            self.context, self.device = target.context, target.device
        else:
            self.context, self.device = target, target.devices[0]
        if reason := unfit_reason(self.device):
            raise RuntimeError(f"padcheck's kernels cannot run on {self.device.name}: {reason}")
        self._on_gpu = not self.device.type & cl.device_type.CPU
        self._has_ptx = "cl_nv_device_attribute_query" in self.device.extensions.split()
        self._kernels: dict[Program, tuple[cl.Kernel, int]] = {}
        # The variants that fitted some job, but needed more than the device has.
        self._over_limits: set[str] = set()
        # A kernel object holds its arguments until it is enqueued.
        self._lock = ForkSafeLock()
        self._last: _Ready | None = None

    @property
    def builds(self) -> int:
        """How many programs have been built."""
        return len(self._kernels)

    def serves(self, queue: cl.CommandQueue, tensors: Sequence[Tensor]) -> bool:
        buffers = [t.memory for t in tensors if isinstance(t.memory, cl.MemoryObjectHolder)]
        contexts = [queue.context, *(buffer.context for buffer in buffers)]
        return queue.device == self.device and all(other == self.context for other in contexts)

    def variant_names(self, variants: Sequence[Variant], folds: bool) -> list[str]:
        return [variant.name for variant in variants]

    def prepare(self, work: Work, forced: str | None) -> Prepared | None:
        names: list[str] = []
        launches: list[Launch] = []
        for window in work.window.parts(MAX_ELEMENTS):
            job = work.job(window)
            chosen = self._choose(job, work.variants, forced)
            if chosen is None and not names:
                return None
            chosen = chosen or self._choose(job, work.variants, None)
            assert chosen is not None, "the last variant runs any job"
            names.append(chosen[0])
            launches += chosen[1]
        enqueue = partial(self._enqueue, [self._ready(launch) for launch in launches])
        return Prepared(names[0], partial(_run, enqueue), enqueue)

    def _choose(
        self, job: Job, variants: Sequence[Variant], forced: str | None
    ) -> tuple[str, list[Launch]] | None:
        if not job.size:
            general = variants[-1].name
            return (general, []) if forced in (None, general) else None
        for variant in variants if job.moves or job.indexed else variants[-1:]:
            wanted = variant.name == forced if forced else variant.suits(job, self._on_gpu)
            launches = variant.launches(job) if wanted else None
            if launches is not None:
                if all(map(self._has_room_for, launches)):
                    return variant.name, launches
                self._over_limits.add(variant.name)
        return None

    def _has_room_for(self, launch: Launch) -> bool:
        """Only the tiled kernels ask for more than the smallest devices have."""
        if not launch.local_bytes:
            return True
        arguments = len(launch.plan) + 8 * (1 + len(launch.sources) + len(launch.tables))
        return (
            launch.local_bytes <= self.device.local_mem_size
            and arguments <= self.device.max_parameter_size
            and launch.group <= self.device.max_work_group_size
            and launch.group <= self._kernel(launch.program)[1]
        )

    def _kernel(self, program: Program) -> tuple[cl.Kernel, int]:
        with self._lock.current:
            if program not in self._kernels:
                source = _source("common") + _source(program.name)
                defines = (
                    *program.defines,
                    ("ON_GPU", int(self._on_gpu)),
                    ("PTX", int(self._has_ptx)),
                )
                options = ["-cl-std=CL1.2", *(f"-D{name}={value}" for name, value in defines)]
                if self._has_ptx and (registers := dict(defines).get("REGISTERS")):
                    options.append(f"-cl-nv-maxrregcount={registers}")
                with warnings.catch_warnings():
                    # Some drivers log remarks about every build.
                    warnings.simplefilter("ignore", cl.CompilerWarning)
                    built = cl.Program(self.context, source).build(options, [self.device])
                kernel = cl.Kernel(built, program.name)
                # pyopencl takes 10 µs to find out by itself that the plan is no buffer.
                kernel.set_arg_types([*[None] * (kernel.num_args - 1), np.dtype(np.void)])
                limit = kernel.get_work_group_info(
                    cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device
                )
                self._kernels[program] = kernel, min(limit, self.device.max_work_item_sizes[0])
            return self._kernels[program]

    def _ready(self, launch: Launch) -> _Ready:
        kernel, limit = self._kernel(launch.program)
        group = min(launch.group, limit)
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        extras = *(cl.Buffer(self.context, flags, hostbuf=x) for x in launch.tables), launch.plan
        items = ceil_div(launch.work_items, group) * group
        numbers = launch.destination, *launch.sources
        tensors = [(at, number) for at, number in enumerate(numbers) if number is not None]
        return _Ready(kernel, (items,), (group,), tensors, [*[None] * len(numbers), *extras])

    def _enqueue(
        self, launches: Sequence[_Ready], tensors: Sequence[Any], memories: Sequence[Any]
    ) -> cl.Event | None:
        if not launches:
            return None
        queue = queue_of(tensors)
        assert queue is not None
        with self._lock.current:
            wait_for, earlier, is_shared = events_before(queue, tensors)
            # In a chain, so that the work grows with launches plus events, not with their product.
            for ready in launches:
                kernel, items, group, used, constants = ready
                if ready is not self._last:
                    self._last = None  # in case of an interrupt before all are set
                    kernel.set_args(*constants)
                    self._last = ready
                for at, number in used:  # an empty tensor has no buffer, and is never touched
                    kernel.set_arg(at, memories[number])
                wait_for = [cl.enqueue_nd_range_kernel(queue, kernel, items, group, None, wait_for)]
            replace_events(earlier, wait_for[0])
            if is_shared:
                queue.flush()
        return wait_for[0]


def _run(enqueue: Callable[..., cl.Event | None], tensors: Sequence[Tensor]) -> None:
    is_on_host, memories = on_host_memory(tensors), [tensor.memory for tensor in tensors]
    if (last := enqueue(tensors, memories)) and is_on_host:
        hold_until_done(last, memories)


@lru_cache(maxsize=8)
def _context_for(context: cl.Context, device: cl.Device) -> CompileContext:
    return CompileContext(cl.CommandQueue(context, device))


def default_context(queue: cl.CommandQueue) -> CompileContext:
    return _context_for(queue.context, queue.device)
