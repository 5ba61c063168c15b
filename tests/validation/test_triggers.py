"""Failures are told apart by the conditions under which they happen, and baselines keep those."""

import pytest

DOMAIN = "dtypes=['uint8', 'int16', 'float32'], modes=['reflect', 'wrap'], ranks=[1, 2, 3]"
TWO_FAULTS = [
    "case.mode == 'reflect' and x.itemsize == 2 and x.shape[-1] % 8",
    "case.mode == 'wrap' and x.ndim == 3 and x.shape[-1] >= 20",
]
NO_SEARCH = "--trigger-time", 0
JUST_OUTSIDE = "case.mode == 'wrap' and x.ndim == 3 and 16 <= x.shape[-1] < 20"


def padder(shell, faults):
    body = f"y = np.pad(x, case.padding, case.mode)\nif {' or '.join(faults)}:\n"
    return shell.array_target(f"{body}    y.view('u1').flat[0] ^= 1\nreturn y", "pad", DOMAIN)


def test_two_faults_of_one_kind_and_their_baseline(shell, triggers):
    words = "--target", padder(shell, TWO_FAULTS)
    budget = "--cases", 500
    ended = shell("run", *words, *budget, "--save-baseline", "b.json", "--json", "r.json")
    distinct = [each for each in shell.read("r.json")["failures"] if each.get("distinct")]
    triggers = sorted(each["trigger"]["words"] for each in distinct)
    assert triggers == [
        "reflect, 2-byte types, width not a multiple of 8",
        "wrap, rank 3, width at least 20",
    ]
    assert all(ended.says(f"when {trigger}") for trigger in triggers)
    assert len(shell.read("b.json")["failures"]) <= 4

    for seed in 1, 2, 3:
        ended = shell("run", *words, *budget, "--baseline", "b.json", "--seed", seed)
        assert ended.status == 0 and ended.says(
            "waived as wrong_value by the trigger: wrap, rank 3"
        )
    assert shell("fuzz", *words, "--baseline", "b.json", "--time", 2, "--seed", 4).status == 0

    padder(shell, [*TWO_FAULTS, JUST_OUTSIDE])
    limit = "--max-failures", 1, *NO_SEARCH
    assert shell("run", *words, "--baseline", "b.json", *limit).says("FAIL wrong_value")

    padder(shell, TWO_FAULTS[:1])
    ended = shell("run", *words, "--baseline", "b.json", "--cases", 100)
    assert ended.status == 1 and ended.says("save the baseline again")
    assert ended.says("THE BASELINE IS OUT OF DATE") and ended.says('"mode": "wrap"')


def test_results_waive_only_their_listed_cases(shell, triggers):
    words = "--target", shell.array_target("return x + (x.size > 99)"), "--cases", 60
    shell("run", *words, "--max-failures", 0, "--json", "r.json")
    assert shell.read("r.json")["failures"][0]["trigger"]["words"] == "width at least 100"
    assert shell("run", *words, "--baseline", "r.json").status == 0
    assert shell("run", *words, "--baseline", "r.json", "--seed", 1, *NO_SEARCH).status == 1


@pytest.mark.slow
def test_a_condition_on_any_one_axis(shell, triggers):
    body = "return np.flip(x, case.axes) + any(x.shape[a] == 3 for a in case.axes)"
    target = shell.array_target(body, "flip", "dtypes=['int32'], ranks=[1, 2, 3, 4]")
    ended = shell("run", "--target", target, "--cases", 200)
    assert ended.says("some axis (extent 3, in axes)")


def test_a_kernel_that_always_fails_stores_no_trigger(shell, triggers):
    words = "--target", shell.array_target("return x + 1"), "--cases", 30
    shell("run", *words, "--save-baseline", "b.json")
    assert shell.read("b.json")["triggers"] == []
    assert shell("run", *words, "--baseline", "b.json", "--seed", 1, *NO_SEARCH).status == 1


@pytest.mark.parametrize(
    ("kind", "conditions", "status"),
    [
        ("wrong_value", [{"feature": "width", "one_of": [16]}], 0),
        ("error", [{"feature": "width", "one_of": [16]}], 1),
        ("wrong_value", [{"feature": "widht", "at_least": 0}], 1),
        ("wrong_value", [{"feature": "width"}], 2),
        ("wrong_value", [], 2),
    ],
)
def test_a_trigger_that_was_typed(shell, kind, conditions, status):
    trigger = {"target": "mine", "op": "copy", "kind": kind, "conditions": conditions}
    baseline = shell.write("b.json", {"version": 1, "triggers": [trigger], "failures": []})
    target = shell.array_target("return x + (x.size == 16)")
    words = "--target", target, "--baseline", baseline, "--cases", 150
    assert shell("run", *words).status == status


def test_a_crash_in_an_earlier_call_is_judged_by_that_call(shell):
    def case(count):
        return {"op": "copy", "dtype": "uint8", "inputs": [{"shape": [count]}]}

    conditions = [{"feature": "width", "one_of": [19]}]
    trigger = {"target": "mine", "op": "copy", "kind": "crash", "conditions": conditions}
    pair = {"target": "mine", "kind": "crash", "case": {**case(4), "after": [case(19)]}}
    baseline = shell.write("b.json", {"version": 1, "triggers": [trigger], "failures": [pair]})
    target = shell.array_target("if x.size == 19: os.abort()\nreturn x")
    shell("run", "--target", target, "--baseline", baseline, "--cases", 2, "--json", "r.json")
    assert [waiver["cases"] for waiver in shell.read("r.json")["waivers"]] == [1]


def test_a_trigger_is_not_sought_without_time(shell, triggers):
    words = "--target", shell.array_target("return x + (x.size > 99)"), "--cases", 60
    assert shell("run", *words, *NO_SEARCH, "--json", "r.json").status == 1
    assert not any("trigger" in failure for failure in shell.read("r.json")["failures"])
    assert shell("run", *words, "--trigger-time", -1).status == 2


@pytest.mark.slow
def test_the_selftest_puts_a_trigger_to_fresh_cases(shell):
    ended = shell("selftest", "--device", "pocl", "--op", "unpack_channels", "--triggers")
    assert ended.status == 0 and ended.says("2 got a trigger; fresh cases contradict 0 of the 2")
