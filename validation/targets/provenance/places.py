"""Tells a user's files from the system's, the drivers' and their caches."""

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
_CACHE_VARIABLES = (
    *("POCL_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"),
    "TORCHINDUCTOR_CACHE_DIR",
)
_CACHES = (
    "pocl",
    "pyopencl",
    "pytools",
    "mesa_shader_cache",
    "torch/kernels",
    "neo_compiler_cache",
)


@cache
def _real(*folders: str | Path) -> tuple[str, ...]:
    return tuple(os.path.realpath(os.path.expanduser(folder)) + "/" for folder in folders)


@cache
def package_folders() -> tuple[str, ...]:
    named = [folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))]
    return _real(*site.getsitepackages(), site.getusersitepackages(), *named)


def _files_of(metadata: Path) -> list[str]:
    """Those that were installed with this .dist-info folder."""
    with (metadata / "RECORD").open(encoding="utf-8", newline="") as record:
        return [os.path.normpath(metadata.parent / row[0]) for row in csv.reader(record) if row]


@cache
def _from_an_index(folder: str) -> frozenset[str]:
    """What `pip install --target` has put into a folder, which may hold the user's files too."""
    found = (x.parent for x in Path(os.path.realpath(folder)).glob("*.dist-info/RECORD"))
    return frozenset(
        file for x in found if not (x / "direct_url.json").exists() for file in _files_of(x)
    )


def is_installed(path: str) -> bool:
    return path.startswith(package_folders()) or any(
        path in _from_an_index(folder) for folder in sys.path if path.startswith(_real(folder))
    )


@cache
def _locally_installed() -> frozenset[str]:
    """The files of packages that came from a folder, a wheel or a repository, not from an index."""
    markers = (x for f in package_folders() for x in Path(f).glob("*.dist-info/direct_url.json"))
    return frozenset(file for marker in markers for file in _files_of(marker.parent))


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
        *map(sysconfig.get_path, ("stdlib", "include", "platinclude")),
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
    return not (path.startswith(_elsewhere()) or is_installed(path))
