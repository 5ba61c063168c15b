"""The operators on OpenCL devices and on host threads."""

from typing import TYPE_CHECKING, Any

from padcheck.device.host.scheduler import Scheduler
from padcheck.device.operators.borders import FillBorder, Pad, fill_border, pad
from padcheck.device.operators.images import (
    depth_to_space,
    im2col,
    pack_channels,
    space_to_depth,
    unpack_channels,
)
from padcheck.device.operators.indexing import gather, scatter
from padcheck.device.operators.joining import (
    Concatenate,
    Copy,
    WidthConcatenate,
    concatenate,
    copy,
    split,
    stack,
)
from padcheck.device.operators.rearranging import (
    flip,
    reshape,
    roll,
    strided_slice,
    tile,
    transpose,
)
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
    "depth_to_space",
    "fill_border",
    "flip",
    "gather",
    "im2col",
    "pack_channels",
    "pad",
    "reshape",
    "roll",
    "scatter",
    "space_to_depth",
    "split",
    "stack",
    "strided_slice",
    "tile",
    "transpose",
    "unpack_channels",
]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the host back end needs no pyopencl."""
    if name == "CompileContext":
        from padcheck.device.opencl.context import CompileContext

        return CompileContext
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
