"""Mutation test of the checker: does tests/validation/test_checker.py notice each small change?

    python ci/mutate_checker.py [FILE ...]

It changes one comparison, condition, boolean or sign at a time in the files that decide a verdict,
or drops one `raise`. Survivors need a reason in ci/equivalent_mutants.toml.
"""

import ast
import importlib
import os
import signal
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = "padcheck.validation.check"
FILES = "checker", "expected", "pieces", "mismatch", "closeness", "streamed", "far"
TESTS = ROOT / "tests/validation/test_checker.py"
PAIRS = [
    (ast.Lt, ast.LtE),
    (ast.Gt, ast.GtE),
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.And, ast.Or),
    (ast.BitAnd, ast.BitOr),
    (ast.Add, ast.Sub),
]
OPPOSITES = dict(PAIRS) | {second: first for first, second in PAIRS}


def changes(node):
    """What may stand in the place of this node."""
    fields = {name: getattr(node, name) for name in node._fields}
    match node:
        case ast.Compare(ops=ops):
            for at, op in enumerate(ops):
                changed = [*ops[:at], OPPOSITES[type(op)](), *ops[at + 1 :]]
                yield ast.Compare(**fields | {"ops": changed})
        case ast.BoolOp(op=op) | ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in OPPOSITES:
            yield type(node)(**fields | {"op": OPPOSITES[type(op)]()})
        case ast.UnaryOp(op=ast.Not() | ast.Invert()):
            yield node.operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Attribute(attr="any" | "all"):
            yield ast.Attribute(**fields | {"attr": "any" if node.attr == "all" else "all"})
        case ast.Raise():
            yield ast.Pass()


def running_nodes(node):
    """All but annotations, and the `strict` of a zip."""
    yield node
    for name, field in ast.iter_fields(node):
        for child in field if isinstance(field, list) else [field]:
            is_idle = name in ("annotation", "returns") or getattr(child, "arg", "") == "strict"
            if isinstance(child, ast.AST) and not is_idle:
                yield from running_nodes(child)


def mutants(source):
    """Each as its changed line, and its whole source."""
    lines = source.splitlines(keepends=True)
    for node in running_nodes(ast.parse(source)):
        for change in changes(node):
            text = ast.unparse(change)
            head = lines[node.lineno - 1][: node.col_offset]
            tail = lines[node.end_lineno - 1][node.end_col_offset :]
            line = head + (text if isinstance(node, ast.stmt) else f"({text})") + tail
            whole = [*lines[: node.lineno - 1], line, *lines[node.end_lineno :]]
            yield line.strip(), "".join(whole)


def passes(name, source):
    """Runs the tests in a forked process, with this source for one of the checker's modules."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        signal.alarm(120)
        for stream in 1, 2:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        for loaded in [x for x in sys.modules if x.startswith(PACKAGE)]:
            del sys.modules[loaded]
        spec = importlib.util.find_spec(f"{PACKAGE}.{name}")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        exec(compile(source, spec.origin, "exec"), vars(module))
        flags = "-xq", "--tb=no", "--noconftest", "--disable-plugin-autoload", "-pno:cacheprovider"
        os._exit(pytest.main([str(TESTS), *flags]))
    finally:
        os._exit(1)


def main():
    reasons = tomllib.loads(Path(__file__).with_name("equivalent_mutants.toml").read_text())
    importlib.import_module(f"{PACKAGE}.checker")
    killed, survivors = 0, []
    for name in sys.argv[1:] or FILES:
        source = (ROOT / f"validation/check/{name}.py").read_text()
        if not passes(name, source):
            sys.exit("the tests fail without a mutant")
        for line, mutant in mutants(source):
            if passes(name, mutant):
                survivors.append(reasons.get(f"{name}.py", {}).get(line))
                print(f"{name}.py: {line}\n    {survivors[-1] or 'UNEXPLAINED'}", flush=True)
            else:
                killed += 1
    print(f"{killed} of {killed + len(survivors)} mutants killed")
    return 0 if all(survivors) else 1


if __name__ == "__main__":
    sys.exit(main())
