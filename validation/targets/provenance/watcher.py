"""Watches a worker for every file that its targets use, whenever they first use it."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from padcheck.validation.targets.provenance.ledger import (
    PRODUCT,
    FileRecord,
    built_record,
    digest_of,
    files_in,
    package_record,
)
from padcheck.validation.targets.provenance.places import is_installed, is_users

_SOURCES = (".cl", ".clh", ".h", ".hpp", ".inc", ".c", ".cc", ".cpp", ".cu", ".cuh", ".ptx", ".s")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)', re.MULTILINE)
_INCLUDE_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
# `padcheck.build` raises this audit event, with a name and a digest for what it made.
BUILT_EVENT = "padcheck.built"
_WRITING = os.O_WRONLY | os.O_RDWR
# padcheck records the versions of these itself.
_OWN_PACKAGES = ("numpy", "ml_dtypes", "pyopencl", "pytools", "platformdirs", "cloudpickle")


class _LoaderCounts(ctypes.Structure):
    """The start of a dl_phdr_info."""

    _fields_ = (("before", ctypes.c_void_p * 4), ("loads", ctypes.c_ulonglong))


_Visitor = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)


class Watcher:
    """`file` is the target's, and `scratch` holds what this run makes and then deletes."""

    def __init__(self, file: Path | None, scratch: str) -> None:
        self._folder, self._scratch = file.parent if file else ".", os.path.realpath(scratch) + "/"
        self._label = os.path.relpath(file) if file else "the caller"
        self._builds: Counter[str] = Counter()
        self._seen: set[str] = set()
        self._fresh: list[FileRecord] = []
        self._included: set[tuple[str, tuple[str, ...]]] = set()
        self._is_paused = False
        self._modules, self._loads = set(sys.modules), 0
        self._iterate = ctypes.PyDLL(None).dl_iterate_phdr
        self._visitor = _Visitor(self._count_loads)
        self.after_import: dict[str, Callable[[ModuleType], None]] = {}
        self.on_command: Callable[[], None] = lambda: None

    def start(self) -> None:
        self._seen.update(_libraries())
        sys.addaudithook(self._audit)
        get_code, execute = SourceFileLoader.get_code, SourceFileLoader.exec_module

        def from_source(loader: SourceFileLoader, name: str) -> CodeType | None:
            # Cached bytecode misses an edit that is made within a second and keeps the length.
            if is_users(os.path.realpath(loader.path)):
                return loader.source_to_code(loader.get_data(loader.path), loader.path)
            return get_code(loader, name)

        def then_tell(loader: SourceFileLoader, module: ModuleType) -> None:
            execute(loader, module)
            if loader.name in self.after_import:
                self.after_import.pop(loader.name)(module)

        loaders: Any = SourceFileLoader
        loaders.get_code, loaders.exec_module = from_source, then_tell

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        was_paused, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = was_paused

    @contextlib.contextmanager
    def ignoring_drivers(self) -> Iterator[None]:
        self.look_around()
        with self._paused():
            yield
            self._seen.update(_libraries())
            self._modules = set(sys.modules)

    def take(self) -> list[FileRecord]:
        """What was found since the last call."""
        self.look_around()
        fresh, self._fresh = self._fresh, []
        return fresh

    def paths(self) -> list[str]:
        """What was found and has not been taken yet."""
        self.look_around()
        return [record.path for record in self._fresh if record.sha256 != PRODUCT]

    def _count_loads(self, info: int, size: int, data: int) -> int:
        self._loads = _LoaderCounts.from_address(info).loads
        return 1

    def look_around(self) -> None:
        """Native code loads libraries unseen. Asking the loader whether it did is cheap."""
        before = self._loads
        self._iterate(self._visitor, None)
        if self._loads != before:
            for library in _libraries():
                self.note(library)
        if len(sys.modules) != len(self._modules):
            for name in sorted(sys.modules.keys() - self._modules):
                self._note_package(name)
            self._modules = set(sys.modules)

    def _note_package(self, name: str) -> None:
        if "." not in name and name not in _OWN_PACKAGES and sys.modules[name]:
            file, version = map(vars(sys.modules[name]).get, ("__file__", "__version__"))
            if file and version and is_installed(os.path.realpath(file)):
                self._fresh.append(package_record(name, str(version)))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not self._is_paused and not isinstance(arguments[0], int):
            self.note(os.fsdecode(arguments[0]), is_product=bool(arguments[2] & _WRITING))
        elif event == BUILT_EVENT:
            name, digest, _ = arguments
            self._builds[name] += 1  # the same sources may be built with other options
            again = f" ({self._builds[name]})" if self._builds[name] > 1 else ""
            self._fresh.append(built_record(f"{name}{again} in {self._label}", digest))
        elif event == "os.rename" and not self._is_paused:
            self.note(os.fsdecode(arguments[1]), is_product=True)
        elif event in ("subprocess.Popen", "os.system") and not self._is_paused:
            command, folder = (arguments[0], None) if event == "os.system" else arguments[1:3]
            words = [command] if isinstance(command, str | bytes | os.PathLike) else command
            texts = list(map(os.fsdecode, words))
            self.on_command()
            self.compiled("", [*texts, *" ".join(texts).split()], os.fsdecode(folder or "."))

    def _record(self, path: str, digest: str) -> None:
        self._fresh.append(FileRecord(path, os.path.relpath(path, self._folder), digest))

    def note(self, path: str, is_product: bool = False, is_named: bool = False) -> None:
        """A file that the target names is its own, wherever it lies."""
        real = os.path.realpath(path)
        key = f"{PRODUCT} {real}" if is_product else real
        if (key in self._seen and not is_named) or real.startswith(self._scratch):
            return
        with self._paused():
            if not (is_named or is_users(real)):
                self._seen.add(key)
            elif is_product or is_named or os.path.isfile(real):
                self._seen.add(key)
                self._record(real, PRODUCT if is_product else digest_of(real))
                if os.path.islink(path) and not is_product:  # it may be pointed elsewhere
                    self._record(os.path.abspath(path), digest_of(real))
                if not is_product:
                    self._follow(real, ())

    def named(self, paths: Iterable[str]) -> None:
        for path in paths:
            for name in ["", *files_in(path)]:
                self.note(os.path.normpath(os.path.join(path, name)), is_named=True)

    def beside(self, file: Path) -> None:
        """Kernels that a target file names, or shares its name with: native code may read them."""
        text = file.read_bytes()
        for each in sorted(file.parent.iterdir()):
            is_named = each.stem == file.stem or os.fsencode(each.name) in text
            if is_named and each.suffix.lower() in _SOURCES:
                self.note(str(each))

    def compiled(self, source: str, words: Sequence[str], folder: str = ".") -> None:
        """A compiler was given this source and these words, which may name files and folders."""
        words = [word.replace('"', "").replace("'", "").replace("\\", "") for word in words]
        pairs = list(zip(["", *words], words, strict=False))

        def values(*flags: str) -> list[str]:
            joined = [x.removeprefix(flag) for x in words for flag in flags if x.startswith(flag)]
            return [*filter(None, joined), *(word for last, word in pairs if last in flags)]

        search = tuple(os.path.join(folder, each) for each in ("", *values(*_INCLUDE_FLAGS)))
        with self._paused():
            for place, name, suffix in itertools.product(values("-L"), values("-l"), ("a", "so")):
                self.note(os.path.join(folder, place, f"lib{name}.{suffix}"))
            for last, word in pairs:
                if last == "-o":
                    self.note(os.path.join(folder, word), is_product=True)
                else:
                    self._include(word.rpartition("=")[2], search)
            for name in _INCLUDE.findall(source):
                self._include(name, search)

    def _include(self, name: str, search: Sequence[str]) -> None:
        for path in (os.path.join(folder, name) for folder in search):
            if "\0" not in path and os.path.isfile(path):
                self.note(path)
                self._follow(os.path.realpath(path), tuple(search))

    def _follow(self, path: str, search: tuple[str, ...]) -> None:
        """Every header that a source might include, whatever its #if lines say."""
        is_source = path.lower().endswith(_SOURCES) or (search and os.path.getsize(path) < 1 << 20)
        if is_source and (path, search) not in self._included and is_users(path):
            self._included.add((path, search))
            with contextlib.suppress(OSError):
                for name in _INCLUDE.findall(Path(path).read_text(encoding="latin-1")):
                    self._include(name, tuple(dict.fromkeys([os.path.dirname(path), *search])))


def _libraries() -> list[str]:
    """The files that are mapped as code."""
    lines = Path("/proc/self/maps").read_bytes().splitlines()
    fields = [line.split(maxsplit=5) for line in lines if b" r-xp " in line and b"/" in line]
    return sorted({os.fsdecode(each[5]).removesuffix(" (deleted)") for each in fields})
