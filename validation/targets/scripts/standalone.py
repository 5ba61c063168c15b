"""Python source that defines some values again, without padcheck."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Mapping
from types import FunctionType, ModuleType
from typing import Any

from padcheck.validation.case.errors import Misuse


def _uses_padcheck(module: Any) -> bool:
    if module is None or module.__name__.startswith(("padcheck", "__main__")):
        return True
    homes = (
        x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", "")
        for x in vars(module).values()
    )
    return any(str(home).partition(".")[0] == "padcheck" for home in homes)


def _copied(name: str, function: FunctionType) -> tuple[str, dict[str, Any]]:
    """Its source with no annotation or docstring, and the globals that it needs."""
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if not isinstance(node, ast.FunctionDef) or function.__closure__:
        raise ValueError(f"{function.__name__} is no plain function of its file")
    # A target's own decorator is padcheck's. Any other is part of the function.
    node.decorator_list = [x for x in node.decorator_list if "_target" not in ast.unparse(x)]
    node.name, node.returns = name, None
    node.body = node.body[bool(ast.get_docstring(node)) :]
    for argument in ast.walk(node):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    text = re.sub(r"\b(padcheck\.)?Unsupported\b", "NotImplementedError", ast.unparse(node))
    used = {x.id for x in ast.walk(ast.parse(text)) if isinstance(x, ast.Name)}
    used -= {name, *function.__code__.co_varnames, *function.__code__.co_cellvars}
    return text, {
        key: function.__globals__[key] for key in sorted(used) if key in function.__globals__
    }


def _defined(name: str, value: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(value, ModuleType) and not value.__name__.startswith("padcheck"):
        return f"import {value.__name__}" + f" as {name}" * (name != value.__name__), {}
    home, own = getattr(value, "__module__", None), getattr(value, "__name__", "")
    module = sys.modules.get(home or "")
    if not _uses_padcheck(module) and getattr(module, own, None) is value:
        return f"from {home} import {own}" + f" as {name}" * (name != own), {}
    if isinstance(value, FunctionType):
        return _copied(name, value)
    ast.literal_eval(repr(value))
    return f"{name} = {value!r}", {}


def standalone(values: Mapping[str, Any]) -> str:
    """What comes from a module that is free of padcheck is imported, and the rest is copied."""
    parts, waiting = dict[str, str](), dict(values)
    while waiting:
        name, value = waiting.popitem()
        try:
            parts[name], needed = _defined(name, value)
        except (ValueError, SyntaxError, OSError):
            advice = "put the function in a module that does not import padcheck"
            raise Misuse(f"a script cannot hold {name}; {advice}") from None
        waiting |= {key: each for key, each in needed.items() if key not in parts}
    return "\n".join(sorted(parts.values(), key=lambda part: part.startswith("def ")))
