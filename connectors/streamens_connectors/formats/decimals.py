"""Decimal commas and grouped thousands, rewritten as plain numerals."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from streamens_connectors.errors import InputError

NUMERIC_SHARE = 0.8  # of a column's cells, for it to count as evidence; the rest may be gaps and strays

_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_OTHER_MARK = {".": ",", ",": "."}


def _numeral(decimal: str) -> str:
    """Python and Arrow both read this pattern."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[decimal]}{_GAPS}][0-9]{{3}})+"
    return rf"^ *[-+]?(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]+)?(?:[eE][-+]?[0-9]+)? *$"


_NUMERALS = {decimal: re.compile(_numeral(decimal)) for decimal in _OTHER_MARK}


def decimal_mark(columns: dict[str, list[str]]) -> str | None:
    """The decimal mark of a sample, or None if its numbers need no rewriting."""
    shown: dict[str, tuple[str, str]] = {}  # a cell that only this mark can read, and its column
    dressed = None
    for name, cells in columns.items():
        readings = {cell: [mark for mark in _NUMERALS if _NUMERALS[mark].match(cell)] for cell in cells}
        with_digits = [cell for cell in cells if any(map(str.isdigit, cell))]
        numerals = [cell for cell in with_digits if readings[cell]]
        if len(numerals) < NUMERIC_SHARE * len(with_digits) or 2 * len(numerals) < sum(map(bool, cells)):
            continue
        for cell in numerals:
            if len(readings[cell]) == 1 and cell.count(".") < 3:  # more points make an IP address
                shown.setdefault(readings[cell][0], (name, cell))
            if any(mark in cell for mark in "," + _GAPS):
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
