"""Finds the targets that a --target argument names. This runs user code, so only in workers."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import importlib
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from padcheck.validation.case.errors import BadInput, Unavailable, unknown, user_traceback
from padcheck.validation.targets.declaring import RECORDERS, Declaration
from padcheck.validation.targets.family import Family
from padcheck.validation.targets.own import OWN, own_targets
from padcheck.validation.targets.target import Target

_LIBRARIES = {
    "numpy": "numpy",
    "torch": "torch",
    "cupy": "cupy-cuda13x or cupy-cuda12x",
    "onnxruntime": "onnx and onnxruntime",
    "opencv": "opencv-python-headless",
}


class Spec(NamedTuple):
    """A --target argument: a file or a library, and one target's name if not all are wanted."""

    source: str
    wanted: str = ""

    @classmethod
    def parse(cls, text: str) -> Spec:
        source, _, wanted = text.rpartition(":")
        return cls(text) if not source or text.lower().endswith(".py") else cls(source, wanted)

    @property
    def path(self) -> Path | None:
        return Path(self.source).resolve() if self.source.lower().endswith(".py") else None

    @property
    def origin(self) -> str:
        return str(self.path or self.source.lower())

    def load(self, used_files: Callable[[], list[str]]) -> list[Loaded]:
        return load_targets(self)


class Loaded(NamedTuple):
    """`spec` is the --target argument that selects it alone."""

    target: Target
    spec: str = ""


@cache
def import_file(path: Path, given: str) -> tuple[ModuleType, list[Target]]:
    """The module, and every target that its top level made."""
    if not path.is_file():
        raise BadInput(f"{given}: no such file")
    name = f"padcheck_target_{hashlib.blake2b(bytes(path), digest_size=4).hexdigest()}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    declarations: list[Declaration] = []
    RECORDERS.append(declarations)
    try:
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    except (MemoryError, Unavailable) as error:
        raise Unavailable(f"{given} cannot be loaded here: {error or 'no memory'}") from None
    except BaseException as error:
        raise BadInput(f"{given} does not load: {user_traceback(error)}") from None
    finally:
        RECORDERS.pop()
    return module, [each.target for each in declarations if each.module is vars(module)]


def _import_library(name: str) -> ModuleType:
    library = name.lower()
    if library not in _LIBRARIES:
        raise BadInput(f"{unknown('target', name, [OWN, *_LIBRARIES])}, and not a FILE.py")
    try:
        return importlib.import_module(f"{__package__}.libraries.{library}_targets")
    except (ImportError, Unavailable) as error:
        needs = f"{_LIBRARIES[library]} (padcheck's [{library}] extra)"
        raise BadInput(f"the {library} target needs {needs}: {error}") from None


def _own_name(target: Target) -> str:
    """A name for a target that no variable has. A partial goes by its function and arguments."""
    function = target.function
    if not isinstance(function, functools.partial) or target.name != "partial":
        return target.name
    given = *function.args, *function.keywords.values()
    words = [str(value) for value in given if isinstance(value, str | int | float)]
    return "_".join([getattr(function.func, "__name__", "partial"), *words])


def _by_key(source: str, module: ModuleType, made: Iterable[Target]) -> dict[str, Target]:
    keyed = {key: value for key, value in vars(module).items() if isinstance(value, Target)}
    for target in made:
        if target not in keyed.values():
            name = _own_name(target)
            if name in keyed:
                raise BadInput(f"{source} has two targets named {name}; give each its own")
            keyed[name] = dataclasses.replace(target, name=name)
    if not keyed:
        raise BadInput(f"{source} has no function under @padcheck.target or the like")
    return keyed


def load_targets(spec: Spec) -> list[Loaded]:
    if spec.source.lower() == OWN and not spec.wanted:
        return list(map(Loaded, own_targets()))
    if spec.path:
        module, made = import_file(spec.path, spec.source)
    else:
        module = _import_library(spec.source)
        made = vars(module).get("TARGETS", ())
    keyed = _by_key(spec.source, module, made)
    if isinstance(family := vars(module).get(spec.wanted), Family):
        return [Loaded(keyed[x.name], f"{spec.source}:{x.name}") for x in family]
    if spec.wanted and spec.wanted not in keyed:
        raise BadInput(f"{spec.source}: {unknown('target', spec.wanted, keyed)}")
    keys = {target: key for key, target in reversed(keyed.items())}
    loaded = []
    for target in [keyed[spec.wanted]] if spec.wanted else dict.fromkeys(keyed.values()):
        # Targets from one factory share a function name, so they go by their variable's.
        is_shared = sum(other.name == target.name for other in keys) > 1
        name = keys[target] if is_shared or target.name == "<lambda>" else target.name
        loaded.append(
            Loaded(dataclasses.replace(target, name=name), f"{spec.source}:{keys[target]}")
        )
    return loaded
