import pytest


@pytest.fixture(params=["host", "opencl"], scope="module")
def place(request, queue):
    """The queue that arrays lie on, or None for the host."""
    return queue if request.param == "opencl" else None
