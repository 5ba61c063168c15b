"""Makes the OpenCL loader find the right driver. This must happen before pyopencl is imported."""

import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

from padcheck.validation.case.errors import Unavailable

SIMULATOR = "oclgrind"
POCL_PLATFORM = "Portable Computing Language"
HOW_TO_GET = {
    "gpu": "install the vendor's OpenCL driver",
    "pocl": "sudo apt-get install pocl-opencl-icd",
    SIMULATOR: "sudo apt-get install oclgrind",
}
# The simulator's own limits are far below a GPU's. These are not, and a user may set them.
SIMULATOR_LIMITS = {
    "OCLGRIND_LOCAL_MEM_SIZE": 256 << 10,
    "OCLGRIND_CONSTANT_MEM_SIZE": 1 << 30,
    "OCLGRIND_GLOBAL_MEM_SIZE": 1 << 30,
    "OCLGRIND_MAX_WGSIZE": 1024,
}
_ALSO_SETTABLE = ("OCLGRIND_COMPUTE_UNITS", "OCLGRIND_NUM_THREADS", "OCLGRIND_PCH_DIR")


def simulator_library() -> Path | None:
    """The simulator's OpenCL driver, beside its launcher."""
    launcher = shutil.which("oclgrind")
    prefix = Path(launcher).resolve().parents[1] if launcher else Path("/usr")
    name = "liboclgrind-rt-icd.so"
    found = [*prefix.glob(f"lib*/{name}"), *prefix.glob(f"lib*/*/{name}")]
    return min(found, default=None)


@cache
def simulator_pipe() -> tuple[int, int]:
    """Where the simulator reports. Unlike a file it cannot fill a disk, or be truncated by a new
    context; unlike standard error, no target knows of it."""
    return os.pipe()


def configure_simulator() -> None:
    """In every worker, since the simulator can also be reached by its launcher or by name."""
    for name in [name for name in os.environ if name.startswith("OCLGRIND_")]:
        if name not in (*SIMULATOR_LIMITS, *_ALSO_SETTABLE):
            del os.environ[name]
    for name, limit in SIMULATOR_LIMITS.items():
        os.environ.setdefault(name, str(limit))
    os.environ["OCLGRIND_LOG"] = f"/proc/{os.getpid()}/fd/{simulator_pipe()[1]}"
    os.environ["OCLGRIND_DATA_RACES"] = "1"
    os.environ["OCLGRIND_MAX_ERRORS"] = str(2**31 - 1)
    # Optimised, it drops dead reads and gets vector comparisons wrong.
    os.environ["OCLGRIND_BUILD_OPTIONS"] = "-cl-opt-disable"


def is_simulator(device: str | None) -> bool:
    return (device or os.environ.get("PYOPENCL_CTX", "")).strip().lower() == SIMULATOR


def prepare(device: str | None) -> None:
    configure_simulator()
    os.environ["PYOPENCL_NO_CACHE"] = "1"  # a killed worker would leave its lock there
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if not os.access(cache_home if cache_home.exists() else cache_home.parent, os.W_OK):
        os.environ["XDG_CACHE_HOME"] = (
            tempfile.gettempdir()
        )  # without a cache, PoCL lists no device
    library = os.environ.get("OCL_ICD_VENDORS", "")
    if is_simulator(device):
        library = str(simulator_library() or library)
        if not library:
            raise Unavailable(f"Oclgrind is not installed. To get it: {HOW_TO_GET[SIMULATOR]}")
    if ".so" in Path(library).suffixes and not os.path.isdir(library):
        # ocl-icd also takes a library here, but the Khronos loader only a folder.
        folder = tempfile.mkdtemp()
        Path(folder, "driver.icd").write_text(library + "\n", encoding="utf-8")
        os.environ["OCL_ICD_VENDORS"] = folder + "/"
