"""Results on disk as they come, so that a broken qualification can go on."""

import contextlib
import fcntl
import json
import os
import time
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from padcheck.validation.case.errors import BadInput, Unavailable
from padcheck.validation.case.json_files import check_version
from padcheck.validation.case.outcome import Outcome
from padcheck.validation.report.redaction import Redactor
from padcheck.validation.run.messages import Task
from padcheck.validation.targets.provenance.ledger import FileRecord, Ledger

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
    """A header line, then `checksum target id outcome` for each result, and `checksum file record`
    for each file that results rest on. A line that fails its checksum is ignored, and its case
    runs again."""

    def __init__(self, path: Path, ledger: Ledger) -> None:
        self._path, self._ledger, self._files_written = path, ledger, 0
        self._folder = path.parent.resolve()
        self.done: dict[tuple[int, str], Outcome] = {}
        self._is_whole = True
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
            advice = "go on with --resume once that is fixed"
            raise Unavailable(f"cannot write {self._path}: {error.strerror}; {advice}") from None

    def begin(self, header: Header, resume: bool) -> None:
        with self._disk_errors(), self._path.open("rb") as lines:
            first = lines.readline() if resume else b""
            if first.endswith(b"\n"):
                self._require_same(first, header)
                self._load(lines)
                if changed := self._ledger.changed():
                    cause = f"{', '.join(changed[:5])} changed since the run began"
                    raise BadInput(f"cannot resume {self._path.parent}: {cause}; use --overwrite")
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
            if not record or checksum != b"%08x" % zlib.crc32(record):
                # Without a file that it named, no later result can be trusted.
                self._is_whole &= not (record.startswith(b"file ") and line.endswith(b"}\n"))
            elif record.startswith(b"file "):
                file = msgspec.convert(json.loads(record[5:]), FileRecord)
                if file.is_on_disk:
                    file = replace(file, path=os.path.normpath(self._folder / file.path))
                self._ledger.add([file])
            elif self._is_whole:
                target, case_id, outcome = record.split(b" ", 2)
                self.done[int(target), case_id.decode()] = _outcome(outcome)

    def _append(self, record: bytes) -> None:
        self._unwritten.append(b"%08x %b\n" % (zlib.crc32(record), record))

    def add(self, task: Task, outcome: Outcome) -> None:
        if len(self._ledger.entries) > self._files_written:
            for file in list(self._ledger.entries)[self._files_written :]:
                # Unlike msgspec, json keeps a name that is not UTF-8.
                keys = msgspec.structs.asdict(file.relative_to(self._folder))
                self._append(b"file " + json.dumps(keys).encode())
            self._files_written = len(self._ledger.entries)
        if outcome.message:
            message = Redactor(self._ledger.records, keeps_source=False).text(outcome.message)
            outcome = replace(outcome, message=message)
        target, key = task.key
        self._append(b"%d %b %b" % (target, key.encode(), msgspec.json.encode(outcome)))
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
