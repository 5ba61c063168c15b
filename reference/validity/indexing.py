"""Valid calls of gather and scatter, and valid indices."""

from collections.abc import Sequence

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.rules import Rule
from padcheck.reference.tensor_info import RANK, TensorInfo
from padcheck.reference.validity.shapes import (
    Shape,
    axis_number,
    checked_shape,
    replaced,
    require_count,
)

INDEX_TYPES = (DataType.INT32, DataType.INT64)

INDEX_TYPE = Rule("index_type", "Indices are int32 or int64.")
INDEX_RANGE = Rule("index_range", "Every index is in -n..n-1, on an axis of extent n.")
DISTINCT_INDICES = Rule("distinct_indices", "A scatter's indices name no place twice.")


def require_index_type(dtype: DataType) -> None:
    if dtype not in INDEX_TYPES:
        raise INDEX_TYPE.broken(f"the indices are {dtype}, not int32 or int64")


def check_index_tensor(info: TensorInfo) -> None:
    require_index_type(info.dtype)
    if info.rank == 0:  # a gather's one index: the only tensor that may have no axis
        info = TensorInfo([1], info.dtype, offset=info.offset, allocation=info.allocation)
    info.check()


def check_indices(values: Array, extent: int, distinct: bool) -> None:
    if values.dtype not in (np.int32, np.int64):
        raise INDEX_TYPE.broken(f"the indices are {values.dtype}, not int32 or int64")
    if values.size == 0:
        return
    for index in int(values.min()), int(values.max()):
        if not -extent <= index < extent:
            raise INDEX_RANGE.broken(f"index {index} is outside an axis of extent {extent}")
    if distinct:
        places = np.sort(values.astype(np.int64) % extent, axis=None)
        repeated = places[1:][places[1:] == places[:-1]]
        if repeated.size:
            raise DISTINCT_INDICES.broken(f"place {repeated[0]} of {extent} is named twice")


def gather_shapes(shapes: Sequence[Shape], axis: int = 0) -> list[Shape]:
    """`shapes` are those of the source and the indices."""
    require_count(shapes, 2)
    source, indices = checked_shape(shapes[0]), checked_shape(shapes[1], least_rank=0)
    result = replaced(source, axis_number(axis, len(source)), *indices)
    return [checked_shape(result, whose="the result's ")]


UPDATES_FIT = Rule("updates_fit", "The updates are one slice of the output for each index.")


def scatter_shapes(shapes: Sequence[Shape], axis: int = 0) -> list[Shape]:
    """`shapes` are those of the updates, the indices and the output."""
    require_count(shapes, 3)
    updates, indices, out = map(checked_shape, shapes)
    if len(indices) != 1:
        raise RANK.broken(f"a scatter's indices have rank 1, not {len(indices)}")
    wanted = replaced(out, axis_number(axis, len(out)), *indices)
    if updates != wanted:
        raise UPDATES_FIT.broken(f"the updates have shape {list(updates)}, not {list(wanted)}")
    return [out]
