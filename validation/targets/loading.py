"""Finds the targets that a --target argument names. This runs user code, so only in workers."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import importlib
import os
import pickle
import sys
import traceback
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from padcheck.validation.errors import BadInput, unknown
from padcheck.validation.targets.target import DECLARED, OWN, Target, TargetInfo, own_targets

_LIBRARIES = {
    "numpy": "numpy",
    "torch": "torch",
    "onnxruntime": "onnx and onnxruntime",
    "opencv": "opencv-python-headless",
}
_KERNEL_SUFFIXES = (".cl", ".h", ".clh")


def user_traceback(error: BaseException) -> str:
    """The exception, after the last lines that led to it outside padcheck and pyopencl."""
    own = Path(__file__).resolve().parents[1]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<")
        and "/pyopencl/" not in frame.filename
        and not Path(frame.filename).resolve().is_relative_to(own)
    ]
    lines = ["".join(traceback.format_exception_only(error)).strip()]
    lines += [f"at {frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[:3]]
    return "\n".join(lines)


class _Source(NamedTuple):
    """A loaded file or library. `made` holds every target that was declared while it loaded."""

    module: ModuleType
    digest: str
    files: tuple[str, ...] = ()
    made: tuple[Target, ...] = ()


def digest_of(files: Iterable[str]) -> str:
    digest = hashlib.blake2b(digest_size=8)
    for file in files:
        with contextlib.suppress(OSError):
            digest.update(Path(file).read_bytes())
    return digest.hexdigest()


def _files_of(path: Path, opened: Iterable[str], imported: Iterable[str]) -> tuple[str, ...]:
    """The file, the kernels that it read or names, and the modules it imported from its folder."""
    text, folder = path.read_bytes(), path.parent
    named = [
        each
        for each in folder.iterdir()
        if each.stem == path.stem or os.fsencode(each.name) in text
    ]
    kernels = {
        each.resolve() for each in (*named, *map(Path, opened)) if each.suffix in _KERNEL_SUFFIXES
    }
    modules = [getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in imported]
    beside = {
        Path(file)
        for file in modules
        if isinstance(file, str)
        and Path(file).is_relative_to(folder)
        and not file.startswith((sys.prefix + "/lib", sys.base_prefix + "/lib"))
    }
    return tuple(map(str, [path, *sorted(kernels | beside)]))


@cache
def _import_file(given: str) -> _Source:
    path = Path(given).resolve()
    if not path.is_file():
        raise BadInput(f"{given}: no such file")
    name = f"padcheck_target_{hashlib.blake2b(bytes(path), digest_size=4).hexdigest()}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    opened: set[str] = set()
    is_loading, known, modules = True, len(DECLARED), set(sys.modules)

    def note_opened(event: str, arguments: tuple[Any, ...]) -> None:
        if is_loading and event == "open" and isinstance(arguments[0], str | os.PathLike):
            opened.add(os.fsdecode(arguments[0]))

    sys.addaudithook(note_opened)
    try:
        # From the source: cached bytecode can miss an edit made within the same second.
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        raise BadInput(f"{given} does not load: {user_traceback(error)}") from None
    is_loading = False
    files = _files_of(path, opened, sys.modules.keys() - modules)
    made = [t for t in DECLARED[known:] if getattr(t.function, "__globals__", None) is vars(module)]
    return _Source(module, digest_of(files), files, tuple(made))


def _source(name: str) -> _Source:
    library = name.lower()
    if library in _LIBRARIES:
        try:
            module = importlib.import_module(f"{__package__}.builtin.{library}_targets")
        except ImportError as error:
            needs = f"{_LIBRARIES[library]} (padcheck's [{library}] extra)"
            raise BadInput(f"the {library} target needs {needs}: {error}") from None
        return _Source(module, str(module.LIBRARY_VERSION))
    if not library.endswith(".py"):
        raise BadInput(f"{unknown('target', name, [OWN, *_LIBRARIES])}, and not a FILE.py")
    return _import_file(name)


def _by_key(name: str, source: _Source) -> dict[str, Target]:
    """Targets by their variables. One without a variable, as in a list, goes by its own name."""
    keyed = {key: value for key, value in vars(source.module).items() if isinstance(value, Target)}
    for target in source.made:
        if not any(target is other for other in keyed.values()):
            if target.name in keyed:
                raise BadInput(f"{name} has two targets named {target.name}; give each its own")
            keyed[target.name] = target
    if not keyed:
        raise BadInput(f"{name} has no function under @padcheck.kernel_target or array_target")
    return keyed


def _load_one(spec: str | bytes) -> list[tuple[Target, TargetInfo]]:
    if isinstance(spec, bytes):  # a Target that this run's own parent process pickled
        target = pickle.loads(spec)
        return [(target, TargetInfo(target.name, target.style, target.domain))]
    if spec.lower() == OWN:
        return [(target, TargetInfo(OWN, "own", target.domain)) for target in own_targets()]
    name, _, wanted = spec.rpartition(":")
    if not name or spec.lower().endswith(".py"):
        name, wanted = spec, ""
    source = _source(name)
    keyed = _by_key(name, source)
    if wanted and wanted not in keyed:
        raise BadInput(f"{name}: {unknown('target', wanted, keyed)}")
    distinct = list({id(target): target for target in keyed.values()}.values())
    keys = {id(target): key for key, target in reversed(keyed.items())}
    loaded = []
    for target in [keyed[wanted]] if wanted else distinct:
        key = keys[id(target)]
        # Targets from one factory share a function name, so they go by their variable's.
        is_shared = sum(other.name == target.name for other in distinct) > 1
        shown = key if is_shared or target.name == "<lambda>" else target.name
        info = TargetInfo(
            shown, target.style, target.domain, f"{name}:{key}", source.digest, source.files
        )
        loaded.append((dataclasses.replace(target, name=shown), info))
    return loaded


def load_targets(specs: Sequence[str | bytes]) -> list[tuple[Target, TargetInfo]]:
    """The targets of these --target arguments; padcheck's own operators if there are none."""
    loaded: dict[tuple[str, str], tuple[Target, TargetInfo]] = {}
    for spec in specs or [OWN]:
        for target, info in _load_one(spec):
            _, known = loaded.setdefault((info.name, info.domain.op), (target, info))
            if known != info:
                raise BadInput(f"{known.spec} and {info.spec} have the same name; rename one")
    return list(loaded.values())
