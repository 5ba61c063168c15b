"""Tensors that are stored in blocks, as phones and NPUs have them."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.validation.case.case import Shape
from padcheck.validation.case.errors import BadInput, Misuse

IMAGE_TYPES = tuple(
    dtype
    for dtype in DataType
    if dtype.storage.str[1:] in ("i1", "i2", "i4", "u1", "u2", "u4", "f2", "f4")
)


class Image(NamedTuple):
    """An OpenCL image of RGBA pixels."""

    height: int
    width: int
    dtype: DataType


@dataclass(frozen=True, init=False)
class Packed:
    """How a tensor is stored: an einops pattern from the operator's axes to dense storage.

    An axis in parentheses on the left goes by its first name, and is filled up with spare elements
    to whole blocks. `spare` says what those hold: "zero", or "any". With `image`, the storage is an
    OpenCL RGBA image, and its axes are the height, the width and four lanes.
    """

    pattern: str
    spare: str
    image: bool
    sizes: dict[str, int]

    def __init__(self, pattern: str, *, spare: str, image: bool = False, **sizes: int) -> None:
        vars(self).update(pattern=pattern, spare=spare, image=image, sizes=sizes)
        if spare not in ("zero", "any"):
            raise BadInput(f"{pattern!r}: spare must be 'zero' or 'any', not {spare!r}")
        if not re.fullmatch(r"[\w\s()]+->[\w\s()]+", str(pattern)):
            raise BadInput(f"{pattern!r} is not a pattern of einops that names every axis")
        for names in self._side(0):
            is_sized = [type(sizes.get(name)) is int and sizes[name] > 0 for name in names]
            if not names or not names[0].isidentifier() or names[0] in sizes:
                raise BadInput(f"{pattern!r}: each axis on the left begins with a name of no size")
            if not all(is_sized[1:]):
                raise BadInput(f"{pattern!r}: give a positive size for {', '.join(names[1:])}")
        try:
            stored = self.pack(np.zeros([1] * len(self.axis_names), bool), 0).shape
        except RuntimeError as error:  # as EinopsError is
            raise BadInput(f"einops refuses {pattern!r}: {str(error).splitlines()[-1]}") from None
        is_fixed = all(name in sizes for name in self._side(1)[-1])
        if image and not (len(stored) == 3 and stored[-1] == 4 and is_fixed):
            raise BadInput(f"an image cannot hold {pattern!r}: it has rows, columns and 4 lanes")

    def _side(self, number: int) -> list[list[str]]:
        axes = re.findall(r"\([^)]*\)|\w+", self.pattern.split("->")[number])
        return [axis.strip("()").split() for axis in axes]

    @cached_property
    def axis_names(self) -> tuple[str, ...]:
        return tuple(names[0] for names in self._side(0))

    @cached_property
    def _blocks(self) -> list[int]:
        return [math.prod(self.sizes[name] for name in names[1:]) for names in self._side(0)]

    def _lengths(self, shape: Shape) -> dict[str, int]:
        if len(shape) != len(self.axis_names):
            raise Misuse(f"{self.pattern!r} does not fit a tensor of shape {list(shape)}")
        counts = (-(-extent // block) for extent, block in zip(shape, self._blocks, strict=True))
        return self.sizes | dict(zip(self.axis_names, counts, strict=True))

    def stored_shape(self, shape: Shape) -> Shape:
        lengths = self._lengths(shape)
        return tuple(math.prod(lengths.get(name, 1) for name in names) for names in self._side(1))

    def pack(self, array: Array, spare: int) -> Array:
        import einops

        padding = [(0, -n % block) for n, block in zip(array.shape, self._blocks, strict=True)]
        whole = np.pad(array, padding, constant_values=array.dtype.type(spare))
        return einops.rearrange(whole, self.pattern, **self._lengths(array.shape))

    def unpack(self, stored: Array, shape: Shape) -> Array:
        import einops

        backwards = "->".join(self.pattern.split("->")[::-1])
        whole = einops.rearrange(stored, backwards, **self._lengths(shape))
        return whole[tuple(map(slice, shape))]
