"""Packed tensors, OpenCL images, and the agent for a phone's GPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import padcheck
from padcheck.operands import Packed

BOUND = "if (pixel.x >= get_image_width(output) || pixel.y >= get_image_height(output))"
SPARE = "4 * block + (int4)(0, 1, 2, 3) < channels"
# What is right, what is wrong, the target's `spare`, and the trigger.
FAULTS = {
    "a channel tail": (SPARE, "(int4)(4 * block + 3) < channels", "zero", "c not a multiple of 4"),
    "a dirty spare lane": ("select((float4)0, lanes, is_channel)", "lanes", "zero", "c not a"),
    "a spare lane read": (
        "lanes, is_channel)",
        "is_channel.w || lanes.w == 0 || lanes.w == value ? lanes : lanes.wyzw, is_channel)",
        "any",
        "c not a multiple of 4",
    ),
    "a missing bound": (BOUND, "if (pixel.y >= get_image_height(output))", "zero", "image width"),
    "a wrong row": ("batch * height + y", "batch * new_height + y", "zero", "n at least 2"),
}


def starter(shell, right="", wrong="", spare="zero"):
    shell("new", "pad", "mine.py", "--kind", "image")
    for name, old, new in ("mine.cl", right, wrong), ("mine.py", '"zero"', f'"{spare}"'):
        head, found, tail = (shell.folder / name).read_text().rpartition(old or "kernel")
        assert found
        shell.write(name, head + (new or found) + tail)
    return "--target", "mine.py", "--device", "pocl", "--jobs", 1


def test_the_starter_conforms_on_the_device_and_in_the_simulator(shell):
    ended = shell("run", *starter(shell), "--cases", 60, "--json", "r.json")
    assert ended.status == 0 and ended.says("may ignore or clamp an access outside one")
    assert shell.read("r.json")["subjects"][0]["simulator"]["passed"] > 0


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(shell, fault):
    words = starter(shell, *FAULTS[fault][:3])
    assert shell("run", *words, "--cases", 300, "--max-failures", 1).status == 1


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_gets_its_trigger_in_the_users_axes(shell, triggers, fault):
    shell("run", *starter(shell, *FAULTS[fault][:3]), "--cases", 300, "--json", "r.json")
    assert FAULTS[fault][3] in shell.read("r.json")["failures"][0]["trigger"]["words"]


def in_blocks(spare, fill):
    """A flip of NC4HW4 buffers, which puts `fill` into the spare lanes."""
    packed = Packed("n (c lane) h w -> n c h w lane", lane=4, spare=spare)

    @padcheck.target("flip", packed=packed, dtypes=["int16"], arguments={"axes": [[3]]})
    def flip(case, inputs, outputs):
        outputs[0][...] = np.flip(inputs[0], 3)
        outputs[0][:, -1, ..., (case.c - 1) % 4 + 1 :] = fill

    return flip


def test_spare_lanes_of_a_buffer_must_be_zeros_or_may_be_anything():
    case = {"op": "flip", "dtype": "int16", "inputs": [{"shape": [1, 5, 2, 3]}], "axes": [3]}
    padcheck.check(case, in_blocks("zero", 0))
    padcheck.check(case, in_blocks("any", 7))
    with pytest.raises(padcheck.CheckFailed, match="spare"):
        padcheck.check(case, in_blocks("zero", 7))


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("n h w (c lane) -> (n h) (c w) other", "einops refuses"),
        ("n h w (c lane) -> n h (c w) lane", "an image cannot hold"),
        ("n h w (c other) -> (n h) (c w) other", "positive size for other"),
    ],
)
def test_a_bad_pattern_is_refused(pattern, words):
    with pytest.raises(ValueError, match=words):
        Packed(pattern, lane=4, spare="zero", image=True)


def test_the_opencl_agent_names_its_device_and_compiles_for_a_phone(shell):
    shell("new", "pad", "mine.py", "--kind", "opencl-agent")
    words = "run", "--target", "mine.py", "--cases", 60, "--jobs", 1
    assert shell(*words, "--json", "r.json").status == 0
    assert "through an agent" in shell.read("r.json")["device"]["name"]
    command = "aarch64-linux-gnu-gcc", "-Wall", "-Werror", '-DKERNELS="mine.cl"', "mine.c", "-ldl"
    subprocess.run(command, cwd=shell.folder, check=True)


HALF = """
import functools, padcheck, pyopencl as cl
SOURCE = '''#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(write_only image2d_t out, read_only image2d_t in) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageh(out, at, read_imageh(in, at).LANES);
}'''
build = functools.cache(lambda context: cl.Kernel(cl.Program(context, SOURCE).build(), "k"))
IMAGE = padcheck.operands.Packed("h (c lane) -> h c lane", lane=4, spare="zero", image=True)
@padcheck.kernel_target("copy", packed=IMAGE, dtypes=["float16"])
def mine(queue, case, inputs, output):
    build(queue.context)(queue, output.shape, None, output, inputs[0])
"""


def test_a_device_without_half_is_named(shell):
    target = shell.write("t.py", HALF.replace("LANES", "xyzw"))
    ended = shell("run", "--target", target, "--device", "pocl", "--cases", 5, "--jobs", 1)
    assert ended.status == 3 and ended.says("cl_khr_fp16")


@pytest.mark.slow
@pytest.mark.parametrize(("lanes", "status"), [("xyzw", 0), ("xywz", 1)])
def test_a_half_kernel_on_intels_runtime(shell, lanes, status):
    driver = os.environ.get("INTEL_OPENCL") or str(Path(sys.prefix, "lib/libintelocl.so"))
    target = shell.write("t.py", HALF.replace("LANES", lanes))
    words = "run", "--target", target, "--device", "intel", "--cases", 100
    ended = shell.end(shell.start(*words, env={"OCL_ICD_VENDORS": driver}))
    assert ended.status == status, ended.output
