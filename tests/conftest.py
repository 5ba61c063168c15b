import contextlib
import json
import os
import subprocess
import sys
import textwrap
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from padcheck.validation.cli.main import app
from padcheck.validation.runtimes.opencl.devices import open_device

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A search for a trigger takes seconds, so only the tests that ask for `triggers` make one.
os.environ["PADCHECK_TRIGGER_TIME"] = "0"
SMALL_BYTES = 'dtypes=["uint8"], ranks=[1], max_extent=5000'


@pytest.fixture(scope="session")
def queue():
    return open_device("pocl")[1]


@pytest.fixture
def triggers(monkeypatch):
    monkeypatch.delenv("PADCHECK_TRIGGER_TIME")


class Ended(NamedTuple):
    status: int
    output: str

    def says(self, words):
        """However the lines were wrapped."""
        return words in " ".join(self.output.split())


class Shell:
    """Runs commands in an empty folder: in this process, or with `start` in a new one."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *words, env=None, **keys):
        return subprocess.Popen(
            [sys.executable, "-m", "padcheck", *map(str, words)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **keys,
        )

    def end(self, process):
        output, _ = process.communicate(timeout=300)
        return self._ended(process.returncode, output)

    def _ended(self, status, output):
        assert "Traceback" not in output, output
        assert "padcheck itself failed" not in output, output
        return Ended(status, output)

    def __call__(self, *words, env=None, **keys):
        if keys or words[0] == "bench":  # which starts a driver, and loads targets
            return self.end(self.start(*words, env=env, **keys))
        with contextlib.chdir(self.folder):
            ended = CliRunner().invoke(app, list(map(str, words)), env=env, catch_exceptions=False)
        return self._ended(ended.exit_code, ended.output)

    def write(self, name, content):
        text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content)
        (self.folder / name).write_text(text)
        return name

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def array_target(self, body, op="copy", domain=SMALL_BYTES, name="t.py"):
        """A target whose body sees `case` and the first input `x`."""
        head = "import os, time, numpy as np, padcheck\nstate = {}\n"
        head += f"@padcheck.array_target({op!r}, {domain})\n"
        head += "def mine(case, inputs):\n    x = inputs[0]\n"
        return self.write(name, head + textwrap.indent(textwrap.dedent(body), "    "))

    def kernel_target(self, body, before="pass", after="pass"):
        """A copy of bytes whose kernel body sees `out`, `in`, `i` and `n`."""
        source = (
            "kernel void k(global uchar *out, global uchar *in) {\n"
            f"int i = get_global_id(0), n = get_global_size(0);\n{body}\n}}"
        )
        return self.write(
            "k.py",
            f"""
            import ctypes, functools, os, time, padcheck, pyopencl as cl
            build = functools.cache(lambda c: cl.Kernel(cl.Program(c, {source!r}).build(), "k"))
            @padcheck.kernel_target("copy", dtypes=["uint8"], ranks=[1])
            def mine(queue, case, inputs, output):
                {before}
                build(queue.context)(queue, output.shape, None, output.data, inputs[0].data)
                {after}
            """,
        )

    def c_library(self, body):
        """libk.so, with a copy of rows whose body sees `out`, `in`, `h`, `w` and two pitches."""
        head = "void k(volatile char *out, volatile char *in, long h, long w, long op, long ip)"
        command = "cc", "-shared", "-fPIC", "-o", "libk.so", self.write("k.c", f"{head} {{{body}}}")
        subprocess.run(command, cwd=self.folder, check=True)

    def c_target(self, body, options=""):
        self.c_library(body)
        return self.write(
            "c.py",
            f"""
            import ctypes, pathlib, padcheck
            library = ctypes.CDLL(str(pathlib.Path(__file__).with_name("libk.so")))
            @padcheck.target("copy", dtypes=["uint8"], ranks=[2], strided="pitched", {options})
            def mine(case, inputs, outputs):
                x, y = inputs[0], outputs[0]
                words = y.ctypes.data, x.ctypes.data, *x.shape, y.strides[0], x.strides[0]
                library.k(*map(ctypes.c_long, words))
            """,
        )

    def kinds(self, *words, **keys):
        """The exit status, and the kinds of the failures."""
        status, _ = self(*words, "--json", "kinds.json", **keys)
        return status, sorted({failure["kind"] for failure in self.read("kinds.json")["failures"]})

    def bytes_case(self, count):
        return self.write(
            "c.json", {"op": "copy", "dtype": "uint8", "inputs": [{"shape": [count]}]}
        )


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)
