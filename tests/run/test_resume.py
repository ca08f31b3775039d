import json
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from streamens.state.folder import CheckpointFolder
from tests.cli.running import SAMPLES, first_lines, refusal, run, summary_of

PAYMENTS = "payments.csv", "--config", SAMPLES / "payments.toml"
SAVED = "--checkpoint", "saved", "--output", "out.csv"
# The program, saving after every batch, and killed when its third checkpoint is written but not yet in place.
KILLED = """
import os, pathlib, signal
from streamens.cli import main
from streamens.run import checkpoints

checkpoints.LEAST_SECONDS_APART = checkpoints.WORK_PER_SAVE = 0
steps = [os.replace, os.replace, lambda *_: os.kill(os.getpid(), signal.SIGKILL)]
pathlib.Path.replace = lambda partial, target: steps.pop(0)(partial, target)
main()
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, in which a replay has stopped half-way."""
    monkeypatch.chdir(tmp_path)
    first_lines("payments.csv", 1401, tmp_path / "payments.csv")
    summary_of(*PAYMENTS, *SAVED, "--limit", 700)
    return tmp_path


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_after_kill_9_the_output_and_the_summary_are_those_of_an_unbroken_run(tmp_path, suffix):
    source = first_lines("payments.csv", 301, tmp_path / "in.csv")
    source.write_text(source.read_text() + "a,bad,row\n")

    def arguments(name):
        files = "--output", tmp_path / f"{name}{suffix}", "--rejections", tmp_path / f"{name}-bad{suffix}"
        return *[source] * 5, "--label", "outcome", "--delay", "50", *files

    unbroken, saved = summary_of(*arguments("unbroken")), tmp_path / "saved"
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, "replay", *arguments("killed"), "--checkpoint", saved]
    )
    assert killed.returncode == -signal.SIGKILL
    assert json.loads(run("inspect", saved, "--json").out)["rows"] == 602
    assert len((tmp_path / f"killed{suffix}").read_text().splitlines()) >= 900
    assert summary_of(*arguments("killed"), "--checkpoint", saved) == unbroken
    for name in f"{{}}{suffix}", f"{{}}-bad{suffix}":
        assert (tmp_path / name.format("killed")).read_bytes() == (
            tmp_path / name.format("unbroken")
        ).read_bytes()


def test_a_finished_replay_repeats_its_summary_and_adds_nothing(folder):
    unbroken = summary_of(*PAYMENTS, "--output", "unbroken.csv")
    for _ in range(2):
        assert summary_of(*PAYMENTS, *SAVED) == unbroken
        assert (folder / "out.csv").read_bytes() == (folder / "unbroken.csv").read_bytes()


def test_the_stream_may_grow_at_its_end(folder):
    source = first_lines("payments.csv", 1501, folder / "payments.csv")
    assert summary_of(*PAYMENTS, *SAVED)["records"] == 1500
    twice = summary_of(source, *PAYMENTS, *SAVED)
    assert (twice["records"], twice["repeats"]) == (1500, 1500)
    assert "it was made from" in refusal("replay", *PAYMENTS, *SAVED)


def test_a_new_alert_rate_keeps_the_classifier(folder):
    resumed = summary_of(*PAYMENTS, *SAVED, "--alert-rate", 0.05)
    unbroken = summary_of(*PAYMENTS)
    assert resumed["prediction"] == unbroken["prediction"]
    assert resumed["anomaly"]["alerts"] > unbroken["anomaly"]["alerts"]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("payments.csv", lambda data: data.replace(b"p00300", b"p00301"), "not the input"),
        ("payments.csv", lambda data: data[:-100], "not the input"),
        ("out.csv", lambda data: data[:-1], "does not hold"),
        ("out.csv", lambda data: data.replace(b"genuine", b"GENUINE"), "does not hold"),
        ("saved/checkpoint", lambda data: data[:-1], "damaged"),
        ("saved/checkpoint", lambda data: data[:10] + b"\x09" + data[11:], "format version 9"),
    ],
)
def test_what_does_not_match_is_refused_and_nothing_is_overwritten(folder, name, change, cause):
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert cause in refusal("replay", *PAYMENTS, *SAVED)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "made with --output"),
        ("-o out.parquet", "plain .csv or .jsonl"),
        ("-o other.csv", "other.csv does not hold"),
        ("-o out.csv --no-anomaly", "fields of out.csv would change"),
        ("-o out.csv --skip-lines 0", "file.skip_lines changed"),
        ("-o out.csv --key card --partitions 2", "--key and --partitions changed"),
        ("-o out.csv --label channel", "label"),
    ],
)
def test_a_change_that_cannot_be_absorbed_is_named(folder, flags, cause):
    assert cause in refusal("replay", *PAYMENTS, "--checkpoint", "saved", *flags.split())


def test_two_replays_cannot_share_a_folder(folder):
    with closing(CheckpointFolder(folder / "saved")):
        assert "another replay" in refusal("replay", *PAYMENTS, *SAVED)


def test_inspect(folder):
    shown = run("inspect", "saved").out
    assert "700 rows of payments.csv" in shown
    assert '  labels.delay = "2h"' in shown and "seed" not in shown
    assert run("inspect", "saved/checkpoint").out == shown
    assert "not a streamens checkpoint" in refusal("inspect", "out.csv")
    assert "No such file" in refusal("inspect", "nowhere")


def test_a_generator_with_another_seed_is_another_input(tmp_path):
    arguments = "river:SEA", "--checkpoint", tmp_path, "--limit", 50
    summary_of(*arguments)
    assert "seed of the river: source changed" in refusal("replay", *arguments, "--seed", 1)


def test_a_pipe_cannot_be_resumed(tmp_path, monkeypatch):
    with (SAMPLES / "logins.csv").open() as piped:
        monkeypatch.setattr(sys, "stdin", piped)
        assert "can be read again" in refusal("replay", "-", "--checkpoint", tmp_path)
