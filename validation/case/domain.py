"""The cases that a target says it can handle."""

from __future__ import annotations

import itertools
from typing import Any, Literal, TypeAlias

import msgspec

from padcheck.reference.dtypes import DataType
from padcheck.reference.layout import Layout, dense_strides

Strided: TypeAlias = bool | Literal["pitched", "forward"]
Mode: TypeAlias = dict[str, Any]
# Each allows all that those before it do.
FREEDOMS: tuple[Strided, ...] = (False, "pitched", "forward", True)
_MAX_MODES = 12


def freedom_needed(view: Layout) -> int:
    """The first of FREEDOMS that allows this view."""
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


class Domain(msgspec.Struct, frozen=True):
    """`options` holds the opt-ins, such as empty and wide. `choices` has the values of each
    argument that is a choice, and `arguments` those of any other that the target narrows.

    A target that returns its result does not see the output's layout; `writes_output` is then
    false. Only padcheck's own operators, which name their rules, take `invalid` cases.
    `named` has the types, ranks and choices that the target lists itself, such as "rank 2". A run
    must reach each of those.
    """

    op: str
    dtypes: tuple[DataType, ...]
    ranks: tuple[int, ...]
    choices: dict[str, tuple[Any, ...]] = {}
    strided: Strided = False
    options: tuple[str, ...] = ()
    arguments: dict[str, tuple[Any, ...]] = {}
    input_counts: tuple[int, ...] = ()
    max_extent: int | None = None
    writes_output: bool = True
    invalid: bool = False
    named: tuple[str, ...] = ()

    @property
    def modes(self) -> list[Mode]:
        """The combinations of the choices; where there are many, each value at least once."""
        rows = list(itertools.product(*self.choices.values()))
        if len(rows) > _MAX_MODES:
            longest = max(map(len, self.choices.values()))
            rows = [tuple(v[i % len(v)] for v in self.choices.values()) for i in range(longest)]
        return [dict(zip(self.choices, row, strict=True)) for row in rows]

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
        for name, values in {**self.arguments, "input counts": self.input_counts}.items():
            if values:
                gaps.append(f"{name} other than {', '.join(map(str, values))}")
        if self.max_extent:
            gaps.append(f"extents over {self.max_extent:,}")
        views = ("strided", "views that are not pitched", "negative strides")
        gaps += views[FREEDOMS.index(self.strided) :][:1]
        return gaps + [option for option in whole.options if option not in self.options]
