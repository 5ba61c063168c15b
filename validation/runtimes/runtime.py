"""The one interface between the checker and a place where kernels run."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from enum import Enum
from typing import Any, NamedTuple

import msgspec
import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.errors import Unavailable
from padcheck.validation.case.outcome import Failed, Kind, Skipped
from padcheck.validation.case.packed import Image

CANARY_BYTES = 4096
OWN_TENSOR = "tensor that the target allocated"


class DeviceInfo(msgspec.Struct, frozen=True):
    """`type` is gpu, cpu, simulator, interpreter, agent, host or other. `index` is what
    --device takes."""

    name: str
    driver: str
    platform: str = ""
    type: str = "other"
    index: str = ""
    memory: int = 0
    largest_buffer: int = 0
    # Of an OpenCL device: "half" and "images", if it has them.
    features: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.name} ({', '.join(filter(None, [self.platform, self.driver]))})"


class Abilities(NamedTuple):
    """What a runtime can do. It narrows a target's domain. `checks` is for the summary."""

    checks: str
    has_guards: bool = False
    negative_strides: bool = True
    dtypes: tuple[DataType, ...] = tuple(DataType)
    # It sees every access, and may quiet a signalling NaN.
    is_simulated: bool = False
    # Its blocks are sub-buffers, which a target can tell, unless `Request.whole` is set.
    uses_sub_buffers: bool = False
    # A bad access ends the worker, and the next one takes seconds to start.
    restarts_slowly: bool = False
    # What a target allocates itself is guarded and poisoned too.
    guards_allocations: bool = False
    # These three are known only to a runtime that `with_images` gave.
    image_types: tuple[DataType, ...] = ()
    max_image: tuple[int, int] = (0, 0)
    image_checks: str = "every pixel, and nothing around them"


class Guard(Enum):
    """Which end of a block touches memory that cannot be read. Elsewhere there are canaries."""

    NONE = 0
    FRONT = 1
    BACK = 2


class Request(NamedTuple):
    """A block of `size` bytes, after which `slack` more may be read."""

    size: int
    guard: Guard = Guard.NONE
    alignment: int = 1
    slack: int = 0
    whole: bool = False
    # It is to be this image, on a runtime that has images.
    image: Image | None = None


class Margins(NamedTuple):
    """How many canary bytes lie before and after a block."""

    front: int
    back: int


class Events(NamedTuple):
    """How a runtime tells its worker that a build is under way, and of a file that was used."""

    building: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    used: Callable[[str], None] = lambda path: None


class Runtime(ABC):
    """It holds the blocks of one run at a time. Offsets count bytes from a block's front canary."""

    info: DeviceInfo
    abilities: Abilities
    # The OpenCL queue that the blocks are used through, if there is one.
    queue: Any = None
    # Kinds of failure that it must not report, since they would hide others.
    waived: Collection[Kind] = ()

    @abstractmethod
    def place(self, requests: Sequence[Request]) -> list[Margins]:
        """Replace the blocks. Raises MemoryError where there is no room."""

    @abstractmethod
    def write(self, block: int, offset: int, content: Array) -> None: ...

    @abstractmethod
    def read(self, block: int, offset: int, count: int) -> Array:
        """The bytes, valid until the next `place` or `write`."""

    @abstractmethod
    def allocation(self, block: int) -> Any:
        """The block without its canaries, as this runtime's own kind of memory."""

    @abstractmethod
    def view(self, block: int, layout: Layout, dtype: DataType) -> Any:
        """An array on the block, of the library that the target uses. Never a copy."""

    def with_images(self) -> Runtime:
        """This runtime, for a target that takes images."""
        raise Unavailable(f"{self.info.label} has no images")

    def start(self) -> None:  # noqa: B027 (most runtimes have nothing to do)
        """Called before a target is: all that was written must now be visible to it."""

    def guarding(self, poison: int) -> contextlib.AbstractContextManager[object]:
        """Around a target's call, for what that allocates. `poison` is a byte."""
        return contextlib.nullcontext()

    def own_guard_hit(self, address: int) -> str | None:
        """After a segmentation fault: the message, if it was beside what the target allocated."""
        return None

    def wait(self) -> None:  # noqa: B027
        """Until all the work that a target began is done. Raises what went wrong with it."""

    def dense(self, block: int, layout: Layout, dtype: DataType) -> Any:
        """For array targets: the view, or a C-contiguous copy if it is not that."""
        raise NotImplementedError

    def fetched(self, result: Any) -> Array:
        """For array targets: a result's bits, in host memory of their own."""
        return np.array(result)

    def store(self, block: int, layout: Layout, dtype: DataType, result: Array) -> None:
        """For array targets: copy the bits of a result into a view. See `require_alike`."""
        raise NotImplementedError

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        """What an exception of the target's or the driver's means, if it is no plain error."""
        return None

    def is_healthy(self) -> bool:
        """After an error: whether another case can run in this process."""
        return True

    def guard_at(self, address: int) -> tuple[int, int] | None:
        """After a segmentation fault: the block whose guard was hit, and the byte's offset from
        the block's first."""
        return None


def require_alike(shape: Sequence[int], dtype: np.dtype[Any] | str, view: Any) -> None:
    """An array target's result must have the shape and the type of the view it is for."""
    if (tuple(shape), str(dtype)) != (tuple(view.shape), str(view.dtype)):
        wanted = f"{view.dtype}{list(view.shape)}"
        raise Failed("wrong_value", f"the result is {dtype}{list(shape)}, not {wanted}")


class Wrapping(Runtime):
    """A runtime that hands out the blocks of another in a form of its own."""

    def __init__(self, inner: Runtime) -> None:
        self._inner, self.info, self.queue = inner, inner.info, inner.queue

    def allocation(self, block: int) -> Any:
        return self._inner.allocation(block)

    def view(self, block: int, layout: Layout, dtype: DataType) -> Any:
        return self._inner.view(block, layout, dtype)

    def write(self, block: int, offset: int, content: Array) -> None:
        self._inner.write(block, offset, content)

    def read(self, block: int, offset: int, count: int) -> Array:
        return self._inner.read(block, offset, count)

    def start(self) -> None:
        self._inner.start()

    def wait(self) -> None:
        self._inner.wait()

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        return self._inner.classify(error)

    def is_healthy(self) -> bool:
        return self._inner.is_healthy()

    def guard_at(self, address: int) -> tuple[int, int] | None:
        return self._inner.guard_at(address)
