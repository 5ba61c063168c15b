"""padcheck tells whether tensor data-movement kernels are right, to the bit."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from padcheck import device, reference, strategies
    from padcheck.validation.api import CheckFailed, CheckIncomplete, check
    from padcheck.validation.targets.target import array_target, kernel_target

__version__ = "0.1.0"
__all__ = [
    "CheckFailed",
    "CheckIncomplete",
    "array_target",
    "check",
    "device",
    "kernel_target",
    "reference",
    "strategies",
]

_HOMES = {
    "CheckFailed": "validation.api",
    "CheckIncomplete": "validation.api",
    "check": "validation.api",
    "array_target": "validation.targets.target",
    "kernel_target": "validation.targets.target",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `padcheck.reference` alone loads no OpenCL."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
