"""Makes a failing case smaller. It works on the case's JSON, so it needs no code for an operator.

Candidates are tried smallest first. Those that pass are cheap, while each crash or hang costs a
worker, and the first that fails is already the largest step.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

from padcheck.validation.cases.case import Case
from padcheck.validation.cases.files import parse_case
from padcheck.validation.errors import BadInput
from padcheck.validation.generation.domain import Domain

Json: TypeAlias = Any
Path: TypeAlias = tuple[str | int, ...]
Edit: TypeAlias = Callable[[Json], Json]

_REQUIRED = (
    "version",
    "op",
    "dtype",
    "inputs",
    "shape",
    "mode",
    "after",
    "scale",
    "expect",
    "rule",
)
_ALL_TRIED_BELOW = 36
_MOST_SINGLE_EDITS = 500
_WALKS = 150
# Their position data reads as 1, 2, 3; a fault that stays in one does not depend on the type.
_PLAIN_TYPES = ("float32", "uint8")
_DROP = object()


def _set(node: Json, path: Path, value: Json) -> Json:
    """A copy with the value at `path` replaced, or dropped. Raises LookupError if there is none."""
    head, rest = path[0], path[1:]
    copy = node.copy()
    copy[head] = _set(node[head], rest, value) if rest else (node[head], value)[1]
    if copy[head] is _DROP:
        del copy[head]
    return copy


def _leaves(node: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            if key not in ("after", "version"):
                yield (*path, key), child
                yield from _leaves(child, (*path, key))


def _nearer_zero(number: int) -> list[int]:
    size = abs(number)
    powers = [1 << bits for bits in range(size.bit_length())]
    sizes = {
        *range(min(size, _ALL_TRIED_BELOW)),
        *powers,
        *(p + 1 for p in powers),
        *(size - p for p in powers),
    }
    return [n if number > 0 else -n for n in sorted(sizes) if n < size]


def _tensors(keys: Json) -> list[Json]:
    return [*keys["inputs"], keys.get("output", {})]


def _with_tensors(keys: Json, tensors: list[Json]) -> Json:
    return {**keys, "inputs": tensors[:-1], "output": tensors[-1]}


def _without_axis(kind: type[Case], axis: int, keys: Json) -> Json:
    rank = len(keys["inputs"][0]["shape"])

    def without(owner: Json, names: tuple[str, ...]) -> Json:
        return {k: v[:axis] + v[axis + 1 :] if k in names else v for k, v in owner.items()}

    tensors = [without(tensor, ("shape", "element_strides")) for tensor in _tensors(keys)]
    keys = without(_with_tensors(keys, tensors), kind.PER_AXIS)
    for name in kind.AXIS_KEYS:
        index = keys.get(name, 0) % rank
        keys[name] = index - (index > axis)
    return keys


def _resized(axis: int, change: int, only: int | None, keys: Json) -> Json:
    """One input, or all, and an output whose shape is spelled out."""
    tensors = _tensors(keys)
    for index, tensor in enumerate(tensors):
        if "shape" in tensor and (only in (None, index) or index == len(tensors) - 1):
            tensors[index] = _set(tensor, ("shape", axis), tensor["shape"][axis] + change)
    return _with_tensors(keys, tensors)


def _retyped(dtype: str, keys: Json) -> Json:
    tensors = [{**tensor, "quantization": None} for tensor in _tensors(keys)]
    return {**_with_tensors(keys, tensors), "dtype": dtype}


def _edits(kind: type[Case], keys: Json) -> list[list[Edit]]:
    """Single steps towards a simpler case, in lists of alternatives for one part of it."""

    def setting(path: Path, value: Json) -> Edit:
        return lambda case: _set(case, path, value)

    def resizing(axis: int, extent: int, only: int | None) -> list[Edit]:
        changes = [smaller - extent for smaller in _nearer_zero(extent)]
        return [partial(_resized, axis, change, only) for change in changes]

    inputs = keys["inputs"]
    edits: list[list[Edit]] = [[partial(_retyped, dtype) for dtype in _PLAIN_TYPES]]
    for axis, extent in enumerate(inputs[0]["shape"]):
        edits.append([partial(_without_axis, kind, axis)])
        if all(each["shape"][axis] == extent for each in inputs):
            edits.append(resizing(axis, extent, None))
        for index, each in enumerate(inputs if len(inputs) > 1 else ()):
            if all(axis == keys.get(key, 0) % len(each["shape"]) for key in kind.AXIS_KEYS):
                edits.append(resizing(axis, each["shape"][axis], index))
    for count in _nearer_zero(len(inputs))[1:]:
        edits.append([setting(("inputs",), inputs[:count]), setting(("inputs",), inputs[-count:])])
    for path, value in _leaves(keys):
        is_input = path[0] == "inputs" and len(path) == 2
        if is_input or (isinstance(path[-1], str) and path[-1] not in _REQUIRED):
            edits.append([setting(path, _DROP)])
        if isinstance(value, int) and "shape" not in path:
            edits.append([setting(path, smaller) for smaller in _nearer_zero(value)])
        elif isinstance(value, float):
            edits.append([setting(path, 1.0)])
    return [alternatives for alternatives in edits if alternatives]


def _applied(edit: Edit, keys: Json) -> Json:
    """Earlier cases get the same edit, since a stale cache is often keyed by what they share."""
    earlier = []
    for case in keys.get("after", ()):
        try:
            earlier.append(edit(case))
        except (LookupError, TypeError, AttributeError):
            earlier.append(case)
    return {**edit(keys), "after": earlier}


def complexity(case: Case) -> tuple[int, ...]:
    leaves = [value for _, value in _leaves(case.to_json())]
    numbers = sum(abs(value) for value in leaves if isinstance(value, int))
    odd_floats = sum(isinstance(value, float) and value != 1 for value in leaves)
    # An empty tensor is a special case, not a simple one.
    return case.elements or 3, len(leaves), numbers + odd_floats, case.dtype not in _PLAIN_TYPES


def _candidates(case: Case, domain: Domain, chance: random.Random) -> Iterator[Case]:
    kind, start = type(case), case.to_json()
    edits = _edits(kind, start)
    singles = [edit for alternatives in edits for edit in alternatives]
    for edit in chance.sample(singles, min(len(singles), _MOST_SINGLE_EDITS)):
        if smaller := _valid(edit, start, domain):
            yield smaller
    # Several edits at once get past a fault that needs two numbers to change together.
    for _ in range(_WALKS):
        keys = start
        for alternatives in chance.sample(edits, min(len(edits), chance.randint(2, 8))):
            edit = alternatives[int(len(alternatives) * chance.random() ** 3)]
            if smaller := _valid(edit, keys, domain):
                keys = smaller.to_json()
                yield smaller


def _valid(edit: Edit, keys: Json, domain: Domain) -> Case | None:
    try:
        case = parse_case(_applied(edit, keys))
    except (BadInput, LookupError, TypeError):  # an earlier edit removed what this one changes
        return None
    return case if all(map(domain.admits, (case, *case.after))) else None


def shrink(
    case: Case, domain: Domain, fails: Callable[[Case], bool], deadline: float
) -> list[Case]:
    """Ever smaller cases that fail, beginning with `case`."""
    chain, tried, chance = [case], {case.id}, random.Random(case.id)
    while case.expect != "reject" and time.monotonic() < deadline:
        fresh = {each.id: each for each in _candidates(case, domain, chance)}
        ranked = sorted((complexity(each), key) for key, each in fresh.items() if key not in tried)
        current = complexity(case)
        for size, key in ranked:
            if size >= current or time.monotonic() > deadline:
                return chain
            tried.add(key)
            if fails(fresh[key]):
                case = fresh[key]
                chain.append(case)
                break
        else:
            break
    return chain
