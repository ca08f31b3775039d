import json
import os
import pty
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest

from streamens.cli.settings import FLAGS, description
from tests.cli.running import PROGRAM, SAMPLES, run


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from streamens.cli.app import app\n"
        "for command in app.registered_commands:\n"
        "    app([command.callback.__name__, '--help'], standalone_mode=False)\n"
        "print({'numba', 'numpy', 'pyarrow', 'river', 'sklearn', 'kafka'} & set(sys.modules))"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--label" in shown and "<bool>" not in shown
    assert shown.endswith("set()\n")


def test_a_plain_replay_imports_nothing_that_it_does_not_need():
    script = (
        "import atexit, sys\n"
        "sys.modules['fcntl'] = None  # as on Windows\n"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
        "from streamens.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "replay", SAMPLES / "logins.csv", "--limit", "1"]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "numba" in imported
    unneeded = {"river", "sklearn", "scipy.stats", "pandas", "matplotlib", "kafka", "prometheus_client"}
    assert not imported & unneeded


def test_version():
    assert run("--version") == (0, f"streamens {version('streamens')}\n", "")


def test_every_flag_names_a_described_key():
    assert all(description(flag.key).endswith(".") for flag in FLAGS.values())


def test_ctrl_c_on_a_silent_pipe_gives_the_summary_so_far(tmp_path):
    output = tmp_path / "out.jsonl"
    command = [*PROGRAM, "replay", "-", "--label", "outcome", "--no-anomaly", "--json", "--output", output]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        header, _, rows = (SAMPLES / "payments.csv").read_bytes().partition(b"\n")
        process.stdin.write(header + b"\n" + rows)
        process.stdin.flush()
        while process.poll() is None and not (output.exists() and output.stat().st_size):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.stdout.read())
        assert process.wait() == 1
        assert b"Traceback" not in process.stderr.read()
    assert not summary["complete"]
    assert summary["records"] == len(output.read_text().splitlines()) > 0


def test_a_closed_standard_output_ends_quietly_and_a_terminal_gets_a_progress_bar():
    (unread, closed_pipe), (screen, terminal) = os.pipe(), pty.openpty()
    os.close(unread)
    command = [*PROGRAM, "replay", SAMPLES / "logins.csv"]
    process = subprocess.Popen(
        command, stdout=closed_pipe, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    os.close(closed_pipe)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as display, pytest.raises(OSError):
        while piece := display.read(4096):
            shown += piece
    assert process.wait() == 1
    assert b"4,075 rows" in shown
    assert b"Error" not in shown and b"Exception" not in shown


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_one_line_and_status_1(tmp_path):
    (output := tmp_path / "out.csv").symlink_to("/dev/full")
    ran = run("replay", SAMPLES / "logins.csv", "--output", output)
    assert ran.status == 1
    assert ran.err.endswith(f"Error: {output}: cannot be written: No space left on device\n")


def test_the_common_case_fits_the_first_screen_of_help():
    environment = os.environ | {"COLUMNS": "80"}
    shown = subprocess.run(
        [*PROGRAM, "replay", "--help"], env=environment, capture_output=True, text=True
    ).stdout
    screen = "\n".join(shown.splitlines()[:24])
    assert all(word in screen for word in ("SOURCE", "--label", "--delay", "--output", "--report", "--help"))
