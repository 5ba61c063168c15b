"""The operators on OpenCL devices and on host threads."""

from padcheck.device.host.scheduler import Scheduler
from padcheck.device.opencl.context import CompileContext
from padcheck.device.operators.concatenate import Concatenate, WidthConcatenate, concatenate
from padcheck.device.operators.copying import Copy, copy
from padcheck.device.operators.fill_border import FillBorder, fill_border
from padcheck.device.operators.pad import Pad, pad
from padcheck.device.tensor import Tensor
from padcheck.device.window import Window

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
