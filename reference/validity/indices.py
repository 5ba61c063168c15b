"""Valid index tensors, for gather and scatter."""

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.rules import Rule
from padcheck.reference.tensor_info import TensorInfo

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
