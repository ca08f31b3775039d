import bz2
import gzip
import io
import logging
import lzma
import os
import sys
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet
import pytest

from streamens.errors import InputError
from streamens_connectors.files import read
from streamens_connectors.formats import lines
from streamens_connectors.formats.source import BATCH_ROWS
from tests.connectors.reading import contents, saved

RECORDS = [{"x": "1", "y": "a"}, {"x": "2", "y": "b"}]


def parquet_of(table):
    sink = io.BytesIO()
    pyarrow.parquet.write_table(table, sink)
    return sink.getvalue()


FORMATS = {
    "csv": b"x,y\n1,a\n2,b\n",
    "jsonl": b'{"x": "1", "y": "a"}\n{"y": "b", "x": "2"}\n',
    "arff": b"% about\n@relation r\n@attribute x real\n@attribute y string\n@data\n1,a\n2,b\n",
    "parquet": parquet_of(pa.Table.from_pylist(RECORDS)),
}
COMPRESSORS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    ".lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("packing", COMPRESSORS)
def test_each_format_and_compression_from_a_file_or_standard_input(tmp_path, monkeypatch, kind, packing):
    data = COMPRESSORS[packing](FORMATS[kind])
    for name in (f"data.{kind}{packing}".upper(), "no-extension"):
        found = contents(saved(tmp_path, name, data))
        assert (found.records, found.reader.progress) == (RECORDS, 1)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    found = contents("-")
    assert (found.records, found.reader.progress) == (RECORDS, None)


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as sender:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield sender


@pytest.mark.parametrize(
    ("head", "line"),
    [(b'{"x": "0"}\n', '{"x": "é"}\r\n'), (b"x\n" + b"0\n" * (lines.HEAD_LINES - 1), "é\r\n")],
    ids=["jsonl", "csv"],
)
def test_a_pipe_that_falls_silent_gives_the_lines_that_have_come(pipe, monkeypatch, head, line):
    monkeypatch.setattr(lines, "GATHER_SECONDS", 0)
    line = line.encode()
    pipe.write(head)
    batches = iter(read(["-"]))
    assert set(next(batches).table["x"].to_pylist()) == {"0"}
    for cut in range(len(line)):
        pipe.write(line + line[:cut])
        assert next(batches).table["x"].to_pylist() == ["é"]
        pipe.write(line[cut:])
        assert next(batches).table["x"].to_pylist() == ["é"]
    pipe.close()
    assert list(batches) == []


def test_a_wait_for_the_head_of_a_csv_is_explained(pipe, monkeypatch):
    monkeypatch.setattr(lines, "PATIENCE_SECONDS", 0)
    said = []

    def answer(_, message, *values):
        said.append(message % values)
        pipe.write(b"y;0,5\n")
        pipe.close()

    monkeypatch.setattr(logging.Logger, "info", answer)
    pipe.write(b"a;b\nx;1,234\n")
    assert [record["b"] for record in contents("-").records] == ["1.234", "0.5"]
    assert said == ["Waiting for 200 lines, to learn the layout."]


def test_several_files_are_one_stream(tmp_path):
    first = saved(tmp_path, "a.csv", "x,y\n1,a\n")
    second = saved(tmp_path, "b.csv", "Y;X\nb;2\nragged\nb;2\n")
    third = saved(tmp_path, "c.csv", "x\n3\n")
    found = contents(first, second, third)
    assert found.records == [*RECORDS, RECORDS[1], {"x": "3"}]
    assert found.rows == [0, 1, 3, 4]
    assert found.reader.place(2) == f"{second}, line 3"
    assert found.reader.notes == [f"{third}: lacks the first file's 'y'"]


def test_a_row_from_long_ago_is_still_placed(tmp_path):
    paths = [saved(tmp_path, f"{number}.csv", FORMATS["csv"]) for number in range(40)]
    assert contents(*paths).reader.place(3) == f"{paths[1]}, record 2"


def test_a_missing_file_is_refused_before_any_is_read(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read([saved(tmp_path, "a.csv", FORMATS["csv"]), tmp_path / "gone.csv"])


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv.gz", gzip.compress(FORMATS["csv"] * 99)[:-12], "cut short"),
        ("a.csv.xz", lzma.compress(FORMATS["csv"] * 99)[:-12], "cut short"),
        ("a.parquet", FORMATS["parquet"][:-12], "cut short"),
        ("a.xlsx", b"PK\x03\x04...", "save it as CSV"),
        ("a.json", b'[\n{"x": 1}\n]', "jq -c"),
        ("a.json", b'[ {"x": 1} ]', "jq -c"),
        ("a.jsonl", '{"x": 1}\n'.encode("utf-16"), "--encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(tmp_path, name, data, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        contents(saved(tmp_path, name, data))


def test_json_lines_rejects_bad_lines_and_skips_blank_ones(tmp_path):
    data = b'\xef\xbb\xbf{"x": 1}\r\n\n{"x": \n{"x": "\xe9"}\n{"X": 2}'
    found = contents(saved(tmp_path, "a.jsonl", data), spellings=("x",))
    assert (found.records, found.rows, found.reader.fields) == ([{"x": 1}, {"x": 2}], [0, 3], None)
    assert [rejection[:2] for rejection in found.rejected] == [(1, "line 3"), (2, "line 4")]
    assert "--encoding" in found.rejected[1][2]


def test_parquet_names_nested_columns_by_path(tmp_path):
    table = pa.Table.from_pylist([{"card": {"bank": {"code": 7}}, "scores": [0.5, 2.0]}])
    found = contents(saved(tmp_path, "a.parquet", parquet_of(table)))
    assert found.records == [{"card.bank.code": 7, "scores.0": 0.5, "scores.1": 2.0}]


def test_batches_stay_small_when_short_lines_follow_long_ones(tmp_path):
    text = "x,y\n" + f"{'long' * 200},1\n" * 200 + ("s,1\n" * 9_999 + "ragged\n") * 10
    batches = list(read([saved(tmp_path, "a.csv", text)]))
    assert max(len(batch.rows) for batch in batches) <= 2 * BATCH_ROWS
    in_turn = [sorted([*batch.rows, *(row for row, _ in batch.rejections)]) for batch in batches]
    assert [row for rows in in_turn for row in rows] == list(range(100_200))


@pytest.mark.parametrize("others", [{}, {"x": [1, 2, 3, 4]}])
def test_a_parquet_row_whose_list_cannot_be_read_is_rejected_alone(tmp_path, others):
    times = pa.array([None, None, [2**62], None], pa.list_(pa.timestamp("us")))
    table = pa.table({**others, "n": [[1], [0] * 3000, [3], [4]], "at": times})
    found = contents(saved(tmp_path, "data.parquet", parquet_of(table)))
    assert [record["n.0"] for record in found.records] == [1, 4]
    assert [place for _, place, _ in found.rejected] == ["row 2", "row 3"]


def test_a_parquet_list_may_not_hide_a_column(tmp_path):
    with pytest.raises(InputError, match=r"'a\.0' names both"):
        contents(saved(tmp_path, "data.parquet", parquet_of(pa.table({"a": [[1]], "a.0": [7]}))))


def test_zstd_may_begin_with_a_skippable_frame(tmp_path):
    skippable = b"\x50\x2a\x4d\x18" + (4).to_bytes(4, "little") + b"size"
    data = skippable + pa.compress(b"x,y\n1,a\n2,b\n", "zstd", asbytes=True)
    assert contents(saved(tmp_path, "a.csv.zst", data)).records == RECORDS


def test_a_far_date_in_spark_s_parquet_is_kept(tmp_path):
    records = [{"until": datetime(9999, 12, 31)}, {"until": datetime(1, 1, 1)}]
    table = pa.Table.from_pylist(records)
    pa.parquet.write_table(table, tmp_path / "a", use_deprecated_int96_timestamps=True, store_schema=False)
    assert contents(tmp_path / "a").records == records
