"""torch, Triton and JAX targets on the host, and the built-in libraries' adapters."""

from pathlib import Path
from types import SimpleNamespace

import jax
import pytest
import torch

import padcheck
from padcheck.validation.check.trouble import shortage
from padcheck.validation.runtimes.arrays import choice

KERNELS = Path(__file__).with_name("kernels")


def transpose(shape, dtype="uint8", data="position", **layout):
    return {"op": "transpose", "dtype": dtype, "inputs": [{"shape": shape, **layout}], "data": data}


def kinds(shell, cases, *targets):
    """The kind of each target's failure, and how many cases passed."""
    words = [word for target in targets for word in ("--target", target)]
    file = shell.write("c.json", cases)
    shell("replay", file, *words, "--device", "host", "--jobs", 1, "--json", "r.json")
    results = shell.read("r.json")
    return {x["target"]: x["kind"] for x in results["failures"]}, results["summary"]["passed"]


def test_the_interpreter_shows_each_fault_of_a_triton_kernel(shell):
    wanted = {
        "misses_corner": "unwritten",
        "ignores_strides": "wrong_value",
        "through_float16": "wrong_value",
        "writes_past": "stray_write",
        "reads_before": "out_of_bounds",
        "reads_past": "out_of_bounds",
    }
    cases = [
        transpose([48, 35]),
        transpose([2, 2], element_strides=[3, 1]),
        transpose([2, 2], "float32", "random"),
        transpose([33, 40], "float16", "special"),
        transpose([5, 33], "bfloat16", "special", element_strides=[1, 7], element_offset=3),
    ]
    names = [*wanted, "right", "right_with_strides"]
    targets = [f"{KERNELS}/triton_faults.py:{name}" for name in names]
    # The third pass is of the kernel that ignores strides, on the dense case.
    assert kinds(shell, cases, *targets) == (wanted, 3)
    assert shell.read("r.json")["device"]["type"] == "interpreter"


def test_jax_gets_views_of_guarded_memory_with_every_bit(shell):
    cases = [
        {"op": "flip", "dtype": dtype, "inputs": [{"shape": [2, 3]}]}
        for dtype in ("bool", "uint8", "int64", "bfloat16", "complex64", "float8_e4m3fn")
    ]
    cases.append({"op": "copy", "dtype": "uint8", "inputs": [{"shape": [64]}]})
    wanted = {"wrong": "wrong_value", "reads_past": "out_of_bounds"}
    assert kinds(shell, cases, f"{KERNELS}/jax_targets.py") == (wanted, 6)


def test_a_torch_result_is_compared_in_bits_type_and_shape(shell):
    file = shell.write(
        "t.py",
        """
        import padcheck
        def returning(change):
            return padcheck.array_target("copy", arrays="torch")(lambda case, x: change(x[0]))
        right = returning(lambda x: x.t().contiguous().t())
        arithmetic = returning(lambda x: x + 0)
        retyped = returning(lambda x: x.half())
        flat = returning(lambda x: x.flatten())
        listed = returning(lambda x: [x.tolist()])
        """,
    )
    case = {"op": "copy", "dtype": "bfloat16", "inputs": [{"shape": [9, 9]}], "data": "special"}
    wanted = dict.fromkeys(["arithmetic", "retyped", "flat"], "wrong_value") | {"listed": "error"}
    assert kinds(shell, [case], file) == (wanted, 1)


def test_torch_on_a_missing_cuda_device_is_incomplete(shell):
    ended = shell("run", "--target", "torch", "--device", "cuda:99")
    assert (ended.status, ended.says("CUDA device")) == (3, True)


def test_a_strided_jax_target_is_refused():
    with pytest.raises(ValueError, match="no strides"):
        padcheck.array_target("copy", arrays="jax", strided=True)


def one_of_each():
    def case(op, *shapes, **arguments):
        inputs = [x if isinstance(x, dict) else {"shape": x} for x in shapes]
        return {"op": op, "dtype": "float32", "inputs": inputs, **arguments}

    indices = {"shape": [2], "dtype": "int32", "values": [2, 0]}
    return [
        case("pad", [2, 3], padding=[[0, 1], [2, 1]], constant=5),
        case("pad", [3, 2, 3, 4], padding=[[2, 0], [0, 1], [1, 2], [3, 1]], mode="reflect"),
        case("concatenate", [2, 3], [2, 1], axis=-1),
        case("copy", [2, 3]),
        case("transpose", [2, 3, 4], axes=[-1, 0, 1]),
        case("strided_slice", [5, 6], start=[1, None], stop=[-1, 9], step=[1, 2]),
        case("flip", [2, 3, 4], axes=[0, -1]),
        case("roll", [3, 5], shifts=[1, -2]),
        case("tile", [2, 3], repeats=[3, 2]),
        case("reshape", [2, 6], shape=[-1, 4]),
        case("split", [2, 6], sizes=[1, 3, 2], axis=-1),
        case("stack", [2, 3], [2, 3], axis=-2),
        case("space_to_depth", [1, 3, 4, 6], block=2),
        case("space_to_depth", [1, 4, 6, 3], block=2, layout="nhwc", order="crd"),
        case("depth_to_space", [1, 8, 2, 3], block=2, order="crd"),
        case("im2col", [1, 2, 5, 6], kernel=[2, 3], stride=[1, 2], padding=[[1, 1], [2, 2]]),
        case("fill_border", [2, 3], border=[1, 2, 0, 1], mode="replicate"),
        case("pack_channels", [2, 5, 3], block=4, constant=7),
        case("unpack_channels", [2, 2, 3, 4], channels=5),
        case("gather", [2, 3], indices, axis=-1),
        case("scatter", [2, 3], indices, output={"shape": [4, 3]}),
    ]


@pytest.mark.parametrize(
    ("library", "operators"), [("numpy", 19), ("torch", 19), ("onnxruntime", 13)]
)
def test_each_adapter_passes_a_case_of_each_of_its_operators(shell, library, operators):
    assert kinds(shell, one_of_each(), library)[0] == {}
    subjects = shell.read("r.json")["subjects"]
    passing = {x["op"] for x in subjects if any(cell["passed"] for cell in x["cells"])}
    assert len(passing) == operators


def test_the_torch_adapter_blames_torch_only_for_what_it_promises(shell):
    constant = {"padding": [[0, 1]], "constant": 2**53 + 1}
    cases = [
        {"op": "pad", "dtype": "int64", "inputs": [{"shape": [1]}], **constant},
        {
            "op": "space_to_depth",
            "dtype": "uint8",
            "inputs": [{"shape": [0, 1, 2, 2]}],
            "block": 2,
            "order": "crd",
        },
    ]
    targets = "torch:torch_pad_constant", "torch:torch_space_to_depth"
    assert kinds(shell, cases, *targets) == ({"torch_space_to_depth": "wrong_value"}, 1)


def test_importing_triton_is_not_using_it(shell):
    code = """
    import padcheck, torch, triton
    @triton.jit
    def unused(): pass
    @padcheck.target("copy", arrays="torch", dtypes=["uint8"], ranks=[1])
    def wraps(case, inputs, outputs): outputs[0][:65536] = inputs[0][:65536]
    """
    words = "--target", shell.write("t.py", code), "--device", "host", "--max-failures", 1
    assert shell.kinds("run", *words, "--jobs", 1) == (1, ["unwritten"])


def test_a_librarys_lack_of_memory_is_no_fault_of_the_kernel():
    for allocate in lambda: torch.empty(1 << 46), lambda: jax.numpy.zeros(1 << 46).min().item():
        with pytest.raises(RuntimeError) as raised:
            allocate()
        assert "not enough free memory" in shortage(raised.value)


def test_a_cuda_device_is_selected_as_its_library_is_imported(monkeypatch):
    selected, after_import = [], {}
    library = SimpleNamespace(sees_cuda=lambda: True, use=selected.append)
    monkeypatch.setattr(choice.cuda, "select", selected.append)
    monkeypatch.setattr(choice, "open_library", lambda name: library)
    choice.select_early("cuda:3", after_import)
    after_import["torch"](torch)
    assert selected == [3, 3]
