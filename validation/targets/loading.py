"""Finds the targets that a --target argument names. This runs user code, so only in workers."""

from __future__ import annotations

import dataclasses
import hashlib
import importlib
import importlib.util
import pickle
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from padcheck.validation.errors import BadInput, unknown
from padcheck.validation.targets.target import OWN, Target, TargetInfo, own_targets

_LIBRARIES = {
    "numpy": "numpy",
    "torch": "torch",
    "onnxruntime": "onnx and onnxruntime",
    "opencv": "opencv-python-headless",
}
_KERNEL_SUFFIXES = (".cl", ".h", ".clh")


def user_traceback(error: BaseException) -> str:
    """The exception, after the last lines that led to it outside padcheck and the import system."""
    own = Path(__file__).resolve().parents[1]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<frozen")
        and not Path(frame.filename).resolve().is_relative_to(own)
    ]
    lines = ["".join(traceback.format_exception_only(error)).strip()]
    lines += [f"at {frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[:3]]
    return "\n".join(lines)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise BadInput(f"{path}: no such file")
    name = f"padcheck_target_{hashlib.blake2b(bytes(path.resolve()), digest_size=4).hexdigest()}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None:
        raise BadInput(f"{path}: not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))
    try:
        # From the source: cached bytecode can miss an edit made within the same second.
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        raise BadInput(f"{path} does not load: {user_traceback(error)}") from None
    return module


def _digest(path: Path) -> str:
    """Of the file, and of the kernel files beside it that it names."""
    text = path.read_bytes()
    digest = hashlib.blake2b(text, digest_size=8)
    for other in sorted(path.parent.iterdir()):
        if other.suffix in _KERNEL_SUFFIXES and other.is_file():
            digest.update(other.read_bytes() if other.name.encode() in text else b"")
    return digest.hexdigest()


def _module_of(source: str) -> tuple[ModuleType, str]:
    library = source.lower()
    if library in _LIBRARIES:
        try:
            module = importlib.import_module(f"{__package__}.builtin.{library}_targets")
        except ImportError as error:
            needs = f"{_LIBRARIES[library]} (padcheck's [{library}] extra)"
            raise BadInput(f"the {library} target needs {needs}: {error}") from None
        return module, str(module.LIBRARY_VERSION)
    if not library.endswith(".py"):
        raise BadInput(f"{unknown('target', source, [OWN, *_LIBRARIES])}, and not a FILE.py")
    return _import_file(Path(source)), _digest(Path(source))


def _load_one(spec: str | bytes) -> list[tuple[Target, TargetInfo]]:
    if isinstance(spec, bytes):  # a Target that this run's own parent process pickled
        target = pickle.loads(spec)
        return [(target, TargetInfo(target.name, target.style, target.domain))]
    if spec.lower() == OWN:
        return [(target, TargetInfo(OWN, "own", target.domain)) for target in own_targets()]
    source, _, wanted = spec.rpartition(":")
    if not source or not wanted.isidentifier():
        source, wanted = spec, ""
    module, digest = _module_of(source)
    named = {name: value for name, value in vars(module).items() if isinstance(value, Target)}
    if not named:
        raise BadInput(f"{source} has no function under @padcheck.kernel_target or array_target")
    if wanted and wanted not in named:
        raise BadInput(f"{source}: {unknown('target', wanted, named)}")
    distinct = list({id(target): target for target in named.values()}.values())
    keys = {id(target): key for key, target in reversed(named.items())}
    loaded = []
    for target in [named[wanted]] if wanted else distinct:
        key = keys[id(target)]
        # Targets from one factory share a function name, so they go by their variable's.
        is_shared = sum(other.name == target.name for other in distinct) > 1
        name = key if is_shared or target.name == "<lambda>" else target.name
        info = TargetInfo(name, target.style, target.domain, f"{source}:{key}", digest)
        loaded.append((dataclasses.replace(target, name=name), info))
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
