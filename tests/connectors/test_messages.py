import json
import random
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamens.errors import InputError
from streamens_connectors import messages
from streamens_connectors.limits import MAX_DEPTH, MAX_FIELDS, MAX_RECORD_BYTES
from streamens_connectors.messages import decode_in_parts, encode, table_from_dicts
from streamens_connectors.values import spell


def decode(payloads, rows, spellings):
    [batch] = decode_in_parts(payloads, rows, spellings)
    return batch


def decoded(*payloads, spellings=()):
    return decode(payloads, range(10, 10 + len(payloads)), spellings)


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def test_nested_fields_are_named_by_their_path():
    batch = decoded(b'{"card": {"country": "NO"}, "x": [1, {"y": true}], " n ": null}')
    assert batch.table.to_pylist() == [{"card.country": "NO", "x.0": 1, "x.1.y": True, "n": None}]


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ("1 2.5", [1.0, 2.5]),
        ('1 "2.5"', ["1", "2.5"]),
        ("1.0 true", ["1", "true"]),
        ("9007199254740993 0.5", ["9007199254740993", "0.5"]),
        ("123456789012345678901234567890 1", ["123456789012345678901234567890", "1"]),
        ("NaN -Infinity", [None, "-inf"]),
    ],
)
def test_no_value_changes_its_meaning_to_suit_its_column(values, cells):
    assert (
        decoded(*(b'{"x": %s}' % value.encode() for value in values.split())).table["x"].to_pylist() == cells
    )


BAD = {
    "cut": (b'{"x": 1', "not a JSON object"),
    "list": (b"[1]", "not a JSON object"),
    "list with NaN": (b"[NaN]", "not a JSON object"),
    "empty": (b"", "empty"),
    "tombstone": (None, "empty"),
    "latin-1": (b'{"x": "\xe9"}', "UTF-8"),
    "surrogate": (b'{"x": "\\ud800", "y": NaN}', "UTF-8"),
    "twice": (b'{"a.b": 1, "a": {"b": 2}}', "'a.b' is given twice"),
    "deep": (nested(MAX_DEPTH + 1), "nested deeper"),
    "very deep": (nested(100_000), "nested deeper"),
    "wide": (json.dumps({"x": [0] * (MAX_FIELDS + 1)}).encode(), "more fields"),
    "long name": (b'{"%s": 1}' % (b"n" * 1001), "name is longer"),
    "large": (b'{"x": "%s"}' % (b"x" * MAX_RECORD_BYTES), "limit of 4 MiB"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_message_is_rejected_alone(kind):
    payload, cause = BAD[kind]
    batch = decoded(b'{"x": 1}', payload, nested(MAX_DEPTH))
    assert (batch.rows.tolist(), batch.table["x"].to_pylist()) == ([10, 12], [1, None])
    [rejection] = batch.rejections
    assert rejection.row == 11
    assert cause in rejection.cause


def test_records_with_no_fields_are_still_rows():
    assert decoded(b"{}", b"{}").table.num_rows == 2


def test_a_key_takes_the_configured_spelling_unless_the_record_has_that_too():
    table = decoded(b'{"LABEL": "a"}', b'{"label": "b", "LABEL": "c"}', spellings=["label"]).table
    assert table.to_pydict() == {"label": ["a", "b"], "LABEL": [None, "c"]}


def test_records_that_share_no_fields_come_in_small_tables(monkeypatch):
    monkeypatch.setattr(messages, "MAX_CELLS", 100)
    batches = list(decode_in_parts([b'{"key%d": 1}' % n for n in range(50)], range(50)))
    assert max(batch.table.num_rows * batch.table.num_columns for batch in batches) <= 100
    assert np.concatenate([batch.rows for batch in batches]).tolist() == list(range(50))


def test_python_values():
    record = {0: np.float32(0.5), "at": datetime(2024, 1, 2), "gap": pd.NA, "v": np.array([3])}
    assert table_from_dicts([record]).to_pylist() == [
        {"0": "0.5", "at": "2024-01-02 00:00:00", "gap": None, "v.0": "3"}
    ]
    with pytest.raises(InputError, match="record 1 is a list"):
        table_from_dicts([{}, []])


def test_text_is_encoded_as_typed():
    record = {'a "name"': '=1+1 <b>\x1b[31m "日本"\n', "p": 0.1}
    assert [json.loads(line) for line in encode(pa.Table.from_pylist([record]))] == [record]
    assert encode(pa.table({"p": [float("nan")]})) == [b'{"p":null}']


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
KEYS = st.sampled_from(["a", "A", "a.a", " a", "b", "", "a.0"])
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
MESSAGES = st.dictionaries(KEYS, VALUES, max_size=3).map(lambda record: json.dumps(record).encode())
DAMAGED = st.builds(
    lambda m, at, noise: m[:at] + noise + m[at + 1 :], MESSAGES, st.integers(0, 20), st.binary(max_size=2)
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(MESSAGES | DAMAGED, max_size=5))
def test_a_message_means_the_same_alone_and_in_a_batch(payloads):
    def meanings(batch):
        columns = batch.table.to_pydict().items()
        found = dict(batch.rejections)
        for index, row in enumerate(batch.rows):
            found[row] = {name: text for name, cells in columns if (text := spell(cells[index])) is not None}
        return found

    alone = {row: meanings(decode([payload], [row], ["a"]))[row] for row, payload in enumerate(payloads)}
    assert meanings(decode(payloads, range(len(payloads)), ["a"])) == alone


@pytest.mark.parametrize("seed", range(40))
def test_the_quick_path_for_flat_messages_gives_the_same_table(seed, monkeypatch):
    chooser = random.Random(seed)
    keys = [
        '"a"',
        '"b"',
        '"\\u0061"',
        '"é"',
        *chooser.sample(['"A"', '" b"', '"q\\"q"', '""', '"late"'], seed % 2),
    ]
    cells = [
        "1",
        "1.0",
        "-0.0",
        "2.5",
        "true",
        "null",
        '"x"',
        '"1"',
        str(2**70),
        *["[1]", "1e999"][: max(0, seed % 5 - 2)],
    ]
    payloads = [
        ("{" + ",".join(f"{key}:{chooser.choice(cells)}" for key in chooser.sample(keys, 2)) + "}").encode()
        for _ in range(chooser.choice([1, 5, 40]))
    ]
    rows = range(len(payloads))
    quick = decode(payloads, rows, ["a"])
    monkeypatch.setattr(messages, "_flat_table", lambda *_: None)
    plain = decode(payloads, rows, ["a"])
    assert quick.table.to_pydict() == plain.table.to_pydict()
    assert (quick.rows.tolist(), quick.rejections) == (plain.rows.tolist(), plain.rejections)
