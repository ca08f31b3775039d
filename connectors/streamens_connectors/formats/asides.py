"""Rows that a spreadsheet keeps in its table, but that are not records: headers, units and totals."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from streamens_connectors.formats.csv_layout import NUMERAL, Layout
from streamens_connectors.values import BLANKS

TOTALS = ("total", "totals", "subtotal", "grand total", "sum", "summe", "gesamt", "totale", "итого", "合计")
ROWS_FOR_UNITS = 5  # fewer numbers than this do not show that a column is one of numbers


class Asides:
    """Tells them from records by the file's first rows alone, so that it never matters where a block ends."""

    def __init__(self, layout: Layout, categories: tuple[str, ...]) -> None:
        self._known = {tuple(layout.header): "repeats the header"} if layout.header else {}
        rows = layout.rows
        if layout.header and len(rows) > ROWS_FOR_UNITS and _gives_units(rows[0], rows[1:]):
            self._known[tuple(rows[0])] = "holds units or a second row of names, not values"
            rows = rows[1:]
        self._first_name = layout.names[0]
        # A word that opens row after row is one of the column's values.
        openers = Counter(_word(cells[0]) for cells in rows)
        self._totals = [] if self._first_name in categories else [w for w in TOTALS if openers[w] <= 1]
        columns = list(zip(*(cells for cells in rows if _word(cells[0]) not in self._totals), strict=True))
        self._always_filled = [position for position, cells in enumerate(columns) if all(cells)]
        self._opens_with_digits = bool(columns) and all(cell[:1].isdigit() for cell in columns[0])

    def cause(self, cells: list[str]) -> str | None:
        """Why a row of trimmed cells is not a record, if it is not."""
        if self._is_total(cells):
            return f"is a row of totals (--category {self._first_name!r} keeps such rows)"
        return self._known.get(tuple(cells))

    def may_be_in(self, table: pa.Table) -> bool:
        """False only if `cause` would pass every row."""
        marks = [next((n, cell) for n, cell in enumerate(cells) if cell) for cells in self._known]
        values = {n: pc.utf8_trim(table.column(n).unique(), BLANKS) for n in {0, *(n for n, _ in marks)}}
        if any(values[position].index(cell).as_py() >= 0 for position, cell in marks):
            return True
        words = pc.utf8_lower(pc.utf8_rtrim(values[0], ":"))
        if not pc.is_in(words, pa.array(self._totals, pa.string())).true_count:
            return False
        return self._opens_with_digits or any(
            pc.utf8_trim(table.column(position), BLANKS).index("").as_py() >= 0
            for position in self._always_filled
        )

    def _is_total(self, cells: list[str]) -> bool:
        """The word is not enough, since `total` may be a category. The row must be unlike the others too."""
        return (
            _word(cells[0]) in self._totals
            and not any(map(str.isalpha, cells[1:]))
            and (self._opens_with_digits or not all(cells[n] for n in self._always_filled if n < len(cells)))
        )


def _gives_units(first: list[str], below: list[list[str]]) -> bool:
    """Over the columns of numbers it has no number, and different words. One word would be a placeholder."""
    over_numbers = {
        cell for cell, *rest in zip(first, *below, strict=True) if all(map(NUMERAL.fullmatch, rest))
    }
    return len(over_numbers - {""}) > 1 and not any(map(NUMERAL.fullmatch, first))


def _word(cell: str) -> str:
    return cell.rstrip(":").lower()
