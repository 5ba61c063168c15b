"""Sends a user's functions to another process as they are now, with the values of their globals."""

from __future__ import annotations

import contextlib
import enum
import functools
import importlib
import io
import os
import pickle
import sys
import types
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from padcheck.validation.case.errors import BadInput, user_traceback
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.operator import Operator
from padcheck.validation.targets.declaring import operator_of
from padcheck.validation.targets.loading import Loaded, import_file
from padcheck.validation.targets.provenance.places import is_users
from padcheck.validation.targets.target import Target

_Cached = type(functools.cache(int))
_DATA = (
    types.NoneType,
    int,
    float,
    complex,
    str,
    bytes,
    bytearray,
    range,
    slice,
    PurePath,
    enum.Enum,
)
_CODE = type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, functools.partial
_PLAIN = *_DATA, *_CODE, _Cached, np.ndarray, np.generic, np.dtype, np.ufunc
_DEEPEST = 6


class _Reference(NamedTuple):
    """A module's variable that cannot be copied, such as a library's handle. The worker uses its
    own import's, if that looks the same."""

    module: str
    file: str
    name: str
    looks: str


@functools.cache
def _is_users_file(file: str) -> bool:
    return file.endswith(".py") and is_users(os.path.realpath(file))


def _users_modules() -> dict[str, types.ModuleType]:
    modules = {n: m for n, m in list(sys.modules.items()) if type(m) is types.ModuleType}
    return {n: m for n, m in modules.items() if _is_users_file(str(vars(m).get("__file__")))}


def _is_plain(value: Any, users: dict[str, types.ModuleType], depth: int = 0) -> bool:
    home = type(value).__module__
    if isinstance(value, _PLAIN) or home.startswith("padcheck."):
        return True
    if isinstance(value, dict):
        parts = [*value, *value.values()]
    elif isinstance(value, list | tuple | set | frozenset):
        parts = list(value)
    elif home in users or isinstance(value, types.SimpleNamespace):
        parts = list(getattr(value, "__dict__", {}).values())
    else:
        return False
    return depth < _DEEPEST and all(_is_plain(part, users, depth + 1) for part in parts)


def _looks(value: Any) -> str:
    """Its type, and the name of the library or the function that it stands for."""
    names = map(getattr(value, "__dict__", {}).get, ("_name", "__name__"))
    return " ".join([type(value).__name__, *(os.path.basename(str(x)) for x in names if x)])


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def by_value(subject: object, may_refer: bool) -> bytes:
    users, references = _users_modules(), {}
    for name, module in users.items() if may_refer else ():
        for key, value in list(vars(module).items()):
            if name != "__main__" and not key.startswith("__") and not _is_plain(value, users):
                package = name if vars(module).get("__package__") else ""
                references[id(value)] = _Reference(
                    package, str(module.__file__), key, _looks(value)
                )

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: object) -> tuple[str, ...] | None:
            return tuple(references[id(value)]) if id(value) in references else None

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Operator) and OPERATORS.get(value.name) is value:
                return operator_of, (value.name,)
            if isinstance(value, _Cached) and value.__module__ in users:
                return _cached, (value.__wrapped__, value.cache_parameters())
            if isinstance(value, types.ModuleType) and value.__name__ in users:
                variables = {
                    key: x for key, x in vars(value).items() if not key.startswith(("__", "@"))
                }
                return types.ModuleType, (value.__name__,), variables | {"__file__": value.__file__}
            return super().reducer_override(value)

    # A script is in sys.modules twice, as __main__ and as multiprocessing's __mp_main__.
    registered = cloudpickle.list_registry_pickle_by_value()
    added = [m for n, m in users.items() if n == m.__name__ and n not in registered]
    content = io.BytesIO()
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        Pickler(content).dump(subject)
    except Exception as error:
        advice = "keep what cannot be copied in a variable of a module that can be imported"
        raise BadInput(
            f"a function cannot be sent to another process ({error}); {advice}"
        ) from None
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
    return content.getvalue()


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, key: Any) -> Any:
        package, file, name, looks = key
        try:
            module = (
                importlib.import_module(package)
                if package
                else import_file(Path(file).resolve(), file)[0]
            )
        except BadInput as error:
            cause = f"{name} cannot be copied, so a worker imports its file, with no pytest set up"
            raise BadInput(f"{cause}: {error}") from None
        value = vars(module).get(name)
        if value is not None and _looks(value) != looks:
            raise BadInput(f"{name} is not what {file} makes it, and cannot be sent to a worker")
        return value


class Sent(NamedTuple):
    """A caller's own target. `file` and `variable` say where a module's top level has it too."""

    pickled: bytes
    file: str = ""
    variable: str = ""

    @classmethod
    def of(cls, target: Target) -> Sent:
        pickled = by_value(target, may_refer=True)
        module = getattr(target.function, "__globals__", {})
        name = next((name for name, value in module.items() if value is target), "")
        is_importable = module.get("__name__") != "__main__" and not module.get("__package__")
        if name and module.get("__file__") and is_importable:
            return cls(pickled, os.path.realpath(module["__file__"]), name)
        return cls(pickled)

    @property
    def origin(self) -> str:
        return self.file

    @property
    def path(self) -> Path | None:
        return Path(self.file) if self.file else None

    def load(self, used_files: Callable[[], list[str]]) -> list[Loaded]:
        """If its files were edited after the caller imported them, both versions are checked."""
        on_disk = None
        # A test module may need pytest's setup. The caller's version is checked all the same.
        with contextlib.suppress(BadInput):
            if self.path:
                on_disk = vars(import_file(self.path, self.file)[0]).get(self.variable)
        try:
            target: Target = _Unpickler(io.BytesIO(self.pickled)).load()
        except Exception as error:
            raise BadInput(
                f"the target does not load in a worker: {user_traceback(error)}"
            ) from None
        times = [os.stat(path).st_mtime_ns for path in used_files() if os.path.exists(path)]
        if isinstance(on_disk, Target) and max(times, default=0) > target.declared:
            return [Loaded(on_disk, f"{self.file}:{self.variable}"), Loaded(target)]
        return [Loaded(target)]
