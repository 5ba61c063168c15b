"""The vocabulary (types, layouts, validity rules) and the golden model. No OpenCL is loaded."""

from padcheck.reference.acl import from_acl_padding
from padcheck.reference.border import BorderSize
from padcheck.reference.dtypes import DataType, Quantization
from padcheck.reference.golden.concatenate import concatenate
from padcheck.reference.golden.copying import copy
from padcheck.reference.golden.fill_border import fill_border
from padcheck.reference.golden.pad import pad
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
    "fill_border",
    "from_acl_padding",
    "pad",
]
