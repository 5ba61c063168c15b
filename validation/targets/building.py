"""`padcheck.build`: compiles a target's kernel once for all the workers of a run."""

from __future__ import annotations

import atexit
import fcntl
import hashlib
import os
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from padcheck.validation.case.errors import BadInput
from padcheck.validation.runtimes.agent import HEADER
from padcheck.validation.runtimes.programs import missing_program
from padcheck.validation.targets.declaring import command_words, target_folder
from padcheck.validation.targets.provenance.watcher import BUILT_EVENT

_LOG_SHOWN = 3000
# ELF's SHF_ALLOC, SHT_NOTE and SHT_NOBITS.
_LOADED, _NOTE, _NO_BITS = 2, 7, 8


def _scratch() -> Path:
    """It lasts no longer than the run, so no build is ever stale."""
    if shared := os.environ.get("PADCHECK_SCRATCH"):
        return Path(shared)
    own, process = tempfile.mkdtemp(prefix="padcheck-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == process:  # and not a forked child
            shutil.rmtree(own, ignore_errors=True)

    return Path(own)


def build(command: Sequence[str | os.PathLike[str]]) -> str:
    """Run a compiler in the target file's folder, and return the path of what it made.

    padcheck adds `-o` and that path, and `-I` with the folder of padcheck_agent.h. Call it at the
    top level of the file. A missing compiler makes the run incomplete; an error is bad input.
    """
    words, folder = command_words(command), target_folder()
    digest = hashlib.blake2b(repr((words, folder)).encode(), digest_size=8).hexdigest()
    product = _scratch() / f"built-{digest}"
    with product.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not product.exists():
            unfinished = product.with_suffix(".part")
            _compile([*words, f"-I{HEADER.parent}", "-o", str(unfinished)], folder)
            unfinished.replace(product)
    sources = [os.path.basename(x) for x in words if os.path.isfile(os.path.join(folder, x))]
    name = " ".join([os.path.basename(words[0]), *sources])
    sys.audit(BUILT_EVENT, name, _digest(product.read_bytes()), shlex.join(words))
    return str(product)


def _digest(program: bytes) -> str:
    """Of an ELF file without its symbols, notes and debug information, which hold temporary names
    and folders that differ from build to build."""
    if not program.startswith(b"\x7fELF") or program[5] != 1:
        return hashlib.sha256(program).hexdigest()
    header, section = (
        ("<40xQ10xHH", "<4xIQ8xQQ") if program[4] == 2 else ("<32xI10xHH", "<4xII4xII")
    )
    table, entry_bytes, count = struct.unpack_from(header, program)
    digest = hashlib.sha256(b"" if count else program)
    for number in range(count):
        kind, flags, start, size = struct.unpack_from(
            section, program, table + number * entry_bytes
        )
        if flags & _LOADED and kind not in (_NOTE, _NO_BITS):
            digest.update(program[start : start + size])
    return digest.hexdigest()


def _compile(words: list[str], folder: str) -> None:
    try:
        ended = subprocess.run(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except FileNotFoundError:
        raise missing_program(words[0]) from None
    if ended.returncode:
        log = ended.stdout.decode(errors="replace")[:_LOG_SHOWN]
        raise BadInput(f"{words[0]} exited with status {ended.returncode}\n{log}")
