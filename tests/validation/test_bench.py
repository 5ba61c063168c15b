"""The benchmark runs and checks its outputs. Its speeds are not tested."""

CASE = {"name": "mine", "op": "copy", "dtype": "uint8", "inputs": [{"shape": [4096]}]}


def test_the_standard_workloads_beside_the_peers(shell):
    status, _ = shell("bench", "--device", "pocl", "--scale", 0.02, "--json", "b.json")
    workloads = shell.read("b.json")["workloads"]
    assert (status, len(workloads)) == (0, 15)
    assert all(
        each["subjects"]["padcheck"]["seconds"] and each["peers"]["numpy"]["seconds"]
        for each in workloads
    )


def test_a_wrong_target_gets_no_time(shell):
    words = (
        "bench",
        shell.write("w.json", CASE),
        "--device",
        "pocl",
        "--no-peers",
        "--json",
        "b.json",
    )
    assert shell(*words, "--target", shell.kernel_target("out[i] = in[i];")).status == 0
    assert shell.read("b.json")["workloads"][0]["subjects"]["mine"]["seconds"] > 0
    assert shell(*words, "--target", shell.kernel_target("out[i] = in[0];")).status == 1
    assert "seconds" not in shell.read("b.json")["workloads"][0]["subjects"]["mine"]
