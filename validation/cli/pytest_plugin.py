"""The pytest plugin. pytest loads it for every project, so it imports little until it is used."""

import functools
from collections.abc import Callable
from typing import Any

import pytest

import padcheck


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("padcheck").addoption(
        "--padcheck-device", help="the device for padcheck's fixtures, as for padcheck --device"
    )
    parser.getgroup("padcheck").addoption(
        "--padcheck-no-simulator", action="store_true", help="as for padcheck --no-simulator"
    )
    parser.addini("padcheck_device", "the default of --padcheck-device")


@pytest.fixture(scope="session")
def padcheck_device(pytestconfig: pytest.Config) -> str | None:
    """The device that was asked for, or None for padcheck's default."""
    asked = pytestconfig.getoption("padcheck_device") or pytestconfig.getini("padcheck_device")
    return str(asked) if asked else None


@pytest.fixture(scope="session")
def padcheck_check(pytestconfig: pytest.Config, padcheck_device: str | None) -> Callable[..., None]:
    """`padcheck.check` on that device. A missing device fails the test; it never skips it."""
    simulator = not pytestconfig.getoption("padcheck_no_simulator")
    return functools.partial(padcheck.check, device=padcheck_device, simulator=simulator)


@pytest.fixture(scope="session")
def padcheck_queue(padcheck_device: str | None) -> Any:
    """A pyopencl command queue on that device, in the test's own process."""
    from padcheck.validation.runtimes.opencl.devices import open_device

    if (padcheck_device or "").strip().lower() == "host":
        pytest.fail("padcheck_queue needs an OpenCL device, not the host back end")
    return open_device(padcheck_device)[1]
