"""CuPy arrays, which is also what its raw kernels take."""

from typing import Any

import cupy

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.outcome import Failed, Skipped
from padcheck.validation.runtimes.arrays.library import Library, Memory, build_failure

_FLOAT8 = (DataType.FLOAT8_E4M3FN, DataType.FLOAT8_E5M2)
_FIRST_WITH_BFLOAT16 = 14


class CuPy(Library):
    name = "cupy"
    array_type = cupy.ndarray
    negative_strides = True

    @property
    def dtypes(self) -> tuple[DataType, ...]:
        is_new = int(cupy.__version__.partition(".")[0]) >= _FIRST_WITH_BFLOAT16
        lacking = _FLOAT8 if is_new else (*_FLOAT8, DataType.BFLOAT16)
        return tuple(dtype for dtype in DataType if dtype not in lacking)

    def sees_cuda(self) -> bool:
        return bool(cupy.cuda.is_available())

    def use(self, ordinal: int | None) -> None:
        cupy.cuda.Device(ordinal).use()

    def view(self, memory: Memory, layout: Layout, dtype: DataType) -> Any:
        if not memory.size:
            return cupy.empty(layout.shape, dtype.storage)
        held = cupy.cuda.UnownedMemory(memory.address, memory.size, None, memory.ordinal)
        # Made forwards from its lowest address, and then turned round as a user would.
        lowest = cupy.cuda.MemoryPointer(held, layout.reach[0] * dtype.itemsize)
        strides = tuple(abs(stride) * dtype.itemsize for stride in layout.strides)
        forwards = cupy.ndarray(layout.shape, dtype.storage, lowest, strides)
        if min(layout.strides, default=0) >= 0:
            return forwards
        return forwards[tuple(slice(None, None, -1 if s < 0 else 1) for s in layout.strides)]

    def from_numpy(self, array: Array, ordinal: int | None) -> Any:
        return cupy.asarray(array)

    def to_numpy(self, array: Any) -> Array:
        result: Array = array.get()
        return result

    def classify(self, error: BaseException) -> Failed | Skipped | None:
        is_build = isinstance(error, cupy.cuda.compiler.CompileException)
        return build_failure(error) if is_build else None


LIBRARY = CuPy()
