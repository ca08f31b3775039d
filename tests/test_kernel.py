"""The cache of compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import streamens.kernel


def test_compiling_is_announced_once_and_repeated_when_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "streamens"
    package.mkdir()
    (package / "__init__.py").touch()
    shutil.copy(Path(streamens.kernel.__file__), package)
    header = "from streamens.kernel import kernel\n"
    (package / "caller.py").write_text(
        f"{header}from streamens.callee import one\n@kernel\ndef call(): return one()"
    )

    def run(value):
        (package / "callee.py").write_text(f"{header}@kernel\ndef one(): return {value}")
        command = [sys.executable, "-B", "-c", "from streamens.caller import call; print(call())"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )
        return int(done.stdout), done.stderr.count("Compiling")

    assert [run(1), run(1), run(2)] == [(1, 1), (1, 0), (2, 1)]
