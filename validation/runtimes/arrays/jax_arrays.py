"""JAX arrays. They are dense and cannot be written, so only array targets take them."""

import os
from typing import Any

import jax
import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.runtimes.arrays.dlpack import Exported
from padcheck.validation.runtimes.arrays.library import Library, Memory


def _device(ordinal: int | None) -> Any:
    return jax.devices("cpu")[0] if ordinal is None else jax.devices("cuda")[ordinal]


class Jax(Library):
    name = "jax"
    array_type = jax.Array
    alignment = 64

    @property
    def dtypes(self) -> tuple[DataType, ...]:
        """Unless its 64-bit types are on, JAX narrows them."""
        kept = jax.dtypes.canonicalize_dtype
        return tuple(dtype for dtype in DataType if kept(dtype.storage) == dtype.storage)

    def sees_cuda(self) -> bool:
        try:
            return bool(jax.devices("cuda"))
        except RuntimeError:
            return False

    def use(self, ordinal: int | None) -> None:
        jax.config.update("jax_default_device", _device(ordinal))
        if "JAX_ENABLE_X64" not in os.environ:
            jax.config.update("jax_enable_x64", True)

    def view(self, memory: Memory, layout: Layout, dtype: DataType) -> Any:
        if not layout.size:
            return self.from_numpy(np.empty(layout.shape, dtype.storage), memory.ordinal)
        return jax.dlpack.from_dlpack(Exported(memory, layout, dtype))

    def from_numpy(self, array: Array, ordinal: int | None) -> Any:
        return jax.device_put(array, _device(ordinal))

    def to_numpy(self, array: Any) -> Array:
        return np.asarray(array)


LIBRARY = Jax()
