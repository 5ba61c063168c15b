"""Blocks on a CUDA device, each in pages of its own between addresses that are not mapped."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import driver

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.errors import Unavailable
from padcheck.validation.case.outcome import Failed, Skipped
from padcheck.validation.runtimes.arrays.library import Memory
from padcheck.validation.runtimes.cuda.calls import DriverError, Status, checked, open_device
from padcheck.validation.runtimes.runtime import (
    CANARY_BYTES,
    Abilities,
    Events,
    Guard,
    Margins,
    Request,
    Runtime,
)

# A guard is address space only. It is wide, so that an index that is off by rows lands in it.
_GUARD_PAGES = 16
# Mapping costs more than a small case does, so this many blocks keep their pages.
_SLOTS_KEPT = 40
_FAULTS_OF_THE_MACHINE = (
    Status.CUDA_ERROR_ECC_UNCORRECTABLE,
    Status.CUDA_ERROR_NVLINK_UNCORRECTABLE,
    Status.CUDA_ERROR_DEVICE_UNAVAILABLE,
)
_GUARDED_END = {
    Guard.FRONT: "before the start",
    Guard.BACK: "past the end",
    Guard.NONE: "on either side",
}


class _Pages:
    def __init__(self, size: int, guard: int, properties: Any) -> None:
        self.size = size
        with contextlib.ExitStack() as undo:
            reserved = checked(driver.cuMemAddressReserve(size + 2 * guard, 0, 0, 0))
            undo.callback(driver.cuMemAddressFree, reserved, size + 2 * guard)
            self.address = int(reserved) + guard
            handle = checked(driver.cuMemCreate(size, properties, 0))
            undo.callback(driver.cuMemRelease, handle)
            checked(driver.cuMemMap(self.address, size, 0, handle, 0))
            undo.callback(driver.cuMemUnmap, self.address, size)
            access = driver.CUmemAccessDesc()
            access.location.type = properties.location.type
            access.location.id = properties.location.id
            access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
            checked(driver.cuMemSetAccess(self.address, size, [access], 1))
            self.free = undo.pop_all().close


class _Placed(NamedTuple):
    """`start` is the address of the front canary."""

    start: int
    margins: Margins
    request: Request


def _margins(request: Request) -> Margins:
    """A page is megabytes, so canaries fill only the part of it that is next to the block."""
    front = 0 if request.guard is Guard.FRONT else CANARY_BYTES
    padding = -(request.size + request.slack) % request.alignment
    return Margins(
        front, request.slack + (padding if request.guard is Guard.BACK else CANARY_BYTES)
    )


class CudaRuntime(Runtime):
    def __init__(self, ordinal: int, events: Events) -> None:
        self.info, self._ordinal, self._events = open_device(ordinal), ordinal, events
        self.abilities = Abilities(
            "canaries and unmapped pages on the device", has_guards=True, restarts_slowly=True
        )
        self._properties = driver.CUmemAllocationProp()
        self._properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        self._properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        self._properties.location.id = ordinal
        least = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        self._slots: dict[int, _Pages] = {}
        self._placed: list[_Placed] = []
        try:
            self._page = checked(driver.cuMemGetAllocationGranularity(self._properties, least))
            self.place([Request(1)])
        except DriverError as error:
            raise Unavailable(f"{self.info.label} cannot map pages for guards: {error}") from None

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        # The driver maps for one process at a time, and that wait is not the kernel's.
        is_slow = max(len(requests), len(self._slots)) > _SLOTS_KEPT
        with self._events.building() if is_slow else contextlib.nullcontext():
            for slot in range(max(len(requests), _SLOTS_KEPT), len(self._slots)):
                self._slots.pop(slot).free()
            self._placed = [self._in_slot(*pair) for pair in enumerate(requests)]
        return [placed.margins for placed in self._placed]

    def _in_slot(self, slot: int, request: Request) -> _Placed:
        margins = _margins(request)
        used = margins.front + request.size + margins.back
        size = used + -used % self._page
        if slot in self._slots and self._slots[slot].size != size:
            self._slots.pop(slot).free()
        if slot not in self._slots:
            self._slots[slot] = _Pages(size, _GUARD_PAGES * self._page, self._properties)
        skipped = size - used if request.guard is Guard.BACK else 0
        return _Placed(self._slots[slot].address + skipped, margins, request)

    def write(self, block: int, offset: int, content: Array) -> None:
        if len(content):
            source, address = np.ascontiguousarray(content), self._placed[block].start + offset
            checked(driver.cuMemcpyHtoD(address, source.ctypes.data, len(source)))

    def read(self, block: int, offset: int, count: int) -> Array:
        content, address = np.empty(count, np.uint8), self._placed[block].start + offset
        if count:
            checked(driver.cuMemcpyDtoH(content.ctypes.data, address, count))
        return content

    def allocation(self, block: int) -> Memory:
        start, margins, request = self._placed[block]
        return Memory(start + margins.front, request.size + request.slack, self._ordinal)

    def view(self, block: int, layout: Layout, dtype: DataType) -> Any:
        raise NotImplementedError("arrays on a CUDA device are a library's: see WithArrays")

    def start(self) -> None:
        self.wait()  # a copy from the host may return early, and streams do not all wait for it

    def wait(self) -> None:
        checked(driver.cuCtxSynchronize())

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        """Whoever raised the error, a fault stays with the context, so the driver is asked."""
        (status,) = driver.cuCtxSynchronize()
        if status == Status.CUDA_SUCCESS:
            return None
        if status in _FAULTS_OF_THE_MACHINE:
            return Skipped(f"the device failed: {status.name}")
        if status == Status.CUDA_ERROR_ILLEGAL_ADDRESS:
            end = _GUARDED_END[self._placed[0].request.guard]
            where = f"in the run with unmapped pages {end} of the operands"
            return Failed("out_of_bounds", f"the kernel touched an unmapped address, {where}")
        if status == Status.CUDA_ERROR_MISALIGNED_ADDRESS:
            return Failed("out_of_bounds", "the kernel made a misaligned access")
        return Failed("crash", f"the device faulted: {status.name}")

    def is_healthy(self) -> bool:
        return bool(driver.cuCtxSynchronize()[0] == Status.CUDA_SUCCESS)
