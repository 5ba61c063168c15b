"""Lists and chooses OpenCL devices. This starts drivers, so it runs only in workers and bench."""

import contextlib
import os
import re
from functools import cache

import numpy as np
import pyopencl as cl

from padcheck.validation.case.errors import Unavailable
from padcheck.validation.runtimes.opencl.drivers import HOW_TO_GET, POCL_PLATFORM, SIMULATOR
from padcheck.validation.runtimes.runtime import DeviceInfo

_KEYWORDS = ("gpu", "cpu", "pocl", SIMULATOR)


def _info(device: cl.Device, index: str) -> DeviceInfo:
    platform_name = device.platform.name.strip()
    kind = "other"
    if platform_name == "Oclgrind":  # it claims to be every type at once
        kind = "simulator"
    elif device.type & cl.device_type.GPU:
        kind = "gpu"
    elif device.type & cl.device_type.CPU:
        kind = "cpu"
    name, driver = device.name.strip(), device.driver_version.strip()
    memory = device.global_mem_size, device.max_mem_alloc_size
    has = {"half": "cl_khr_fp16" in device.extensions.split(), "images": device.image_support}
    features = tuple(feature for feature in has if has[feature])
    return DeviceInfo(name, driver, platform_name, kind, index, *memory, features)


def opencl_devices() -> list[tuple[DeviceInfo, cl.Device]]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # the loader's way to say that there is none
        return []
    found = []
    for platform_index, each in enumerate(platforms):
        try:
            devices = each.get_devices()
        except cl.Error:
            continue
        found += [(_info(d, f"{platform_index}:{i}"), d) for i, d in enumerate(devices)]
    return found


def _matches(wanted: str, info: DeviceInfo) -> bool:
    if wanted in ("gpu", "cpu"):
        return info.type == wanted
    if wanted == SIMULATOR:
        return info.type == "simulator"
    if wanted == "pocl":
        return info.platform == POCL_PLATFORM
    if indices := re.fullmatch(r"(\d{0,2}):(\d{0,2})|(\d{1,2})", wanted):  # 4090 is a name
        return info.index == f"{int(indices[1] or indices[3] or 0)}:{int(indices[2] or 0)}"
    if wanted in f"{info.platform} {info.name}".lower():
        return True
    # pyopencl's form with names: each half is an index or part of a name.
    halves = zip(wanted.split(":"), info.index.split(":"), (info.platform, info.name), strict=False)
    return wanted.count(":") == 1 and all(
        half == index if re.fullmatch(r"\d{1,2}", half) else half in name.lower()
        for half, index, name in halves
    )


def open_device(asked: str | None) -> tuple[DeviceInfo, cl.CommandQueue]:
    """The one asked for, else PYOPENCL_CTX's, else the first GPU, else the first CPU."""
    variable = None if asked else os.environ.get("PYOPENCL_CTX", "").strip()
    asked = asked or variable
    wanted, present = (asked or "").strip().lower(), opencl_devices()
    choices = [wanted] if asked else ["gpu", "cpu"]
    if variable and wanted not in _KEYWORDS:
        choices = []
        with contextlib.suppress(RuntimeError, cl.Error):
            first = cl.choose_devices(interactive=False, answers=variable.split(":"))[0]
            choices = [info.index for info, device in present if device == first]
    for choice in filter(None, choices):
        for info, device in present:
            if _matches(choice, info):
                return info, _working_queue(info, device)
    listed = "; ".join(f"{info.index} {info.label}" for info, _ in present) or "none"
    advice = HOW_TO_GET.get(wanted if asked and wanted != "cpu" else "pocl")
    raise Unavailable(
        (f"no device matches {asked!r}" if asked else "no OpenCL GPU or CPU was found")
        + f". OpenCL devices here: {listed}."
        + (f" To get one: {advice}" if advice else "")
    )


@cache
def _context(device: cl.Device) -> cl.Context:
    """Kept for good: on Intel's CPU runtime, a queue alone does not keep its context alive."""
    return cl.Context([device])


def _working_queue(info: DeviceInfo, device: cl.Device) -> cl.CommandQueue:
    if not device.endian_little:
        raise Unavailable(f"{info.label} is big-endian, and padcheck compares little-endian bytes")
    try:
        queue = cl.CommandQueue(_context(device))
    except cl.Error as error:
        raise Unavailable(f"{info.label} does not start: {error}") from None
    if not answers(queue):
        raise Unavailable(f"{info.label} does not return the bytes written to it")
    return queue


def answers(queue: cl.CommandQueue) -> bool:
    """Whether the queue drains, and bytes still make the round trip."""
    sent = np.arange(64, dtype=np.uint8)
    received = np.zeros_like(sent)
    try:
        queue.finish()
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, sent.nbytes)
        cl.enqueue_copy(queue, buffer, sent)
        cl.enqueue_copy(queue, received, buffer)
    except cl.Error:
        return False
    return bool((sent == received).all())
