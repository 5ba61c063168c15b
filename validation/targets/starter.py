"""`padcheck new`: a working kernel and its target."""

from __future__ import annotations

import shlex
from importlib import resources
from pathlib import Path

from padcheck.validation.errors import BadInput
from padcheck.validation.json_files import write_file


def write_starter(op: str, path: Path) -> list[str]:
    """Write the two files, and return what to tell the user."""
    if path.suffix != ".py":
        raise BadInput(f"{path}: the name must end in .py")
    folder = resources.files(__package__) / "templates"
    files = {path: folder / f"{op}.py.txt", path.with_suffix(".cl"): folder / f"{op}.cl"}
    for destination, template in files.items():
        if not template.is_file():
            raise BadInput(f"there is no starter for {op}")
        if destination.exists() or destination.is_symlink():
            raise BadInput(f"{destination} exists, and is left as it is; choose another name")
    for destination, template in files.items():
        write_file(destination, template.read_text(encoding="utf-8"))
    command = shlex.join(["padcheck", "fuzz", "--target", str(path), "--time", "10"])
    return [
        f"wrote {path} (the target) and {path.with_suffix('.cl')} (the kernel)",
        f"next: {command}",
    ]
