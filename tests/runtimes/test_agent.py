"""An agent's faults get their kind, and one that breaks the protocol never passes."""

import io
import os
import select
import struct
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import padcheck
from padcheck.validation.runtimes.agent import HEADER, frames

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
# A copy of n bytes. Its fault is chosen by n.
SOURCE = r"""
#include "padcheck_agent.h"

static int deeper(int depth)
{
    volatile char frame[4096] = {1};
    return depth < 0 ? 0 : deeper(depth + 1) + frame[0];
}

static const char *run(const padcheck_case *c)
{
    volatile char *in = (char *)c->inputs[0].data, *out = (char *)c->outputs[0].data;
    int64_t n = c->inputs[0].size;
    for (int64_t i = n == 2; i < n; i++)
        out[i] = in[i];
    switch (n) {
    case 1: printf("PCHK to standard output\n"); fflush(stdout); getchar(); break;
    case 3: (void)in[-1]; break;
    case 4: (void)in[n]; break;
    case 5: out[n] = 0; break;
    case 6: in[0] = (char)~in[0]; break;
    case 7: abort();
    case 8: exit(0);
    case 9: deeper(0); break;
    case 10: for (;;) pause();
    case 11: return "no such tile";
    case 12: return PADCHECK_UNSUPPORTED;
    case 13: raise(SIGKILL); break;
    case 14: padcheck_integer(c, "missing"); break;
    }
    return NULL;
}

int main(void) { return padcheck_serve(run); }
"""


def copy_of(count):
    return {"op": "copy", "dtype": "uint8", "inputs": [{"shape": [count]}]}


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    (folder / "a.c").write_text(SOURCE)
    subprocess.run(["cc", *STRICT, f"-I{HEADER.parent}", "a.c", "-o", "a"], cwd=folder, check=True)
    target = padcheck.command_target("copy", [folder / "a"], strided=True)
    padcheck.check(copy_of(100), target)
    return target


@pytest.mark.parametrize(
    ("count", "kind", "words"),
    [
        (2, "unwritten", "never written"),
        (3, "out_of_bounds", "1 byte before the start of input"),
        (4, "out_of_bounds", "at byte 4 of 0..3"),
        (5, "stray_write", ""),
        (6, "input_modified", ""),
        (7, "crash", "Aborted"),
        (8, "crash", "called exit"),
        (9, "crash", "Segmentation fault"),
        (10, "timeout", ""),
        (11, "error", "no such tile"),
    ],
)
def test_each_fault_gets_its_kind_and_the_agent_comes_back(agent, count, kind, words):
    with pytest.raises(padcheck.CheckFailed, match=words or None) as raised:
        padcheck.check(copy_of(count), agent, timeout=3 if kind == "timeout" else 30)
    assert raised.value.kind == kind
    padcheck.check(copy_of(100), agent)


@pytest.mark.parametrize("count", [8, 9], ids=["an exit", "a stack overflow"])
def test_a_death_behind_ssh_is_a_crash_and_no_lost_link(agent, count):
    as_ssh = padcheck.command_target("copy", ["sh", "-c", '"$0"; exit 255', *agent.arrays.words])
    with pytest.raises(padcheck.CheckFailed) as raised:
        padcheck.check(copy_of(count), as_ssh)
    assert raised.value.kind == "crash"


def test_an_agent_without_images_is_named(agent):
    image = padcheck.operands.Packed("h (c k) -> h c k", k=4, spare="any", image=True)
    target = padcheck.command_target("copy", agent.arrays.words, packed=image, dtypes=["uint8"])
    with pytest.raises(padcheck.CheckIncomplete, match="images"):
        padcheck.check(copy_of(1) | {"inputs": [{"shape": [1, 4]}]}, target)


def test_a_hanging_agent_ends_with_padcheck(shell):
    (shell.folder / "said").write_bytes(hello())
    command = ["sh", "-c", "echo $$ > pid; cat said; head -c 1 > got; exec sleep 999"]
    shell.write("t.py", f"import padcheck\nmock = padcheck.command_target('copy', {command})")
    process, got = (
        shell.start("replay", shell.bytes_case(4), "--target", "t.py"),
        shell.folder / "got",
    )
    while not (got.exists() and got.read_bytes()):
        assert process.poll() is None
        time.sleep(0.05)
    with open(os.pidfd_open(shell.read("pid"))) as agent:
        process.kill()
        assert select.select([agent], [], [], 60)[0]


def test_a_kernel_may_print_and_read(agent):
    padcheck.check(copy_of(1), agent)


@pytest.mark.parametrize(("count", "words"), [(12, "dropped"), (13, "killed")])
def test_a_dropped_case_or_a_killed_agent_is_no_verdict(agent, count, words):
    with pytest.raises(padcheck.CheckIncomplete, match=words):
        padcheck.check(copy_of(count), agent)


def test_an_unknown_argument_is_named(agent):
    with pytest.raises(ValueError, match="no argument named missing"):
        padcheck.check(copy_of(14), agent)


def frame(kind, payload=b"", length=None):
    return struct.pack("<4sIQ", b"PCHK", kind, len(payload) if length is None else length) + payload


def hello(version=1, page=4096):
    return frame(frames.Type.HELLO, struct.pack("<4Q", version, page, 0, 0) + b"mock")


@pytest.mark.parametrize(
    ("said", "status", "words"),
    [
        (b"", 3, "before it said hello"),
        (b"Welcome to the board\n" + hello(), 2, "wrote b'Welcome to the b'"),
        (hello(version=2), 2, "speaks version 2"),
        (hello(page=1 << 40), 2, "as its page size"),
        (hello() + frame(frames.Type.DONE, length=1 << 62), 2, "began a DONE frame of"),
        (hello() + frame(frames.Type.ERROR, b"cut", length=9), 1, "in the middle of a frame"),
        (hello() + frame(frames.Type.GUARD, struct.pack("<2q", 99, 0)), 2, "does not fit"),
        (hello() + frame(frames.Type.NO_MEMORY), 3, "not enough free memory"),
    ],
    ids=["silent", "banner", "version", "page", "absurd", "short", "block", "memory"],
)
def test_a_broken_protocol_never_passes(shell, said, status, words):
    (shell.folder / "said").write_bytes(said)
    shell.write("t.py", "import padcheck\nmock = padcheck.command_target('copy', ['cat', 'said'])")
    capped = ["prlimit", f"--as={4 << 30}", sys.executable, "-m", "padcheck"]
    ended = subprocess.run(
        [*capped, "replay", shell.bytes_case(4), "--target", "t.py"],
        cwd=shell.folder,
        capture_output=True,
        text=True,
    )
    output = " ".join((ended.stdout + ended.stderr).split())
    assert (ended.returncode, words in output) == (status, True), output


class Stream(io.BytesIO):
    def read(self, count):
        assert 0 <= count <= 4096
        return super().read(count)


_lengths = st.sampled_from([None, None, 0, 16, 32, 4097]) | st.integers(0, 2**64 - 1)
_frames = st.builds(frame, st.integers(0, 11), st.binary(max_size=40), _lengths)
_hellos = st.builds(hello, st.integers(0, 2), st.sampled_from([0, 3, 4096]))


@settings(max_examples=300)
@given(st.lists(st.binary(max_size=20) | _frames | _hellos, max_size=3).map(b"".join))
def test_any_bytes_are_read_as_they_are_or_refused(sent):
    try:
        kind, payload = frames.read_frame(Stream(sent), 32)
    except (frames.Garbled, EOFError):
        pass
    else:
        assert sent.startswith(frame(kind, payload))
        assert kind is not frames.Type.DONE or len(payload) == 32
    try:
        assert frames.read_hello(Stream(sent)).page >= 1024
    except (frames.Garbled, EOFError):
        pass
    else:
        assert sent[16:24] == struct.pack("<Q", frames.VERSION)


def test_identity_covers_a_program_that_the_command_does_not_name(shell):
    shell.write("a.c", SOURCE)
    command = ["sh", "-c", "exec ./a$0", "gent"]
    shell.write("t.py", f"import padcheck\nmine = padcheck.command_target('copy', {command})")
    devices = []
    for level in "-O0", "-O2":
        build = ["cc", level, f"-I{HEADER.parent}", "a.c", "-o", "agent"]
        subprocess.run(build, cwd=shell.folder, check=True)
        ended = shell("replay", shell.bytes_case(100), "--target", "t.py", "--json", "r.json")
        assert ended.status == 0
        devices.append(shell.read("r.json")["device"])
    assert devices[0] != devices[1]


def test_a_missing_emulator_or_compiler_says_how_to_get_it(shell):
    shell.write("t.py", "import padcheck\nmine = padcheck.command_target('copy', ['qemu-arm'])")
    shell("new", "pad", "mine.py", "--kind", "c")
    for file, package in ("t.py", "qemu-user"), ("mine.py", "gcc"):
        ended = shell("run", "--target", file, env={"PATH": str(shell.folder)})
        assert (ended.status, ended.says(f"apt-get install {package}")) == (3, True)
