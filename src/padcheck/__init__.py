"""padcheck tells whether tensor data-movement kernels are right, to the bit."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from padcheck import arguments, device, operands, reference, strategies
    from padcheck.validation.case.errors import CheckFailed, CheckIncomplete, Unsupported
    from padcheck.validation.cli.api import check
    from padcheck.validation.targets.building import build
    from padcheck.validation.targets.declaring import (
        array_target,
        command_target,
        function_target,
        kernel_target,
        operator,
        target,
    )
    from padcheck.validation.targets.libraries.torch_backends import torch_backend
    from padcheck.validation.targets.models import model_targets

__version__ = "0.2.0"
__all__ = [
    "CheckFailed",
    "CheckIncomplete",
    "Unsupported",
    "arguments",
    "array_target",
    "build",
    "check",
    "command_target",
    "device",
    "function_target",
    "kernel_target",
    "model_targets",
    "operands",
    "operator",
    "reference",
    "strategies",
    "target",
    "torch_backend",
]

_HOMES = {
    "CheckFailed": "validation.case.errors",
    "CheckIncomplete": "validation.case.errors",
    "Unsupported": "validation.case.errors",
    "check": "validation.cli.api",
    "array_target": "validation.targets.declaring",
    "build": "validation.targets.building",
    "command_target": "validation.targets.declaring",
    "function_target": "validation.targets.declaring",
    "kernel_target": "validation.targets.declaring",
    "model_targets": "validation.targets.models",
    "torch_backend": "validation.targets.libraries.torch_backends",
    "operator": "validation.targets.declaring",
    "target": "validation.targets.declaring",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `padcheck.reference` alone loads no OpenCL."""
    if name == "check":
        from padcheck.validation.case.errors import CheckIncomplete, unfit_system

        if reason := unfit_system():
            raise CheckIncomplete(reason)
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
