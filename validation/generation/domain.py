"""The cases that a target says it can handle."""

from __future__ import annotations

from typing import Literal, TypeAlias

import msgspec

from padcheck.reference.dtypes import DataType
from padcheck.reference.layout import Layout, dense_strides
from padcheck.reference.tensor_info import MAX_RANK
from padcheck.validation.cases.case import Case
from padcheck.validation.cases.problem import Problem

Strided: TypeAlias = bool | Literal["pitched"]
_FREEDOM: dict[Strided, int] = {False: 0, "pitched": 1, True: 2}


def _freedom_needed(view: Layout) -> int:
    """0 for C-contiguous at offset 0, 1 with an offset or slack after rows and planes, else 2."""
    if view.strides == dense_strides(view.shape):
        return 1 if view.offset and view.size else 0
    least = 1
    for depth, (extent, stride) in enumerate(
        zip(view.shape[::-1], view.strides[::-1], strict=True)
    ):
        if stride < least or (stride > least and depth not in (1, 2)):
            return 2
        least = stride * (extent or 1)
    return 1


class Domain(msgspec.Struct, frozen=True):
    """`options` holds the opt-ins: empty, wide, cropping, requantize.

    A target that returns its result does not see the output's layout; `writes_output` is then
    false. Only padcheck's own operators, which name their rules, take `invalid` cases.
    """

    op: str
    dtypes: tuple[DataType, ...]
    modes: tuple[str, ...]
    ranks: tuple[int, ...]
    strided: Strided = False
    options: tuple[str, ...] = ()
    writes_output: bool = True
    invalid: bool = False

    @classmethod
    def whole(cls, op: str, kind: type[Case]) -> Domain:
        ranks = tuple(range(kind.LEAST_RANK, MAX_RANK + 1))
        options = ("empty", *kind.OPTIONS)
        return cls(op, tuple(DataType), kind.MODES, ranks, True, options, invalid=True)

    def admits(self, case: Case) -> bool:
        """Whether a valid case, or one that is to be refused, is inside."""
        return case.op == self.op and self.objection(case) is None

    def objection(self, case: Case, problem: Problem | None = None) -> str | None:
        """Why a case of this operator is outside, or None."""
        if case.expect == "reject":
            return None if self.invalid else "invalid cases go only to padcheck's own operators"
        problem = problem or case.problem()
        if case.type not in self.dtypes:
            return f"the target does not declare type {case.dtype}"
        if case.MODES and case.mode_name not in self.modes:
            return f"the target does not declare mode {case.mode_name}"
        if problem.output.rank not in self.ranks:
            return f"the target does not declare rank {problem.output.rank}"
        needed = case.options_needed()
        if not problem.region.size or not all(info.size for info in problem.inputs):
            needed.add("empty")
        if missing := sorted(needed.difference(self.options)):
            return f"the target does not declare {missing[0]}=True"
        if self.strided is not True:
            views = [info.footprint for info in problem.inputs]
            if self.writes_output and not case.IN_PLACE:
                views.append(problem.region)
            if (freedom := max(map(_freedom_needed, views))) > _FREEDOM[self.strided]:
                return f"the target does not declare strided={('pitched', True)[freedom - 1]!r}"
        return None

    def left_out(self, kind: type[Case]) -> list[str]:
        """What the whole operator has and this domain lacks, for the summary."""
        whole = Domain.whole(self.op, kind)
        gaps = []
        for name, mine, every in (
            ("types", self.dtypes, whole.dtypes),
            ("modes", self.modes, whole.modes),
            ("ranks", self.ranks, whole.ranks),
        ):
            absent = [str(item) for item in every if item not in mine]
            if len(absent) > len(mine):
                gaps.append(f"{name} other than {', '.join(map(str, mine))}")
            elif absent:
                gaps.append(f"{name} {', '.join(absent)}")
        if self.strided is not True:
            gaps.append("views that are not pitched" if self.strided else "strided")
        return gaps + [option for option in whole.options if option not in self.options]
