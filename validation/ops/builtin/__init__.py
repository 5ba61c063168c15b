"""The built-in operators, by name. Everything else knows them only through this table."""

from padcheck.validation.ops.builtin.concatenate import CONCATENATE
from padcheck.validation.ops.builtin.copying import COPY
from padcheck.validation.ops.builtin.fill_border import FILL_BORDER
from padcheck.validation.ops.builtin.im2col import IM2COL
from padcheck.validation.ops.builtin.images import (
    DEPTH_TO_SPACE,
    PACK_CHANNELS,
    SPACE_TO_DEPTH,
    UNPACK_CHANNELS,
)
from padcheck.validation.ops.builtin.indexing import GATHER, SCATTER
from padcheck.validation.ops.builtin.pad import PAD
from padcheck.validation.ops.builtin.rearranging import FLIP, RESHAPE, ROLL, TILE, TRANSPOSE
from padcheck.validation.ops.builtin.splitting import SPLIT, STACK
from padcheck.validation.ops.builtin.strided_slice import STRIDED_SLICE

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
