"""The cases that a target says it can handle."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import msgspec

from padcheck.reference.dtypes import DataType
from padcheck.reference.layout import Layout, dense_strides
from padcheck.validation.case.packed import Packed

Strided: TypeAlias = bool | Literal["pitched", "forward"]
Mode: TypeAlias = dict[str, Any]
# Each allows all that those before it do.
STRIDE_LEVELS: tuple[Strided, ...] = (False, "pitched", "forward", True)
# The name of an operator's results, where operands go by name.
RESULTS = "outputs"
# What real allocators give, and so what a kernel for dense tensors may assume.
ALLOCATOR_ALIGNMENT = 16
_MAX_MODES = 12


def stride_level(view: Layout) -> int:
    """The first of STRIDE_LEVELS that allows this view."""
    if view.strides == dense_strides(view.shape):
        return 1 if view.offset and view.size else 0
    if min(view.strides) < 0:
        return 3
    least = 1
    for depth, (extent, stride) in enumerate(
        zip(view.shape[::-1], view.strides[::-1], strict=True)
    ):
        if stride < least or (stride > least and depth not in (1, 2)):
            return 2
        least = stride * (extent or 1)
    return 1


class Membership(msgspec.Struct, frozen=True):
    """The back end that a target belongs to, and whether `ops` lists its operator."""

    name: str
    is_named: bool = False


class Domain(msgspec.Struct, frozen=True):
    """The cases that a target takes. Most fields are its arguments of the same names."""

    op: str
    dtypes: tuple[DataType, ...]
    ranks: tuple[int, ...]
    # The values of each argument that is a choice.
    choices: dict[str, tuple[Any, ...]] = {}
    # The freest layout of any operand. If there are `strided_by_name`, each operand has its own.
    strided: Strided = False
    # The opt-ins, such as empty and wide.
    options: tuple[str, ...] = ()
    arguments: dict[str, tuple[Any, ...]] = {}
    input_counts: tuple[int, ...] = ()
    max_extent: int | None = None
    max_bytes: int | None = None
    dims: dict[str, Sequence[int]] = {}
    # The first input's dimensions, for an operator that names none.
    axis_names: tuple[str, ...] = ()
    acts_on: tuple[int, ...] | None = None
    strided_by_name: dict[str, Strided] = {}
    dense_axes: dict[str, int] = {}
    same_strides: tuple[tuple[str, ...], ...] = ()
    alignment: int = ALLOCATOR_ALIGNMENT
    variants: dict[str, tuple[Any, ...]] = {}
    packed: dict[str, Packed] = {}
    # The width and the height of the device's largest image.
    max_image: tuple[int, int] = (1 << 16, 1 << 16)
    ulps: int = 0
    # A target that returns its results never sees their layout.
    writes_output: bool = True
    # Whether it is also given calls that it must refuse by the right rule.
    invalid: bool = False
    # The size of its quick plan, if that is not the operator's usual one.
    cases: int = 0
    # What the target lists itself, such as "rank 2". A run must reach each of these.
    named: tuple[str, ...] = ()

    @property
    def has_images(self) -> bool:
        return any(packed.image for packed in self.packed.values())

    @property
    def is_narrowed(self) -> bool:
        """Whether it has limits that a drawn case may still exceed."""
        sizes = self.max_extent, self.max_bytes, self.input_counts, self.axis_names
        layouts = self.strided_by_name, self.same_strides, self.dense_axes, self.packed
        return any((*sizes, *layouts, self.arguments, self.acts_on is not None))

    def strides_of(self, operand: str) -> Strided:
        if operand in self.packed or (operand == RESULTS and not self.writes_output):
            return False
        own = self.strided_by_name.get(operand, False) if self.strided_by_name and operand else True
        return min(own, self.strided, key=STRIDE_LEVELS.index)

    def axes(self, rank: int) -> Sequence[int]:
        """Those that an argument may touch."""
        if self.acts_on is None:
            return range(rank)
        return sorted({axis % rank for axis in self.acts_on if -rank <= axis < rank})

    @property
    def modes(self) -> list[Mode]:
        """The combinations of the choices; where there are many, each value at least once."""
        rows = list(itertools.product(*self.choices.values()))
        if len(rows) > _MAX_MODES:
            longest = max(map(len, self.choices.values()))
            rows = [tuple(v[i % len(v)] for v in self.choices.values()) for i in range(longest)]
        return [dict(zip(self.choices, row, strict=True)) for row in rows]

    def in_words(self) -> list[str]:
        lists: dict[str, Any] = {"types": self.dtypes, "ranks": self.ranks, "axes": self.axis_names}
        lists |= {**self.choices, **self.arguments, **self.dims, **self.variants}
        lists |= {"acts on axes": self.acts_on, "inputs": self.input_counts, "with": self.options}
        words = [
            f"{name} {values if isinstance(values, range) else ', '.join(map(str, values))}"
            for name, values in lists.items()
            if values
        ]
        views = "dense tensors", "pitched views", "views with no negative stride", "any views"
        limits = {"extents": self.max_extent, "bytes": self.max_bytes}
        words += [f"{name} up to {most:,}" for name, most in limits.items() if most]
        words += dict.fromkeys(f"packed as {packed.pattern}" for packed in self.packed.values())
        return [*words, views[STRIDE_LEVELS.index(self.strided)]]

    def left_out(self, whole: Domain) -> list[str]:
        """What the whole operator has and this domain lacks, for the summary."""
        gaps = []
        lists: list[tuple[str, tuple[Any, ...], tuple[Any, ...]]] = [
            ("types", self.dtypes, whole.dtypes),
            *((f"{name}s", self.choices[name], every) for name, every in whole.choices.items()),
            ("ranks", self.ranks, whole.ranks),
        ]
        for name, mine, every in lists:
            absent = [str(item) for item in every if item not in mine]
            if len(absent) > len(mine):
                gaps.append(f"{name} other than {', '.join(map(str, mine))}")
            elif absent:
                gaps.append(f"{name} {', '.join(absent)}")
        narrowed = {"input counts": self.input_counts, "axes": self.acts_on}
        for name, values in {**self.arguments, **self.dims, **narrowed}.items():
            if values:
                listed = values if isinstance(values, range) else ", ".join(map(str, values))
                gaps.append(f"{name} other than {listed}")
        if self.max_bytes:
            gaps.append(f"operands of over {self.max_bytes:,} bytes")
        if self.max_extent:
            gaps.append(f"extents over {self.max_extent:,}")
        views = ("strided", "views that are not pitched", "negative strides")
        gaps += views[STRIDE_LEVELS.index(self.strided) :][:1]
        return gaps + [option for option in whole.options if option not in self.options]
