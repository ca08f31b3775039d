import math
import uuid
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.config.reading import FieldSettings
from streamens.features import encoder as encoder_module
from streamens.features.encoder import Encoder
from streamens.features.matrix import MAX_CATEGORIES
from streamens.state.state import size_in_bytes
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import DictColumns, TableColumns
from streamens.stream.parsing.times import Times
from streamens_connectors.messages import table_from_dicts

CELLS = Cells(FieldSettings())
ROWS = 450
RANDOM = np.random.default_rng(0)


def make(**settings):
    return Encoder(load_config(overrides=settings))


def encode(encoder, table, seconds=None):
    return encoder.observe(TableColumns(table, CELLS), seconds)


def encode_singly(encoder, records):
    return encoder.observe(DictColumns(records, CELLS))


def status_of(name, values, **settings):
    encoder = make(**settings)
    encode(encoder, table_from_dicts({name: value} for value in values))
    return encoder.status()[0]


def drawn(choices, rows=ROWS):
    return RANDOM.choice(choices, rows).tolist()


def rows_of(segments):
    """Each record's width and values, in a form where NaN equals NaN."""
    return [row.tobytes() for segment in segments for row in np.nan_to_num(segment.values, nan=-7.5)]


KINDS = {
    "row number": ("n", range(ROWS), "id"),
    "named id with gaps": ("orderId", range(10**9, 10**9 + 7 * 40, 7), "id"),
    "uuid": ("ref", [str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(30)], "id"),
    "rising code": ("ref", [f"T{n}" for n in range(30)], "id"),
    "short codes that never repeat": ("ref", [f"X{n}" for n in RANDOM.permutation(ROWS)], "id"),
    "sentences": ("note", [f"paid {n} days late" for n in RANDOM.permutation(60)], "text"),
    "timestamp": ("x", ["2024-01-31 14:05:00"], "time"),
    "named epoch": ("created_at", [1706709900], "time"),
    "rising epoch": ("x", range(1706709900000, 1706709990000, 1000), "time"),
    "rising decimal": ("date", np.arange(ROWS) / ROWS, "number"),
    "decimal named id": ("id", np.arange(ROWS) + 0.5, "number"),
    "decimal epoch": ("time", np.arange(ROWS) + 1706709900.5, "number"),
    "slowly rising count": ("x", np.arange(ROWS) // 3, "number"),
    "running total": ("x", np.cumsum(drawn(range(1, 50))), "number"),
    "quarter hours": ("x", np.arange(ROWS) % 96, "number"),
    "minutes of the day": ("x", np.arange(7000) % 1440, "number"),
    "scattered whole numbers": ("price_index", RANDOM.permutation(10**5)[:ROWS], "number"),
    "plates that recur": ("plate", [f"N{n}" for n in drawn(range(3000))], "category"),
    "customers who recur": ("customer_id", [f"C{n}" for n in drawn(range(1000), 1600)], "category"),
    "long category names": ("x", drawn([f"a long name {n}" for n in range(40)]), "category"),
    "numbers among words": ("doors", drawn(["2", "3", "4", "5more"]), "category"),
    "booleans": ("x", drawn(["true", "FALSE"]), "number"),
    "numbers with a placeholder": ("x", drawn(["-"] * 90 + list(map(str, range(60)))), "number"),
    "a sensor that fails for long": ("x", [*RANDOM.random(400), *["error"] * 2000], "number"),
    "numbers that turn into words": ("x", drawn([1, 2]) + drawn(list("abc"), 1200), "category"),
    "a word that turns into numbers": ("x", ["unknown"] * 400 + RANDOM.random(1200).tolist(), "number"),
    "nothing": ("x", [None, "NA"], "empty"),
}


@pytest.mark.parametrize("case", KINDS)
def test_kinds(case):
    name, values, kind = KINDS[case]
    assert status_of(name, values).kind == kind


@pytest.mark.parametrize("key", ["number", "category", "ignore"])
def test_the_configuration_overrides_what_is_recognised(key):
    assert status_of("id", range(ROWS), fields={key: ["id"]}).kind == key.replace("ignore", "ignored")


@pytest.mark.parametrize("at", [0, 1, 6, 400])
@pytest.mark.parametrize("numbers", [RANDOM.random(ROWS).tolist(), [0] * ROWS], ids=["varied", "constant"])
def test_one_stray_word_is_counted_and_the_field_stays_a_number(numbers, at):
    status = status_of("x", [*numbers[:at], "oops", *numbers[at:], None])
    assert (status.kind, status.missing, status.unreadable) == ("number", 1, 1)
    assert "'oops'" in status.note


@pytest.mark.parametrize(
    ("values", "note"),
    [
        ([1, 2, math.inf], "'inf' could not be read"),
        ([1, 2, "2,5"], "--decimal"),
        (["01/02/2024"], "--time-format '%d/%m/%Y'"),
        (["31.01.2024"], "'31.01.2024' is 2024-01-31 00:00:00 UTC"),
        ([f"{'$€'[n % 2]}{n}.50" for n in range(20)], "plain numbers"),
        (["Visa", "VISA"], "'Visa' and 'VISA' are two categories"),
    ],
)
def test_what_may_be_a_misreading_is_noted(values, note):
    assert note in status_of("x", values).note


def test_a_time_that_may_be_a_spreadsheets_count_of_days_is_noted():
    encoder = make(time="t")
    encode(encoder, pa.table({"t": [45321.5]}))
    assert "export the dates as text" in encoder.status()[0].note


def test_columns_come_with_a_first_value_in_order_of_name():
    records = [{"b": "x", "a": 1, "late": None, "y": 0}, {"b": "z"}, {"late": 2.5, "b": "x"}]
    first, second = encode(make(label="y"), table_from_dicts(records))
    assert [feature.name for feature in second.layout] == ["a", "b", "late"]
    assert second.layout[1].categories == ["x", "z"]
    np.testing.assert_equal(first.values, [[1, 0], [math.nan, 1]])
    np.testing.assert_equal(second.values, [[math.nan, 0, 2.5]])
    assert first.values.flags.c_contiguous


def test_a_changed_kind_leaves_its_old_column_missing():
    *_, last = encode(make(), pa.table({"x": ["oops", *map(str, range(7))]}))
    np.testing.assert_equal(last.values, [[math.nan, 5], [math.nan, 6]])


@pytest.mark.parametrize("configured", [False, True])
def test_a_time_gives_its_hour_and_weekday(configured):
    config = load_config(overrides={"time": "at" if configured else None})
    table = pa.table({"at": ["2024-01-31 14:59:59", "never", "1969-12-28T23:00:00"]})
    encoder = Encoder(config)
    [features] = encode(encoder, table, Times(config).seconds(table["at"]) if configured else None)
    assert [(f.name, f.from_time) for f in features.layout] == [("at.hour", True), ("at.weekday", True)]
    np.testing.assert_equal(features.values, [[14, 2], [math.nan, math.nan], [23, 6]])
    assert encoder.status()[0].unreadable == 1


@pytest.fixture(scope="module")
def untidy():
    rows = 1700
    columns = {f"{name} {index}": list(values) for index, (name, values, _) in enumerate(KINDS.values())}
    columns["mixed"] = drawn(np.array([1, 1.0, "1", True, -0.0, math.inf, "NA", " a ", 2**60], object), rows)
    columns["dates"] = drawn(["01/02/2024"] * 50 + ["13/02/2024", "never"], rows)
    records = [{} for _ in range(rows)]
    for name, values in columns.items():
        start = RANDOM.integers(100)
        for record, value in zip(records[start:], values, strict=False):
            record[name] = value if RANDOM.random() > 0.02 else None
    return records


@pytest.mark.parametrize("seed", range(3))
def test_batches_restores_and_single_records_all_give_one_answer(untidy, seed):
    whole = make()
    expected = rows_of(encode(whole, table_from_dicts(untidy)))
    random, encoder, segments = np.random.default_rng(seed), make(), []
    for start, stop in pairwise([0, *np.sort(random.integers(len(untidy), size=15)), len(untidy)]):
        if random.random() < 0.5:
            segments += encode(encoder, table_from_dicts(untidy[start:stop]))
        else:
            segments += encode_singly(encoder, untidy[start:stop])
        state, encoder = encoder.state(), make()
        encoder.restore(state)
    assert rows_of(segments) == expected
    assert (encoder.layout, encoder.status(), encoder.state()) == (
        whole.layout,
        whole.status(),
        whole.state(),
    )


@pytest.mark.parametrize("batch", [384, 1152, 1536, 2500])
def test_a_late_review_is_the_same_wherever_a_batch_ends(batch):
    table = pa.table({"steady": np.arange(7000) / 8, "turns": ["1"] * 2000 + drawn(list("abc"), 5000)})
    whole, parts = make(), make()
    expected = rows_of(encode(whole, table))
    assert (
        rows_of(s for start in range(0, 7000, batch) for s in encode(parts, table.slice(start, batch)))
        == expected
    )
    assert parts.state() == whole.state()


def test_a_transform_changes_nothing_and_foretells_the_encoding(untidy):
    encoder = make()
    encode(encoder, table_from_dicts(untidy[:300]))
    for record in [{"dates": "02/13/2024", "mixed": "unheard of", "new": 1}, *untidy[300:330]]:
        state = encoder.state()
        foretold = encoder.transform(DictColumns([record], CELLS)).values
        np.testing.assert_equal(
            encoder.transform(TableColumns(table_from_dicts([record]), CELLS)).values, foretold
        )
        assert encoder.state() == state
        np.testing.assert_equal(foretold, encode_singly(encoder, [record])[0].values[:, : foretold.shape[1]])


def test_later_records_change_no_earlier_features(untidy):
    assert (
        rows_of(encode(make(), table_from_dicts(untidy[:250])))
        == rows_of(encode(make(), table_from_dicts(untidy)))[:250]
    )


@pytest.mark.parametrize("rows", [1, ROWS])
def test_a_restore_keeps_the_fields_that_a_new_setting_does_not_touch(rows):
    table = pa.table({"a": [5], "b": [7], "c": ["x"]})
    before, after = make(), make(fields={"category": ["a"], "ignore": ["b"]})
    encode(before, pa.table({"a": [1] * rows, "b": [2] * rows, "c": ["w"] * rows}))
    after.restore(before.state())
    np.testing.assert_equal(encode(after, table)[0].values, [[math.nan, math.nan, 1, 0]])
    again = make(fields={"category": ["a"]})
    again.restore(after.state())
    np.testing.assert_equal(encode(again, table)[0].values, [[math.nan, 7, 1, 0]])


def test_a_million_categories_do_not_grow_the_state():
    encoder, sizes = make(fields={"category": ["x"]}), []
    for start, stop in pairwise([0, 2_000, 10_000, 1_000_000]):
        [features] = encode(encoder, pa.table({"x": np.arange(start, stop)}))
        sizes.append(size_in_bytes(encoder.state()))
    assert sizes[2] < sizes[1] + 10
    assert (features.values == MAX_CATEGORIES).all()
    assert encoder.over_cap()["categories"] == 1_000_000 - MAX_CATEGORIES


def test_a_full_list_of_categories_gives_the_same_codes_in_large_and_small_batches():
    table = pa.table({"x": drawn([" 1.0", "1", "NA", "TRUE"] * 100 + [f"v{n}" for n in range(3000)], 6000)})
    large, small = make(fields={"category": ["x"]}), make(fields={"category": ["x"]})
    assert rows_of(encode(large, table[:3000]) + encode(large, table[3000:])) == rows_of(
        segment for start in range(0, 6000, 500) for segment in encode(small, table.slice(start, 500))
    )
    assert large.status() == small.status()


def test_fields_past_the_cap_are_counted_however_they_are_batched(monkeypatch):
    monkeypatch.setattr(encoder_module, "MAX_FIELDS", 2)
    records = [{"z": 1}, {"c": 1, "b": 1}, {"a": 1, "c": 1}]
    together, singly = make(), make()
    assert rows_of(encode(together, table_from_dicts(records))) == rows_of(encode_singly(singly, records))
    assert [feature.name for feature in together.layout] == ["z", "b"]
    assert together.over_cap() == singly.over_cap() == {"fields": 3, "categories": 0}
