"""From a target's keyword arguments to its domain."""

import bisect
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar

from msgspec.structs import replace

from padcheck.reference.dtypes import DEFAULT_TYPES, DataType, data_type
from padcheck.reference.tensor_info import MAX_RANK
from padcheck.validation.case.domain import (
    ALLOCATOR_ALIGNMENT,
    RESULTS,
    STRIDE_LEVELS,
    Domain,
    Strided,
)
from padcheck.validation.case.errors import BadInput, unknown
from padcheck.validation.case.packed import IMAGE_TYPES, Packed
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.operator import TAKEN, Operator

_T = TypeVar("_T")
_MAX_EXTENT = 1 << 40
_MAX_LISTED = 1 << 20


class DomainOptions(TypedDict, total=False):
    dtypes: Iterable[Any] | None
    modes: Iterable[str] | None
    ranks: Iterable[int] | None
    shape: str
    dims: Mapping[str, int | Iterable[int]]
    acts_on: Iterable[str | int]
    strided: Strided | Mapping[str, Strided]
    dense_axes: int | Mapping[str, int]
    same_strides: Iterable[Iterable[str]]
    alignment: int
    packed: Packed | Mapping[str, Packed]
    inputs: Iterable[int] | None
    max_extent: int | None
    max_bytes: int | None
    arguments: Mapping[str, Iterable[Any]] | None
    variants: Mapping[str, Iterable[Any]]
    ulps: int
    empty: bool
    wide: bool
    cropping: bool
    requantize: bool
    negative_indices: bool
    checks_indices: bool


class TargetOptions(DomainOptions, total=False):
    where: Callable[[Any], object] | None
    files: Iterable[str | os.PathLike[str]]
    read_slack: int
    nan_payloads: bool
    ties: Literal["even", "any"]


def listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def chosen(what: str, given: Any, known: tuple[_T, ...]) -> tuple[_T, ...]:
    """The known values that are given, in their usual order; all of them for None."""
    if given is None:
        return known
    words = [w.lower() if isinstance(w, str) and w not in known else w for w in listed(given)]
    for word in words:
        if word not in known:
            raise BadInput(unknown(what, word, map(str, known)))
    if known and not words:
        raise BadInput(f"an empty list of {what}s leaves nothing to check")
    return tuple(value for value in known if value in words)


def whole_number(what: str, given: Any, least: int, most: int) -> int:
    if not isinstance(given, int) or not least <= given <= most:
        raise BadInput(f"{what} must be a whole number from {least} to {most:,}, not {given!r}")
    return given


def _mapping(what: str, given: Any) -> dict[str, Any]:
    if not isinstance(given or {}, Mapping):
        raise BadInput(f"{what} must be a dict by name, not {given!r}")
    return dict(given or {})


def extents_by_name(given: Any) -> dict[str, Sequence[int]]:
    """The extents that a `dims` argument allows for each name, in rising order."""
    dims: dict[str, Sequence[int]] = {}
    for name, extents in _mapping("dims", given).items():
        if isinstance(extents, range):
            dims[name] = extents[:: 1 if extents.step > 0 else -1]
        else:
            what = f"an extent of {name}"
            dims[name] = sorted({whole_number(what, n, 0, _MAX_EXTENT) for n in listed(extents)})
        if not dims[name] or dims[name][0] < 0:
            raise BadInput(f"dims gives {name} no extent, or a negative one")
    return dims


def _with_arguments(domain: Domain, operator: Operator, options: DomainOptions) -> Domain:
    given = _mapping("arguments", options.get("arguments"))
    modes = options.get("modes")
    if modes is not None:
        given["mode"] = chosen("mode", modes, domain.choices.get("mode", ()))
        given = {name: values for name, values in given.items() if name != "mode" or values}
    choices, arguments = dict(domain.choices), {}
    for name, values in given.items():
        if name not in operator.passed:
            raise BadInput(unknown(f"argument of {operator.name}", name, operator.passed))
        if name in choices:
            choices[name] = chosen(name, values, choices[name])
            continue
        try:
            arguments[name] = tuple(map(operator.arguments[name].read, listed(values)))
        except ValueError as error:
            raise BadInput(f"arguments[{name!r}] must be a list of its values: {error}") from None
        if not arguments[name]:
            raise BadInput(f"an empty list of values for {name} leaves nothing to check")
    # A user's model may refuse a choice outright, and that must not go unnoticed.
    sought = given if operator.formula else choices
    named = [f"{name} {value}" for name in sought for value in choices.get(name, ())]
    return replace(domain, choices=choices, arguments=arguments, named=(*domain.named, *named))


def _by_operand(what: str, given: Any, operator: Operator) -> dict[str, Any]:
    """One value for all operands, or a dict by name in which "inputs" and "outputs" may stand."""
    names = [*(operand.name for operand in operator.operands), RESULTS]
    if not isinstance(given, Mapping):
        return dict.fromkeys(names, given) if given else {}
    groups = {
        "inputs": [x.name for x in operator.operands if x.ROLE is Role.SOURCE],
        RESULTS: [RESULTS, *(x.name for x in operator.operands if x.ROLE is Role.IN_PLACE)],
    }
    for key in given:
        if key not in (*names, *groups):
            raise BadInput(f"{what}: {unknown('operand', key, [*names, 'inputs'])}")
    together = {name: given[key] for key in groups if key in given for name in groups[key]}
    return together | {name: given[name] for name in names if name in given}


def _with_layouts(domain: Domain, operator: Operator, options: DomainOptions) -> Domain:
    strided = _by_operand("strided", options.get("strided"), operator)
    for value in strided.values():
        if value not in STRIDE_LEVELS:
            raise BadInput(f"strided must be True, False, 'pitched' or 'forward', not {value!r}")
    strided = {name: STRIDE_LEVELS[STRIDE_LEVELS.index(value)] for name, value in strided.items()}
    packed = _by_operand("packed", options.get("packed"), operator)
    for operand in operator.operands:
        if operand.ROLE is Role.INDEX and not isinstance(options.get("packed"), Mapping):
            packed.pop(operand.name, None)
        elif operand.name in packed and (
            operand.ROLE is Role.INDEX or operator.name == "fill_border"
        ):
            raise BadInput(f"{operand.name} of {operator.name} cannot be packed")
    if not all(isinstance(each, Packed) for each in packed.values()):
        raise BadInput("packed takes a padcheck.operands.Packed, or a dict of them")
    if any(each.image for each in packed.values()):
        unfit = [dtype for dtype in domain.dtypes if dtype not in IMAGE_TYPES]
        if "empty" in domain.options or (unfit and options.get("dtypes") is not None):
            raise BadInput(f"an image cannot hold {unfit[0] if unfit else 'an empty tensor'}")
    dense = _by_operand("dense_axes", options.get("dense_axes"), operator)
    alike = [tuple(listed(names)) for names in listed(options.get("same_strides", ()))]
    for names in alike:
        operands = [x for name in names for x in operator.operands if x.name == name]
        if len(operands) < max(len(names), 2 - operator.takes_list):
            raise BadInput(f"same_strides takes groups of the operator's operands, not {names}")
    alignment = whole_number("alignment", options.get("alignment", ALLOCATOR_ALIGNMENT), 1, 4096)
    if alignment.bit_count() > 1:
        raise BadInput(f"alignment must be a power of two, not {alignment}")
    return replace(
        domain,
        strided=max(strided.values(), key=STRIDE_LEVELS.index, default=False),
        strided_by_name=strided if isinstance(options.get("strided"), Mapping) else {},
        dense_axes={name: whole_number("dense_axes", n, 0, MAX_RANK) for name, n in dense.items()},
        same_strides=tuple(alike),
        alignment=alignment,
        packed=packed,
    )


def _with_axes(domain: Domain, operator: Operator, options: DomainOptions) -> Domain:
    """The names of the first input's axes, and what is said of them."""
    lead, names = operator.lead, tuple(str(options.get("shape", "")).split())
    if names and operator.dimensions:
        raise BadInput(f"{operator.name} names its dimensions itself, so it takes no shape=")
    # A result's pattern names the input's axes too, unless something else tells their number.
    packed = domain.packed.get(lead.name) or ("ranks" not in options and domain.packed.get(RESULTS))
    if packed and not names and not operator.dimensions:
        names = packed.axis_names
    if len(set(names)) < len(names) or not all(name.isidentifier() for name in names):
        raise BadInput(f"shape must be a different name for each axis, not {' '.join(names)!r}")
    if names and len(names) not in domain.ranks:
        raise BadInput(
            f"{' '.join(names)!r} has {len(names)} axes, and the ranks are {domain.ranks}"
        )
    of_lead = names or [x.text for x in lead.pattern.terms if not lead.pattern.groups]
    acts_on = None
    if "acts_on" in options:
        axes = range(-max(domain.ranks), max(domain.ranks))
        given = chosen("axis", options["acts_on"], (*of_lead, *axes))
        acts_on = tuple(x if isinstance(x, int) else of_lead.index(str(x)) for x in given)
    ranks = (len(names),) if names else domain.ranks
    return replace(domain, axis_names=names, ranks=ranks, acts_on=acts_on)


def _with_dims(domain: Domain, operator: Operator, options: DomainOptions) -> Domain:
    dims = dict(domain.dims)
    for name, extents in extents_by_name(options.get("dims")).items():
        if name not in (known := operator.dimensions or domain.axis_names):
            raise BadInput(unknown("dimension", name, known) + "; shape= names them" * (not known))
        shorter, longer = sorted((extents, dims.get(name, extents)), key=len)
        dims[name] = (
            extents if shorter is longer else [n for n in shorter[:_MAX_LISTED] if n in longer]
        )
    least, most = int("empty" not in domain.options), domain.max_extent or _MAX_EXTENT
    named = list(domain.named)
    for name, extents in dims.items():
        dims[name] = extents[bisect.bisect_left(extents, least) : bisect.bisect(extents, most)]
        if not dims[name]:
            raise BadInput(f"no extent of {name} is left, by all of dims, empty and max_extent")
        named += (
            [f"{name} {n}" for n in dims[name]]
            if isinstance(extents, list) and len(extents) <= 8
            else []
        )
    return replace(domain, dims=dims, named=tuple(named))


def _with_variants(domain: Domain, operator: Operator, options: DomainOptions) -> Domain:
    variants, given = {}, _mapping("variants", options.get("variants"))
    for name, values in given.items():
        try:
            variants[name] = tuple(json.loads(json.dumps(listed(values), allow_nan=False)))
        except (TypeError, ValueError) as error:
            raise BadInput(f"variants[{name!r}] must be a list of JSON values: {error}") from None
        if not variants[name]:
            raise BadInput(f"an empty list of values for {name} leaves nothing to check")
    taken = {*TAKEN, *operator.arguments, *operator.dimensions}
    for name in *domain.axis_names, *variants:
        if name in taken or not str(name).isidentifier():
            raise BadInput(f"{name!r} cannot name an axis or a variant: it is taken, or no word")
        taken.add(name)
    named = [f"{name} {json.dumps(x)}" for name, values in variants.items() for x in values]
    return replace(domain, variants=variants, named=(*domain.named, *named))


def declared_domain(operator: Operator, options: DomainOptions) -> Domain:
    for key in options:
        if key not in TargetOptions.__annotations__:
            raise BadInput(unknown("argument", key, TargetOptions.__annotations__))
    whole, dtypes = operator.whole, options.get("dtypes")
    if dtypes is not None:
        names = [word if isinstance(word, str) else data_type(word) for word in listed(dtypes)]
        dtypes = chosen("dtype", names, whole.dtypes)
    usual = DEFAULT_TYPES if whole.dtypes == tuple(DataType) else whole.dtypes
    opt_ins = dict.fromkeys(
        [*whole.options, *(x for each in operator.operands for x in each.options)]
    )
    if options.get("checks_indices") and "checks_indices" not in opt_ins:
        raise BadInput(f"{operator.name} has no Indices for checks_indices to put out of range")
    possible = tuple(range(1, 4097)) if operator.takes_list else (len(operator.in_inputs),)
    counts, extent, size = map(options.get, ("inputs", "max_extent", "max_bytes"))
    ranks = chosen("rank", options.get("ranks"), operator.ranks)
    named = [f"type {dtype}" for dtype in dtypes or ()]
    domain = replace(
        whole,
        dtypes=dtypes or usual,
        ranks=ranks,
        options=tuple(option for option in opt_ins if options.get(option)),
        input_counts=() if counts is None else chosen("input count", counts, possible),
        max_extent=None if extent is None else whole_number("max_extent", extent, 1, _MAX_EXTENT),
        max_bytes=None if size is None else whole_number("max_bytes", size, 1, 1 << 48),
        ulps=whole_number("ulps", options.get("ulps", 0), 0, 127),
        named=tuple(named),
    )
    for narrowed in _with_arguments, _with_layouts, _with_axes, _with_dims, _with_variants:
        domain = narrowed(domain, operator, options)
    named = [f"rank {rank}" for rank in domain.ranks if options.get("ranks") is not None]
    return replace(domain, named=(*domain.named, *named))
