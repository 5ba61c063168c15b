"""The operators on OpenCL devices and on host threads."""

from typing import TYPE_CHECKING, Any

from padcheck.device.host.scheduler import Scheduler
from padcheck.device.operators.concatenate import Concatenate, WidthConcatenate, concatenate
from padcheck.device.operators.copying import Copy, copy
from padcheck.device.operators.fill_border import FillBorder, fill_border
from padcheck.device.operators.pad import Pad, pad
from padcheck.device.tensor import Tensor
from padcheck.device.window import Window

if TYPE_CHECKING:
    from padcheck.device.opencl.context import CompileContext

__all__ = [
    "CompileContext",
    "Concatenate",
    "Copy",
    "FillBorder",
    "Pad",
    "Scheduler",
    "Tensor",
    "WidthConcatenate",
    "Window",
    "concatenate",
    "copy",
    "fill_border",
    "pad",
]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the host back end needs no pyopencl."""
    if name == "CompileContext":
        from padcheck.device.opencl.context import CompileContext

        return CompileContext
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
