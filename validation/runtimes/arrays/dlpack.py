"""Offers a block through DLPack, which has the types that the array interfaces lack."""

import ctypes
from typing import Any, NamedTuple

from padcheck.reference.dtypes import DataType
from padcheck.reference.layout import Layout
from padcheck.validation.runtimes.arrays.library import Memory

_CPU, _CUDA = 1, 2
_CODES_BY_KIND = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_CODES = {DataType.BFLOAT16: 4, DataType.FLOAT8_E4M3FN: 10, DataType.FLOAT8_E5M2: 12}
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


class Exported(NamedTuple):
    memory: Memory
    layout: Layout
    dtype: DataType

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_CPU, 0) if self.memory.ordinal is None else (_CUDA, self.memory.ordinal)

    def __dlpack__(self, **options: Any) -> Any:
        """numpy makes the capsule and sees to its lifetime. Only its labels are changed."""
        capsule = self.layout.view(self.memory.as_numpy().view(self.dtype.bits)).__dlpack__()
        tensor = _Tensor.from_address(_contents(capsule, b"dltensor"))
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        tensor.type_code = _CODES.get(self.dtype) or _CODES_BY_KIND[self.dtype.storage.kind]
        return capsule
