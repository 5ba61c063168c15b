"""What a sweep fixes of a case. The sampler draws the rest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.case import DataKind, QuantizationSpec, Shape

DENSE = ("dense", "dense")


class PartialCase(NamedTuple):
    """The parts of a case that are fixed before the rest is drawn."""

    dtype: DataType | None = None
    # Values of the operator's arguments, as a case writes them.
    arguments: Mapping[str, Any] = MappingProxyType({})
    shape: Shape | None = None
    # Extents of dimensions, which take the place of what the shape says.
    dims: Mapping[str, Any] = MappingProxyType({})
    variant: Mapping[str, Any] = MappingProxyType({})
    # Each pair is for the inputs, and for the outputs.
    layouts: tuple[str, str] | None = None
    offsets: tuple[int, int] | None = None
    pitch: int = 0
    data: DataKind | None = None
    seed: int | None = None
    # For several inputs: their extents on the axis that joins them.
    extents: Sequence[int] | None = None
    # One for each input, then the output's.
    quantizations: Sequence[QuantizationSpec] | None = None
    # The arguments touch only this many of the last axes.
    inner_axes: int | None = None
    # The inputs are to end exactly at a guard page.
    whole_pages: bool = False
    # The constant is to appear in the output.
    shows_constant: bool = False
    # The source gets the output's layout.
    same_layout: bool = False
    # The arguments are to be of the kind that fast paths are written for: even, aligned, few.
    is_regular: bool = False
    # The tensors are as large as memory allows, so the arguments must not grow them.
    is_huge: bool = False

    @property
    def is_aimed(self) -> bool:
        """Whether a sweep fixed the data, place or size, so no element may be cut or shared."""
        aims = self.data, self.inner_axes, self.whole_pages, self.shows_constant, self.is_huge
        return any(aims)

    def with_arguments(self, **arguments: Any) -> PartialCase:
        return self._replace(arguments={**self.arguments, **arguments})


def on_axis(rank: int, axis: int, extent: int, others: int = 1) -> Shape:
    """`extent` on one axis, `others` on its neighbour, and 1 elsewhere."""
    shape = [1] * rank
    shape[axis - 1] = others
    shape[axis] = extent
    return tuple(shape)
