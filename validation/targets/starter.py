"""`padcheck new`: a kernel and its target, working if there is one for the operator."""

import os
import shlex
from enum import StrEnum
from pathlib import Path

from padcheck.validation.case.errors import BadInput
from padcheck.validation.case.json_files import write_file
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.runtimes.agent import HEADER, OPENCL_HEADER


class StarterKind(StrEnum):
    OPENCL = "opencl"
    C = "c"
    TRITON = "triton"
    CUDA = "cuda"
    AGENT = "agent"
    IMAGE = "image"
    OPENCL_AGENT = "opencl-agent"


# The language of each kind's kernel, and its suffix. A Triton kernel is in the target's own file.
_KERNELS = {
    StarterKind.OPENCL: ("opencl", ".cl"),
    StarterKind.C: ("c", ".c"),
    StarterKind.CUDA: ("cuda", ".cu"),
    StarterKind.AGENT: ("c", ".c"),
    StarterKind.IMAGE: ("image", ".cl"),
    StarterKind.OPENCL_AGENT: ("opencl", ".cl"),
}
_HEADERS = {StarterKind.AGENT: [HEADER], StarterKind.OPENCL_AGENT: [HEADER, OPENCL_HEADER]}
# The operators whose results have the four axes of their inputs.
_ON_IMAGES = (
    *("pad", "concatenate", "copy", "transpose", "strided_slice", "flip", "roll", "tile", "split"),
    *("space_to_depth", "depth_to_space"),
)
# The domains of the kernels that work as they are written.
_DOMAINS = {
    "pad": ", ranks=[2], wide=True",
    "transpose": ', ranks=[2], arguments={"axes": [[1, 0]]}',
}
_MORE_DOMAINS = {
    StarterKind.OPENCL: {
        "copy": ", ranks=[2], strided=True",
        "concatenate": "",
        "fill_border": ', modes=["constant", "replicate"], ranks=[3]',
    },
    StarterKind.TRITON: {
        "pad": ', modes=["constant"], ranks=[2]',
        "transpose": ', dtypes=["uint8", "float16", "float32"]' + _DOMAINS["transpose"],
    },
}
_HEAD = '''"""A padcheck target for a {op} kernel.

Check it with: {command}
"""

'''


def _texts(op: str, path: Path, kind: StarterKind, domain: str | None) -> dict[Path, str]:
    """The target's file, and then any kernel's. With no `domain`, the kernel is a blank one."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "starters"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    language, suffix = _KERNELS.get(kind, ("", ""))
    names = [name for name, each in OPERATORS[op].arguments.items() if not each.IS_PLACEMENT]
    kernel_file = f"{language}{suffix}" if domain is None else f"{language}_{op}{suffix}"
    environment.globals |= {
        "op": op,
        "arguments": ", ".join(names) or "none",
        "is_working": domain is not None,
        "domain": ', dtypes=["float32"]' if domain is None else domain,
        "kernel": f"my_{op}" if domain is None else op,
        "kernel_file": kernel_file,
    }
    head = _HEAD.format(op=op, command="padcheck fuzz --target THIS_FILE.py --time 10")
    texts = {path: head + environment.get_template(f"{kind}.py.jinja").render()}
    if kind is StarterKind.OPENCL_AGENT:
        texts[path.with_suffix(".c")] = environment.get_template(f"{kind}.c.jinja").render()
    if suffix:
        template = environment.select_template([f"{kind}{suffix}.jinja", kernel_file])
        texts[path.with_suffix(suffix)] = template.render()
    return texts


def write_starter(op: str, path: Path, kind: StarterKind = StarterKind.OPENCL) -> list[str]:
    """Write the files, and return what to tell the user."""
    if path.suffix != ".py":
        raise BadInput(f"{path}: the name must end in .py")
    domain = (_DOMAINS | _MORE_DOMAINS.get(kind, {})).get(op)
    if kind in (StarterKind.IMAGE, StarterKind.OPENCL_AGENT) and op != "pad":
        domain = None
    if kind is StarterKind.IMAGE and op not in _ON_IMAGES:
        raise BadInput(f"image starters are for {', '.join(_ON_IMAGES)}")
    files = _texts(op, path, kind, domain)
    kernel = list(files)[-1]
    for destination in files:
        if destination.exists() or destination.is_symlink():
            raise BadInput(f"{destination} exists, and is left as it is; choose another name")
    lines = [f"wrote {path} (the target) and {kernel} (the kernel)"]
    if kernel == path:
        lines = [f"wrote {path} (the kernel and its target)"]
    lines += [f"wrote {agent} (the agent)" for agent in list(files)[1:-1]]
    for header in _HEADERS.get(kind, ()):
        if not os.path.lexists(copy := path.with_name(header.name)):
            files[copy] = header.read_text(encoding="utf-8")
            lines.append(f"wrote {copy} (what an agent needs of padcheck)")
    for destination, text in files.items():
        write_file(destination, text)
    if domain is None:
        lines.append(f"the kernel's body in {kernel} is yours to fill in; until then it fails")
    command = shlex.join(["padcheck", "fuzz", "--target", str(path), "--time", "10"])
    return [*lines, f"next: {command}"]
