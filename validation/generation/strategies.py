"""The public Hypothesis strategies. They draw with the same code as the gate does."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, Unpack

from hypothesis import strategies as st

from padcheck.reference.dtypes import DataType
from padcheck.validation.errors import BadInput
from padcheck.validation.generation.domain import Domain, Strided
from padcheck.validation.generation.sampler import Hints, Sampler
from padcheck.validation.generation.search import sampler_for
from padcheck.validation.operators import OPERATORS
from padcheck.validation.targets.target import DomainOptions, Target, declared_domain

_T = TypeVar("_T")
_MOST_ELEMENTS = 4096


def _sampled(domain: Domain, make: Callable[[Sampler], _T]) -> st.SearchStrategy[_T]:
    @st.composite
    def padcheck_values(draw: st.DrawFn) -> _T:
        return make(sampler_for(draw, domain, _MOST_ELEMENTS, []))

    return padcheck_values()


def cases(
    subject: Target | str, **domain: Unpack[DomainOptions]
) -> st.SearchStrategy[dict[str, Any]]:
    """Valid cases, as the objects of a case file, for `padcheck.check`.

    Give a target for cases of its domain, or an operator's name and a target's domain arguments.
    """
    if isinstance(subject, Target) and domain:
        raise BadInput("a target already has its domain; name an operator to give another")
    inside = subject.domain if isinstance(subject, Target) else declared_domain(subject, domain)
    drawn = _sampled(
        inside, lambda sampler: OPERATORS[inside.op].draw(sampler, Hints()).canonical()
    )
    if isinstance(subject, Target) and (where := subject.where):
        drawn = drawn.filter(lambda case: where(case.problem().for_target()))
    return drawn.map(lambda case: case.to_json())


def dtypes() -> st.SearchStrategy[DataType]:
    return st.sampled_from(DataType)


def shapes(
    ranks: Iterable[int] | None = None, empty: bool = False
) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes whose extents favour the edges of vectors and tiles."""
    domain = declared_domain("copy", {"ranks": ranks, "empty": empty})
    return _sampled(domain, lambda sampler: sampler.shape(Hints()))


def layouts(
    shape: Sequence[int], strided: Strided = True, output: bool = False
) -> st.SearchStrategy[tuple[tuple[int, ...], int]]:
    """(strides, offset) in elements. An `output` layout never overlaps itself."""

    def layout(sampler: Sampler) -> tuple[tuple[int, ...], int]:
        spec = sampler.tensor(tuple(shape), DataType.UINT8, Hints(), is_output=output)
        info = spec.info(DataType.UINT8)
        return info.strides, info.offset

    return _sampled(declared_domain("copy", {"strided": strided}), layout)


def paddings(
    shape: Sequence[int], mode: str = "constant", wide: bool = False, cropping: bool = False
) -> st.SearchStrategy[list[list[int]]]:
    """Padding lists that are valid for this shape and mode."""
    domain = declared_domain("pad", {"modes": [mode], "wide": wide, "cropping": cropping})
    hints = Hints(DataType.UINT8, shape=tuple(shape))
    return _sampled(
        domain, lambda sampler: OPERATORS["pad"].draw(sampler, hints).to_json()["padding"]
    )
