import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamens.errors import InputError
from streamens_connectors.formats import lines
from streamens_connectors.limits import MAX_FIELDS, MAX_RECORD_BYTES
from tests.connectors.reading import contents, saved

CLEAN = "city,amount,label\nOslo,1234.5,ok\nLima,-2,bad\nKyiv,0.25,ok\n"
RECORDS = list(csv.DictReader(io.StringIO(CLEAN)))
SEEDED = settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.fixture
def read_csv(tmp_path):
    return lambda text, **options: contents(saved(tmp_path, "data.csv", text), **options)


SAME_TABLE = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1234.5", '"1234,5"').replace("0.25", '"0,25"'),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": CLEAN.replace("1234", "1\N{NO-BREAK SPACE}234"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line break": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "rows of empty cells": CLEAN.replace("ok\n", "ok\n,,\n"),
    "title": "Payments, first quarter\n\n" + CLEAN,
    "padded title": "Payments,,\nExported,2024-01-01,\n,,\n" + CLEAN,
    "comment": "# made by hand\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces before quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "names in capitals": CLEAN.replace("label", "LABEL"),
    "delimiter after each row": CLEAN.replace("\n", ",\n"),
    "delimiter after the data only": CLEAN.replace("\n", ",\n").replace("label,", "label"),
}


@pytest.mark.parametrize("kind", SAME_TABLE)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read_csv, kind):
    found = read_csv(SAME_TABLE[kind], spellings=("label",))
    cells = [{name: cell.strip() for name, cell in record.items() if cell} for record in found.records]
    assert (cells, found.rows, found.rejected) == (RECORDS, [0, 1, 2], [])


def test_columns_lined_up_with_spaces_ask_for_their_flag(read_csv):
    text = CLEAN.replace(",", "   ").replace("Lima", " Lima")
    assert "--delimiter ' '" in read_csv(text).reader.notes[0]
    assert read_csv(text, delimiter=" ").records == RECORDS


def test_a_skipped_title_is_reported_and_can_be_overridden(read_csv):
    assert "header was taken from line 3" in read_csv(SAME_TABLE["title"]).reader.notes[0]
    assert read_csv("a,b,c\n" + CLEAN, skip_lines=1).records == RECORDS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_asks_for_its_flag(read_csv, encoding):
    data = "année,n\nété,1\n".encode(encoding)
    with pytest.raises(InputError, match=r"data\.csv.*--encoding"):
        read_csv(data)
    assert read_csv(data, encoding=encoding).records == [{"année": "été", "n": "1"}]


def test_a_comma_that_could_be_either_mark_is_refused(read_csv):
    text = "a;b\nx;1,234\ny;5,678\n"
    with pytest.raises(InputError, match=r"'b' holds '1,234'.*--decimal"):
        read_csv(text)
    assert read_csv(text, decimal=",").records[0]["b"] == "1.234"
    assert read_csv(text, decimal=".").records[0]["b"] == "1234"
    assert read_csv(text, verbatim=("b",)).records[0]["b"] == "1,234"


def test_decimal_commas_leave_addresses_and_dates_alone(read_csv):
    found = read_csv("host;day;load\n192.168.100.200;01.02.2024;0,5\n10.0.0.1;02.02.2024;1,25\n")
    assert found.records[0] == {"host": "192.168.100.200", "day": "01.02.2024", "load": "0.5"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"Rome,1\n", "has 2 cells, not 3"),
        (b"Rome,1,ok,more\n", "has 4 cells, not 3"),
        (b"R\xf4me,1,ok\n", "--encoding"),
        (b'"Rome,1,ok\n', "quote"),
        (b'Rome,1,"ok\n', "quote"),
        (b"city,amount,label\n", "repeats the header"),
        pytest.param(b"x" * (MAX_RECORD_BYTES + 1) + b",1,ok\n", "limit of 4 MiB", id="long"),
    ],
)
@pytest.mark.parametrize("before", [3, 20_000])
def test_a_bad_row_is_rejected_alone_with_its_line(read_csv, line, cause, before):
    good = b"Oslo,1,ok\n"
    found = read_csv(b"city,amount,label\n\n" + good * before + line + good * 5 + b'Lima,2,"bad"\n')
    [(row, place, said)] = found.rejected
    assert (row, place) == (before, f"line {before + 3}")
    assert cause in said
    assert found.rows == [*range(before), *range(before + 1, before + 7)]


SALES = "shop,day,amount,kg\n" + "".join(f"s{n},2024-01-{n + 10},{n}.5,{n}\n" for n in range(8))


@pytest.mark.parametrize("copies", [0, 5000])
@pytest.mark.parametrize("foot", ["Total,,32,28", '" GRAND TOTAL: ",,"$32",-', "Summe,,32,"])
def test_a_row_of_totals_is_rejected(read_csv, foot, copies):
    text = SALES + "s9,2024-02-01,1,2\n" * copies + foot
    found = read_csv(text)
    assert found.rows == list(range(8 + copies))
    assert [cause for _, _, cause in found.rejected] == [
        "is a row of totals (--category 'shop' keeps such rows)"
    ]
    assert read_csv(text, categories=("shop",)).rejected == []


def test_totals_under_a_column_of_numbers_need_no_empty_cell(read_csv):
    assert [place for _, place, _ in read_csv("year,n\n2023,1\n2024,2\nTotal,3\n").rejected] == ["line 4"]


def test_a_row_of_units_is_rejected(read_csv):
    found = read_csv(SALES.replace("kg\n", "kg\n,,EUR,kg/m2\n"))
    assert found.records == read_csv(SALES).records
    assert found.rejected == [(0, "line 2", "holds units or a second row of names, not values")]


@pytest.mark.parametrize(
    "text",
    [
        SALES + "total,2024-02-01,1,2\n",
        SALES + "total,,error,2\n",
        "core,load\n0,5\n1,7\ntotal,12\n0,4\n1,4\ntotal,8\n",
        SALES.replace("kg\n", "kg\ns,2024-01-01,NA,NA\n"),
        SALES.replace("kg\n", "kg\ns,2024-01-01,error,\n"),
    ],
)
def test_records_that_only_resemble_totals_or_units_are_kept(read_csv, text):
    assert len(read_csv(text).rows) == text.count("\n") - 1


def test_a_quote_left_open_in_the_last_line_is_rejected(read_csv):
    assert [place for _, place, _ in read_csv(CLEAN + 'Rome,1,"o').rejected] == ["line 5"]


def test_a_late_fraction_or_first_value_is_kept_as_typed(read_csv):
    found = read_csv("n,late\n" + "7,\n" * 100_000 + "7.5,007\n")
    assert found.records[-1] == {"n": "7.5", "late": "007"}


def test_numbers_in_the_first_line_ask_whether_it_is_a_header(read_csv):
    text = "1/1/1998,0.8,?,tcp,0\n1/2/1998,2.8,3.2,udp,1\n"
    with pytest.raises(InputError, match="--no-header"):
        read_csv(text)
    assert read_csv(text, header=True).reader.fields[1] == "0.8"
    found = read_csv(text, header=False, spellings=("-1", "1", "C2"))
    assert (found.reader.fields, found.rows) == (["1", "C2", "c3", "c4", "-1"], [0, 1])
    assert read_csv(text, header=False, spellings=("last",)).records[1]["last"] == "1"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"a","b"\n"1",5,6\n"2",7,8\n', ["row_id", "a", "b"]),  # R
        (",a,b\n0,5,6\n1,7,8\n", ["c1", "a", "b"]),  # pandas
        ("0,1,label\n5,6,x\n7,8,y\n", ["0", "1", "label"]),
        ("value\n5\n6\n", ["value"]),
        ("a,b\n", ["a", "b"]),
        ("a,b,c\nx,y,\nz,w,\n", ["a", "b", "c"]),
        ("a,b,c\n1,2,3,4\n1,2,3\n", ["a", "b", "c"]),
        ("a,b,c\n1,2\n3,4\n", ["a", "b", "c"]),
        ("A,a\n1,2\n", ["A", "a"]),
    ],
)
def test_headers(read_csv, text, names):
    assert read_csv(text, spellings=("a",)).reader.fields == names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b,a\n1,2,3\n", "columns 1 and 3 are both named 'a'"),
        pytest.param(",".join(f"x{n}" for n in range(MAX_FIELDS + 1)), "limit of 2,000", id="wide"),
        pytest.param("x" * (MAX_RECORD_BYTES + 1), "limit of 4 MiB", id="long"),
    ],
)
def test_refusals_name_the_file(read_csv, text, cause):
    with pytest.raises(InputError, match=rf"data\.csv: .*{cause}"):
        read_csv(text)


@SEEDED
@given(
    st.lists(st.tuples(*[st.text('ab,;"\n\r é=', max_size=6).map(lambda text: f"x{text}")] * 3), max_size=12),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(1, 4),
)
def test_whatever_the_standard_library_writes_comes_back(read_csv, monkeypatch, rows, quoting, batch_rows):
    monkeypatch.setattr(lines, "BATCH_ROWS", batch_rows)
    monkeypatch.setattr(lines, "READ_BYTES", 3 * batch_rows)
    padding = [("p", "q", "r")] * lines.HEAD_LINES
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows([("one", "two", "three"), *padding, *rows])
    found = read_csv(text.getvalue())
    assert ([tuple(record.values()) for record in found.records], found.rejected) == (padding + rows, [])


@SEEDED
@given(st.lists(st.sampled_from([*b'a1,,;."\n\n\r \t\0#\xff']), max_size=60).map(bytes), st.booleans())
def test_any_bytes_give_numbered_rows_or_an_input_error(read_csv, data, header):
    try:
        found = read_csv(data, header=None if header else False)
    except InputError:
        return
    rows = sorted(found.rows + [row for row, _, _ in found.rejected])
    assert rows == list(range(len(rows)))
