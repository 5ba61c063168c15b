"""Run kernels somewhere: the host, OpenCL, CUDA or an agent. Each is imported as it is opened."""

import importlib.util
import os
from collections.abc import Collection

from padcheck.validation.case.errors import BadInput, Unavailable
from padcheck.validation.runtimes import cuda
from padcheck.validation.runtimes.agent import Command
from padcheck.validation.runtimes.agent.memory import AgentRuntime
from padcheck.validation.runtimes.arrays import choice
from padcheck.validation.runtimes.host import HOST, HostRuntime
from padcheck.validation.runtimes.opencl import drivers
from padcheck.validation.runtimes.runtime import DeviceInfo, Events, Runtime

# The arrays of padcheck's own operators, which run on OpenCL or on the host.
OWN_ARRAYS = "padcheck"
# Those of a torch back end. The name of its device follows, if it has one.
TORCH_ON = "torch on "


def prepare(device: str | None) -> None:
    """Sets the environment of a worker, before it loads any target."""
    drivers.prepare(device)
    choice.prepare(device)


def before_opening(arrays: Collection[str | Command]) -> None:
    """Once the targets are loaded, and these kinds of arrays are known to be needed."""
    drivers.configure_simulator()  # again: a target's file may have changed the settings
    if "pyopencl" in arrays or any(isinstance(each, Command) for each in arrays):
        # Users' kernels seldom fix a local size, and PoCL would compile again for each one.
        os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    if set(arrays) == {OWN_ARRAYS}:
        # Harmless in a user's kernel, but padcheck's own write no element from two work-items.
        os.environ["OCLGRIND_UNIFORM_WRITES"] = "1"


def _opencl(device: str | None) -> Runtime:
    if not importlib.util.find_spec("pyopencl"):
        raise Unavailable("OpenCL needs pyopencl. To get it: pip install pyopencl")
    from padcheck.validation.runtimes.opencl.memory import open_opencl

    return open_opencl(device)


def open_runtime(arrays: str | Command, device: str | None, events: Events) -> Runtime:
    """The runtime for a target that takes this kind of array."""
    if isinstance(arrays, Command):
        return AgentRuntime(arrays, events)
    if arrays.startswith(TORCH_ON):
        return choice.for_torch_backend(arrays.removeprefix(TORCH_ON), device, events)
    if arrays in ("torch", "cupy", "jax"):
        return choice.for_users_target(arrays, device, events)
    is_host = (device or os.environ.get("PYOPENCL_CTX", "")).strip().lower() == HOST
    if arrays == "numpy" and drivers.is_simulator(device) and importlib.util.find_spec("pyopencl"):
        from padcheck.validation.runtimes.opencl.simulator import HostBesideSimulator

        return HostBesideSimulator()
    if arrays == "numpy" or (arrays == OWN_ARRAYS and is_host):
        return HostRuntime()
    if is_host:
        raise BadInput("a target of pyopencl arrays needs an OpenCL device, not the host back end")
    return _opencl(device)


def named_device(device: str) -> DeviceInfo:
    """A device that was asked for must be there, even if every target runs on the host."""
    return open_runtime(OWN_ARRAYS, device, Events()).info


def list_devices() -> list[DeviceInfo]:
    if not importlib.util.find_spec("pyopencl"):
        return cuda.list_devices()
    from padcheck.validation.runtimes.opencl.devices import opencl_devices

    return [info for info, _ in opencl_devices()] + cuda.list_devices()
