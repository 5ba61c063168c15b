"""`padcheck.build`: compiles a target's kernel once for all the workers of a run."""

from __future__ import annotations

import atexit
import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from padcheck.validation.errors import BadInput
from padcheck.validation.runtimes.agent import HEADER
from padcheck.validation.runtimes.programs import missing_program
from padcheck.validation.targets.declaring import command_words, target_folder

_LOG_SHOWN = 3000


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
    return str(product)


def _compile(words: list[str], folder: str) -> None:
    try:
        ended = subprocess.run(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except FileNotFoundError:
        raise missing_program(words[0]) from None
    if ended.returncode:
        log = ended.stdout.decode(errors="replace")[:_LOG_SHOWN]
        raise BadInput(f"{words[0]} exited with status {ended.returncode}\n{log}")
