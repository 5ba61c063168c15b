"""A back end: a target for each operator that it may have, from one table."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from padcheck.reference.dtypes import DataType, data_type
from padcheck.validation.case.domain import STRIDE_LEVELS, Membership
from padcheck.validation.case.errors import BadInput
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.targets.domains import TargetOptions, chosen, listed
from padcheck.validation.targets.target import Target


class Family(tuple[Target, ...]):
    """Its targets. A variable that holds it names them all for --target."""


class Member(NamedTuple):
    """A row of a table: what the library can do of one operator, under the target's `label`."""

    op: str
    options: dict[str, Any]
    label: str = ""


def _both(
    first: Callable[[Any], object], second: Callable[[Any], object]
) -> Callable[[Any], object]:
    def both(case: Any) -> object:
        return first(case) and second(case)

    return both


def _narrowed(member: Member, given: dict[str, Any]) -> dict[str, Any] | None:
    """What both the table and the user allow, if anything."""
    operator, options = OPERATORS[member.op], dict(member.options)
    known: dict[str, Any] = {
        "dtypes": tuple(DataType),
        "ranks": operator.ranks,
        "modes": operator.whole.choices.get("mode"),
    }
    for key, value in given.items():
        if key in known and value is not None:
            asked = [
                data_type(x) if key == "dtypes" else str(x).lower() if key == "modes" else x
                for x in listed(value)
            ]
            if known[key]:
                options[key] = [x for x in options.get(key, known[key]) if x in asked]
        elif key == "arguments":
            limits = options.get(key, {})
            mine = {name: listed(x) for name, x in value.items() if name in operator.passed}
            options[key] = limits | {
                n: [x for x in mine[n] if x in limits.get(n, [x])] for n in mine
            }
        elif key == "where" and key in options:
            options[key] = _both(options[key], value)
        elif key == "strided" and value in STRIDE_LEVELS:
            options[key] = min(options.get(key, False), value, key=STRIDE_LEVELS.index)
        elif key in ("empty", "wide", "cropping", "negative_indices", "requantize"):
            options[key] = value and options.get(key, False)
        elif key not in ("inputs", "checks_indices") or (
            operator.takes_list if key == "inputs" else len(operator.operands) > 1
        ):
            options[key] = value
    rank = len(str(given.get("shape", "")).split())
    lists = [
        *(options[key] for key in known if key in options),
        *options.get("arguments", {}).values(),
    ]
    return options if all(lists) and rank in (0, *options.get("ranks", operator.ranks)) else None


def family(
    name: str,
    members: Sequence[Member],
    ops: Iterable[str] | None,
    domain: dict[str, Any],
    make: Callable[[Member, TargetOptions, str, Membership], Target],
) -> Family:
    """A target for each member that the user's `ops` and `domain` leave a call for."""
    wanted, targets = chosen("operator", ops, tuple(dict.fromkeys(x.op for x in members))), []
    for member in members:
        if member.op in wanted and (options := _narrowed(member, domain)) is not None:
            label = f"{name}_{member.label or member.op}"
            targets.append(
                make(member, cast(TargetOptions, options), label, Membership(name, ops is not None))
            )
    present = {target.domain.op for target in targets}
    types = {dtype for target in targets for dtype in target.domain.dtypes}
    lacking = [op for op in wanted if op not in present and (ops is not None or not present)]
    if lacking := lacking or [
        x for x in listed(domain.get("dtypes") or ()) if data_type(x) not in types
    ]:
        raise BadInput(f"{name}: the domain leaves no call with {lacking[0]}")
    for target in targets:
        keys = [word for key, word in (("dtypes", "type "), ("ranks", "rank ")) if domain.get(key)]
        named = tuple(words for words in target.domain.named if words.startswith(tuple(keys)))
        object.__setattr__(target, "domain", replace(target.domain, named=named))
    return Family(targets)
