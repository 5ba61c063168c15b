"""An operator that a user declares gets all that a built-in one does."""

import pytest

HEAD = "import numpy as np, padcheck\nfrom padcheck import arguments\n"
DILATE = """
@padcheck.operator(ranks=[1, 2], gap=arguments.Integer(0, 5), constant=arguments.Constant())
def dilate(x, *, gap, constant):
    spread = np.full((*x.shape[:-1], x.shape[-1] * (gap + 1)), constant, x.dtype)
    spread[..., :: gap + 1] = x
    return spread

@padcheck.target(dilate, dtypes=["int16", "float32"])
def mine(case, inputs, outputs):
    constant = 0 if case.gap == FAULTY else case.constant
    outputs[0][...] = dilate(inputs[0], gap=case.gap, constant=constant)
"""
DEAL = """
@padcheck.operator(axis=arguments.Axis(), hands=arguments.Integer(2, 4))
def deal(x, *, axis, hands):
    return [x.take(range(first, x.shape[axis], hands), axis) for first in range(hands)]

@padcheck.array_target(deal, dtypes=["int32"], ranks=[1, 2], max_extent=40)
def mine(case, inputs):
    hands = deal(inputs[0], axis=case.axis, hands=case.hands)
    if case.hands == FAULTY:
        hands[-1] = ~hands[-1]
    return hands
"""


@pytest.mark.parametrize(
    ("code", "smallest", "trigger"),
    [
        (DILATE, {"inputs": [{"shape": [1]}], "gap": 3, "constant": 1}, "gap 3, constant's bits"),
        pytest.param(
            DEAL, {"inputs": [{"shape": [3]}], "hands": 3}, "hands 3", marks=pytest.mark.slow
        ),
    ],
    ids=["a constant", "several outputs"],
)
def test_a_planted_fault_shrinks_and_replays(shell, triggers, code, smallest, trigger):
    target = shell.write("t.py", f"{HEAD}FAULTY = 3\n{code}")
    ended = shell("run", "--target", target, "--out", "found", "--jobs", 1)
    (path,) = (shell.folder / "found").iterdir()
    assert ended.status == 1 and ended.says(f"when {trigger}")
    assert smallest.items() <= shell.read(path).items()
    assert shell("replay", path, "--target", target).status == 1
    shell.write("t.py", f"{HEAD}FAULTY = None\n{code}")
    assert shell("replay", path, "--target", target).status == 0
    assert shell("run", "--target", target, "--cases", 300).status == 0


@pytest.mark.parametrize("result", ["x + 1", "x * 2", "np.sort(x)", "np.abs(x)", "np.cumsum(x, 0)"])
def test_a_function_that_computes_is_refused(shell, result):
    code = f"""
    import numpy as np, padcheck
    @padcheck.operator()
    def sums(x):
        return {result}
    mine = padcheck.array_target(sums)(lambda case, inputs: sums(inputs[0]))
    """
    ended = shell("run", "--target", shell.write("t.py", code))
    assert ended.status == 2 and ended.says("operator sums computes")
