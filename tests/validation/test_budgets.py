"""Budgets, and targets that drop most of their cases."""

import pytest


def test_a_budget_of_cases_is_met_and_its_coverage_told(shell):
    target = shell.array_target("return x", domain="dtypes=['uint8', 'float16']")
    ended = shell("run", "--target", target, "--cases", 200, "--json", "r.json")
    results = shell.read("r.json")
    coverage = results["subjects"][0]["coverage"]
    assert (ended.status, results["summary"]["passed"]) == (0, 200)
    assert coverage["is_cut_by_budget"] and coverage["pairs"] < coverage["feasible_pairs"]
    assert ended.says(f"{100 * coverage['pairs'] // coverage['feasible_pairs']}% of")


def test_a_budget_that_leaves_a_type_out_is_incomplete(shell):
    ended = shell("run", "--target", shell.array_target("return x", domain=""), "--cases", 5)
    assert ended.status == 3 and ended.says("the budget left no case for")


@pytest.mark.parametrize(
    ("where", "cases", "status"),
    [("case.output.shape[-1] % 32 == 0", 20, 3), ("case.dtype != 'int8'", 300, 0)],
)
def test_a_dropped_type_counts_only_if_the_target_shuns_it(shell, where, cases, status):
    target = shell.array_target("return x", domain=f"ranks=[2], where=lambda case: {where}")
    assert shell("run", "--target", target, "--cases", cases).status == status


def test_a_time_is_shared_between_targets(shell):
    code = """
    import time, padcheck
    declare = padcheck.array_target("copy", dtypes=["uint8"], ranks=[1])
    @declare
    def slow(case, inputs): return time.sleep(0.05) or inputs[0]
    @declare
    def fast(case, inputs): return time.sleep(0.001) or inputs[0]
    """
    shell("run", "--target", shell.write("t.py", code), "--time", 4, "--json", "r.json")
    slow, fast = (x["cells"][0]["passed"] for x in shell.read("r.json")["subjects"])
    assert 0 < 2 * slow < fast


def test_cases_made_ahead_within_a_time_are_the_same_cases(shell):
    body = "time.sleep(0.005)\nprint(x.size, file=open('ran', 'a'))\nreturn x"
    words = "run", "--target", shell.array_target(body), "--cases", 100, "--jobs", 1, "--json"
    shell(*words, "untimed.json")
    ran = (shell.folder / "ran").read_text()
    shell(*words, "timed.json", "--time", 200)
    assert len(ran.split()) >= 100 and (shell.folder / "ran").read_text() == 2 * ran
    assert shell.read("timed.json")["subjects"] == shell.read("untimed.json")["subjects"]


def test_a_search_that_finds_nothing_does_not_say_conforms(shell):
    ended = shell("fuzz", "--target", shell.array_target("return x"), "--time", 1, "--json", "r")
    assert (ended.status, shell.read("r")["verdict"]) == (0, "conforms")
    assert ended.says("NO FAULT FOUND") and "conforms" not in ended.output.lower()


@pytest.mark.parametrize(
    ("op", "where", "body"),
    [
        ("concatenate", "len(case.inputs) == 2", "return np.concatenate(inputs, case.axis)"),
        (
            "concatenate",
            "len(case.output.shape) == 4 and case.axis == 1",
            "return np.concatenate(inputs, 1)",
        ),
        (
            "pad",
            "case.mode == 'constant'",
            "if any(case.constant.tobytes()): raise padcheck.Unsupported\n"
            "return np.pad(x, case.padding)",
        ),
    ],
    ids=["two inputs", "the channel axis", "a zero constant"],
)
def test_what_is_dropped_is_replaced(shell, op, where, body):
    target = shell.array_target(body, op, f"where=lambda case: {where}")
    assert shell("run", "--target", target, "--shard", "1/20", "--json", "r.json").status == 0
    results = shell.read("r.json")
    assert 20 * results["summary"]["passed"] >= 3000 and results["subjects"][0]["dropped"] > 50
