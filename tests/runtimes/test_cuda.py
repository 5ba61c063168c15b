"""The CUDA runtime on a mock driver, and what the harness does where a restart is slow."""

import ctypes
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver

from padcheck.validation.runtimes.cuda import calls, memory
from padcheck.validation.runtimes.runtime import DeviceInfo, Events, Guard, Request

Status = driver.CUresult
PAGE = 1 << 16
OK = (Status.CUDA_SUCCESS,)


class Device:
    """Keeps the driver's books. A copy that is not inside one mapping raises."""

    def __init__(self):
        self.reserved, self.mapped, self.handles = {}, {}, []
        self.next, self.room, self.status = 1 << 40, 200 * PAGE, Status.CUDA_SUCCESS

    def __getattr__(self, name):
        return getattr(driver, name)

    def cuMemGetAllocationGranularity(self, properties, kind):
        return (*OK, PAGE)

    def cuMemAddressReserve(self, size, alignment, address, flags):
        self.reserved[self.next], self.next = size, self.next + size
        return (*OK, self.next - size)

    def cuMemAddressFree(self, address, size):
        assert self.reserved.pop(address) == size

    def cuMemCreate(self, size, properties, flags):
        if size > self.room:
            return Status.CUDA_ERROR_OUT_OF_MEMORY, None
        self.handles.append(SimpleNamespace(bytes=np.zeros(size, np.uint8)))
        return (*OK, self.handles[-1])

    def cuMemRelease(self, handle):
        self.handles = [each for each in self.handles if each is not handle]

    def cuMemMap(self, address, size, offset, handle, flags):
        self.mapped[address] = handle.bytes
        return OK

    def cuMemUnmap(self, address, size):
        assert len(self.mapped.pop(address)) == size

    def cuMemSetAccess(self, address, size, access, count):
        return OK

    def on_host(self, address, count=1):
        for start, content in self.mapped.items():
            if start <= address <= start + len(content) - count:
                return content.ctypes.data + address - start
        raise LookupError(address)

    def cuMemcpyHtoD(self, address, source, count):
        ctypes.memmove(self.on_host(address, count), source, count)
        return OK

    def cuMemcpyDtoH(self, destination, address, count):
        ctypes.memmove(destination, self.on_host(address, count), count)
        return OK

    def cuCtxSynchronize(self):
        return (self.status,)


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setattr(memory, "driver", Device())
    monkeypatch.setattr(memory, "open_device", lambda ordinal: DeviceInfo("mock", ""))
    return memory.driver


@pytest.mark.parametrize("size", [1, 37, PAGE - 4096, PAGE, 3 * PAGE + 1])
@pytest.mark.parametrize("guard", [Guard.FRONT, Guard.BACK])
def test_the_next_byte_is_not_mapped(device, size, guard):
    runtime = memory.CudaRuntime(0, Events())
    ((front, back),) = runtime.place([Request(size, guard, slack=3)])
    image = (np.arange(front + size + back) % 251).astype(np.uint8)
    runtime.write(0, 0, image)
    assert (runtime.read(0, 0, len(image)) == image).all()
    address = runtime.allocation(0).address
    assert ctypes.string_at(device.on_host(address, size + 3), size) == bytes(image[front:][:size])
    with pytest.raises(LookupError):
        device.on_host(address - 1 if guard is Guard.FRONT else address + size + 3)


def test_alignment_comes_before_an_exact_guard(device):
    runtime = memory.CudaRuntime(0, Events())
    assert runtime.place([Request(37, Guard.BACK, 16)])[0].back == 11
    assert runtime.allocation(0).address % 16 == 0


def test_pages_are_given_back_after_many_blocks_or_a_shortage(device):
    runtime = memory.CudaRuntime(0, Events())
    runtime.place([Request(1)] * 100)
    with pytest.raises(MemoryError):
        runtime.place([Request(1), Request(device.room)])
    runtime.place([Request(1)] * 100)
    runtime.place([Request(1)])
    assert len(device.reserved) == len(device.mapped) == len(device.handles) < 50


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (Status.CUDA_ERROR_ILLEGAL_ADDRESS, "out_of_bounds"),
        (Status.CUDA_ERROR_MISALIGNED_ADDRESS, "out_of_bounds"),
        (Status.CUDA_ERROR_ASSERT, "crash"),
        (Status.CUDA_ERROR_ECC_UNCORRECTABLE, None),
    ],
)
def test_a_fault_is_the_kernels_unless_it_is_the_machines(device, status, kind):
    runtime = memory.CudaRuntime(0, Events())
    assert (runtime.classify(ValueError()), runtime.is_healthy()) == (None, True)
    device.status = status
    with pytest.raises(calls.DriverError) as raised:
        runtime.wait()
    verdict = runtime.classify(raised.value)
    assert verdict.kind == kind if kind else isinstance(verdict, memory.Skipped)
    assert not runtime.is_healthy()


def test_where_a_restart_is_slow_three_faults_stop_a_target_and_it_is_still_shrunk(shell):
    file = shell.write(
        "t.py",
        """
        import ctypes, padcheck
        from padcheck.validation.runtimes import host
        usual = host.Abilities
        host.Abilities = lambda *words, **keys: usual(*words, **keys, restarts_slowly=True)
        @padcheck.target("copy", dtypes=["uint8"], ranks=[1])
        def mine(case, inputs, outputs):
            ctypes.string_at(inputs[0].ctypes.data - (inputs[0].size > 4), 1)
            outputs[0][...] = inputs[0]
        """,
    )
    ended = shell("run", "--target", file, "--jobs", 2, "--json", "r.json")
    (first, *others) = shell.read("r.json")["failures"]
    assert (ended.status, first["kind"]) == (1, "out_of_bounds")
    assert (len(others), ended.says("after 3 faults")) == (2, True)
    assert first["case"]["inputs"] == [{"shape": [5]}]
