"""What a runtime needs of an array library, and the runtime that hands out its arrays."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout, dense_strides
from padcheck.validation.case.errors import SOURCE_MARK
from padcheck.validation.case.outcome import Failed, Skipped
from padcheck.validation.runtimes.arrays.triton_hooks import LAUNCHES
from padcheck.validation.runtimes.runtime import (
    Guard,
    Margins,
    Request,
    Runtime,
    Wrapping,
    require_alike,
)

_BUILD_LOG_SHOWN = 1200


class Memory(NamedTuple):
    """A block's bytes, on the CUDA device with this ordinal or else on the host."""

    address: int
    size: int
    ordinal: int | None = None

    def as_numpy(self) -> Array:
        """On a device, this array may be described but never read."""
        described = {"shape": (self.size,), "typestr": "|u1", "data": (self.address, False)}
        return np.asarray(SimpleNamespace(__array_interface__=described | {"version": 3}))


def memory_of(runtime: Runtime, block: int) -> Memory:
    held = runtime.allocation(block)
    return held if isinstance(held, Memory) else Memory(held.ctypes.data, held.nbytes)


class Allocations:
    """The arrays that a target allocates itself. Those of most libraries cannot be guarded."""

    def guarding(self, guard: Guard, poison: int) -> contextlib.AbstractContextManager[object]:
        """Around one call. Arrays that nothing has written to hold the byte `poison`."""
        return contextlib.nullcontext()

    def check(self) -> None:
        """After the call has ended. Raises Failed for a stray write."""

    @property
    def blocks(self) -> list[Memory]:
        return []

    def guard_hit(self, address: int) -> str | None:
        return None


class Library(ABC):
    name: str
    # The class of its arrays.
    array_type: type
    negative_strides = False
    # It would copy memory that is less aligned, and a copy has no guards.
    alignment = 1

    @property
    def dtypes(self) -> tuple[DataType, ...]:
        return tuple(DataType)

    @abstractmethod
    def sees_cuda(self) -> bool: ...

    @abstractmethod
    def use(self, ordinal: int | None) -> None:
        """Make this CUDA device, or the host, the one that the target works on."""

    @abstractmethod
    def view(self, memory: Memory, layout: Layout, dtype: DataType) -> Any: ...

    @abstractmethod
    def from_numpy(self, array: Array, ordinal: int | None) -> Any: ...

    @abstractmethod
    def to_numpy(self, array: Any) -> Array:
        """A numpy array of the same type and bits."""

    def allocations(self, new_slot: Callable[[], Runtime], ordinal: int | None) -> Allocations:
        return Allocations()

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        return None


def build_failure(error: BaseException) -> Failed:
    """A compiler's last words are the ones that name the fault."""
    *quoted, last = str(error)[-_BUILD_LOG_SHOWN:].strip().splitlines() or [""]
    lines = [line if "error" in line.lower() else SOURCE_MARK + line for line in quoted]
    return Failed("build_error", "\n".join(["the kernel does not build", *lines, last]))


class WithArrays(Wrapping):
    """The blocks of another runtime, whose allocations are `Memory`, as a library's arrays.

    Results are stored by way of the host, so that no copy of the library's is taken on trust.
    """

    def __init__(
        self, new_runtime: Callable[[], Runtime], library: Library, ordinal: int | None
    ) -> None:
        super().__init__(inner := new_runtime())
        self._own = library.allocations(new_runtime, ordinal)
        self._guard = Guard.NONE
        self._library = library
        checks = inner.abilities.checks
        if library.alignment > 1:
            checks += f" (exact behind an operand only for multiples of {library.alignment} bytes)"
        self.abilities = inner.abilities._replace(
            checks=checks,
            guards_allocations=type(self._own) is not Allocations,
            dtypes=library.dtypes,
            negative_strides=library.negative_strides,
            restarts_slowly=True,  # the library takes seconds to import
        )
        self._margins: list[Margins] = []

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        least = self._library.alignment
        aligned = [each._replace(alignment=max(each.alignment, least)) for each in requests]
        self._margins, self._guard = self._inner.place(aligned), requests[-1].guard
        return self._margins

    def allocation(self, block: int) -> Memory:
        return memory_of(self._inner, block)

    def guarding(self, poison: int) -> contextlib.AbstractContextManager[object]:
        operands = [self.allocation(block) for block in range(len(self._margins))]
        LAUNCHES.blocks = lambda: (memory[:2] for memory in (*operands, *self._own.blocks))
        return (
            self._own.guarding(self._guard, poison)
            if self.abilities.guards_allocations
            else contextlib.nullcontext()
        )

    def wait(self) -> None:
        super().wait()
        # It also renews the canaries, or a waived write would be charged to a later call.
        with contextlib.suppress(*[Failed] * ("stray_write" in self.waived)):
            self._own.check()

    def own_guard_hit(self, address: int) -> str | None:
        return self._own.guard_hit(address)

    def view(self, block: int, layout: Layout, dtype: DataType) -> Any:
        return self._library.view(self.allocation(block), layout, dtype)

    def _on_host(self, block: int, layout: Layout, dtype: DataType) -> tuple[Array, Array]:
        """A block's bytes as they are now, and this view of them."""
        content = self.read(block, self._margins[block].front, self.allocation(block).size)
        return content, layout.view(content.view(dtype.storage))

    def dense(self, block: int, layout: Layout, dtype: DataType) -> Any:
        if not layout.offset and layout.strides == dense_strides(layout.shape):
            return self.view(block, layout, dtype)
        _, view = self._on_host(block, layout, dtype)
        return self._library.from_numpy(view.copy(), self.allocation(block).ordinal)

    def fetched(self, result: Any) -> Array:
        self._inner.wait()  # the result may still be in the making, on any stream
        if not isinstance(result, np.ndarray | self._library.array_type):
            kind = type(result).__name__
            raise Failed("error", f"the target returned a {kind}, not a {self._library.name} array")
        return np.array(
            result if isinstance(result, np.ndarray) else self._library.to_numpy(result)
        )

    def store(self, block: int, layout: Layout, dtype: DataType, result: Array) -> None:
        content, view = self._on_host(block, layout, dtype)
        require_alike(result.shape, result.dtype, view)
        view.view(dtype.bits)[...] = result.view(dtype.bits)
        self.write(block, self._margins[block].front, content)

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        return super().classify(error) or self._library.classify(error)
