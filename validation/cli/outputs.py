"""A command's output files. Each replaces only an earlier output of its kind."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

import msgspec
import typer

from padcheck.validation.case.errors import BadInput, Exit, Unavailable
from padcheck.validation.report.html_page import write_html
from padcheck.validation.report.junit import write_junit
from padcheck.validation.report.redaction import redacted
from padcheck.validation.report.results import Results, write_results
from padcheck.validation.report.text import printable

OutputKind: TypeAlias = Literal["results", "junit", "report", "baseline", "benchmark", "journal"]
_BEGINNINGS = {
    "junit": r'\s*(<\?xml[^>]*>\s*)?<testsuites name="padcheck"',
    "report": r"(?s)\s*<!DOCTYPE html>.*<title>padcheck:",
    "journal": r'\{"version": ?\d+, ?"device":',
}
# A JSON file is of the first kind whose keys it has.
_KEYS: dict[OutputKind, set[str]] = {
    "results": {"version", "verdict", "failures"},
    "baseline": {"version", "failures"},
    "benchmark": {"version", "means", "workloads"},
}


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which the shell may have pointed at a file."""
    is_descriptor = re.match(r"/dev/(std|fd/)|/proc/", os.path.abspath(path))
    return bool(is_descriptor) or (path.exists() and not path.is_file())


def _has_content(path: Path) -> bool:
    return path.exists() and not _is_stream(path) and path.stat().st_size > 0


def _is_of_kind(path: Path, kind: OutputKind) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if kind in _BEGINNINGS:
            return bool(re.match(_BEGINNINGS[kind], file.read(4096)))
        try:
            keys = msgspec.json.decode(file.read(), type=dict[str, msgspec.Raw]).keys()
        except (msgspec.DecodeError, RecursionError):
            return False
    return kind == next((name for name, needed in _KEYS.items() if keys >= needed), None)


def _are_one_file(first: Path, second: Path) -> bool:
    is_linked = first.exists() and second.exists() and first.samefile(second)
    return is_linked or first.resolve() == second.resolve()


def require_writable(path: Path, is_folder: bool = False) -> None:
    """Found out before the run, and not after it."""
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.exists(each))
    wants_folder = nearest != path or is_folder
    if nearest.is_dir() != wants_folder:
        raise BadInput(
            f"cannot write {path}: {nearest} is {'not a' if wants_folder else 'a'} directory"
        )
    if not os.access(nearest, os.W_OK):
        raise BadInput(f"cannot write {path}: no permission for {nearest}")


class Outputs:
    """Making one changes nothing. It refuses a path that holds anything but an earlier output of
    its kind, and one that the command `reads`, unless that is a baseline."""

    def __init__(
        self, paths: dict[OutputKind, Path | None], reads: Iterable[Path | None] = ()
    ) -> None:
        self._paths = {kind: path for kind, path in paths.items() if path}
        inputs, taken = list(filter(None, reads)), list[Path]()
        for kind, path in self._paths.items():
            require_writable(path)
            if _is_stream(path):
                continue
            if any(_are_one_file(path, other) for other in taken):
                raise BadInput(f"{path} is named for two outputs")
            if kind != "baseline" and any(_are_one_file(path, other) for other in inputs):
                raise BadInput(f"{path} is read by this command; name another file for the {kind}")
            if _has_content(path) and not _is_of_kind(path, kind):
                raise BadInput(
                    f"{path} is no {kind} file of padcheck's, and is left as it is;"
                    " name another file, or remove this one"
                )
            taken.append(path)

    def earlier(self, kind: OutputKind) -> Path | None:
        path = self._paths.get(kind)
        return path if path and _has_content(path) else None

    def remove_earlier(self) -> None:
        """As the run starts, so that no older pass outlives a run that is killed."""
        for kind, path in self._paths.items():
            if kind not in ("baseline", "journal") and _has_content(path):
                if path.is_symlink() or not os.access(path.parent, os.W_OK):
                    path.write_bytes(b"")
                else:
                    path.unlink()

    def write(
        self, status: Exit, runs: Sequence[Results], baseline: Callable[[Path], None] | None = None
    ) -> Exit:
        """A file that cannot be written makes a pass incomplete, and never hides a failure."""
        shared = list(map(redacted, runs))
        writers: dict[OutputKind, Callable[[Path], None] | None] = {
            "results": lambda path: write_results(path, shared[0]),
            "junit": lambda path: write_junit(path, shared),
            "report": lambda path: write_html(path, shared),
            "baseline": baseline,
        }
        for kind, path in self._paths.items():
            try:
                if write := writers.get(kind):
                    write(path)
            except Unavailable as error:
                with contextlib.suppress(OSError):
                    typer.echo(printable(f"padcheck: {error}"), err=True)
                status = status or Exit.INCOMPLETE
        return status
