"""The files that reproduce one case of one target."""

import inspect
import io
import os
from typing import Any, NamedTuple

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.validation.case.case import Case
from padcheck.validation.case.errors import Misuse
from padcheck.validation.case.outcome import ON_REPEAT
from padcheck.validation.case.spelling import is_nan
from padcheck.validation.ops.model import called, evaluate
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.resolved import Placed, ResolvedCase
from padcheck.validation.runtimes import TORCH_ON
from padcheck.validation.runtimes.runtime import OWN_TENSOR, Runtime
from padcheck.validation.targets.provenance.places import is_users
from padcheck.validation.targets.scripts.standalone import standalone
from padcheck.validation.targets.target import (
    ArrayTarget,
    CallSource,
    FunctionTarget,
    Target,
    Variant,
)

# Of the files that a script may come with.
SUFFIXES = ".py", ".npz", ".onnx", ".tflite"
_MAX_LITERAL = 64
_MAX_BYTES = 64 << 20


class Wanted(NamedTuple):
    """What to export: a script named `stem` that tells of this failure, or else only a model."""

    stem: str = ""
    kind: str = ""
    failure: str = ""


class _Literals:
    """Arrays as source. Large ones go into a file beside the script."""

    def __init__(self) -> None:
        self.stored: dict[str, Array] = {}

    def of(self, array: Array) -> str:
        is_plain = array.dtype.kind in "iub" or (
            array.dtype.char in "efd" and np.isfinite(array).all()
        )
        array = np.ravel(array if is_plain else array.view(f"u{array.itemsize}"))
        if array.size <= _MAX_LITERAL:
            return f'np.array({array.tolist()}, "{array.dtype}")'
        self.stored[name := f"a{len(self.stored)}"] = array
        return f'DATA["{name}"]'


def _keyword(value: Any) -> str:
    if isinstance(value, np.generic):
        return f'np.frombuffer({value.tobytes()!r}, "{value.dtype}")[0]'
    return (
        f'float("{value}")' if isinstance(value, float) and not np.isfinite(value) else repr(value)
    )


def _call_of(target: Target, resolved: ResolvedCase) -> CallSource:
    if target.source:
        return target.source(resolved)
    if not isinstance(target, FunctionTarget):
        serves = "the built-in libraries, torch_backend, model_targets and function_target"
        raise Misuse(f"{target.name} is none of what --script serves: {serves}")
    return CallSource("", "function({arguments})", needs={"function": target.function})


def _arguments(target: Target, resolved: ResolvedCase, variant: Variant) -> str:
    def spelled(*tensors: Any, **keywords: Any) -> str:
        words = [f"[{', '.join(x)}]" if isinstance(x, list) else x for x in tensors]
        return ", ".join([*words, *(f"{name}={value}" for name, value in keywords.items())])

    keywords = target.keywords(resolved, variant) if isinstance(target, FunctionTarget) else {}
    names = [f"x{at}" for at in range(len(resolved.read))]
    return str(
        called(spelled, resolved, names, {name: _keyword(x) for name, x in keywords.items()})
    )


def _expected(target: Target, tensor: Placed, result: Array, literals: _Literals) -> dict[str, Any]:
    """`free` lists the elements that may hold anything."""
    values = np.asarray(result)
    free = np.ma.getmaskarray(result)
    if target.tolerance.any_nan or not target.operator.formula:
        free = free | is_nan(values.view(tensor.dtype.bits), tensor.dtype)
    listed = np.flatnonzero(free)
    return {
        "values": literals.of(values),
        "shape": list(values.shape),
        "free": listed.size and literals.of(listed),
    }


def exported(target: Target, runtime: Runtime, case: Case, wanted: Wanted) -> dict[str, bytes]:
    """The contents of the files, by suffix."""
    import jinja2

    resolved = target.operator.resolve(case.changed(after=()), target.domain)
    if not wanted.stem:
        model = (
            target.source(resolved).model if target.source and type(target) is ArrayTarget else None
        )
        return dict([model] if model else [])
    obstacles = {
        "earlier calls": case.after or ON_REPEAT in wanted.failure,
        "packed tensors": target.domain.packed,
        "ulps": target.domain.ulps,
        "operands that span over 64 MiB": resolved.nbytes > _MAX_BYTES,
    }
    if obstacle := next((words for words, applies in obstacles.items() if applies), None):
        raise Misuse(f"a script cannot hold {obstacle}")
    resolved, contents, _, results = evaluate(resolved)
    call, literals = _call_of(target, resolved), _Literals()
    library = "torch" if "torch" in str(target.arrays) else str(target.arrays)
    device = str(target.arrays).partition(TORCH_ON)[2] or (
        runtime.info.index if runtime.info.type == "gpu" else "cpu"
    )
    variant = {name: case.variant.get(name, x[0]) for name, x in target.domain.variants.items()}
    blocks = {
        at: literals.of(bits.view(resolved.blocks[at].dtype.storage))
        for at, bits in contents.items()
    }
    is_returned = target.operator.returns_operand
    pairs = list(zip(resolved.outputs, results, strict=True))
    head = "\n".join(filter(None, [call.head, standalone(call.needs)]))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True
    )
    text = environment.get_template("script.py.jinja").render(
        title=repr(f"{wanted.kind} in {target.name}: {wanted.failure}"),
        needs_sanitizer=wanted.kind in ("out_of_bounds", "race") or OWN_TENSOR in wanted.failure,
        is_interpreted=runtime.info.type == "interpreter",
        library=library,
        device=device,
        has_rare_types=any(x.dtype.storage.type.__module__ != "numpy" for x in resolved.tensors),
        folders=sorted(_folders(call)),
        head="\n".join(
            line
            for line in head.splitlines()
            if line not in ("import numpy as np", f"import {library}")
        ),
        blocks=blocks,
        tensors=resolved.read,
        in_place=[at for at, x in enumerate(resolved.read) if x.role is Role.IN_PLACE],
        is_returned=is_returned,
        returns=is_returned or any(x.role is Role.OUTPUT for x in resolved.outputs),
        expected=[_expected(target, tensor, result, literals) for tensor, result in pairs],
        call=call.expression.replace("{arguments}", _arguments(target, resolved, variant)),
        context=call.context,
        model=call.model and call.model[0],
        has_data=bool(literals.stored),
    )
    files = {".py": text.encode(), **dict([call.model] if call.model else [])}
    if literals.stored:
        np.savez_compressed(stream := io.BytesIO(), allow_pickle=False, **literals.stored)
        files[".npz"] = stream.getvalue()
    return files


def _folders(call: CallSource) -> set[str]:
    """The folders of the user's own modules that the script may import, as relative paths."""
    modules = (inspect.getmodule(value) for value in call.needs.values())
    files = [str(getattr(x, "__file__", "")) for x in modules if x and "." not in x.__name__]
    return {os.path.relpath(os.path.dirname(file)) for file in files if file and is_users(file)}
