import json
import random

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.config.schema import Config
from streamens.errors import InputError
from streamens.run.replay.session import Plan, open_input
from streamens.run.sources import label_store, labels_file
from streamens.run.sources.label_columns import LabelsFile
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
    header, first, *others = labels.read_text().splitlines(keepends=True)
    labels.write_text("".join([header, first, "o0002,,late\n", *others]))
    summary = summary_of(records, "--labels", labels, *ROLES, "--no-anomaly")
    assert [(each["row"], each["cause"]) for each in summary["rejections"]] == [
        (1, "the label has no readable time")
    ]
    assert summary["rejections"][0]["place"].startswith(str(labels))
    labels.write_text("orders,time,arrival\nx1,2025-03-05,late\n")
    assert "Name it with --labels-id" in refusal("replay", records, "--labels", labels, *ROLES)
    labels = labels.with_suffix(".jsonl")
    labels.write_text('{"order": "o0001", "time": "2025-03-05", "arival": "late"}\n')
    assert "Did you mean 'arival'" in refusal("replay", records, "--labels", labels, *ROLES)


def test_the_order_of_the_labels_does_not_matter(files):
    records, labels = files
    expected = summary_of(records, "--labels", labels, *ROLES, "--no-anomaly")
    header, *lines = labels.read_text().splitlines(keepends=True)
    lines.sort(key=lambda line: line.split(",")[1][-3:])  # by the second, so equal times keep their order
    labels.write_text("".join([header, *lines]))
    found = summary_of(records, "--labels", labels, *ROLES, "--no-anomaly")
    assert found["label_outcomes"] == expected["label_outcomes"]
    assert found["prediction"] == expected["prediction"]


def joined(tmp_path, labels, key=None, records="payments.csv", **named):
    """The events of five payments on five days, and of these labels."""
    days = (f"{day},2025-03-0{day}T12:00:00,{day + 1},{10 * day}" for day in range(1, 6))
    (tmp_path / records).write_text("\n".join(["id,created,customer,amount", *days]))
    (tmp_path / "labels.csv").write_text("\n".join(labels.split()))
    settings = {"label": "fraud", "id": "id", "time": "created", "predict": {"positive": "yes"}}
    file = LabelsFile(str(tmp_path / "labels.csv"), **named)
    plan = Plan([str(tmp_path / records)], {}, file, key=key)
    source, config = open_input(plan, load_config(None, settings))
    events = [each for batch in source for each in batch.table.to_pylist()]
    names = ["id", config.event, "fraud", *filter(None, [key])]
    return [" ".join(str(each[name]) for name in names if each.get(name)) for each in events]


@pytest.mark.parametrize(
    "labels",
    [
        "id,reported_at 3,2025-03-04T13:00:00 1,2025-03-02T13:00:00",
        "id,payment_id,customer_id,created 1,3,4,2025-03-04T13:00:00 2,1,2,2025-03-02T13:00:00",
        "ref,day,fee,reason 3,2025-03-04,15,stolen 1,2025-03-02,15,lost",  # a date stands for its end
        "ref,at 3,1741093200 1,1740920400",
    ],
)
def test_a_table_of_chargebacks_needs_no_flags(tmp_path, labels):
    assert joined(tmp_path, labels) == ["1", "2", "1 label yes", "3", "4", "3 label yes", "5"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            "id,ref,at 1,3,2025-03-04",
            "'id' and 'ref' could each be the record's id. Name it with --labels-id",
        ),
        (
            "id,created,reported 1,2025-03-01T12:00:00,2025-03-04",
            "'created' and 'reported' could each be when",
        ),
        ("id,fee 1,15", "no column seems to hold when the label became known"),
        ("id,at,is_bad 1,2025-03-04,1 2,2025-03-04,0", "'is_bad' looks like the label"),
        ("id,at,fraude 1,2025-03-04,yes", "Did you mean 'fraude'"),
    ],
)
def test_a_doubt_about_the_columns_is_refused(tmp_path, labels, message):
    with pytest.raises(InputError, match=message):
        joined(tmp_path, labels)


def test_flags_settle_a_doubt(tmp_path):
    labels = "id,ref,created,known 1,3,2025-03-03T12:00:00,2025-03-04"
    assert joined(tmp_path, labels, id="ref", time="known") == ["1", "2", "3", "4", "3 label yes", "5"]


def test_a_label_takes_the_partition_key_of_its_record(tmp_path):
    labels = "id,at 3,2025-03-04 9,2025-03-04 5,2025-03-04"
    assert joined(tmp_path, labels, "customer") == ["1 2", "2 3", "3 4", "4 5", "3 label yes 4", "5 6"]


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
    records, labels = (draw.choices(range(1_700_000_000, 1_700_000_030), k=40) for _ in range(2))
    records.sort()
    monkeypatch.setattr(labels_file, "open_files", lambda *_: Cut(labels, draw))
    monkeypatch.setattr(label_store, "BATCH_ROWS", 7)
    config = Config(label="y", id="id", time="t")
    batches = list(labels_file.WithLabels(Cut(records, draw), LabelsFile("labels"), config, []))
    timed = [
        *((time, row) for row, time in enumerate(records)),
        *((time, ~row) for row, time in enumerate(sorted(labels))),
    ]
    expected = [row for _, row in sorted(timed, key=lambda pair: pair[0])]
    assert np.concatenate([batch.rows for batch in batches]).tolist() == expected

    read, done = (0, 0), 0
    for batch in batches:
        read, done = reach(batch, *read), done + len(batch.rows)
        assert np.concatenate([without(each, *read).rows for each in batches]).tolist() == expected[done:]
