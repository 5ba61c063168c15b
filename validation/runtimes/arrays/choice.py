"""Whether a torch, CuPy or JAX target runs on the host or on a CUDA device."""

from __future__ import annotations

import gc
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType

from msgspec.structs import replace

from padcheck.validation.case.errors import BadInput, Unavailable
from padcheck.validation.runtimes import cuda
from padcheck.validation.runtimes.arrays import open_library
from padcheck.validation.runtimes.arrays.library import Library, WithArrays
from padcheck.validation.runtimes.host import HostRuntime
from padcheck.validation.runtimes.runtime import Events, Runtime

INTERPRETED_CHECKS = " (interpreted: small cases only, and no race can show)"
_INTERPRET = "TRITON_INTERPRET"
_LARGEST_INTERPRETED = 16 << 20
_WITH_CUDA = {
    "torch": "pip install torch, in a build for CUDA",
    "cupy": "pip install cupy-cuda13x (or cupy-cuda12x)",
    "jax": "pip install 'jax[cuda13]'",
}


def named_ordinal(device: str | None) -> int | None:
    """The N of cuda:N, or 0 for cuda."""
    named = re.fullmatch(r"cuda(?::(\d{1,4}))?", (device or "").strip().lower())
    return int(named[1] or 0) if named else None


def _asked_ordinal(device: str | None) -> int | None:
    return 0 if (device or "").strip().lower() == "gpu" else named_ordinal(device)


def _is_interpreting() -> bool:
    return os.environ.get(_INTERPRET, "").lower() in ("1", "true", "on", "yes", "y")


def prepare(device: str | None) -> None:
    """Triton and JAX read these as they are imported."""
    if _asked_ordinal(device) is not None:
        os.environ.pop(_INTERPRET, None)
    elif device or not cuda.seems_present():
        os.environ[_INTERPRET] = "1"
    # Or the first worker would take most of the device's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _has_triton(library: Library) -> bool:
    """torch.compile imports Triton too, and so only kernels from elsewhere count."""
    if library.name != "torch" or "triton" not in sys.modules:
        return False
    kinds = "JITFunction", "InterpretedFunction"
    kernels = (each for each in gc.get_objects() if type(each).__name__ in kinds)
    return any(not str(x.fn.__module__).startswith(("torch.", "triton.")) for x in kernels)


def select_early(device: str | None, after_import: dict[str, Callable[[ModuleType], None]]) -> None:
    """Makes cuda:N current as a library is imported, since a target's file may make tensors."""

    def select(name: str, ordinal: int, module: ModuleType) -> None:
        if (library := open_library(name)).sees_cuda():
            library.use(ordinal)

    if ordinal := named_ordinal(device):
        cuda.select(ordinal)
        after_import |= {name: partial(select, name, ordinal) for name in _WITH_CUDA}


def on_host(library: Library) -> Runtime:
    library.use(None)
    return WithArrays(HostRuntime, library, None)


def _in_interpreter(library: Library) -> Runtime:
    if not _is_interpreting():
        raise Unavailable(
            "Triton was loaded for CUDA, but torch finds no CUDA device. For Triton's interpreter,"
            f" give --device host. To get CUDA: {_WITH_CUDA['torch']}"
        )
    runtime = on_host(library)
    runtime.info = replace(
        runtime.info,
        name="Triton's interpreter on the host",
        driver=f"Triton {sys.modules['triton'].__version__}",
        type="interpreter",
        largest_buffer=_LARGEST_INTERPRETED,
    )
    checks = runtime.abilities.checks + INTERPRETED_CHECKS
    runtime.abilities = runtime.abilities._replace(checks=checks)
    return runtime


def on_cuda(library: Library, ordinal: int, events: Events) -> Runtime:
    new_runtime = partial(cuda.open_cuda, ordinal, events)
    new_runtime()  # a missing device is named before a library that cannot use it
    if not library.sees_cuda():
        advice = _WITH_CUDA[library.name]
        raise Unavailable(f"this {library.name} cannot use CUDA. To get one that can: {advice}")
    if _is_interpreting() and _has_triton(library):
        raise BadInput(f"the target sets {_INTERPRET}, so it needs --device host")
    library.use(ordinal)
    return WithArrays(new_runtime, library, ordinal)


def for_users_target(arrays: str, device: str | None, events: Events) -> Runtime:
    """The device asked for. With none asked for: CUDA if there is one, else the host."""
    library, ordinal = open_library(arrays), _asked_ordinal(device)
    if ordinal is not None:
        return on_cuda(library, ordinal, events)
    if arrays == "cupy" and device:
        raise BadInput(f"a target of cupy arrays needs --device cuda or cuda:N, not {device}")
    has_triton = _has_triton(library)
    is_interpreted = has_triton and _is_interpreting()
    if arrays == "cupy" or (not device and not is_interpreted and library.sees_cuda()):
        return on_cuda(library, 0, events)
    return _in_interpreter(library) if has_triton else on_host(library)


def for_torch_backend(own: str, asked: str | None, events: Events) -> Runtime:
    """On the back end's `own` device. With none, on the host unless CUDA is asked for."""
    library, ordinal = open_library("torch"), named_ordinal(asked if own in ("", "cuda") else own)
    if ordinal is not None or own == "cuda":
        return on_cuda(library, ordinal or 0, events)
    runtime = on_host(library)
    if own not in ("", "cpu"):
        try:
            sys.modules["torch"].empty(1, device=own)
        except Exception as error:  # each back end has its own
            raise Unavailable(f"torch has no device {own} here: {error!s:.300}") from None
        runtime.info = replace(runtime.info, name=f"torch's device {own}", type="other")
        checks = "none on the device, to which tensors are copied"
        runtime.abilities = runtime.abilities._replace(checks=checks, guards_allocations=False)
    return runtime
