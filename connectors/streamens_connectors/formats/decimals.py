"""Decimal commas and grouped thousands, rewritten as plain numerals."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from streamens.errors import InputError

NUMERIC_SHARE = 0.8  # of a column's cells, among those with digits; the rest may be strays

_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_DRESSING = re.compile(f"[0-9][,{_GAPS}][0-9]")
_DIGIT = re.compile("[0-9]")
_OTHER_MARK = {".": ",", ",": "."}


def _numeral(decimal: str) -> str:
    """Python and Arrow both read this pattern."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[decimal]}{_GAPS}][0-9]{{3}})+"
    return rf"^ *[-+]?(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]+)?(?:[eE][-+]?[0-9]+)? *$"


_NUMERALS = {decimal: re.compile(_numeral(decimal)) for decimal in _OTHER_MARK}


def may_hold_numbers(cells: list[str]) -> bool:
    """Not so for dates, codes and IP addresses, a few of which may happen to look like numerals."""
    with_digits = [cell for cell in cells if _DIGIT.search(cell)]
    return sum(bool(_marks_that_read(cell)) for cell in with_digits) >= NUMERIC_SHARE * len(with_digits)


def _marks_that_read(cell: str) -> list[str]:
    return [mark for mark, numeral in _NUMERALS.items() if numeral.match(cell)]


def decimal_mark(columns: dict[str, list[str]]) -> str | None:
    """The decimal mark of a sample, or None if its numbers need no rewriting."""
    if not any(_DRESSING.search("\n".join(cells)) for cells in columns.values()):
        return None
    shown: dict[str, tuple[str, str]] = {}  # a cell that only this mark can read, and its column
    dressed = None
    for name, cells in columns.items():
        readings = {cell: marks for cell in cells if (marks := _marks_that_read(cell))}
        if not may_hold_numbers(cells):
            continue
        for cell in readings:
            if len(readings[cell]) == 1 and cell.count(".") < 3:  # more points make an IP address
                shown.setdefault(readings[cell][0], (name, cell))
            if _DRESSING.search(cell):
                dressed = dressed or (name, cell)
    if dressed is None or len(shown) == 1:
        return next(iter(shown)) if dressed else None
    name, cell = shown.get(",", dressed)
    if not shown and "," not in cell:
        return "."
    raise InputError(
        f"the column {name!r} holds {cell!r}. Give --decimal , if that comma is a decimal mark, "
        f"--decimal . if commas group thousands, or --category {name!r} if it is not a number"
    )


def plain_numerals(column: pa.StringArray, decimal: str) -> pa.StringArray:
    plain = column
    for mark in _OTHER_MARK[decimal] + _GAPS:
        plain = pc.replace_substring(plain, mark, "")
    plain = pc.replace_substring(plain, decimal, ".")
    if plain.equals(column):
        return column
    return pc.if_else(pc.match_substring_regex(column, _numeral(decimal)), plain, column)
