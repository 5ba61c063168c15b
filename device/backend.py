"""What an operator needs of a back end."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from padcheck.device.move import Job
from padcheck.device.opencl.launch import Variant
from padcheck.device.tensor import Tensor
from padcheck.device.window import Window


class Work(NamedTuple):
    """One window of a configured operator, with the OpenCL variants it may run as, best first."""

    window: Window
    itemsize: int
    job: Callable[[Window], Job]
    variants: Sequence[Variant]


class Prepared(NamedTuple):
    """On a device, `enqueue` is `run` for tensors or arrays with their buffers of device memory."""

    variant: str
    run: Callable[[Sequence[Tensor]], None]
    enqueue: Callable[[Sequence[Any], Sequence[Any]], object] | None = None


class Backend(Protocol):
    def variant_names(self, variants: Sequence[Variant], folds: bool) -> list[str]: ...

    def prepare(self, work: Work, forced: str | None) -> Prepared | None:
        """Pick and build. None only if the forced variant cannot run this layout."""
