"""The public Hypothesis strategies. They draw with the same code as the gate does."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, Unpack

from hypothesis import strategies as st

from padcheck.reference.dtypes import DEFAULT_TYPES, DataType
from padcheck.validation.case.case import TensorSpec
from padcheck.validation.case.domain import Domain, Strided
from padcheck.validation.case.errors import BadInput, Unsupported
from padcheck.validation.generate.search import sampler_for
from padcheck.validation.ops.builtin.copying import COPY
from padcheck.validation.ops.builtin.pad import PAD
from padcheck.validation.ops.drawing import draw as draw_case
from padcheck.validation.ops.inside import objection
from padcheck.validation.ops.model import evaluate
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.ops.sampler import Sampler
from padcheck.validation.targets.declaring import operator_of
from padcheck.validation.targets.domains import DomainOptions, declared_domain
from padcheck.validation.targets.target import Target

_T = TypeVar("_T")
_MAX_ELEMENTS = 4096


def _sampled(domain: Domain, make: Callable[[Sampler], _T]) -> st.SearchStrategy[_T]:
    @st.composite
    def padcheck_values(draw: st.DrawFn) -> _T:
        return make(sampler_for(draw, domain, _MAX_ELEMENTS, []))

    return padcheck_values()


def cases(
    subject: Target | Operator | str, **domain: Unpack[DomainOptions]
) -> st.SearchStrategy[dict[str, Any]]:
    """Valid cases, as the objects of a case file, for `padcheck.check`.

    Give a target for cases of its domain, or an operator's name and a target's domain arguments.
    """
    if isinstance(subject, Target) and domain:
        raise BadInput("a target already has its domain; name an operator to give another")
    operator = subject.operator if isinstance(subject, Target) else operator_of(subject)
    inside = subject.domain if isinstance(subject, Target) else declared_domain(operator, domain)
    target = subject if isinstance(subject, Target) else None

    def is_kept(resolved: ResolvedCase | None) -> bool:
        if resolved is None:
            return False
        try:
            resolved = resolved if operator.formula else evaluate(resolved).resolved
            if target:
                target.require_wanted(resolved)
        except Unsupported:
            return False
        return not objection(resolved)

    drawn: st.SearchStrategy[Any] = _sampled(
        inside, lambda x: draw_case(operator, x, PartialCase())
    )
    return drawn.filter(is_kept).map(lambda resolved: resolved.case.to_json())


def dtypes() -> st.SearchStrategy[DataType]:
    return st.sampled_from(DEFAULT_TYPES)


def shapes(
    ranks: Iterable[int] | None = None, empty: bool = False
) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes whose extents favour the edges of vectors and tiles."""
    domain = declared_domain(COPY, {"ranks": ranks, "empty": empty})
    return _sampled(domain, lambda sampler: sampler.shape(PartialCase()))


def layouts(
    shape: Sequence[int], strided: Strided = True, output: bool = False
) -> st.SearchStrategy[tuple[tuple[int, ...], int]]:
    """(strides, offset) in elements. An `output` layout never overlaps itself."""

    def layout(sampler: Sampler) -> tuple[tuple[int, ...], int]:
        spec = sampler.tensor(
            TensorSpec(tuple(shape)), DataType.UINT8, PartialCase(), is_output=output
        )
        info = spec.info(DataType.UINT8)
        return info.strides, info.offset

    return _sampled(declared_domain(COPY, {"strided": strided}), layout)


def paddings(
    shape: Sequence[int], mode: str = "constant", wide: bool = False, cropping: bool = False
) -> st.SearchStrategy[list[list[int]]]:
    """Padding lists that are valid for this shape and mode."""
    domain = declared_domain(
        PAD, {"modes": [mode], "wide": wide, "cropping": cropping, "empty": 0 in shape}
    )
    fixed = PartialCase(DataType.UINT8, shape=tuple(shape))
    drawn: st.SearchStrategy[Any] = _sampled(
        domain, lambda sampler: draw_case(PAD, sampler, fixed, 1)
    )
    return drawn.filter(bool).map(lambda resolved: resolved.case.to_json()["padding"])
