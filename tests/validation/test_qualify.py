"""Resuming, shards and baselines."""

import resource
import signal
import time

import pytest

# Wrong for one small width, so that a plan has a few failures and many passes.
FAULTY = "return x + 1 if x.size == 16 else x"
ONE_CAUSE = "return x + 1 if x.size % 64 == 3 else x"
QUICK = "--level", "quick"


def totals(results):
    cells = [cell for subject in results["subjects"] for cell in subject["cells"]]
    summary = {key: results["summary"][key] for key in ("passed", "failed", "skipped")}
    return summary, sorted(cells, key=str)


def test_a_killed_run_and_merged_shards_equal_an_unbroken_run(shell):
    slow = "if os.path.exists('slow'): time.sleep(0.005)\n"
    words = "--target", shell.array_target(slow + ONE_CAUSE), *QUICK
    assert shell("qualify", "--out", "whole", *words).status == 1
    whole = shell.read("whole/results.json")
    assert whole["summary"]["passed"] + whole["summary"]["failed"] == 4000

    shell.write("slow", "")
    process, journal = (
        shell.start("qualify", "--out", "broken", *words),
        shell.folder / "broken/journal.log",
    )
    while not journal.exists() or journal.read_bytes().count(b"\n") < 500:
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGSTOP)  # or it might finish first
    assert shell("qualify", "--out", "broken", "--resume", *words).says("another padcheck")
    process.kill()
    shell.end(process)
    (shell.folder / "slow").unlink()
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(lines[:400]) + lines[400][:-9])
    assert shell("qualify", "--out", "broken", *words).status == 2
    status, output = shell("qualify", "--out", "broken", "--resume", "--seed", 1, *words)
    assert status == 2 and "seed was 0, now 1" in output
    assert shell("qualify", "--out", "broken", "--resume", *words).status == 1
    resumed = shell.read("broken/results.json")
    assert (totals(resumed), resumed["summary"]["resumed"]) == (totals(whole), 398)

    shards = [f"{number}.json" for number in (1, 2, 3)]
    for number, name in enumerate(shards, 1):
        shell(
            "run",
            *words,
            "--shard",
            f"{number}/3",
            "--jobs",
            number,
            "--max-failures",
            0,
            "--json",
            name,
        )
    assert shell("report", *shards, "--json", "merged.json").status == 1
    assert totals(shell.read("merged.json")) == totals(whole)
    for files, cause in (shards[:2], "3/3 on host"), ([*shards, "2.json"], "both shard 2"):
        status, output = shell("report", *files)
        assert status == 2 and cause in output
    other = shell.read("3.json")
    other["plan"]["hash"] = "0" * 16
    assert shell("report", *shards[:2], shell.write("3.json", other)).status == 2


def test_a_full_disk_is_incomplete_and_can_be_resumed(shell):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    words = "qualify", "--out", "q", "--target", shell.array_target("return x"), *QUICK
    status, output = shell(*words, preexec_fn=small_disk)
    assert status == 3 and "--resume" in output
    assert shell(*words, "--resume").status == 0
    summary = shell.read("q/results.json")["summary"]
    assert summary["passed"] == 4000 > summary["resumed"] > 0


def test_a_device_that_stops_answering_is_incomplete(shell):
    body = """
    state['calls'] = state.get('calls', 0) + 1
    if state['calls'] == 400 and not os.path.exists('fixed'): open('dead', 'w')
    if os.path.exists('dead') and not os.path.exists('fixed'): os.abort()
    return x
    """
    words = "qualify", "--out", "q", "--target", shell.array_target(body), *QUICK, "--jobs", 1
    status, output = shell(*words)
    assert status == 3 and "stopped answering" in output
    shell.write("fixed", "")
    assert shell(*words, "--resume").status == 0


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (FAULTY, 0, "KNOWN FAILURES ONLY"),
        ("return x", 1, "unexpected pass"),
        ("return x + 1 if x.size in (16, 32) else x", 1, "new failing case"),
        ("return None if x.size == 16 else x", 1, "the baseline has wrong_value"),
    ],
)
def test_a_baseline_is_red_only_for_a_change(shell, body, status, words):
    run = "run", "--target", "t.py", "--cases", 150, "--jobs", 1
    shell.array_target(FAULTY)
    assert shell(*run, "--save-baseline", "b.json", "--json", "r.json").status == 1
    shell.array_target(body)
    ended = shell(
        *run,
        "--baseline",
        "r.json" if status else "b.json",
        "--json",
        "now.json",
        "--junit",
        "j.xml",
    )
    assert (ended.status, ended.says(words)) == (status, True)
    if not status:
        summary = shell.read("now.json")["summary"]
        assert summary["failed"] == summary["known"] > 0
        assert "<skipped" in (shell.folder / "j.xml").read_text()
