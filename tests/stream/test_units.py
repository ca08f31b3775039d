"""Numbers that are written with a currency or a unit."""

import math

import numpy as np
import pyarrow as pa
import pytest

from streamens import Pipeline
from streamens.stream.parsing.units import read_quantity
from tests.contract.streams import check_scores, run
from tests.features.test_encoder import encode, make, status_of

QUIET = {"anomaly": {"enabled": False}}
AMOUNTS = np.random.default_rng(0).lognormal(6, 1, 1700).round(2).tolist()


def features(cells, **settings):
    return encode(make(**settings), pa.table({"x": cells}))[-1].values[:, -1]


@pytest.mark.parametrize(
    ("text", "number", "unit"),
    [
        *((text, 1234.5, "$") for text in ["$1,234.50", "$ 1234.5", "+$1,234.5", "1 234.50$"]),
        *((text, -5, "$") for text in ["-$5", "$-5", "($5)", "$(5.00)", "\N{MINUS SIGN}$5"]),
        ("$1,234", 1234, "$"),
        ("1.234,50\N{NO-BREAK SPACE}€", 1234.5, "€"),
        ("₹1,23,456", 123456, "₹"),
        ("R$ 12,50", 12.5, "R$"),
        ("CHF 1'200.05", 1200.05, "CHF"),
        ("0.5%", 0.5, "%"),
        ("30ms", 30, "ms"),
        ("-2.5 °C", -2.5, "°C"),
        ("80 km/h", 80, "km/h"),
        ("7 m²", 7, "m²"),
        ("1200円", 1200, "円"),
    ],
)
def test_a_quantity(text, number, unit):
    assert read_quantity(text, None) == (number, unit)


@pytest.mark.parametrize(
    "text",
    [
        "A12",
        "#12",
        "12#",
        "007B",
        "$",
        "$5 kg",
        "$1,2,3",
        "($5",
        "$5)",
        "--$5",
        "12,5 kg",
        "5 big cats",
        "12",
    ],
)
def test_not_a_quantity(text):
    assert read_quantity(text, None) is None


@pytest.mark.parametrize("spelling", ["${:,.2f}", "{:.2f} kg", "USD {}", "{}%"])
def test_a_field_in_one_unit_is_a_number(spelling):
    cells = [*map(spelling.format, AMOUNTS)]
    assert features(cells)[-1600:].tolist() == AMOUNTS[-1600:]
    assert (status_of("x", cells).kind, status_of("x", cells).unreadable) == ("number", 0)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{36 + 24 * (row % 2)} months" for row in range(500)],
        [f"{row % 50} {['kg', 'g'][row % 3 == 0]}" for row in range(500)],
        [f"{row % 30}{'ABCDEF'[row % 7 % 6]}" for row in range(500)],
        [f"u{row % 50}" for row in range(500)],
    ],
    ids=["few values", "two units", "seats", "codes"],
)
def test_other_fields_stay_categories(cells):
    assert status_of("x", cells).kind == "category"


@pytest.mark.parametrize(
    ("spelling", "stray"), [("{} kg", "500 g"), ("${}", "€5"), ("{}", "3k"), ("{}", "$3")]
)
def test_a_stray_unit_is_unreadable(spelling, stray):
    cells = [*map(spelling.format, AMOUNTS[:100]), stray, "0"]
    np.testing.assert_equal(features(cells)[-2:], [math.nan, 0])
    assert repr(stray) in status_of("x", cells).note


def test_the_decimal_mark_and_a_declared_number_are_obeyed():
    settings = {"file": {"decimal": ","}, "fields": {"number": ["x"]}}
    assert features(["0", "1,125 kg", "1.234 €"], **settings).tolist() == [0, 1.125, 1234]


def test_a_change_of_unit_does_not_depend_on_batches_or_restarts():
    spellings = ["${:,.2f}"] * 150 + ["{}"] * 20 + ["{} EUR"] * 1530
    records = [{"x": how.format(x), "y": int(x > 400)} for how, x in zip(spellings, AMOUNTS, strict=True)]
    whole, settings = run(QUIET | {"label": "y"}, records)[0], QUIET | {"label": "y"}
    assert "'EUR'" in whole["status"].fields[0].note
    assert run(settings, records, cuts=[1, 7, 160, 400, 1000, 1540], restart=True)[0] == whole
    check_scores(settings, records, [100, 160, 1600])


def test_rules_windows_and_a_numeric_label_read_them():
    pipeline = Pipeline(
        label="price",
        predict={"task": "regression"},
        keep=["total"],
        windows={"total": {"aggregate": "sum", "field": "paid", "over": 10}},
        rules={"large": {"when": "paid > 1000", "always_alert": True}},
    )
    cells = [("$5.00", "$2,000"), ("$1,234.50", "$2,000"), ("$1", "3k")]
    results = pipeline.process([{"paid": paid, "price": price} for paid, price in cells])
    _, second = results.table.to_pylist()
    assert (second["prediction"], second["alert"], second["total"]) == (2000, True, "1239.5")
    assert "'3k'" in results.rejections[0].cause
