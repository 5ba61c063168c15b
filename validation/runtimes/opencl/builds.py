"""Sees every OpenCL build in this process, whoever starts it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from padcheck.validation.runtimes.runtime import Events

_WORD = re.compile(r'(?:"[^"]*"|\S)+')


def watch_builds(
    cl: ModuleType, events: Events, compiled: Callable[[str, Sequence[str]], None]
) -> None:
    """Given pyopencl. `compiled` is told each program's source, and its options as words."""

    def watched(build: Callable[..., Any], has_source: bool) -> Callable[..., Any]:
        def reported(first: Any, *arguments: Any, **keywords: Any) -> Any:
            if has_source:
                options = keywords.get("options") or next(iter(arguments), None) or []
                text = options if isinstance(options, str) else " ".join(map(str, options))
                compiled(vars(first).get("padcheck_source", ""), _WORD.findall(text))
            with events.building():
                return build(first, *arguments, **keywords)

        return reported

    create = cl.Program.__init__

    def created(program: Any, *arguments: Any, **keywords: Any) -> None:
        create(program, *arguments, **keywords)
        if len(arguments) == 2:  # a context and a source
            source = arguments[1]
            program.padcheck_source = source if isinstance(source, str) else str(source, "latin-1")

    cl.Program.__init__ = created
    cl.Program.build = watched(cl.Program.build, True)
    cl.Program.compile = watched(cl.Program.compile, True)
    vars(cl)["link_program"] = watched(cl.link_program, False)
