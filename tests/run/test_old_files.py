"""What a run finds on the disk is not destroyed by a mistake, and what it stores is private."""

import pytest

from streamens import Pipeline
from streamens.config.loading import load_config
from streamens.errors import CheckpointError, StreamensError
from streamens.run.replay.outputs import INCIDENTS, OUTPUT
from streamens.run.replay.session import Plan, play, prepare


@pytest.mark.parametrize(("time", "other"), [("01/02/2024", "i.jsonl"), ("2024-02-01", "i.txt")])
def test_a_run_that_fails_at_its_start_keeps_the_old_output(tmp_path, time, other):
    (source := tmp_path / "in.csv").write_text(f"at,x\n{time},1\n")
    (output := tmp_path / "out.csv").write_text("yesterday's")
    plan = Plan([str(source)], {OUTPUT: output, INCIDENTS: tmp_path / other})
    with pytest.raises(StreamensError):
        play(prepare(plan, load_config(None, {"time": "at"})), plan)
    assert output.read_text() == "yesterday's"


def test_checkpoints_are_private(tmp_path):
    (source := tmp_path / "in.csv").write_text("x\n1\n")
    plan = Plan([str(source)], {})
    play(prepare(plan, load_config()), plan, tmp_path / "saved")
    for _ in range(2):
        Pipeline().save(tmp_path / "saved.file")
    stored = [*tmp_path.glob("saved*"), *tmp_path.glob("saved/**/*")]
    assert len(stored) >= 3 and not any(path.stat().st_mode & 0o077 for path in stored)


def test_saving_does_not_overwrite_another_kind_of_file(tmp_path):
    (path := tmp_path / "orders.csv").write_text("x\n1\n")
    with pytest.raises(CheckpointError, match="not a checkpoint"):
        Pipeline().save(path)
    assert path.read_text() == "x\n1\n"
