"""Hooks into Triton: they count launches, choose `autotune` configurations in place of timing them,
and make the interpreter agree with the compiler. Each is set as its module is imported."""

import ast
import functools
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from types import ModuleType
from typing import Any

import numpy as np

from padcheck.validation.case.errors import SOURCE_MARK, Unavailable

_POISON = 0xA5
# Triton passes over a configuration that raises one of these.
_UNBUILDABLE = {"OutOfResources", "CompileTimeAssertionFailure", "PTXASError"}


@dataclass
class Launches:
    """What the Triton kernels of this process have done in the running case."""

    is_launched: bool = False
    # Which of its configurations each autotuned kernel takes, and the most that any has had.
    choice: int = 0
    choices: int = 1
    announce: Callable[[str], None] = lambda configuration: None
    # For the interpreter: the ranges of addresses that hold tensors, and the source line of the
    # last access that was in none.
    blocks: Callable[[], Iterable[tuple[int, int]]] = tuple
    bad_line: str = ""

    def begin_case(self) -> None:
        self.is_launched, self.bad_line = False, ""


LAUNCHES = Launches()


def _wrap(module: ModuleType, path: str, hook: Callable[..., Any]) -> None:
    """`hook` gets the original method, and then that method's arguments."""
    owner, name = path.split(".")
    original = getattr(vars(module).get(owner), name, None)
    if original is None:
        version = metadata.version("triton")
        raise Unavailable(f"Triton {version} has no {path}, which padcheck relies on")

    @functools.wraps(original)
    def hooked(*arguments: Any, **keywords: Any) -> Any:
        return hook(original, *arguments, **keywords)

    setattr(vars(module)[owner], name, hooked)


def _counted(run: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    LAUNCHES.is_launched = True
    return run(*arguments, **keywords)


def _cannot_be_built(error: BaseException) -> bool:
    while error.__cause__ and type(error).__name__ not in _UNBUILDABLE:
        error = error.__cause__
    last = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ in _UNBUILDABLE or any("static_assert" in x.name for x in last)


def _in_turn(run: Callable[..., Any], tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
    every, tuner.nargs = tuner.configs, dict(zip(tuner.arg_names, arguments, strict=False))
    if len(every) == 1:
        return run(tuner, *arguments, **keywords)
    timed = list(tuner.prune_configs(keywords))
    LAUNCHES.choices, first = max(LAUNCHES.choices, len(timed)), LAUNCHES.choice % len(timed)
    for left, config in zip(range(len(timed))[::-1], timed[first:] + timed[:first], strict=True):
        settings = ", ".join(f"{name}={value}" for name, value in config.all_kwargs().items())
        LAUNCHES.announce(f"{tuner.base_fn.__name__} with {settings}")
        tuner.configs = [config]
        try:
            return run(tuner, *arguments, **keywords)
        except Exception as error:
            if not left or not _cannot_be_built(error):
                raise
        finally:
            tuner.configs = every
    return None


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "logical_and") and hasattr(value, "handle")


def _logical(method: str, *operands: Callable[[], Any]) -> Any:
    """`and` or `or` as compiled: a constant may decide it, and tensors combine by element."""
    tensors = []
    for operand in operands:
        if _is_tensor(value := operand()):
            tensors.append(value)
        elif bool(value) == (method == "logical_or"):
            return value
    return functools.reduce(lambda x, y: getattr(x, method)(y), tensors) if tensors else value


def _negated(value: Any) -> Any:
    return value.__not__() if _is_tensor(value) else not value


def _call(name: str, arguments: list[ast.expr]) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), arguments, [])


def _visit_bool_op(transformer: ast.NodeTransformer, node: ast.BoolOp) -> ast.expr:
    method = ast.Constant("logical_and" if isinstance(node.op, ast.And) else "logical_or")
    none = ast.arguments([], [], None, [], [], None, [])
    return _call(
        "_padcheck_logical",
        [method, *(ast.Lambda(none, transformer.visit(x)) for x in node.values)],
    )


def _visit_unary_op(transformer: ast.NodeTransformer, node: ast.UnaryOp) -> ast.expr:
    node.operand = transformer.visit(node.operand)
    return _call("_padcheck_negated", [node.operand]) if isinstance(node.op, ast.Not) else node


def _note_access(pointers: Any, mask: Any) -> None:
    addresses = pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)]
    if addresses.size:
        low, high = int(addresses.min()), int(addresses.max())
        if not any(start <= low and high < start + size for start, size in LAUNCHES.blocks()):
            frames = [x for x in traceback.extract_stack()[:-3] if "/triton/" not in x.filename]
            LAUNCHES.bad_line = (
                f"\nat {frames[-1].filename}:{frames[-1].lineno}\n{SOURCE_MARK}{frames[-1].line}"
            )


def _load(
    load: Callable[..., Any], builder: Any, pointers: Any, mask: Any, other: Any, *rest: Any
) -> Any:
    """Without `other`, masked lanes are undefined, and the interpreter's zeros would hide that."""
    _note_access(pointers, mask)
    loaded = load(builder, pointers, mask, other, *rest)
    if other is None and not mask.data.all():
        poison = np.full(loaded.data.itemsize, _POISON, np.uint8).view(loaded.data.dtype)
        loaded.data = np.where(mask.data, loaded.data, poison[0])
    return loaded


def _store(
    store: Callable[..., Any], builder: Any, pointers: Any, value: Any, mask: Any, *rest: Any
) -> Any:
    _note_access(pointers, mask)
    return store(builder, pointers, value, mask, *rest)


def _hook_interpreter(module: ModuleType) -> None:
    _wrap(module, "GridExecutor.__call__", _counted)
    _wrap(module, "InterpreterBuilder.create_masked_load", _load)
    _wrap(module, "InterpreterBuilder.create_masked_store", _store)
    _wrap(module, "ASTTransformer.visit_Assign", lambda visit, *rest: visit(*rest))
    module.ASTTransformer.visit_BoolOp = _visit_bool_op
    module.ASTTransformer.visit_UnaryOp = _visit_unary_op
    # The interpreter copies its own globals into those of each kernel.
    vars(module).update(_padcheck_logical=_logical, _padcheck_negated=_negated)


HOOKS: dict[str, Callable[[ModuleType], None]] = {
    "triton.runtime.interpreter": _hook_interpreter,
    "triton.runtime.autotuner": partial(_wrap, path="Autotuner.run", hook=_in_turn),
    "triton.runtime.jit": partial(_wrap, path="JITFunction.run", hook=_counted),
}
