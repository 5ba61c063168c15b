"""The vocabulary (types, layouts, validity rules) and the golden model. No OpenCL is loaded."""

from padcheck.reference.acl import from_acl_padding
from padcheck.reference.border import BorderSize
from padcheck.reference.dtypes import DataType, Quantization
from padcheck.reference.golden.borders import fill_border, pad
from padcheck.reference.golden.images import (
    depth_to_space,
    im2col,
    pack_channels,
    space_to_depth,
    unpack_channels,
)
from padcheck.reference.golden.indexing import gather, scatter
from padcheck.reference.golden.joining import concatenate, copy, split, stack
from padcheck.reference.golden.rearranging import (
    flip,
    reshape,
    roll,
    strided_slice,
    tile,
    transpose,
)
from padcheck.reference.rules import InvalidArgument, Status
from padcheck.reference.tensor_info import TensorInfo

__all__ = [
    "BorderSize",
    "DataType",
    "InvalidArgument",
    "Quantization",
    "Status",
    "TensorInfo",
    "concatenate",
    "copy",
    "depth_to_space",
    "fill_border",
    "flip",
    "from_acl_padding",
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
