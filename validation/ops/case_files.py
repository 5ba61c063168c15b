"""Reading and writing case files."""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import msgspec
from more_itertools import collapse

from padcheck.reference.dtypes import DataType
from padcheck.reference.rules import RULES, InvalidArgument
from padcheck.validation.case.case import VERSION, Case, QuantizationSpec, TensorSpec
from padcheck.validation.case.data import KINDS
from padcheck.validation.case.errors import BadInput, unknown
from padcheck.validation.case.json_files import check_version, compact_json, read_json, write_file
from padcheck.validation.ops.arguments.argument import Missing
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.operator import Operator

_T = TypeVar("_T")
Operators: TypeAlias = Mapping[str, Operator]

MAX_BYTES = 16 << 20
_MAX_OPERANDS = 4096
_DEEPEST_AFTER = 8
_MAX_LISTS = {"after": MAX_BYTES, "values": MAX_BYTES}
_COMMON_KEYS = (
    *("version", "op", "name", "dtype", "inputs", "output", "outputs"),
    *("dimensions", "variant", "data", "seed", "after", "expect", "rule"),
)


def _word(keys: dict[str, Any], key: str, known: Iterable[str], place: str) -> None:
    """Lower the case of a name in place, or say what it should have been."""
    if key in keys and not (key == "rule" and keys[key] is None):
        word = keys[key]
        matches = [name for name in known if isinstance(word, str) and name.lower() == word.lower()]
        if not matches:
            raise BadInput(f"{place}.{key}: {unknown(key, word, known)}")
        keys[key] = matches[0]


def _known_keys(keys: Any, known: Iterable[str], place: str) -> dict[str, Any]:
    if not isinstance(keys, dict):
        raise BadInput(f"{place}: expected an object, found {keys!r:.40}")
    for key, value in keys.items():
        if key not in known:
            raise BadInput(f"{place}: {unknown('key', key, known)}")
        most = _MAX_LISTS.get(key, _MAX_OPERANDS)
        if isinstance(value, list | tuple) and len(value) > most:
            raise BadInput(f"{place}.{key}: {len(value)} entries are over the limit of {most}")
    return dict(keys)


def _converted(convert: Callable[[Any], _T], value: Any, place: str) -> _T:
    try:
        return convert(value)
    except (ValueError, msgspec.ValidationError, OverflowError) as error:
        cause, _, path = str(error).partition(" - at `$")
        raise BadInput(f"{place}{path.rstrip('`')}: {cause}") from None


def _tensor(keys: Any, place: str, needs_shape: bool = False) -> dict[str, Any]:
    tensor = _known_keys(keys, TensorSpec.__struct_fields__, place)
    if needs_shape and tensor.get("shape") is None:
        raise BadInput(f"{place}: the key 'shape' is missing")
    if tensor.get("quantization") is not None:
        fields = QuantizationSpec.__struct_fields__
        _known_keys(tensor["quantization"], fields, f"{place}.quantization")
    if tensor.get("values") is not None:
        tensor["values"] = list(collapse([tensor["values"]], base_type=dict, levels=9))
    _word(tensor, "dtype", list(DataType), place)
    return tensor


def _case(keys: dict[str, Any]) -> Case:
    case = msgspec.convert(keys, Case)
    msgspec.json.encode(case.name)  # a lone surrogate is not text
    return case


def _as_written(keys: Any, place: str, operators: Operators) -> tuple[Case, list[Any]]:
    """The case without its earlier ones, and those as they stand."""
    if not isinstance(keys, dict):
        raise BadInput(f"{place}: expected a case object, found {keys!r:.40}")
    check_version(keys.get("version", VERSION), VERSION, place)
    if "op" not in keys:
        every = {name for operator in operators.values() for name in operator.arguments}
        _known_keys(keys, sorted({*_COMMON_KEYS, *every}), place)
        raise BadInput(f"{place}: the key 'op' is missing")
    keys = dict(keys)
    _word(keys, "op", operators, place)
    operator = operators[keys["op"]]
    keys = _known_keys(keys, (*_COMMON_KEYS, *operator.arguments), place)
    _word(keys, "dtype", [dtype.value for dtype in DataType], place)
    _word(keys, "data", KINDS, place)
    _word(keys, "expect", ("pass", "reject"), place)
    _word(keys, "rule", RULES, place)
    arguments = {}
    for name, kind in operator.arguments.items():
        if name in keys:
            arguments[name] = _converted(kind.read, keys.pop(name), f"{place}.{name}")
        elif kind.default is Missing.REQUIRED:
            raise BadInput(f"{place}: the key {name!r} is missing")
    for name in "inputs", "outputs":
        if isinstance(keys.get(name), list | tuple):
            specs = enumerate(keys[name])
            keys[name] = [_tensor(x, f"{place}.{name}[{i}]", name == "inputs") for i, x in specs]
    if "output" in keys:
        if "outputs" in keys:
            raise BadInput(f"{place}: give 'output' or 'outputs', not both")
        output = _tensor(keys.pop("output"), f"{place}.output")
        keys["outputs"] = [
            _converted(lambda x: msgspec.convert(x, TensorSpec), output, f"{place}.output")
        ]
    earlier = _converted(
        lambda x: msgspec.convert(x, list), keys.pop("after", []), f"{place}.after"
    )
    return _converted(_case, keys, place).changed(arguments=arguments), earlier


def parse_case(
    keys: Any, operators: Operators = OPERATORS, place: str = "$", depth: int = 0
) -> Case:
    """The canonical case for a decoded JSON object. `place` is its path, for messages."""
    case, after = _as_written(keys, place, operators)
    if after and depth == _DEEPEST_AFTER:
        raise BadInput(f"{place}: 'after' is nested more than {_DEEPEST_AFTER} deep")
    earlier = [
        parse_case(x, operators, f"{place}.after[{i}]", depth + 1) for i, x in enumerate(after)
    ]
    flat = tuple(step for one in earlier for step in (*one.after, one.changed(after=())))
    if case.rule and case.expect != "reject":
        raise BadInput(f'{place}.rule: a rule needs "expect": "reject"')
    operator = operators[case.op]
    _known_keys(case.dimensions, operator.dimensions, f"{place}.dimensions")
    with contextlib.suppress(InvalidArgument):
        if any(
            x.values is not None and op.ROLE is not Role.INDEX for op, x in operator.stored(case)
        ):
            raise BadInput(f"{place}: only indices have 'values'; 'data' and 'seed' fill the rest")
    try:
        case = operator.canonical(case.changed(after=flat))
        if case.expect != "reject":
            operator.resolve(case)
    except InvalidArgument as refusal:
        hint = 'add "expect": "reject" if that is the point'
        raise BadInput(f"{place}: the case is invalid: {refusal}; {hint}") from None
    return case


def parse_cases(document: Any, operators: Operators = OPERATORS) -> list[Case]:
    if isinstance(document, list):
        return [parse_case(keys, operators, f"$[{index}]") for index, keys in enumerate(document)]
    return [parse_case(document, operators)]


class CaseFile:
    """Read at once, and parsed when the operators are known: a target's file may declare more."""

    def __init__(self, path: Path) -> None:
        self._path, self._document = path, read_json(path, MAX_BYTES)

    def cases(self, operators: Operators = OPERATORS) -> list[Case]:
        try:
            return parse_cases(self._document, operators)
        except BadInput as error:
            raise BadInput(f"{self._path}: {error}") from None


def case_path(directory: Path, label: str, case_id: str) -> Path:
    """A name that says what the case is, and that no other case has."""
    return directory / f"{re.sub(r'[^A-Za-z0-9_]+', '-', label)[:100]}-{case_id}.json"


def write_case(path: Path, keys: dict[str, Any]) -> None:
    write_file(path, compact_json(keys) + "\n")
