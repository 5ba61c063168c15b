"""`padcheck new`: a kernel and its target, working if there is one for the operator."""

from __future__ import annotations

import shlex
from enum import StrEnum
from importlib import resources
from pathlib import Path
from string import Template

from padcheck.validation.case.errors import BadInput
from padcheck.validation.case.json_files import write_file
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.runtimes.agent import HEADER


class StarterKind(StrEnum):
    OPENCL = "opencl"
    C = "c"
    TRITON = "triton"
    CUDA = "cuda"
    AGENT = "agent"


# A Triton kernel is in the target's own file.
_KERNEL_SUFFIXES = {
    StarterKind.OPENCL: ".cl",
    StarterKind.C: ".c",
    StarterKind.CUDA: ".cu",
    StarterKind.AGENT: ".c",
}
_TEMPLATES = resources.files(__package__) / "starters"


def _text(kind: StarterKind, op: str, suffix: str) -> str:
    """The working one, else the kind's blank one with the operator's names filled in."""
    working = _TEMPLATES / f"{kind}_{op}{suffix}"
    if working.is_file():
        return working.read_text(encoding="utf-8")
    names = [name for name, each in OPERATORS[op].arguments.items() if not each.IS_PLACEMENT]
    blank = Template((_TEMPLATES / f"{kind}{suffix}").read_text(encoding="utf-8"))
    return blank.substitute(op=op, arguments=", ".join(names) or "none")


def write_starter(op: str, path: Path, kind: StarterKind = StarterKind.OPENCL) -> list[str]:
    """Write the files, and return what to tell the user."""
    if path.suffix != ".py":
        raise BadInput(f"{path}: the name must end in .py")
    files, kernel = {path: _text(kind, op, ".py.txt")}, path
    if suffix := _KERNEL_SUFFIXES.get(kind):
        kernel = path.with_suffix(suffix)
        files[kernel] = _text(kind, op, suffix)
    for destination in files:
        if destination.exists() or destination.is_symlink():
            raise BadInput(f"{destination} exists, and is left as it is; choose another name")
    lines = [f"wrote {path} (the target) and {kernel} (the kernel)"]
    if kernel == path:
        lines = [f"wrote {path} (the kernel and its target)"]
    header = path.with_name(HEADER.name)
    if kind is StarterKind.AGENT and not (header.exists() or header.is_symlink()):
        files[header] = HEADER.read_text(encoding="utf-8")
        lines.append(f"wrote {header} (all that an agent needs of padcheck)")
    for destination, text in files.items():
        write_file(destination, text)
    if not (_TEMPLATES / f"{kind}_{op}.py.txt").is_file():
        lines.append(f"the kernel's body in {kernel} is yours to fill in; until then it fails")
    command = shlex.join(["padcheck", "fuzz", "--target", str(path), "--time", "10"])
    return [*lines, f"next: {command}"]
