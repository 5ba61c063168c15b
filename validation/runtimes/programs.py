"""What to say of a compiler, an emulator or a link that is not installed."""

from padcheck.validation.case.errors import Unavailable

_DEBIAN_PACKAGES = {
    "cc": "gcc",
    "gcc": "gcc",
    "c++": "g++",
    "g++": "g++",
    "clang": "clang",
    "nvcc": "nvidia-cuda-toolkit",
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
    "aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu",
    "arm-linux-gnueabihf-gcc": "gcc-arm-linux-gnueabihf libc6-dev-armhf-cross",
    "qemu-aarch64": "qemu-user",
    "qemu-arm": "qemu-user",
    "qemu-riscv64": "qemu-user",
    "ssh": "openssh-client",
    "adb": "adb",
}


def missing_program(name: str) -> Unavailable:
    advice = "Build it first." if "/" in name else "Install it, or put its folder on PATH."
    if name in _DEBIAN_PACKAGES:
        advice = f"To get it: sudo apt-get install {_DEBIAN_PACKAGES[name]}"
    return Unavailable(f"{name} was not found. {advice}")
