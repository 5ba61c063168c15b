"""The CUDA runtime. This file alone may be imported without cuda-bindings."""

import contextlib
import os

from padcheck.validation.case.errors import Unavailable
from padcheck.validation.runtimes.runtime import DeviceInfo, Events, Runtime

PLATFORM = "CUDA"
HOW_TO_GET = "install NVIDIA's driver, and: pip install 'padcheck[cuda]'"


def seems_present() -> bool:
    """Told without starting the driver, which a worker for another runtime should not do."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg")))


def list_devices() -> list[DeviceInfo]:
    try:
        from padcheck.validation.runtimes.cuda.calls import cuda_devices

        return cuda_devices()
    except (ImportError, Unavailable):
        return []


def select(ordinal: int) -> None:
    """Makes the device current. If it cannot be, `open_cuda` says why."""
    with contextlib.suppress(ImportError):
        from padcheck.validation.runtimes.cuda.calls import open_device

        open_device(ordinal)


def open_cuda(ordinal: int, events: Events) -> Runtime:
    try:
        from padcheck.validation.runtimes.cuda.memory import CudaRuntime
    except ImportError as error:
        raise Unavailable(f"CUDA needs cuda-bindings ({error}). To get it: {HOW_TO_GET}") from None
    return CudaRuntime(ordinal, events)
