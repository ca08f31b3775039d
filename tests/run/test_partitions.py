import json

import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.run.partitions.engines import Partitioned
from streamens.run.partitions.router import NO_PARTITION, partitions_of
from streamens.state.components import Stored, restore
from tests.cli.running import first_lines, summary_of

SPLIT = "--label", "merchant", "--positive", "fuel", "--key", "card", "--partitions", 3


def results(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_keys_go_where_the_java_client_sends_them():
    hashes = {"21": -973932308, "foobar": -790332482, "abc": 479470107}  # from Kafka's own UtilsTest
    expected = [(value & 0x7FFFFFFF) % 1000 for value in hashes.values()]
    assert partitions_of(pa.array([*hashes, None]), 1000).tolist() == [*expected, NO_PARTITION]


def test_each_partition_is_a_replay_of_its_own_records(tmp_path):
    source = first_lines("payments.csv", 2001, tmp_path / "in.csv")
    summary = summary_of(source, *SPLIT, "--no-share", "-o", tmp_path / "all.jsonl")
    together = results(tmp_path / "all.jsonl")
    assert [result.pop("row") for result in together] == list(range(2000))
    chosen = [result.pop("partition") for result in together]

    header, *lines = source.read_text().splitlines(keepends=True)
    judged = right = loss = 0
    for partition in range(3):
        rows = [row for row in range(2000) if chosen[row] == partition]
        source.write_text("".join([header, *(lines[row] for row in rows)]))
        figures = summary_of(source, *SPLIT[:4], "-o", tmp_path / "own.jsonl")["prediction"]
        judged += figures["judged"]
        right += figures["accuracy"] * figures["judged"]
        loss += figures["log_loss"] * figures["judged"]
        assert results(tmp_path / "own.jsonl") == [{"row": at} | together[row] for at, row in enumerate(rows)]
    assert summary["prediction"]["accuracy"] == pytest.approx(right / judged)
    assert summary["prediction"]["log_loss"] == pytest.approx(loss / judged)
    assert summary["prediction"]["judged"] == judged == sum(each["score"] is not None for each in together)
    positive = summary["prediction"]["positive"]
    assert positive["records"] + positive["left_out"] == sum(",fuel," in line for line in lines)
    assert sum(voter["weight"] for voter in summary["voters"]) == pytest.approx(1)


def test_partitions_resume(tmp_path):
    source = first_lines("payments.csv", 1201, tmp_path / "in.csv")
    summary_of(source, *SPLIT, "--checkpoint", tmp_path, "--limit", 2)
    assert summary_of(source, *SPLIT, "--checkpoint", tmp_path) == summary_of(source, *SPLIT)


def test_a_state_from_before_incidents_is_restored():
    split = Partitioned(load_config(None, {"incidents": {"enabled": True}}), "card", 2)
    restore({"partitions": split}, {"partitions": Stored(1, {"classes": [["a", "A"]], "positive": 0})})
    assert split.state()["classes"] == [["a", "A"]] and split.pages.take_unwritten() == []


def test_a_row_with_no_key_is_rejected(tmp_path):
    (source := tmp_path / "in.csv").write_text("card,x\na,1\n,2\n")
    summary = summary_of(source, "--key", "card", "--partitions", 2)
    assert summary["records"] == 1
    assert summary["rejections"][0]["cause"] == "no value in 'card', the partition key"
