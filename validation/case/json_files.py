"""Reading and writing the files that padcheck stores, with errors that name the file."""

import contextlib
import json
import math
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from padcheck.validation.case.errors import BadInput, Unavailable

_T = TypeVar("_T")
_MAX_NUMBER = 400
_MAX_STORED_BYTES = 1 << 30
_MAX_PIPED = 64 << 20


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = dict(pairs)
    if len(keys) < len(pairs):
        twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {twice!r:.80} appears twice in one object")
    return keys


def _float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(
            f'{text:.40} is not a finite number; write "inf", "-inf" or "nan" in quotes'
        )
    return number


def _integer(text: str) -> int:
    if len(text) > _MAX_NUMBER:
        raise ValueError(f"the number {text:.20}... has over {_MAX_NUMBER} digits")
    return int(text)


def _read_bytes(path: Path, most_bytes: int) -> bytes:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        raw = b"" if size > most_bytes else file.read(size or min(most_bytes, _MAX_PIPED) + 1)
    if size > most_bytes or (not size and len(raw) > min(most_bytes, _MAX_PIPED)):
        raise ValueError(f"the file is over the limit of {most_bytes >> 20} MiB")
    return raw


@contextlib.contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise BadInput(f"{path}: {place}: not valid JSON: {error.msg}") from None
    except UnicodeError as error:
        raise BadInput(f"{path}: not UTF-8 text: {error}") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise BadInput(f"{path}: {error}") from None
    except RecursionError:
        raise BadInput(f"{path}: the JSON is nested too deeply") from None
    except MemoryError:
        raise BadInput(f"{path}: the file does not fit in memory") from None


def read_json(path: Path, most_bytes: int) -> Any:
    """A file that people write by hand, where a repeated key or an infinity is a mistake."""
    with _named_errors(path):
        return json.loads(
            _read_bytes(path, most_bytes),
            object_pairs_hook=_object,
            parse_float=_float,
            parse_constant=_float,
            parse_int=_integer,
        )


class _Versioned(msgspec.Struct):
    version: Any


def read_stored(path: Path, kind: type[_T], newest_version: int) -> _T:
    """A file that padcheck wrote, which may be very large."""
    with _named_errors(path):
        text = _read_bytes(path, _MAX_STORED_BYTES).decode("utf-8-sig")
        check_version(msgspec.json.decode(text, type=_Versioned).version, newest_version, "$")
        return msgspec.json.decode(text, type=kind)


def check_version(version: Any, newest: int, place: str) -> None:
    if type(version) is not int or version < 1:
        raise BadInput(f"{place}.version: expected a whole number from 1, found {version!r:.40}")
    if version > newest:
        raise BadInput(
            f"{place}.version: version {version} is from a newer padcheck; this one reads {newest}"
        )


def compact_json(keys: dict[str, Any]) -> str:
    """An object with one key on each line."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in keys.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def write_file(path: Path, content: str | bytes) -> None:
    """Write all of it or leave the old file. Failing to is never a verdict on the device."""
    raw = content.encode(errors="replace") if isinstance(content, str) else content
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            path.write_bytes(raw)  # such as /dev/stdout
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(raw)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}") from None
