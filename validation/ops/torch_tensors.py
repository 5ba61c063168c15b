"""numpy arrays as torch tensors and back, with every bit. Importing this imports torch."""

from typing import Any

import numpy as np
import torch

from padcheck.reference.dtypes import Array, DataType, data_type

TORCH_TYPES = {
    dtype: vars(torch)[dtype.storage.name if dtype.is_quantized else dtype] for dtype in DataType
}
_OWN_TYPES = {kind: dtype for dtype, kind in TORCH_TYPES.items() if not dtype.is_quantized}
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def to_torch(array: Array) -> Any:
    """Through an integer view, since torch does not know numpy's bfloat16."""
    kind = TORCH_TYPES[data_type(array.dtype)]
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(kind)


def from_torch(tensor: Any) -> Array:
    plain = tensor.detach().resolve_conj().resolve_neg()
    if (dtype := _OWN_TYPES.get(plain.dtype)) is None:
        return np.asarray(plain.cpu())
    return np.asarray(plain.view(_INTEGERS[dtype.itemsize]).cpu().numpy().view(dtype.storage))
