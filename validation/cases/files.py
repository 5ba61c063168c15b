"""Reading and writing case files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from padcheck.reference.dtypes import DataType
from padcheck.reference.rules import RULES, InvalidArgument
from padcheck.validation.cases.case import VERSION, Case, QuantizationSpec, TensorSpec
from padcheck.validation.cases.data import KINDS
from padcheck.validation.cases.spelling import BITS, NAMED_CONSTANTS
from padcheck.validation.errors import BadInput, unknown
from padcheck.validation.json_files import check_version, compact_json, read_json, write_file
from padcheck.validation.operators import OPERATORS

MOST_BYTES = 16 << 20
MOST_INPUTS = 4096
_DEEPEST_AFTER = 8
_LONGEST_LIST = 64


def _word(keys: dict[str, Any], key: str, known: Iterable[str], place: str) -> None:
    """Lower the case of a name in place, or say what it should have been."""
    if key in keys and not (key == "rule" and keys[key] is None):
        word = keys[key]
        if not isinstance(word, str) or word.lower() not in known:
            raise BadInput(f"{place}.{key}: {unknown(key, word, known)}")
        keys[key] = word.lower()


def _known_keys(keys: Any, known: Iterable[str], place: str) -> dict[str, Any]:
    if not isinstance(keys, dict):
        raise BadInput(f"{place}: expected an object, found {keys!r:.40}")
    for key, value in keys.items():
        if key not in known:
            raise BadInput(f"{place}: {unknown('key', key, known)}")
        most = {"inputs": MOST_INPUTS, "after": MOST_BYTES}.get(key, _LONGEST_LIST)
        if isinstance(value, list | tuple) and len(value) > most:
            raise BadInput(f"{place}.{key}: {len(value)} entries are over the limit of {most}")
    return dict(keys)


def _tensor(keys: Any, place: str, needs_shape: bool) -> dict[str, Any]:
    keys = _known_keys(keys, TensorSpec.__struct_fields__, place)
    if needs_shape and keys.get("shape") is None:
        raise BadInput(f"{place}: the key 'shape' is missing")
    if keys.get("quantization") is not None:
        fields = QuantizationSpec.__struct_fields__
        _known_keys(keys["quantization"], fields, f"{place}.quantization")
    _word(keys, "dtype", list(DataType), place)
    return dict(keys)


def _normalised(keys: Any, place: str) -> tuple[type[Case], dict[str, Any]]:
    if not isinstance(keys, dict):
        raise BadInput(f"{place}: expected a case object, found {keys!r:.40}")
    check_version(keys.get("version", VERSION), VERSION, place)
    if "op" not in keys:
        every = {key for kind in OPERATORS.values() for key in kind.__struct_fields__}
        _known_keys(keys, sorted({"version", "op", *every}), place)
        raise BadInput(f"{place}: the key 'op' is missing")
    keys = dict(keys)
    _word(keys, "op", OPERATORS, place)
    kind = OPERATORS[keys["op"]]
    keys = _known_keys(keys, ("version", "op", *kind.__struct_fields__), place)
    keys.pop("version", None)
    _word(keys, "dtype", list(DataType), place)
    _word(keys, "mode", kind.MODES, place)
    _word(keys, "data", KINDS, place)
    _word(keys, "expect", ("pass", "reject"), place)
    _word(keys, "rule", RULES, place)
    if isinstance(constant := keys.get("constant"), bool):
        keys["constant"] = int(constant)
    elif isinstance(constant, str) and BITS.fullmatch(constant.lower()):
        keys["constant"] = constant.lower()
    elif isinstance(constant, str):
        _word(keys, "constant", NAMED_CONSTANTS, place)
    if isinstance(keys.get("inputs"), list | tuple):
        numbered = enumerate(keys["inputs"])
        keys["inputs"] = [_tensor(spec, f"{place}.inputs[{i}]", True) for i, spec in numbered]
    if "output" in keys:
        keys["output"] = _tensor(keys["output"], f"{place}.output", False)
    return kind, keys


def parse_case(keys: Any, place: str = "$", depth: int = 0) -> Case:
    """The canonical case for a decoded JSON object. `place` is its path, for messages."""
    kind, keys = _normalised(keys, place)
    try:
        case = msgspec.convert(keys, kind)
        msgspec.json.encode(case.changed(after=()))  # a lone surrogate in a name is not text
    except (msgspec.ValidationError, UnicodeError, OverflowError) as error:
        cause, _, path = str(error).partition(" - at `$")
        raise BadInput(f"{place}{path.rstrip('`')}: {cause}") from None
    if case.after and depth == _DEEPEST_AFTER:
        raise BadInput(f"{place}: 'after' is nested more than {_DEEPEST_AFTER} deep")
    earlier = [parse_case(x, f"{place}.after[{i}]", depth + 1) for i, x in enumerate(case.after)]
    flat = tuple(step for one in earlier for step in (*one.after, one.changed(after=())))
    if case.rule and case.expect != "reject":
        raise BadInput(f'{place}.rule: a rule needs "expect": "reject"')
    try:
        case = case.changed(after=flat).canonical()
        if case.expect != "reject":
            case.problem()
    except InvalidArgument as refusal:
        hint = 'add "expect": "reject" if that is the point'
        raise BadInput(f"{place}: the case is invalid: {refusal}; {hint}") from None
    return case


def parse_cases(document: Any) -> list[Case]:
    if isinstance(document, list):
        return [parse_case(keys, f"$[{index}]") for index, keys in enumerate(document)]
    return [parse_case(document)]


def read_cases(path: Path) -> list[Case]:
    document = read_json(path, MOST_BYTES)
    try:
        return parse_cases(document)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def write_case(directory: Path, label: str, case: Case) -> Path:
    """Save a case under a name that says what it is, and that no other case has."""
    path = directory / f"{re.sub(r'[^A-Za-z0-9_]+', '-', label)[:100]}-{case.id}.json"
    write_file(path, compact_json(case.to_json()) + "\n")
    return path


@cache
def corpus() -> list[Case]:
    """Small inputs of faults reported against real libraries and drivers, or found by mutation."""
    with resources.as_file(resources.files(__package__) / "corpus.json") as path:
        return read_cases(path)
