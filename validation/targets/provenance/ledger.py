"""The files that a run's results rest on, and whether they are still as they were."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

# The digest of a file that the target writes itself. It follows from the others.
PRODUCT = "product"
_PACKAGE, _BUILT = "package ", "built by "


class FileRecord(msgspec.Struct, frozen=True):
    """`name` is the path from the target's folder, which holds across checkouts. An installed
    package stands as "package NAME", with its version for a digest, and what `padcheck.build`
    made as "built by COMPILER SOURCES"."""

    path: str
    name: str
    sha256: str

    @property
    def is_on_disk(self) -> bool:
        return not self.path.startswith((_PACKAGE, _BUILT))

    def relative_to(self, folder: str | Path) -> FileRecord:
        is_absolute = os.path.isabs(self.path)
        return replace(self, path=os.path.relpath(self.path, folder)) if is_absolute else self


def built_record(name: str, digest: str) -> FileRecord:
    return FileRecord(_BUILT + name, _BUILT + name, digest)


def package_record(name: str, version: str) -> FileRecord:
    return FileRecord(_PACKAGE + name, _PACKAGE + name, version)


def digest_of(path: str) -> str:
    """The hash of a file, or of the names in a folder."""
    try:
        if os.path.isdir(path):
            return hashlib.sha256(os.fsencode("\n".join(files_in(path)))).hexdigest()
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "missing"


def files_in(folder: str) -> list[str]:
    found = (
        os.path.relpath(os.path.join(parent, name), folder)
        for parent, _, names in os.walk(folder)
        for name in names
    )
    return sorted(name for name in found if "__pycache__" not in name)


class Ledger:
    def __init__(self) -> None:
        self._records: dict[str, FileRecord] = {}
        self._products: set[str] = set()
        self._conflicts: set[str] = set()
        # Everything in the order it came, without repeats.
        self.entries: dict[FileRecord, None] = {}

    def add(self, records: Iterable[FileRecord]) -> None:
        for record in records:
            self.entries[record] = None
            if record.sha256 == PRODUCT:
                self._products.add(record.path)
            elif self._records.setdefault(record.path, record).sha256 != record.sha256:
                self._conflicts.add(record.path)

    @property
    def records(self) -> list[FileRecord]:
        """Those in the target's folder come first, and packages last."""
        records = [each for path, each in self._records.items() if path not in self._products]
        return sorted(records, key=lambda x: (not x.is_on_disk, x.name.count("../"), x.name))

    def changed(self) -> list[str]:
        """The files that two workers saw differently, or that are no longer as they were seen."""
        return [
            record.name
            for record in self.records
            if record.path in self._conflicts
            or (record.is_on_disk and digest_of(record.path) != record.sha256)
        ]
