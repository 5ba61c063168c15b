"""A command's output files: no older result stays under their names, and each is tried."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import typer

from padcheck.validation.errors import Exit, Unavailable
from padcheck.validation.reports.text import printable

Output: TypeAlias = tuple[Path | None, Callable[[Path], None]]
_FLAGS = ("--json", "--junit", "--html")
# How each kind of result begins. Any other file is left until there is something to replace it.
_RESULT = re.compile(rb'"verdict":|"means":|<testsuites name="padcheck"|<title>padcheck:')


def remove_stale(words: Sequence[str]) -> None:
    """Before the words are parsed, since a usage error must not leave an old pass behind either."""
    if {"-h", "--help"} & set(words):
        return
    split = [
        part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])
    ]
    flagged = list(zip(["", *split], split, strict=False))
    inputs = {os.path.realpath(word) for flag, word in flagged if flag not in _FLAGS}
    for path in [Path(word) for flag, word in flagged if flag in _FLAGS]:
        with contextlib.suppress(OSError):
            if path.is_file() and os.path.realpath(path) not in inputs:
                with path.open("rb") as file:
                    is_result = _RESULT.search(file.read(4096))
                if is_result and (path.is_symlink() or not os.access(path.parent, os.W_OK)):
                    path.write_bytes(b"")
                elif is_result:
                    path.unlink()


def write_all(status: Exit, *outputs: Output) -> Exit:
    """A file that cannot be written makes a pass incomplete, and never hides a failure."""
    for path, write in outputs:
        try:
            if path:
                write(path)
        except Unavailable as error:
            with contextlib.suppress(OSError):
                typer.echo(printable(f"padcheck: {error}"), err=True)
            status = status or Exit.INCOMPLETE
    return status
