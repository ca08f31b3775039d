import math
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamens.config.reading import FieldSettings
from streamens.stream.parsing.cells import MAX_MAGNITUDE, Cells
from streamens.stream.parsing.classes import MAX_CLASSES, MISSING, OVER_CAP, Classes
from streamens.stream.parsing.numerals import parse_numerals
from streamens_connectors.values import column_of

CELLS = Cells(FieldSettings())
SEEDED = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *{" 1.5 ": 1.5, "+2": 2, "1e3": 1000, ".5": 0.5, "TRUE": 1, "false": 0}.items(),
        *((text, MAX_MAGNITUDE) for text in ["1e300", "9" * 100, "9" * 101]),
        ("9" * 400, math.nan),
        ("\N{MINUS SIGN}3", -3),
        ("\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH FULL STOP}\N{FULLWIDTH DIGIT FIVE}", 1.5),
        *((text, math.nan) for text in ["", "NA", "?", "null", "inf", "word", "1_000", "1,5", "-", "1.2.3"]),
    ],
)
def test_numbers(text, number):
    np.testing.assert_equal(CELLS.numbers(pa.array([text])), [number])


def test_the_kernel_rounds_as_python_does():
    random = np.random.default_rng(0)
    values = random.normal(size=5000) * 10.0 ** random.integers(-6, 22, size=5000)
    texts = [
        f"{value:.{places}f}" for value, places in zip(values, random.integers(0, 18, 5000), strict=True)
    ]
    parsed, others = parse_numerals(pa.array(["skipped", *texts, "word"])[1:])
    assert parsed[:-1].tolist() == list(map(float, texts))
    assert others.tolist() == [len(texts)]


def test_keys_join_spellings_of_one_value_and_keep_codes_apart():
    column = pa.array(["1.0", "TRUE", "e\N{COMBINING ACUTE ACCENT}", "007", "1.10", " NA ", "None"])
    assert CELLS.keys(column).to_pylist() == ["1", "true", "é", "007", "1.10", None, "None"]


def test_the_missing_list_can_keep_na_and_name_a_number():
    cells = Cells(FieldSettings(missing=("-999",)))
    assert cells.texts(pa.array(["NA", "-999.00", ""])).to_pylist() == ["NA", None, None]
    np.testing.assert_equal(cells.numbers(pa.array([-999, 1])), [math.nan, 1])


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array([7], pa.uint8()), "7"),
        (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615"),
        (pa.array([0.5], pa.float32()), "0.5"),
        (pa.array([123456789012.0]), "123456789012"),
        (pa.array([Decimal("1.50")]), "1.50"),
        (pa.array(["a"], pa.large_string()), "a"),
        (pa.array(["a"], pa.string_view()), "a"),
        (pa.array([b"\xff"]), "\\xff"),
        (pa.array(["a"]).dictionary_encode(), "a"),
        (
            pa.array([datetime(2024, 1, 2, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
            "2024-01-02 00:00:00.000000",
        ),
        (pa.array([1500], pa.duration("ms")), "1.5"),
        (pa.nulls(1), None),
    ],
)
def test_any_column_type_has_a_text(column, text):
    assert CELLS.texts(pa.chunked_array([column, pa.nulls(1, column.type)])).to_pylist() == [text, None]
    assert len(CELLS.numbers(pa.chunked_array([], column.type))) == 0


TEXTS = st.text("0019.-+e \t\x1c\xa0", max_size=20) | st.sampled_from(["NA", "True", "inf", "é", "-9"])
KINDS = [TEXTS, st.integers(), st.floats(), st.booleans(), st.floats() | st.integers(-9, 9)]


@SEEDED
@given(st.one_of([st.lists(st.none() | kind) for kind in KINDS]), st.sampled_from([("NA",), ("-9",)]))
def test_a_column_means_what_its_values_mean(values, missing):
    cells, column = Cells(FieldSettings(missing=missing)), column_of(values)
    assert cells.texts(column).to_pylist() == list(map(cells.text, values))
    assert cells.keys(column).to_pylist() == list(map(cells.key, values))
    np.testing.assert_equal(cells.numbers(column), list(map(cells.number, values)))


def test_classes_keep_their_first_spelling_through_a_restore():
    first, second = Classes(CELLS), Classes(CELLS)
    assert [*map(first.encode, ["1.0", "TRUE", "", " 1", "False", "0"])] == [0, 0, MISSING, 0, 1, 1]
    second.restore(first.state())
    assert [*map(second.encode, [2, 1, None])] == [2, 0, MISSING]
    assert (second.names, second.code_of("True"), second.code_of("3")) == (["1.0", "False", "2"], 0, MISSING)


def test_classes_past_the_cap_are_marked():
    codes = [*map(Classes(CELLS).encode, [*range(MAX_CLASSES + 1), 0])]
    assert codes[-3:] == [MAX_CLASSES - 1, OVER_CAP, 0]


def test_a_stored_time_is_in_utc_and_never_wraps_round():
    assert (
        CELLS.texts(pa.array([1500], pa.timestamp("ns", "Asia/Tokyo")))[0].as_py().endswith("00:00:00.000001")
    )
    assert not CELLS.texts(pa.array([2**62], pa.timestamp("ms")))[0].as_py().startswith("1970")
