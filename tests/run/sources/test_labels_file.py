import json
import random

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.schema import Config
from streamens.run.sources import labels_file
from streamens.run.sources.source import reach, without
from streamens_connectors.batch import Batch
from tests.cli.running import SAMPLES, refusal, summary_of

ROLES = "--label", "arrival", "--id", "order", "--time", "time"


@pytest.fixture
def files(tmp_path):
    """The sample's records as JSON Lines, and its labels as CSV."""
    events = [json.loads(line) for line in (SAMPLES / "deliveries.jsonl").read_text().splitlines()]
    kinds = [event.pop("kind") for event in events]
    records, labels = tmp_path / "records.jsonl", tmp_path / "labels.csv"
    with records.open("w") as first, labels.open("w") as second:
        print("order,time,arrival", file=second)
        for kind, event in zip(kinds, events, strict=True):
            if kind == "record":
                print(json.dumps(event), file=first)
            else:
                print(*event.values(), sep=",", file=second)
    return records, labels


def test_two_files_give_what_one_stream_of_events_gives(files):
    records, labels = files
    joined = summary_of(records, "--labels", labels, *ROLES, "--positive", "late")
    events = summary_of(SAMPLES / "deliveries.jsonl", "--event", "kind", *ROLES, "--positive", "late")
    assert joined["prediction"]["judged"] + joined["prediction"]["left_out"] == 1897
    for part in "prediction", "anomaly", "label_outcomes":
        assert joined[part] == events[part]


def test_faults_in_the_labels_are_placed_in_their_file(files):
    records, labels = files
    labels.write_text("order,time,arrival\no0001,2025-03-05,late\no0002,,late\no0003,2025-03-04,late\n")
    summary = summary_of(records, "--labels", labels, *ROLES, "--no-anomaly")
    assert [(each["row"], each["cause"]) for each in summary["rejections"]] == [
        (1, "the label has no readable time")
    ]
    assert summary["rejections"][0]["place"].startswith(str(labels))
    assert any("not in time order" in warning for warning in summary["warnings"])
    labels.write_text("orders,time,arrival\no0001,2025-03-05,late\n")
    assert "Did you mean 'orders'" in refusal("replay", records, "--labels", labels, *ROLES)
    labels = labels.with_suffix(".jsonl")
    labels.write_text('{"order": "o0001", "time": "2025-03-05", "arival": "late"}\n')
    assert "Did you mean 'arival'" in refusal("replay", records, "--labels", labels, *ROLES)


class Cut(list):
    """A source in batches of random sizes."""

    fields = progress = None

    def __init__(self, times, draw):
        cuts = sorted(draw.choices(range(len(times)), k=6))
        for rows in np.split(np.arange(len(times)), cuts):
            table = pa.table({"t": np.array(times, dtype=np.float64)[rows], "id": rows, "y": rows})
            self.append(Batch(table, rows, []))


@pytest.mark.parametrize("seed", range(20))
def test_the_merge_is_a_stable_sort_by_time_and_resumes_anywhere(seed, monkeypatch):
    draw = random.Random(seed)
    records, labels = (sorted(draw.choices(range(1_700_000_000, 1_700_000_030), k=40)) for _ in range(2))
    monkeypatch.setattr(labels_file, "open_files", lambda *_: Cut(labels, draw))
    batches = list(labels_file.WithLabels(Cut(records, draw), "labels", Config(label="y", id="id", time="t")))
    timed = [
        *((time, row) for row, time in enumerate(records)),
        *((time, ~row) for row, time in enumerate(labels)),
    ]
    expected = [row for _, row in sorted(timed, key=lambda pair: pair[0])]
    assert np.concatenate([batch.rows for batch in batches]).tolist() == expected

    read, done = (0, 0), 0
    for batch in batches:
        read, done = reach(batch, *read), done + len(batch.rows)
        assert np.concatenate([without(each, *read).rows for each in batches]).tolist() == expected[done:]
