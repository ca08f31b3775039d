import csv
import json
import tomllib

import pyarrow.parquet
import pytest

from streamens import Pipeline
from tests.cli.running import refusal, run, summary_of
from tests.evaluation.faults import FAULT, HOSTS, in_fault, readings, stamp, written

BY_HOST = "--time", "time", "--per", "host", "--anomaly-truth", "bad", "--apart", "host"
SPLIT = "--key", "host", "--partitions", 3
KINDS = {"spike": "anomaly", "absent": "absent", "empty": "empty", "frozen": "frozen"}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return written(tmp_path / "hosts.csv", readings())


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("split", [(), ("--key", "host", "--partitions", 2)])
def test_each_fault_opens_and_closes_and_is_counted(data, split):
    summary = summary_of(data, *BY_HOST, *split, "--incidents", "i.jsonl", "-o", "o.jsonl", "--keep", "host")
    events, results = lines(data.with_name("i.jsonl")), lines(data.with_name("o.jsonl"))
    closed = [each for each in in_fault(events) if each["event"] == "closed"]
    assert {each["key"]: each["kind"] for each in closed} == KINDS
    opened = {each["id"]: each["key"] for each in events if each["event"] == "opened"}
    assert {each["incident"]: each["host"] for each in results if each["incident"]} == opened

    spike = next(each for each in in_fault(events) if each["key"] == "spike")
    [field] = spike["fields"]
    assert spike["time"] == stamp(FAULT.start) and spike["peak_record"]["host"] == "spike"
    assert field["field"] == "load" and field["low"] < field["expected"] < field["high"] < field["observed"]

    figures = summary["incidents"]
    assert figures["opened"] == len(opened) == sum(figures["by_kind"].values())
    assert (figures["true_incidents"], figures["found"], figures["false_pages"]) == (4, 4, len(opened) - 4)
    assert 0 < figures["median_seconds_to_detect"] < 1200 and figures["median_records_to_detect"] is None


def test_the_summary_has_incidents_only_when_they_are_on(data):
    assert "incidents" not in summary_of(data, *BY_HOST)
    assert "Incidents" not in run("replay", data, *BY_HOST).out
    shown = run("replay", data, *BY_HOST, "--incidents", "i.jsonl", "--limit", 3700).out
    assert "4 still open" in shown and "1 absent, 1 empty, 1 frozen" in shown and "false pages" in shown
    assert "mahalanobis" not in shown


def test_without_times_the_delay_is_in_records(data):
    flags = *BY_HOST[2:], "--ignore", "time", "--incidents", "i.jsonl", "--min-duration", 20
    figures = summary_of(data, *flags)["incidents"]
    assert (figures["found"], figures["median_records_to_detect"]) == (3, pytest.approx(19, abs=7))
    assert figures["median_seconds_to_detect"] is None
    assert {each["start"] for each in lines(data.with_name("i.jsonl"))} == {None}


@pytest.mark.parametrize(("split", "suffix"), [((), ".csv"), (SPLIT, ".jsonl")])
def test_a_resumed_replay_gives_the_file_and_the_figures_of_an_unbroken_one(data, split, suffix):
    unbroken = summary_of(data, *BY_HOST, *split, "--incidents", f"whole{suffix}")
    flags = *BY_HOST, *split, "--incidents", f"parts{suffix}", "--checkpoint", "saved"
    for limit in (3502, 3530, 3700, 3900, 4300):
        summary_of(data, *flags, "--limit", limit)
    for _ in range(2):
        assert summary_of(data, *flags) == unbroken
        assert data.with_name(f"parts{suffix}").read_text() == data.with_name(f"whole{suffix}").read_text()
    assert "made with --incidents" in refusal("replay", data, *BY_HOST, *split, "--checkpoint", "saved")


def test_every_format_holds_the_same_events_and_a_key_stays_text(tmp_path):
    data = written(tmp_path / "in.csv", readings(800, ["=1+1"]))
    for suffix in ("jsonl", "csv", "parquet"):
        summary_of(data, *BY_HOST, "--incidents", tmp_path / f"i.{suffix}")
    events, stored = (
        lines(tmp_path / "i.jsonl"),
        pyarrow.parquet.read_table(tmp_path / "i.parquet").to_pylist(),
    )
    assert in_fault(events)
    assert [
        each
        | {
            name: json.loads(each[name])
            for name in ("fields", "peak_record", "detectors", "labels", "series")
        }
        for each in stored
    ] == events
    rows = list(csv.DictReader((tmp_path / "i.csv").read_text().splitlines()))
    assert [(row["key"], json.loads(row["fields"])) for row in rows] == [
        ("'=1+1", each["fields"]) for each in events
    ]


def test_python_gives_the_events_of_a_replay(data):
    summary_of(data, *BY_HOST, "--incidents", "i.jsonl")
    pipeline = Pipeline(
        time="time", anomaly={"per": "host", "truth": "bad"}, incidents={"enabled": True, "apart": ["host"]}
    )
    records = list(readings())
    first = pipeline.process(records[:3700])
    assert (len(first.table), first.rejections) == (3700, [])
    assert {each["key"] for each in in_fault(pipeline.open_incidents())} == {*HOSTS} - {"fine"}
    assert not pipeline.score(records[3700:3710]).incidents
    assert first.incidents + pipeline.process(records[3700:]).incidents == lines(data.with_name("i.jsonl"))


def test_init_writes_the_new_flags(data):
    settings = tomllib.loads(run("init", data, "--keep", "host", "--keep", "load", "--min-duration", 3).out)
    assert (settings["keep"], settings["incidents"]) == (["host", "load"], {"min_duration": 3})


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--incidents i.txt", "i.txt: the output's name must end in"),
        ("--incidents hosts.csv", "is an input"),
        ("--incidents i.csv -o i.csv", "need a file each"),
        ("--incidents i.csv --no-anomaly", "anomaly detection is off"),
        ("--incidents i.parquet --checkpoint saved", "can only resume --incidents"),
        ("--min-duration 3", "turn them on with --incidents"),
        ("--incidents i.csv --min-duration 0", "--min-duration: "),
        ("--incidents i.csv --min-duration 5m", "--time"),
        ("--keep hots", "Did you mean 'host'"),
    ],
)
def test_what_cannot_work_is_refused(data, flags, cause):
    assert cause in refusal("replay", data, *flags.split())
