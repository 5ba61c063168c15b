"""Calls into the CUDA driver, and the devices that it has."""

from typing import Any

from cuda.bindings import driver

from padcheck.validation.case.errors import Unavailable
from padcheck.validation.runtimes.cuda import HOW_TO_GET, PLATFORM
from padcheck.validation.runtimes.runtime import DeviceInfo

Status = driver.CUresult


class DriverError(Exception):
    def __init__(self, status: Any) -> None:
        super().__init__(status.name)
        self.status = status


def checked(returned: tuple[Any, ...]) -> Any:
    """The value that a driver function returned after its status, if there is one."""
    status = returned[0]
    if status == Status.CUDA_ERROR_OUT_OF_MEMORY:
        raise MemoryError(status.name)
    if status != Status.CUDA_SUCCESS:
        raise DriverError(status)
    return returned[-1]


def _info(ordinal: int) -> DeviceInfo:
    device = checked(driver.cuDeviceGet(ordinal))
    name = checked(driver.cuDeviceGetName(256, device)).partition(b"\0")[0].decode(errors="replace")
    major, minor = divmod(checked(driver.cuDriverGetVersion()), 1000)
    memory = checked(driver.cuDeviceTotalMem(device))
    version = f"driver API {major}.{minor // 10}"
    return DeviceInfo(name.strip(), version, PLATFORM, "gpu", f"cuda:{ordinal}", memory, memory)


def cuda_devices() -> list[DeviceInfo]:
    try:
        checked(driver.cuInit(0))
        return [_info(ordinal) for ordinal in range(checked(driver.cuDeviceGetCount()))]
    except (DriverError, RuntimeError) as error:  # the latter where there is no driver at all
        cause = error if isinstance(error, DriverError) else "there is no driver"
        raise Unavailable(f"no CUDA device was found: {cause}. To get one: {HOW_TO_GET}") from None


def open_device(ordinal: int) -> DeviceInfo:
    """Makes its primary context current. torch, CuPy and JAX all work in that one."""
    present = cuda_devices()
    if ordinal >= len(present):
        listed = "; ".join(f"{info.index} {info.name}" for info in present) or "none"
        raise Unavailable(f"no device matches 'cuda:{ordinal}'. CUDA devices here: {listed}")
    try:
        context = checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(ordinal))))
        checked(driver.cuCtxSetCurrent(context))
    except DriverError as error:
        raise Unavailable(f"{present[ordinal].label} does not start: {error}") from None
    return present[ordinal]
