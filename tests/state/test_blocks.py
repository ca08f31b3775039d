"""Waiting records in checkpoint files and folders."""

import json
import pickle
import shutil

import pytest

from streamens import Pipeline
from streamens.config.serve import ServeSettings
from streamens.errors import CheckpointError
from streamens.run.serve.checkpoint import CheckpointSource
from streamens.state import blocks, folder
from streamens.state.folder import CheckpointFolder
from tests.cli.running import refusal, run
from tests.state.waiting import SETTINGS, labels, records

WAITING = 50_000


@pytest.fixture
def pipeline():
    pipeline = Pipeline(**SETTINGS, labels={"max_waiting": 70_000})
    pipeline.process(records(0, WAITING))
    pipeline.process(labels(range(WAITING - 100, WAITING)))
    return pipeline


def future(pipeline):
    """It depends on the features of the records that have waited longest."""
    pipeline.process(labels(range(0, 15_000, 50)))
    return pipeline.process(records(WAITING, WAITING + 50)).table


def names(saved):
    return {each.name: each.stat().st_ino for each in (saved / "blocks").iterdir()}


@pytest.mark.parametrize("way", ["file", "folder", "pickle"])
def test_the_oldest_records_still_wait_after_a_restore(pipeline, tmp_path, way):
    path = tmp_path if way == "folder" else tmp_path / "file"
    pipeline.save(path)
    restored = pickle.loads(pickle.dumps(pipeline)) if way == "pickle" else Pipeline.load(path)
    assert future(restored) == future(pipeline)


def test_a_folder_stores_each_block_once_and_drops_it_when_done(pipeline, tmp_path):
    opened = CheckpointFolder(tmp_path)
    opened.write(pipeline._packed())
    (tmp_path / "blocks/notes.txt").touch()
    first = names(tmp_path)
    pipeline.process(records(WAITING, WAITING + 16_384))
    opened.write(pipeline._packed())
    assert names(tmp_path).items() > first.items()

    pipeline.process(records(100_000, 200_000))
    opened.write(pipeline._packed())
    opened.close()
    assert names(tmp_path).keys() & first.keys() == {"notes.txt"}
    assert future(Pipeline.load(tmp_path)) == future(pipeline)


@pytest.mark.parametrize("writes", [0, 1, 3])
def test_a_crash_while_saving_leaves_the_last_checkpoint_whole(pipeline, tmp_path, monkeypatch, writes):
    pipeline.save(tmp_path)
    expected, replace, left = future(Pipeline.load(tmp_path)), folder._replace, iter(range(writes))
    pipeline.process(records(100_000, 200_000))

    def crashing(*arguments):
        next(left)
        replace(*arguments)

    monkeypatch.setattr(folder, "_replace", crashing)
    with pytest.raises(StopIteration):
        pipeline.save(tmp_path)
    assert future(Pipeline.load(tmp_path)) == expected


def test_a_block_that_is_changed_or_missing_is_refused(pipeline, tmp_path):
    pipeline.save(tmp_path)
    pipeline.save(file := tmp_path / "file")
    data = file.read_bytes()
    file.write_bytes(data[:-100] + bytes([data[-100] ^ 1]) + data[-99:])
    assert "is missing or changed" in refusal("inspect", file)
    next((tmp_path / "blocks").iterdir()).write_bytes(b"other")
    assert "is missing or changed" in refusal("inspect", tmp_path)
    shutil.rmtree(tmp_path / "blocks")
    with pytest.raises(CheckpointError, match="Copy its whole folder"):
        Pipeline.load(tmp_path)


@pytest.mark.parametrize("name", ["", "file"])
def test_a_long_window_s_blocks_are_served_and_do_not_hinder_a_warm_start(tmp_path, name):
    settings = SETTINGS | {"windows": {"total": {"aggregate": "sum", "field": "x", "over": WAITING}}}
    pipeline = Pipeline(**settings, keep=["total"])
    pipeline.process(records(0, WAITING))
    pipeline.process(labels(range(WAITING - 100, WAITING)))
    pipeline.save(tmp_path / name)
    (served,) = CheckpointSource(tmp_path / name, {}, ServeSettings()).models.partitions
    expected = pipeline.score_one({"id": -1, "x": 0.5})
    assert served.engine.score_one({"id": -1, "x": 0.5}, expected["row"]) == expected
    warm = Pipeline(**settings | {"predict": {"warm_start": [str(tmp_path / name)]}})
    assert warm.process(records(0, 5)).table["prediction"].null_count == 0


def test_serve_and_inspect_keep_no_block(pipeline, tmp_path, monkeypatch):
    pipeline.save(tmp_path)
    monkeypatch.setattr(blocks, "_scratch", None)
    assert json.loads(run("inspect", tmp_path, "--json").out)["sizes"]["waiting"] > WAITING
    (served,) = CheckpointSource(tmp_path, {}, ServeSettings()).models.partitions
    expected = pipeline.score_one({"id": -1, "x": 0.5})
    assert served.engine.score_one({"id": -1, "x": 0.5}, expected["row"]) == expected
