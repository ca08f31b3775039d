import csv
import json
import os
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

from streamens.errors import ConfigError, OutputError
from streamens_connectors.writers import open_writer, refuse_overwriting

TEXTS = ["=1+1", "@cmd", "+A1", "-2+3", " =x", "\tx", "-1.5", "+7", 'a "b",\nc', "日本", None]
TABLE = pa.table({"=name": TEXTS, "score": [-0.5] * len(TEXTS)})


def written(path, *tables, **options):
    writer = open_writer(path, TABLE.schema, **options)
    try:
        for table in tables:
            writer.write(table)
        return writer.flush()
    finally:
        writer.close()


def test_csv_holds_no_live_formula_and_keeps_numbers(tmp_path):
    written(tmp_path / "out.csv", TABLE)
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        texts, scores = zip(*csv.reader(file), strict=True)
    assert list(texts) == ["'=name", *(f"'{text}" for text in TEXTS[:6]), *TEXTS[6:-1], ""]
    assert set(scores[1:]) == {"-0.5"}


def test_json_lines_and_parquet_keep_text_as_typed(tmp_path):
    written(tmp_path / "out.jsonl", TABLE[:4], TABLE[:0], TABLE[4:])
    written(tmp_path / "out.parquet", TABLE[:4], TABLE[:0], TABLE[4:])
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())) == TABLE.to_pylist()
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet") == TABLE


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
def test_a_resumed_file_equals_one_written_in_one_go(tmp_path, extension):
    whole, resumed = tmp_path / f"whole.{extension}", tmp_path / f"resumed.{extension}"
    size = written(whole, TABLE)
    checkpoint = written(resumed, TABLE[:4])
    resumed.write_bytes(resumed.read_bytes() + b"half a row after the checkpoi")
    assert written(resumed, TABLE[4:], resume_at=checkpoint) == size
    assert resumed.read_bytes() == whole.read_bytes()
    with pytest.raises(OutputError, match="no longer holds"):
        written(resumed, resume_at=size + 1)


def test_an_input_is_never_overwritten(tmp_path, monkeypatch):
    source = tmp_path / "in.csv"
    source.write_text("precious")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    with source.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        for name, given in [("in", source), ("soft", source), ("hard", source), ("in", "-")]:
            with pytest.raises(ConfigError, match="is an input"):
                refuse_overwriting(tmp_path / f"{name}.csv", [given])
        refuse_overwriting(tmp_path / "new.csv", [source, "-"])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("extension", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("copies", [1, 10_000])
def test_a_full_disk_is_an_output_error(tmp_path, extension, copies):
    (path := tmp_path / f"out.{extension}").symlink_to("/dev/full")
    with pytest.raises(OutputError, match="No space left"):
        written(path, pa.concat_tables([TABLE] * copies).combine_chunks())


def test_a_closed_pipe_is_an_output_error(tmp_path):
    os.mkfifo(path := tmp_path / "out.csv")
    reading_end = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    writer = open_writer(path, TABLE.schema)
    os.close(reading_end)
    for step in (lambda: writer.write(TABLE), writer.close):
        with pytest.raises(OutputError, match="Broken pipe"):
            step()


def test_refusals(tmp_path):
    with pytest.raises(ConfigError, match=r"\.csv, \.jsonl or \.parquet"):
        written(tmp_path / "out.txt")
    with pytest.raises(ConfigError, match="cannot be continued"):
        written(tmp_path / "out.parquet", resume_at=4)
    with pytest.raises(OutputError, match="No such file"):
        written(tmp_path / "nowhere" / "out.csv")
