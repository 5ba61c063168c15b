"""A user's OpenCL target also runs in the simulator, and the verdict says what that left out."""

import shlex

import pytest

import padcheck

COPY = "out[i] = in[i];"
# PoCL runs work-items in order, and aligns its buffers, so it shows neither of these.
# A race of two writes would now and then be a wrong value too.
RACE = f"if (i == 0 && n > 1) {{ uchar unused = out[1]; }} {COPY}"
OVERREAD = f"{COPY} uchar unused = in[i + 1];"
POCL = "--device", "pocl"


def test_a_race_fails_the_gate_and_replays_as_printed(shell):
    words = "--target", shell.kernel_target(RACE), *POCL, "--cases", 30
    assert shell.kinds("run", *words) == (1, ["race"])
    results = shell.read("kinds.json")
    assert results["summary"]["failed"] == 0 < results["subjects"][0]["simulator"]["failed"]
    replay = shlex.split(results["failures"][0]["replay"])[1:]
    assert shell.kinds(*replay) == (1, ["race"])


def test_without_it_the_verdict_says_what_went_unchecked(shell):
    words = shell.bytes_case(9), "--target", shell.kernel_target(OVERREAD), *POCL
    assert shell.kinds("replay", *words) == (1, ["out_of_bounds"])
    status, output = shell("replay", *words, "--no-simulator")
    assert status == 0 and "went unchecked: the simulator was turned off" in output.splitlines()[-1]


@pytest.mark.parametrize("trouble", ["os.abort()", "raise ValueError"])
def test_where_it_cannot_judge_the_devices_status_stands(shell, trouble):
    target = shell.kernel_target(COPY, f"if 'Oclgrind' in queue.device.name: {trouble}")
    status, output = shell("replay", shell.bytes_case(9), "--target", target, *POCL)
    assert status == 0 and "went unchecked" in output.splitlines()[-1]


def test_check_uses_it_too(shell):
    case, target = (shell.folder / x for x in (shell.bytes_case(9), shell.kernel_target(RACE)))
    padcheck.check(case, str(target), device="pocl", simulator=False)
    with pytest.raises(padcheck.CheckFailed) as failed:
        padcheck.check(case, str(target), device="pocl")
    assert failed.value.kind == "race"


def test_whole_buffers_have_a_canary_behind(shell):
    divides = "inputs[0].data.get_sub_region(0, output.nbytes)"
    target = shell.kernel_target(f"{COPY} if (i == 0) out[n] = 0;", divides)
    words = shell.bytes_case(9), "--target", target, *POCL, "--no-simulator"
    assert shell.kinds("replay", *words, env={"PADCHECK_AS_GPU": "1"}) == (1, ["stray_write"])


def test_a_type_that_the_device_lacks_is_no_fault_of_the_kernel(shell):
    target = shell.kernel_target("\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nhalf h = in[i];")
    ended = shell("replay", shell.bytes_case(9), "--target", target, *POCL)
    assert ended.status == 3 and ended.says("cl_khr_fp16")


@pytest.mark.parametrize(
    ("device", "body", "kind"),
    [
        ("pocl", "out[i] = in[i] | (i == n - 1 ? in[n] : 0);", "out_of_bounds"),
        ("oclgrind", "for (int k = 0; k < 9; k++) out[k] = i;", "race"),
    ],
)
def test_a_fault_shows_while_the_target_holds_the_gil(shell, device, body, kind):
    # A call through PyDLL keeps the GIL, as some of pyopencl's blocking calls do.
    after = "ctypes.PyDLL('libOpenCL.so.1').clFinish(ctypes.c_void_p(queue.int_ptr))"
    words = "--target", shell.kernel_target(body, after=after), "--device", device
    status, kinds = shell.kinds("replay", shell.bytes_case(128), *words, "--no-simulator")
    assert (status, kinds) == (1, [kind, "wrong_value"])  # the second is behind the first


@pytest.mark.parametrize(
    ("device", "limit"),
    [("pocl", "POCL_MAX_WORK_GROUP_SIZE=128"), ("oclgrind", "OCLGRIND_LOCAL_MEM_SIZE=16384")],
)
def test_a_small_device_needs_no_variant_that_it_cannot_run(shell, device, limit):
    ended = shell("run", "--device", device, "--op", "gather", env=dict([limit.split("=")]))
    assert ended.status == 0 and ended.says("too small for the variants indexed_lines")
