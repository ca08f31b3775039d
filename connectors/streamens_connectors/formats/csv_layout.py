"""Where a CSV file's table starts, what parts its cells, and what its columns are called."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from streamens.errors import InputError
from streamens_connectors.formats.lines import Lines
from streamens_connectors.formats.source import FileOptions, column_names
from streamens_connectors.limits import MAX_RECORD_BYTES
from streamens_connectors.values import BLANKS

# At a tie the comma loses, since it may be a decimal mark.
DELIMITERS = ("\t", ";", ",", "|")
ROW_NAMES = "row_id"
MOST_TITLE_LINES = 30

NUMERAL = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")


class Row(NamedTuple):
    first_line: int  # from 0
    next_line: int
    cells: list[str]


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    header: list[str]  # as written; empty if there is none
    rows: list[list[str]]  # the first ones under it that have a cell for each name
    title_lines: int


def read_layout(lines: Lines, options: FileOptions) -> Layout:
    """Takes the title and the header from `lines`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    lines.skip(options.skip_lines or 0)
    while not next(lines.upcoming(), "the end").strip(BLANKS):
        lines.skip(1)
    head = lines.head()
    if not head:
        raise InputError("the file is empty")
    if fault := lines.fault(head[0]):
        raise InputError(f"line {lines.taken + 1}: {fault}")
    if "\0" in head[0]:
        raise InputError(f"this is not {lines.encoding} text; if it is UTF-16, give --encoding utf-16-le")
    delimiter = options.delimiter or max(DELIMITERS, key=lambda mark: _agreement(_rows(head, mark)))
    if not (rows := _rows(head, delimiter)):
        raise InputError("the file holds no table")
    width = _usual_width(rows)
    # With no header to look for, a first row of another width is rejected like any other.
    title = _title_rows(rows, width) if options.skip_lines is None and options.header is not False else 0
    first, *sample = rows[title:]
    if options.header is False:
        return Layout(delimiter, _by_position(width, options.spellings), [], _of_width(rows, width), 0)
    place = f"line {lines.taken + first.first_line + 1}"
    if fault := lines.fault("".join(first.cells)):
        raise InputError(f"{place}: {fault}")
    if options.header is None and _is_data(first.cells, sample):
        raise InputError(
            f"{place} holds numbers where the names of the columns should be. Give --no-header if the file "
            "has none, --header if these are the names, or --skip-lines N if they are on line N+1"
        )
    header = first.cells
    if width == len(header) + 1:
        header = _widened(header, sample, place)
    lines.skip(first.next_line)
    title_lines = first.first_line if title else 0
    names = column_names(header, options.spellings)
    return Layout(delimiter, names, first.cells, _of_width(sample, len(names)), title_lines)


def _rows(head: list[str], delimiter: str) -> list[Row]:
    """The rows that are not blank, with their cells trimmed."""
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 0
    try:
        for cells in reader:
            if any(cells := [cell.strip(BLANKS) for cell in cells]):
                rows.append(Row(line, reader.line_num, cells))
            line = reader.line_num
    except csv.Error:
        pass  # a quote that is never closed: the rows before it are sample enough
    return rows


def _of_width(rows: list[Row], width: int) -> list[list[str]]:
    return [row.cells for row in rows if len(row.cells) == width]


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width > 1))


def _agreement(rows: list[Row]) -> int:
    """How many rows this delimiter cuts into the same number of cells."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    most = max(widths.values(), default=0)
    return most if 2 * most >= len(rows) or (rows and len(rows[0].cells) > 1) else 0


def _title_rows(rows: list[Row], width: int) -> int:
    """A title has too few cells, or was padded with empty ones by a spreadsheet."""
    table = _of_width(rows, width)
    last_used = max(column for cells in table for column, cell in enumerate(cells) if cell)
    for index, (_, _, cells) in enumerate(rows[:MOST_TITLE_LINES]):
        filled = sum(map(bool, cells))
        comment = cells[0].startswith("#") and len(cells) != width
        short = (len(cells) <= last_used or not cells[last_used]) and filled <= max(2, width // 2)
        if not (comment or short) or (len(cells) == width - 1 > 1 and _opens_table(rows[index + 1 :])):
            return index
    return 0


def _opens_table(rows: list[Row]) -> bool:
    return bool(rows) and _is_data(rows[0].cells, rows[1:])


def _is_data(cells: list[str], below: list[Row]) -> bool:
    """Whether the row has numbers wherever the rows below do. The names 0, 1, 2... are pandas' own."""
    numerals = [cell for cell in cells if NUMERAL.fullmatch(cell)]
    if not numerals or (len(numerals) > 1 and numerals == [str(n) for n in range(len(numerals))]):
        return False
    columns = zip(cells, *_of_width(below, len(cells)), strict=True)
    named = sum(
        any(map(str.isalpha, cell)) and not NUMERAL.fullmatch(cell) and all(map(NUMERAL.fullmatch, rest))
        for cell, *rest in columns
    )
    return named < len(numerals)


def _widened(header: list[str], sample: list[Row], place: str) -> list[str]:
    """A header for rows with one more cell: they end in a delimiter, or start with R's row names."""
    rows = _of_width(sample, len(header) + 1)
    if not any(cells[-1] for cells in rows):
        return [*header, ""]
    if len({cells[0] for cells in rows}) == len(rows):
        return [ROW_NAMES, *header]
    raise InputError(f"{place} names {len(header)} columns, but the rows under it have {len(header) + 1}")


def _by_position(width: int, spellings: tuple[str, ...]) -> list[str]:
    """c1, c2... except for the columns that are asked for as 3, -1 or `last`."""
    names = column_names([""] * width, spellings)
    for spelling in spellings:
        position = -1 if spelling == "last" else int(spelling) if re.fullmatch(r"-?\d{1,9}", spelling) else 0
        if 0 < abs(position) <= width:
            names[position - 1 if position > 0 else position] = spelling
    return names
