"""A file in the wrong order gives the sorted file's result."""

import io
import json

import numpy as np
import pytest

from streamens.config.loading import load_config
from streamens.errors import InputError
from streamens.run.inputs import open_source
from streamens.run.replay.outputs import OUTPUT
from streamens.run.replay.session import Plan, play, prepare

ROWS = 1200
CONFIG = {"time": "at", "id": "id", "anomaly": {"per": "host"}}
ORDERS = {
    "newest first": np.arange(ROWS)[::-1],
    "grouped": np.argsort(np.arange(ROWS) % 3, kind="stable"),
    "shuffled": np.random.default_rng(0).permutation(ROWS),
}


def written(path, order):
    values = np.random.default_rng(1).normal(size=ROWS)
    lines = (f"{n},{1_700_000_000 + 60 * n},h{n % 3},{values[n]},{values[-n]}\n" for n in order)
    path.write_text("id,at,host,z,a\n" + "".join(lines))
    return str(path)


def replayed(name, output, checkpoints=None, limit=None):
    plan = Plan([name], {OUTPUT: output}, limit=limit)
    play(prepare(plan, load_config(None, CONFIG)), plan, checkpoints)
    return [json.loads(line) for line in output.read_text().splitlines()]


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_the_results_are_the_sorted_files_even_when_resumed(tmp_path, order):
    expected = replayed(written(tmp_path / "sorted.csv", range(ROWS)), tmp_path / "sorted.jsonl")
    run = written(tmp_path / "in.csv", order), tmp_path / "out.jsonl", tmp_path / "saved"
    assert len(replayed(*run, limit=500)) == 500
    rows = np.argsort(order).tolist()
    assert replayed(*run) == [each | {"row": row} for each, row in zip(expected, rows, strict=True)]


def ids_of(source):
    return [int(each) for batch in source for each in batch.table["id"].to_pylist()]


def test_slight_disorder_and_a_wrong_time_are_left_alone(tmp_path):
    order = np.argsort(np.arange(ROWS) + np.random.default_rng(0).normal(0, 3, ROWS)).tolist()
    order.insert(10, order.pop())
    assert ids_of(open_source([written(tmp_path / "in.csv", order)], load_config(None, CONFIG))[0]) == order


def test_a_run_that_began_unsorted_goes_on_so(tmp_path):
    name = written(tmp_path / "in.csv", ORDERS["grouped"])
    earlier, _ = open_source([name], load_config())
    earlier.seek(None)
    source, _ = open_source([name], load_config(None, CONFIG))
    source.seek(earlier.position)
    assert ids_of(source) == ORDERS["grouped"].tolist()


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
def test_a_pipe_is_refused(tmp_path, monkeypatch, order):
    with open(written(tmp_path / "in.csv", order), "rb") as file:  # noqa: PTH123
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(file))
        with pytest.raises(InputError, match=r"not in order of 'at'.*pipe"):
            list(open_source(["-"], load_config(None, CONFIG))[0])
