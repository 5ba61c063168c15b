"""Tells a user's files from the system's, the drivers' and their caches."""

from __future__ import annotations

import csv
import os
import site
import sys
import sysconfig
from functools import cache
from pathlib import Path

import padcheck.device
import padcheck.reference
import padcheck.validation

_SYSTEM = (
    *("/proc", "/sys", "/dev", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/memfd:"),
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec"),
    *("/usr/include", "/usr/share", "/usr/local/nvidia", "/usr/local/cuda", "/opt/rocm"),
    *("/opt/intel", "/usr/aarch64-linux-gnu", "/run"),
)
_CACHE_VARIABLES = ("POCL_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")
_CACHES = (
    "pocl",
    "pyopencl",
    "pytools",
    "mesa_shader_cache",
    "torch/kernels",
    "neo_compiler_cache",
)


def _real(*folders: str | Path) -> tuple[str, ...]:
    return tuple(os.path.realpath(os.path.expanduser(folder)) + "/" for folder in folders)


@cache
def package_folders() -> tuple[str, ...]:
    named = [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    return _real(*site.getsitepackages(), site.getusersitepackages(), *named)


@cache
def _locally_installed() -> frozenset[str]:
    """The files of packages that came from a folder, a wheel or a repository, not from an index."""
    files: list[str] = []
    for folder in package_folders():
        for marker in Path(folder).glob("*.dist-info/direct_url.json"):
            with marker.with_name("RECORD").open(encoding="utf-8", newline="") as record:
                files += [folder + row[0] for row in csv.reader(record) if row]
    return frozenset(files)


@cache
def _padchecks() -> tuple[str, ...]:
    packages = padcheck, padcheck.device, padcheck.reference, padcheck.validation
    return _real(*(package.__path__[0] for package in packages))


@cache
def _elsewhere() -> tuple[str, ...]:
    cache_home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    prefixes = {sys.prefix, sys.base_prefix} - {"/usr/local", "/usr", "/"}
    return _real(
        *_SYSTEM,
        sysconfig.get_path("stdlib"),
        *(os.path.join(prefix, name) for prefix in prefixes for name in ("lib", "bin", "etc")),
        *(os.path.join(cache_home, name) for name in _CACHES),
        *filter(None, map(os.environ.get, _CACHE_VARIABLES)),
        *("~/.triton", "~/.cupy", "~/.nv"),
    )


def is_users(path: str) -> bool:
    """For a path with its links resolved."""
    if path.startswith(_padchecks()) or path.endswith(".pyc") or ".dist-info/" in path:
        return False
    if path.startswith(package_folders()):
        return path in _locally_installed()
    return not path.startswith(_elsewhere())
