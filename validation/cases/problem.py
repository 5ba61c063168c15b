"""A valid case with everything worked out, and the view of it that a target gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple

from padcheck.reference.dtypes import Quantization
from padcheck.reference.layout import Layout
from padcheck.reference.tensor_info import TensorInfo
from padcheck.validation.cases.case import Case
from padcheck.validation.cases.data import Data


class TensorView(NamedTuple):
    shape: tuple[int, ...]
    quantization: Quantization | None


@dataclass(frozen=True)
class Problem:
    """`region` is the box of the output that holds every element to be written.

    An operator that works in place has no sources: its input is the output's own view.
    """

    case: Case
    infos: Sequence[TensorInfo]
    region: Layout
    constant: int | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # What an array target that works in place is handed, and returns.
    handed: Layout | None = None

    @property
    def sources(self) -> Sequence[TensorInfo]:
        return self.infos[:-1]

    @property
    def output(self) -> TensorInfo:
        return self.infos[-1]

    @property
    def inputs(self) -> Sequence[TensorInfo]:
        return self.infos if self.case.IN_PLACE else self.sources

    @property
    def given(self) -> Layout:
        """The view that a kernel target gets as its output."""
        return self.output.layout if self.case.IN_PLACE else self.region

    @property
    def scalar(self) -> Any:
        """The constant as a numpy scalar of the stored type, or None."""
        return None if self.constant is None else self.output.dtype.scalar(self.constant)

    @property
    def nbytes(self) -> int:
        return sum(info.allocation for info in self.infos) * self.output.dtype.itemsize

    def data(self) -> list[Data]:
        """What each input's allocation holds. The values go on from one input to the next."""
        case, skip, data = self.case, 0, []
        for info in self.inputs:
            data.append(Data(info.dtype, case.data, case.seed, skip))
            skip += info.allocation
        return data

    def for_target(self) -> SimpleNamespace:
        """The `case` argument of a target."""
        dtype = self.output.dtype
        unused = {"mode": "", "padding": None, "axis": None, "border": None}
        return SimpleNamespace(
            op=self.case.op,
            dtype=dtype.value,
            inputs=tuple(TensorView(info.shape, info.quantization) for info in self.inputs),
            output=TensorView(self.given.shape, self.output.quantization),
            constant=self.scalar,
            **{**unused, **self.arguments},
        )
