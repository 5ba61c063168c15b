import os
import subprocess
from pathlib import Path

SETUP = Path(__file__).parents[1] / "ci/setup"


def test_pocl_is_installed_where_there_is_no_oclgrind(tmp_path):
    programs = {
        "apt-get": f'case "$*" in *oclgrind*) exit 100;; esac; echo "$*" >> {tmp_path}/asked',
        "dpkg-query": "exit 1",
        "id": "echo 0",
        ".venv/bin/pip": "",
    }
    for name, body in programs.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/setup").write_text(SETUP.read_text())
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-euc", "source ci/setup"], cwd=tmp_path, env=variables, check=True)
    assert "pocl-opencl-icd" in (tmp_path / "asked").read_text()
