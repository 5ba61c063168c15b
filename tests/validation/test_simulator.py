"""The simulator's reports always arrive, and its quirks are never charged to a kernel."""

import pytest

from padcheck.validation.runtimes.opencl.drivers import simulator_library

COPY = "out[i] = in[i];"
OVERREAD = f"{COPY} uchar unused = in[i + 1];"
OCLGRIND = "--device", "oclgrind"


@pytest.mark.parametrize(
    "before",
    [
        "print('chatter ' * 300_000, flush=True)",
        "os.dup2(os.open(os.devnull, os.O_RDWR), 2)",
        "os.closerange(1, 3)",
        "os.write(2, b'\\tno end of line')",
        "cl.Context(queue.context.devices)",
    ],
)
def test_a_report_arrives_whatever_the_target_does(shell, before):
    words = shell.bytes_case(9), "--target", shell.kernel_target(OVERREAD, before), *OCLGRIND
    assert shell.kinds("replay", *words) == (1, ["out_of_bounds"])


def test_a_channel_that_the_target_cuts_is_incomplete(shell):
    before = "[os.dup2(os.open(os.devnull, os.O_RDWR), int(n)) for n in os.listdir('/dev/fd')"
    before += " if os.path.realpath('/dev/fd/' + n).count('pipe:')]"
    words = shell.bytes_case(9), "--target", shell.kernel_target(OVERREAD, before), *OCLGRIND
    ended = shell("replay", *words)
    assert ended.status == 3 and ended.says("reports no longer reach padcheck")


def test_a_simulator_that_misses_the_planted_fault_is_not_trusted(shell):
    code = """
    import os, padcheck, pyopencl as cl
    make = cl.Context
    def muted(*arguments):
        os.environ["OCLGRIND_LOG"] = os.devnull
        return make(*arguments)
    cl.Context = muted
    mine = padcheck.kernel_target("copy")(lambda queue, case, inputs, output: None)
    """
    ended = shell("replay", shell.bytes_case(9), "--target", shell.write("t.py", code), *OCLGRIND)
    assert ended.status == 3 and ended.says("did not report a planted")


def test_a_context_of_an_array_targets_own_is_watched_too(shell):
    body = """
    import pyopencl as cl, pyopencl.array
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    source = "kernel void k(global uchar *x) { uchar unused = x[get_global_size(0)]; }"
    on_device = cl.array.to_device(queue, x)
    cl.Program(queue.context, source).build().k(queue, x.shape, None, on_device.data)
    return on_device.get()
    """
    words = shell.bytes_case(9), "--target", shell.array_target(body), *OCLGRIND
    assert shell.kinds("replay", *words) == (1, ["out_of_bounds"])


@pytest.mark.parametrize(("value", "status"), [("in[i]", 0), ("-in[i]", 1)])
def test_only_the_quieting_of_a_nan_is_excused(shell, value, status):
    source = "kernel void k(global float *out, global float *in) { int i = get_global_id(0);"
    source += f" out[i] = select(0.0f, {value}, 1); }}"
    code = f"""
    import padcheck, pyopencl as cl
    SOURCE = {source!r}
    @padcheck.kernel_target("copy")
    def mine(queue, case, inputs, output):
        program = cl.Program(queue.context, SOURCE).build()
        program.k(queue, output.shape, None, output.data, inputs[0].data)
    """
    case = {"op": "copy", "dtype": "float32", "inputs": [{"shape": [64]}], "data": "special"}
    words = shell.write("c.json", case), "--target", shell.write("t.py", code), *OCLGRIND
    assert shell("replay", *words).status == status


@pytest.mark.parametrize(("limits", "status"), [({}, 0), ({"OCLGRIND_LOCAL_MEM_SIZE": "999"}, 3)])
def test_its_limits_are_a_gpus_and_can_be_set(shell, limits, status):
    target = shell.kernel_target("local uchar tile[48 << 10]; tile[i] = in[i]; out[i] = tile[i];")
    ended = shell("replay", shell.bytes_case(9), "--target", target, *OCLGRIND, env=limits)
    assert ended.status == status and ended.says("OCLGRIND_LOCAL_MEM_SIZE") == bool(limits)


def test_the_loader_always_gets_a_folder(shell):
    target = shell.kernel_target(COPY, "assert os.path.isdir(os.environ['OCL_ICD_VENDORS'])")
    library = {"OCL_ICD_VENDORS": str(simulator_library())}
    ended = shell("replay", shell.bytes_case(9), "--target", target, "--device", 0, env=library)
    assert ended.status == 0 and ended.says("Oclgrind")
