import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamens.errors import InputError
from tests.connectors.reading import contents, saved

HEADER = """% a comment, with 'a quote
@RELATION 'shop visits'

@attribute 'basket size'\tREAL
@Attribute day{1,2,
   3}
@attribute class {'won\\'t buy', "buys, later", NA} % the label
@data
"""


@pytest.fixture
def read_arff(tmp_path):
    return lambda text: contents(saved(tmp_path, "data.arff", text))


def test_the_header_declares_names_and_categories(read_arff):
    reader = read_arff(HEADER).reader
    assert reader.fields == ["basket size", "day", "class"]
    assert reader.nominals == {"day": ["1", "2", "3"], "class": ["won't buy", "buys, later", "NA"]}


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ("1.5,2,NA", ["1.5", "2", "NA"]),
        ("?,2,?", [None, "2", None]),
        ("1.5,2,NA,", ["1.5", "2", "NA"]),
        ("1.5 2\tNA % note", ["1.5", "2", "NA"]),
        ("1.5,  2, 'won\\'t buy'", ["1.5", "2", "won't buy"]),
        ('1.5,2,"buys, later", {0.5}', ["1.5", "2", "buys, later"]),
        ("{1 3}", ["0", "3", "won't buy"]),
        ("{0 ?, 2 NA}, {2}", [None, "1", "NA"]),
        ("{}", ["0", "1", "won't buy"]),
    ],
)
def test_rows(read_arff, line, cells):
    assert [list(record.values()) for record in read_arff(f"{HEADER}{line}\n").records] == [cells]


@pytest.mark.parametrize("line", ["1,2", "1,2,'open", "{7 1}", "{0 1", "{x 1}"])
def test_a_bad_row_is_rejected_with_its_line(read_arff, line):
    found = read_arff(f"{HEADER}1,1,NA\n\n% note\n{line}\n2,2,NA\n")
    assert (found.rows, [rejection[:2] for rejection in found.rejected]) == ([0, 2], [(1, "line 12")])


def test_a_date_is_read_in_its_declared_format(read_arff):
    found = read_arff("@relation r\n@attribute at date 'dd/MM/yyyy HH:mm'\n@data\n'01/02/2024 10:30'\n?\n")
    assert found.records == [{"at": "2024-02-01T10:30:00"}, {"at": None}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@relation r\n@attribute bag relational\n@data\n", "line 2: 'bag' has the type 'relational'"),
        ("@relation r\n@attribute x\n@data\n", "line 2: @attribute needs"),
        ("@relation r\n@attribute x real\n1\n", "line 3: expected @attribute or @data"),
        ("@relation r\n@attribute x real\n", "ends before @data"),
    ],
)
def test_a_bad_header_is_refused(read_arff, text, cause):
    with pytest.raises(InputError, match=cause):
        read_arff(text)


PIECES = [*"{}'\"\\,?% \n\r\x1c0é", "@attribute ", "@data\n", " date ", "yy", " real\n", "{1 ", "'dd dd'"]


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    st.integers(0, len(HEADER)), st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.booleans()
)
def test_damage_gives_rejections_or_an_input_error(read_arff, at, damage, in_header):
    try:
        found = read_arff(HEADER[:at] + damage + HEADER[at:] + "1,2,NA\n" if in_header else HEADER + damage)
    except InputError:
        assert in_header
        return
    rows = sorted(found.rows + [row for row, _, _ in found.rejected])
    assert rows == list(range(len(rows)))


@pytest.mark.parametrize(("zone", "offset"), [("CET", "+01:00"), ("PDT", "-07:00"), ("GMT+05:30", "+05:30")])
def test_a_zone_s_name_is_read(read_arff, zone, offset):
    header = "@relation r\n@attribute at date 'EEE MMM dd HH:mm:ss zzz yyyy'\n@data\n"
    found = read_arff(f"{header}'Thu Feb 01 10:30:00 {zone} 2024'\n")
    assert found.records == [{"at": f"2024-02-01T10:30:00{offset}"}]
