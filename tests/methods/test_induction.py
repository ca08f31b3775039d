from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from streamens.features.conditions.syntax import parse
from streamens.features.conditions.writing import write_field, write_number, write_text
from streamens.methods.induction.attributes import roundest, split_gain

NUMBERS = st.floats(-1e100, 1e100)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (4, 5, "5"),
        (219.98, 220.01, "220"),
        (180, 253, "200"),
        (-3, 2, "0"),
        (0, 1, "1"),
        (-0.37, -0.33, "-0.35"),
    ],
)
def test_a_cut_has_the_fewest_digits(low, high, expected):
    assert roundest(low, high) == Decimal(expected)


@given(st.lists(NUMBERS, min_size=2, max_size=2, unique=True).map(sorted))
def test_a_cut_parts_any_two_numbers_once_it_is_written_and_read(pair):
    written = write_number(float(roundest(*pair)))
    assert pair[0] < float(parse(f"x >= {written}").parts[1].text) <= pair[1]


@given(st.text(min_size=1), st.text())
def test_any_name_and_value_are_read_back_as_they_were(name, value):
    field, text = parse(f"{write_field(name)} == {write_text(value)}").parts
    assert (field.operation, field.text, text.operation, text.text) == ("field", name, "literal", value)


def test_the_gain_is_half_of_the_g_statistic_and_negative_for_a_lower_rate():
    statistic = chi2_contingency([[30, 20], [70, 880]], correction=False, lambda_="log-likelihood").statistic
    gains = split_gain(np.array([30.0, 70, 0]), np.array([50.0, 950, 0]), 100, 1000)
    assert gains == pytest.approx([statistic / 2, -statistic / 2, 0])
