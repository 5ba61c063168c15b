"""The built-in operators, by name. Everything else knows them only through this table."""

from padcheck.validation.ops.builtin.channels import PACK_CHANNELS, UNPACK_CHANNELS
from padcheck.validation.ops.builtin.concatenate import CONCATENATE
from padcheck.validation.ops.builtin.copying import COPY
from padcheck.validation.ops.builtin.depth import DEPTH_TO_SPACE, SPACE_TO_DEPTH
from padcheck.validation.ops.builtin.fill_border import FILL_BORDER
from padcheck.validation.ops.builtin.flip import FLIP
from padcheck.validation.ops.builtin.gather import GATHER
from padcheck.validation.ops.builtin.im2col import IM2COL
from padcheck.validation.ops.builtin.pad import PAD
from padcheck.validation.ops.builtin.reshape import RESHAPE
from padcheck.validation.ops.builtin.roll import ROLL
from padcheck.validation.ops.builtin.scatter import SCATTER
from padcheck.validation.ops.builtin.split import SPLIT
from padcheck.validation.ops.builtin.stack import STACK
from padcheck.validation.ops.builtin.strided_slice import STRIDED_SLICE
from padcheck.validation.ops.builtin.tile import TILE
from padcheck.validation.ops.builtin.transpose import TRANSPOSE

OPERATORS = {
    operator.name: operator
    for operator in (
        PAD,
        FILL_BORDER,
        CONCATENATE,
        COPY,
        TRANSPOSE,
        STRIDED_SLICE,
        FLIP,
        ROLL,
        TILE,
        RESHAPE,
        SPLIT,
        STACK,
        SPACE_TO_DEPTH,
        DEPTH_TO_SPACE,
        IM2COL,
        PACK_CHANNELS,
        UNPACK_CHANNELS,
        GATHER,
        SCATTER,
    )
}
