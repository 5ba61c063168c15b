"""Results on disk as they come, so that a broken qualification can go on."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import msgspec

from padcheck.validation.checking.outcome import Outcome
from padcheck.validation.errors import BadInput, Unavailable
from padcheck.validation.json_files import check_version
from padcheck.validation.running.messages import Task

VERSION = 1
_WRITE_EVERY_SECONDS = 0.25
_SYNC_EVERY_SECONDS = 5.0


class Header(msgspec.Struct, frozen=True):
    """What must be the same for a run to go on."""

    version: int
    device: str
    targets: list[str]
    level: str
    seed: int
    shard: str
    plan_hash: str


@lru_cache(maxsize=4096)
def _outcome(encoded: bytes) -> Outcome:
    return msgspec.json.decode(encoded, type=Outcome)


class Journal:
    """A header line, then `checksum target id outcome` for each result. A line that fails its
    checksum is ignored, and its case runs again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.done: dict[tuple[int, str], Outcome] = {}
        self._unwritten: list[bytes] = []
        self._written = self._synced = time.monotonic()
        with self._disk_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise BadInput(f"another padcheck is writing to {path.parent}") from None

    @contextlib.contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            advice = "go on with --resume once that is mended"
            raise Unavailable(f"cannot write {self._path}: {error.strerror}; {advice}") from None

    def begin(self, header: Header, resume: bool) -> None:
        with self._disk_errors(), self._path.open("rb") as lines:
            first = lines.readline() if resume else b""
            if first.endswith(b"\n"):
                self._require_same(first, header)
                self._load(lines)
                self._unwritten.append(b"\n")  # ends a torn last line
            else:
                self._file.truncate(0)
                self._unwritten.append(msgspec.json.encode(header) + b"\n")
        self.flush()

    def _require_same(self, line: bytes, header: Header) -> None:
        try:
            check_version(
                msgspec.json.decode(line, type=dict).get("version"), VERSION, f"{self._path}: $"
            )
            stored = msgspec.json.decode(line, type=Header)
        except msgspec.DecodeError as error:
            raise BadInput(f"{self._path}: line 1 is not a journal's header: {error}") from None
        for name in Header.__struct_fields__:
            was, now = getattr(stored, name), getattr(header, name)
            if was != now:
                what = name.replace("_", " ")
                raise BadInput(f"cannot resume {self._path.parent}: {what} was {was}, now {now}")

    def _load(self, lines: Iterator[bytes]) -> None:
        for line in lines:
            checksum, _, record = line.rstrip(b"\r\n").partition(b" ")
            if record and checksum == b"%08x" % zlib.crc32(record):
                target, case_id, outcome = record.split(b" ", 2)
                self.done[int(target), case_id.decode()] = _outcome(outcome)

    def add(self, task: Task, outcome: Outcome) -> None:
        record = b"%d %b %b" % (task.target, task.id.encode(), msgspec.json.encode(outcome))
        self._unwritten.append(b"%08x %b\n" % (zlib.crc32(record), record))
        if outcome.kind or time.monotonic() - self._written > _WRITE_EVERY_SECONDS:
            self.flush()

    def flush(self) -> None:
        data, self._unwritten = b"".join(self._unwritten), []
        self._written = time.monotonic()
        with self._disk_errors():
            while data:
                data = data[self._file.write(data) :]
            if self._written - self._synced > _SYNC_EVERY_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = self._written

    def close(self) -> None:
        self._file.close()
