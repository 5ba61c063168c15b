"""Tells the machine's troubles from a target's faults."""

import contextlib
import errno
import os
import re
import shutil
import tempfile

_SHORTAGES = (errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# torch, JAX, ONNX Runtime, OpenCV and C++ have no MemoryError, and say it in these words.
_OUT_OF_MEMORY = re.compile(
    "can't allocate memory|RESOURCE_EXHAUSTED|Failed to allocate memory|Insufficient memory"
    "|std::bad_alloc"
)
# A compiler needs at least this much for its temporary files and its cache.
_MIN_FREE_BYTES = 1 << 20


def shortage(error: BaseException | None) -> str | None:
    """What ran out, if this exception or one behind it says that something did."""
    for _ in range(8):
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
            return "there was not enough free memory, address space or mappings"
        if isinstance(error, OSError) and error.errno in _SHORTAGES:
            return f"the machine ran short: {error.strerror}"
        error = error and error.__cause__
    return None


def full_disk() -> str | None:
    """Compilers and drivers that cannot write their files fail in any number of ways."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for folder in os.environ.get("POCL_CACHE_DIR") or cache, tempfile.gettempdir():
        with contextlib.suppress(OSError):
            usage = shutil.disk_usage(folder)
            if usage.total and usage.free < min(_MIN_FREE_BYTES, usage.total // 8):
                return f"the disk that holds {folder} is full"
    return None
