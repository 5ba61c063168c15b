"""The operators on OpenCL devices and on host threads."""

from typing import TYPE_CHECKING, Any

from padcheck.device.host.scheduler import Scheduler
from padcheck.device.operators.channels import pack_channels, unpack_channels
from padcheck.device.operators.concatenate import Concatenate, WidthConcatenate, concatenate
from padcheck.device.operators.copying import Copy, copy
from padcheck.device.operators.depth import depth_to_space, space_to_depth
from padcheck.device.operators.fill_border import FillBorder, fill_border
from padcheck.device.operators.flip import flip
from padcheck.device.operators.im2col import im2col
from padcheck.device.operators.indexed import gather, scatter
from padcheck.device.operators.pad import Pad, pad
from padcheck.device.operators.reshape import reshape
from padcheck.device.operators.roll import roll
from padcheck.device.operators.split import split
from padcheck.device.operators.stack import stack
from padcheck.device.operators.strided_slice import strided_slice
from padcheck.device.operators.tile import tile
from padcheck.device.operators.transpose import transpose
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
