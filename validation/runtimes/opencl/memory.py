"""The OpenCL runtime, with the best memory for each kind of device."""

import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.outcome import Failed, Skipped
from padcheck.validation.runtimes.host import MIN_CANARY, HostRuntime
from padcheck.validation.runtimes.opencl.devices import answers, open_device
from padcheck.validation.runtimes.opencl.drivers import SIMULATOR_LIMITS
from padcheck.validation.runtimes.opencl.images import WithImages
from padcheck.validation.runtimes.opencl.simulator import reports_of
from padcheck.validation.runtimes.runtime import (
    CANARY_BYTES,
    Abilities,
    DeviceInfo,
    Guard,
    Margins,
    Request,
    Runtime,
)

_BUILD_ROUTINES = ("clBuildProgram", "clCompileProgram", "clLinkProgram")
_NO_MEMORY = (cl.status_code.OUT_OF_HOST_MEMORY, cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE)
_TOO_LARGE = (
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.INVALID_WORK_ITEM_SIZE,
    cl.status_code.INVALID_BUFFER_SIZE,
)
_ARENA_BYTES = 4 << 20
# How compilers speak of a feature that is missing, where they do not name its extension.
_EXTENSION_WORDS = {
    "cl_khr_fp16": r"\b(half\d*|read_imageh|write_imageh)'",
    "cl_khr_fp64": r"\bdouble\d*'",
    "cl_khr_subgroups": r"sub_group_",
}


class OpenCL(Runtime):
    """A buffer of exactly each block, with no canaries."""

    def __init__(self, info: DeviceInfo, queue: cl.CommandQueue) -> None:
        self.info, self.queue = info, queue
        self.abilities = Abilities("every byte of each buffer, and nothing around it")
        self._alignment = max(queue.device.mem_base_addr_align // 8, 16)
        self._buffers: list[Any] = []

    def _new(self, size: int) -> Any:
        """OpenCL has no empty buffers."""
        return cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size) if size else None

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        self._buffers = []
        self._buffers = [self._new(request.size + request.slack) for request in requests]
        return [Margins(0, request.slack) for request in requests]

    def _span(self, block: int) -> tuple[Any, int]:
        """The buffer that holds a block with its canaries, and where they begin."""
        return self._buffers[block], 0

    def write(self, block: int, offset: int, content: Array) -> None:
        buffer, start = self._span(block)
        if len(content):
            cl.enqueue_copy(self.queue, buffer, content, dst_offset=start + offset)

    def read(self, block: int, offset: int, count: int) -> Array:
        (buffer, start), content = self._span(block), np.empty(count, np.uint8)
        if count:
            cl.enqueue_copy(self.queue, content, buffer, src_offset=start + offset)
        return content

    def allocation(self, block: int) -> Any:
        return self._buffers[block]

    def view(self, block: int, layout: Layout, dtype: DataType) -> Any:
        return cl_array.Array(
            self.queue,
            layout.shape,
            dtype.storage,
            data=self._buffers[block],
            offset=layout.offset * dtype.itemsize,
            strides=tuple(stride * dtype.itemsize for stride in layout.strides),
        )

    def with_images(self) -> Runtime:
        return WithImages(self) if "images" in self.info.features else super().with_images()

    def wait(self) -> None:
        self.queue.finish()

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, cl.Error):
            cause = cause.__cause__
        if cause is None:
            return None
        if isinstance(cause, cl.MemoryError) or _status(cause) in _NO_MEMORY:
            return Skipped("the device or its driver had not enough free memory")
        if any(name in str(cause) for name in _BUILD_ROUTINES):
            lines = [line for line in str(cause).splitlines() if line.strip()]
            errors = [line for line in lines if "error" in line.lower()] or lines
            if lacking := self._lacking("\n".join(errors)):
                advice = "; Intel's CPU runtime has it (docs/images.md)" * (
                    lacking == "cl_khr_fp16"
                )
                return Skipped(f"the kernel needs {lacking}, which {self.info.label} lacks{advice}")
            return Failed("build_error", "\n".join(["the kernel does not build", *errors[:8]]))
        return None

    def _lacking(self, errors: str) -> str | None:
        """What the device lacks, if that is what a build's errors are about."""
        device = self.queue.device
        if not device.compiler_available:
            return "a compiler"
        needed = re.findall(r"\bcl_(?:khr|ext|intel|arm|amd|nv|qcom|img)_\w+", errors)
        needed += [name for name, words in _EXTENSION_WORDS.items() if re.search(words, errors)]
        return next((name for name in needed if name not in device.extensions.split()), None)

    def is_healthy(self) -> bool:
        return answers(self.queue)


def _status(error: Any) -> int | None:
    """Errors that pyopencl raises from Python carry a message, and no status."""
    return None if not error.args or isinstance(error.args[0], str) else int(error.code)


class Simulated(OpenCL):
    """Whole buffers, because the simulator overlooks the overrun of a sub-buffer."""

    def __init__(self, info: DeviceInfo, queue: cl.CommandQueue) -> None:
        super().__init__(info, queue)
        checks = "the simulator (bad reads, writes and races; it may quiet a signalling NaN)"
        self.abilities = Abilities(checks, is_simulated=True)
        self._reports = reports_of(queue.context)

    def wait(self) -> None:
        super().wait()
        self._reports.require_none(self.waived)

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        if report := self._reports.take(self.waived):
            return report
        if isinstance(error, cl.Error) and _status(error) in _TOO_LARGE:
            limits = ", ".join(SIMULATOR_LIMITS)
            return Skipped(f"past a limit of the simulator ({error}); these raise them: {limits}")
        return super().classify(error)

    def is_healthy(self) -> bool:
        return super().is_healthy() and self._reports.arrive()


class OnHostPages(OpenCL):
    """For a CPU device that works directly on the host's guarded pages."""

    def __init__(self, info: DeviceInfo, queue: cl.CommandQueue) -> None:
        super().__init__(info, queue)
        self._host = HostRuntime()
        self.abilities = self._host.abilities

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        # A misaligned base would crash a valid kernel that casts it to a vector pointer.
        aligned = [x._replace(alignment=max(x.alignment, self._alignment)) for x in requests]
        self._buffers = []
        margins = self._host.place(aligned)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        for pages in map(self._host.allocation, range(len(requests))):
            buffer = cl.Buffer(self.queue.context, flags, hostbuf=pages) if pages.size else None
            self._buffers.append(buffer)
        return margins

    def write(self, block: int, offset: int, content: Array) -> None:
        self._host.write(block, offset, content)

    def read(self, block: int, offset: int, count: int) -> Array:
        return self._host.read(block, offset, count)

    def with_images(self) -> Runtime:
        has_images = "images" in self.info.features
        return WithImages(self, self._host) if has_images else super().with_images()

    def guard_at(self, address: int) -> tuple[int, int] | None:
        return self._host.guard_at(address)

    def is_shared(self) -> bool:
        """Whether the device really works on these pages, and not on a copy of them."""
        if self._alignment > MIN_CANARY:
            return False
        (_, (front, _)) = self.place([Request(37, Guard.FRONT), Request(37, Guard.BACK)])
        self.write(0, 0, np.full(37, 3, np.uint8))
        self.write(1, front, np.full(37, 2, np.uint8))
        cl.enqueue_copy(self.queue, self._buffers[1], self._buffers[0]).wait()
        return bool((self.read(1, front, 37) == 3).all())


class _Span(NamedTuple):
    buffer: Any
    start: int


class BetweenCanaries(OpenCL):
    """Sub-buffers. Small blocks share one arena, which takes one write and one read for a run."""

    def __init__(self, info: DeviceInfo, queue: cl.CommandQueue) -> None:
        super().__init__(info, queue)
        checks = "canaries (bad reads show only on a CPU or in the simulator)"
        self.abilities = Abilities(checks, uses_sub_buffers=True)
        self._canary = max(CANARY_BYTES, self._alignment)
        self._arena = self._new(min(_ARENA_BYTES, info.largest_buffer))
        self._mirror = np.empty(min(_ARENA_BYTES, info.largest_buffer), np.uint8)
        self._spans: list[_Span] = []
        self._used = 0

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        self._spans, self._buffers, self._used = [], [], 0
        if requests[0].whole:
            margins = super().place([x._replace(slack=x.slack + self._canary) for x in requests])
            self._spans = [_Span(buffer, 0) for buffer in self._buffers]
            self._buffers = [
                buffer if request.size + request.slack else None
                for buffer, request in zip(self._buffers, requests, strict=True)
            ]
            return margins
        margins = []
        for request in requests:
            size = request.size + request.slack
            total = 2 * self._canary + size + -size % self._canary
            if self._used + total <= len(self._mirror):
                span, self._used = _Span(self._arena, self._used), self._used + total
            else:
                span = _Span(self._new(total), 0)
            part = span.buffer.get_sub_region(span.start + self._canary, size) if size else None
            self._spans.append(span)
            self._buffers.append(part)
            margins.append(Margins(self._canary, total - self._canary - request.size))
        return margins

    def _span(self, block: int) -> tuple[Any, int]:
        return self._spans[block]

    def write(self, block: int, offset: int, content: Array) -> None:
        buffer, start = self._spans[block]
        if buffer is self._arena:
            self._mirror[start + offset :][: len(content)] = content
        else:
            super().write(block, offset, content)

    def read(self, block: int, offset: int, count: int) -> Array:
        buffer, start = self._spans[block]
        if buffer is self._arena:
            return self._mirror[start + offset :][:count]
        return super().read(block, offset, count)

    def start(self) -> None:
        if self._used:  # blocking, since a target may use a queue of its own
            cl.enqueue_copy(self.queue, self._arena, self._mirror[: self._used])

    def wait(self) -> None:
        if self._used:
            cl.enqueue_copy(self.queue, self._mirror[: self._used], self._arena)
        super().wait()


def open_opencl(device: str | None) -> OpenCL:
    info, queue = open_device(device)
    if info.type == "simulator":
        return Simulated(info, queue)
    if info.type == "cpu" and not os.environ.get("PADCHECK_AS_GPU"):
        on_pages = OnHostPages(info, queue)
        if on_pages.is_shared():
            return on_pages
    return BetweenCanaries(info, queue)
