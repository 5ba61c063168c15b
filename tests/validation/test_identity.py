"""What was checked is the code that the user has now."""

import hashlib

import pytest

import padcheck

CASE = {"op": "copy", "dtype": "uint8", "inputs": [{"shape": [3]}]}
ROWS = "for (long y = 0; y < h; y++) for (long x = 0; x < w; x++) out[y * op + x] = in[y * ip + x]"
DECLARE = 'padcheck.array_target("copy", dtypes=["uint8"], ranks=[1])'
OFFSET = 0


def nested_include(shell, offset):
    shell.write("outer.h", '#include "inner.h"\n')
    shell.write("inner.h", f"#define OFFSET {offset}\n")
    return "inner.h", shell.kernel_target(
        f'#include "{shell.folder}/outer.h"\nout[i] = in[i] + OFFSET;'
    )


def read_at_the_first_call(shell, offset):
    (shell.folder / "data").mkdir(exist_ok=True)
    path = shell.folder / shell.write("data/offset.txt", f"{offset}")
    return path.name, shell.array_target(f"return x + int(open({str(path)!r}).read())")


def lazy_module(shell, offset):
    name = shell.write("helper.py", f"OFFSET = {offset}")
    return name, shell.array_target("import helper\nreturn x + helper.OFFSET")


def shared_library(shell, offset):
    return "libk.so", shell.c_target(f"{ROWS} + {offset};")


def named_file(shell, offset):
    path = shell.folder / shell.write("flag", "x" * offset)
    domain = 'dtypes=["uint8"], ranks=[1], files=["flag"]'
    return "flag", shell.array_target(f"return x + os.path.getsize({str(path)!r})", domain=domain)


DEPENDENCIES = nested_include, read_at_the_first_call, lazy_module, shared_library, named_file


@pytest.mark.parametrize("write", DEPENDENCIES)
def test_an_edit_is_never_taken_for_the_code_that_passed(shell, write):
    name, target = write(shell, 0)
    case = {**CASE, "inputs": [{"shape": [1, 3]}]} if write is shared_library else CASE
    words = "--target", target, "--device", "pocl", "--level", "quick", "--shard", "1/60"
    assert shell("qualify", "--out", "q", *words).status == 0
    (record,) = (x for x in shell.read("q/results.json")["files"] if x["name"].endswith(name))
    content = next(shell.folder.rglob(name)).read_bytes()
    assert record["sha256"] == hashlib.sha256(content).hexdigest()
    assert record["sha256"][:12] in (shell.folder / "q/report.html").read_text()
    padcheck.check(case, str(shell.folder / target), device="pocl")

    write(shell, 1)
    before = {path: path.read_bytes() for path in (shell.folder / "q").iterdir()}
    ended = shell("qualify", "--out", "q", "--resume", *words)
    assert ended.status == 2 and ended.says(f"{name} changed")
    assert before == {path: path.read_bytes() for path in (shell.folder / "q").iterdir()}
    with pytest.raises(padcheck.CheckFailed):
        padcheck.check(case, str(shell.folder / target), device="pocl")


def test_shards_of_different_code_do_not_merge(shell):
    for number in 1, 2:
        _, target = lazy_module(shell, "0" * number)
        shell("run", "--target", target, "--cases", 40, "--shard", f"{number}/2", "--json", number)
    ended = shell("report", 1, 2)
    assert ended.status == 2 and ended.says("different versions of helper.py")


def test_a_target_made_from_a_partial_runs(shell):
    code = f"""
    import functools, padcheck
    def shifted(by, case, inputs): return inputs[0] + by
    @{DECLARE}
    def right(case, inputs): return inputs[0]
    others = {{"wrong": {DECLARE}(functools.partial(shifted, 1))}}
    """
    ended = shell("replay", shell.bytes_case(1), "--target", shell.write("t.py", code))
    assert ended.status == 1 and ended.says("1 passed, 1 failed")


@pytest.fixture
def two_folders(shell):
    for folder, offset in ("old", 0), ("new", 1):
        (shell.folder / folder).mkdir()
        shell.write(f"{folder}/impl.py", f"OFFSET = {offset}")
        code = f"import impl, padcheck\n@{DECLARE}\n"
        shell.write(f"{folder}/t.py", f"{code}def {folder}(case, xs): return xs[0] + impl.OFFSET")


@pytest.mark.usefixtures("two_folders")
def test_two_files_share_no_module(shell):
    ended = shell("replay", shell.bytes_case(1), "--target", "old/t.py", "--target", "new/t.py")
    assert ended.says("FAIL wrong_value in new") and ended.says("1 passed, 1 failed")


@pytest.mark.usefixtures("two_folders")
def test_check_follows_the_working_folder(shell, monkeypatch):
    monkeypatch.chdir(shell.folder / "old")
    padcheck.check(CASE, "t.py")
    monkeypatch.chdir(shell.folder / "new")
    with pytest.raises(padcheck.CheckFailed):
        padcheck.check(CASE, "t.py")


@padcheck.array_target("copy")
def plus_offset(case, inputs):
    return inputs[0] + OFFSET


def test_check_takes_the_function_as_the_caller_has_it(monkeypatch):
    padcheck.check(CASE, plus_offset)
    monkeypatch.setitem(globals(), "OFFSET", 1)
    with pytest.raises(padcheck.CheckFailed):
        padcheck.check(CASE, plus_offset)


def test_what_a_build_made_is_hashed(shell):
    """The header is on a path that the compiler gets from the environment."""
    code = f"""
    import os, padcheck
    os.environ["CPATH"] = os.path.abspath("hidden")
    padcheck.build(["cc", "-shared", "-fPIC", "k.c"])
    mine = {DECLARE}(lambda case, inputs: inputs[0])
    """
    (shell.folder / "hidden").mkdir()
    shell.write("k.c", "#include <offset.h>\nint offset(void) { return OFFSET; }")
    words = "--target", shell.write("t.py", code), "--level", "quick", "--shard", "1/60"
    statuses = []
    for offset, flags in (0, ()), (0, ["--resume"]), (1, ["--resume"]):
        shell.write("hidden/offset.h", f"#define OFFSET {offset}")
        statuses.append(shell("qualify", "--out", "q", *words, *flags).status)
    assert statuses == [0, 0, 2]


def test_a_package_from_an_index_is_named_by_its_version_after_the_users_files(shell):
    for folder in "aid", "aid-1.0.dist-info":
        (shell.folder / "lib" / folder).mkdir(parents=True)
    shell.write("lib/aid/__init__.py", "__version__ = '1.0'")
    shell.write("lib/aid-1.0.dist-info/RECORD", "aid/__init__.py,,\n")
    target = shell.array_target("import sys; sys.path.append('lib'); import aid\nreturn x")
    shell("replay", shell.bytes_case(1), "--target", target, "--json", "r.json")
    assert [file["name"] for file in shell.read("r.json")["files"]] == ["t.py", "package aid"]
