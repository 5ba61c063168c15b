"""The vocabulary (types, layouts, validity rules) and the golden model. No OpenCL is loaded."""

from padcheck.reference.acl import from_acl_padding
from padcheck.reference.border import BorderSize
from padcheck.reference.dtypes import DataType, Quantization
from padcheck.reference.golden.channels import pack_channels, unpack_channels
from padcheck.reference.golden.concatenate import concatenate
from padcheck.reference.golden.copying import copy
from padcheck.reference.golden.depth import depth_to_space, space_to_depth
from padcheck.reference.golden.fill_border import fill_border
from padcheck.reference.golden.flip import flip
from padcheck.reference.golden.gather import gather
from padcheck.reference.golden.im2col import im2col
from padcheck.reference.golden.pad import pad
from padcheck.reference.golden.reshape import reshape
from padcheck.reference.golden.roll import roll
from padcheck.reference.golden.scatter import scatter
from padcheck.reference.golden.split import split
from padcheck.reference.golden.stack import stack
from padcheck.reference.golden.strided_slice import strided_slice
from padcheck.reference.golden.tile import tile
from padcheck.reference.golden.transpose import transpose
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
