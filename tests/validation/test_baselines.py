"""A baseline waives only what it knows, and saving one loses nothing."""

import pytest

TWO_TARGETS = """
import padcheck
domain = dict(dtypes=["uint8"], ranks=[1], max_extent=9)
@padcheck.array_target("copy", **domain)
def a(case, inputs): return inputs[0] + (inputs[0].size == 7)
@padcheck.array_target("flip", **domain)
def b(case, inputs): return inputs[0] + 1
"""
COPY_ROWS = (
    "for (long y = 0; y < h; y++) for (long x = 0; x < w; x++) out[y * op + x] = in[y * ip + x];"
)


@pytest.mark.parametrize("narrower", [("--op", "copy"), ("--device", "no such device")])
def test_saving_keeps_the_entries_that_the_run_did_not_check(shell, narrower):
    def entries():
        return [each for each in shell.read("b.json")["failures"] if each["target"] == "b"]

    run = "run", "--target", shell.write("t.py", TWO_TARGETS), "--cases", 30
    shell(*run, "--save-baseline", "b.json")
    before = entries()
    shell(*run, *narrower, "--baseline", "b.json", "--save-baseline", "b.json")
    assert len(entries()) >= len(before) > 0


def test_a_known_failure_hides_no_other_in_the_same_case(shell):
    known = f"{COPY_ROWS} out[0] ^= w > 1;"
    run = "run", "--cases", 30, "--target", shell.c_target(known)
    shell(*run, "--save-baseline", "b.json")
    assert shell(*run, "--baseline", "b.json").status == 0
    shell.c_library(f"{known} (void)in[w > 1 ? (h - 1) * ip + w + 63 : 0];")
    ended = shell(*run, "--baseline", "b.json", "--max-failures", 1)
    assert ended.status == 1 and ended.says("FAIL out_of_bounds")


def test_no_stored_trigger_holds_a_case_that_passed(shell, triggers):
    body = "return x + (x.shape[-1] % 8 > 0 and (x.size < 100_000 or os.path.exists('new')))"
    target = shell.array_target(body, domain="dtypes=['uint8'], ranks=[2], max_extent=1200")
    run = "run", "--target", target, "--cases", 600
    shell(*run, "--save-baseline", "b.json", "--trigger-time", 4)
    shell.write("new", "")
    assert shell(*run, "--baseline", "b.json", "--trigger-time", 0).status == 1
