"""The built-in operators, by name. Everything else knows them only through this table."""

from padcheck.validation.operators.channels import PACK_CHANNELS, UNPACK_CHANNELS
from padcheck.validation.operators.concatenate import CONCATENATE
from padcheck.validation.operators.copying import COPY
from padcheck.validation.operators.depth import DEPTH_TO_SPACE, SPACE_TO_DEPTH
from padcheck.validation.operators.fill_border import FILL_BORDER
from padcheck.validation.operators.flip import FLIP
from padcheck.validation.operators.gather import GATHER
from padcheck.validation.operators.im2col import IM2COL
from padcheck.validation.operators.pad import PAD
from padcheck.validation.operators.reshape import RESHAPE
from padcheck.validation.operators.roll import ROLL
from padcheck.validation.operators.scatter import SCATTER
from padcheck.validation.operators.split import SPLIT
from padcheck.validation.operators.stack import STACK
from padcheck.validation.operators.strided_slice import STRIDED_SLICE
from padcheck.validation.operators.tile import TILE
from padcheck.validation.operators.transpose import TRANSPOSE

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
