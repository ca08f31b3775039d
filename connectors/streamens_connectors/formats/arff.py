"""ARFF, dense or sparse, as Weka and MOA write it."""

import re
from collections.abc import Iterator
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from streamens.errors import InputError
from streamens_connectors.batch import Batch, Rejection
from streamens_connectors.formats.delimited import read_regular
from streamens_connectors.formats.lines import Block, Lines
from streamens_connectors.formats.source import FileOptions, FileSource, batch_of, column_names, counting_from
from streamens_connectors.limits import MAX_CELLS, MAX_FIELDS, MAX_RECORD_BYTES

MAX_HEADER_LENGTH = 4 * MAX_RECORD_BYTES

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{},]|[^\s,{}%'"][^\s,{}%]*|['"]""")
_NEEDS_TOKENS = re.compile(r"""['"%{}\t ]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_PLAIN_TYPES = {"numeric": "0", "real": "0", "integer": "0", "string": None}  # with what a sparse row omits
_JAVA_DATE_CODES = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"},
    **{"EEE": "%a", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z", "z": "%z", "zz": "%z", "zzz": "%z"},
}
# Hours ahead of UTC, for the names that Java's `z` prints. strptime's %Z knows only this machine's zone.
_ZONES = {
    **{"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_ZONE = re.compile(rf"(?<![A-Za-z])(?:GMT(?=[+-])|({'|'.join(_ZONES)})(?![A-Za-z]))")


class ArffSource(FileSource):
    def __init__(self, lines: Lines, options: FileOptions) -> None:
        super().__init__()
        self._lines = lines
        self._omitted: list[str | None] = []
        self._date_formats: dict[int, str] = {}
        declared: list[tuple[str, list[str] | None]] = []
        for tokens in self._header():
            try:
                declared.append(self._attribute(tokens))
            except InputError as error:
                raise InputError(f"line {lines.taken}: {error}") from None
        if not declared:
            raise InputError("no @attribute comes before @data")
        self.fields = self._names = column_names([name for name, _ in declared], options.spellings)
        self.nominals = {
            name: values for name, (_, values) in zip(self._names, declared, strict=True) if values
        }

    def _header(self) -> Iterator[list[str]]:
        """What follows each @attribute. A list of values may run over several lines."""
        tokens: list[str] = []
        room = MAX_HEADER_LENGTH
        while line := next(self._lines.upcoming(), ""):
            self._lines.skip(1)
            place = f"line {self._lines.taken}"
            if line.lstrip().startswith("%"):
                continue
            if (room := room - len(line)) < 0:
                raise InputError(f"{place}: the header is over the limit of {MAX_HEADER_LENGTH:,} characters")
            if fault := self._lines.fault(line):
                raise InputError(f"{place}: {fault}")
            more = _tokens(line)
            tokens += more
            keyword = tokens[0].lower() if tokens else "@relation"
            if keyword == "@data":
                return
            if keyword == "@attribute":
                if tokens[2:3] == ["{"] and "}" not in more:
                    continue
                yield tokens[1:]
            elif keyword != "@relation":
                raise InputError(f"{place}: expected @attribute or @data, not {tokens[0][:40]!r}")
            tokens = []
        raise InputError("the file ends before @data")

    def _attribute(self, tokens: list[str]) -> tuple[str, list[str] | None]:
        if len(self._omitted) == MAX_FIELDS:
            raise InputError(f"more attributes than the limit of {MAX_FIELDS:,}")
        if len(tokens) < 2:
            raise InputError("@attribute needs a name and a type")
        name, kind, values = _unquoted(tokens[0]), tokens[1].lower(), None
        if kind == "{":
            values = [_unquoted(token) for token in tokens[2:] if token not in (",", "}")]
        elif kind == "date" and len(tokens) > 2:
            self._date_formats[len(self._omitted)] = _strptime_codes(" ".join(map(_unquoted, tokens[2:])))
        elif kind != "date" and kind not in _PLAIN_TYPES:
            raise InputError(f"{name!r} has the type {kind[:40]!r}, not numeric, string, date or {{values}}")
        self._omitted.append(values[0] if values else _PLAIN_TYPES.get(kind))
        return name, values

    def __iter__(self) -> Iterator[Batch]:
        for block in self._lines.blocks():
            plain = not self._date_formats and not _NEEDS_TOKENS.search(block.text)
            if plain and (table := read_regular(block, self._names, ",")) is not None:
                columns = [pc.if_else(pc.equal(column, "?"), None, column) for column in table.columns]
                yield Batch(pa.table(columns, self._names), counting_from(block.first_line, len(table)), [])
            else:
                yield from self._row_by_row(block)

    def _row_by_row(self, block: Block) -> Iterator[Batch]:
        lines = list(enumerate(block.lines(), block.first_line))
        at_once = MAX_CELLS // len(self._names)  # a short sparse line stands for a whole row
        for start in range(0, len(lines), at_once):
            rows, line_numbers, rejections = [], [], []
            for number, line in lines[start : start + at_once]:
                try:
                    if tokens := _tokens(line):
                        rows.append(self._row(tokens, line))
                        line_numbers.append(number)
                except InputError as error:
                    rejections.append(Rejection(number, str(error)))
            yield batch_of(self._names, rows, line_numbers, rejections)

    def _row(self, tokens: list[str], line: str) -> list[str | None]:
        if fault := self._lines.fault(line):
            raise InputError(fault)
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens = tokens[:-3]  # the row's weight
        cells = self._sparse(tokens) if tokens[0] == "{" else _dense(tokens)
        if len(cells) != len(self._names):
            raise InputError(f"has {len(cells)} values, not {len(self._names)}")
        for column, codes in self._date_formats.items():
            cells[column] = _as_iso(cells[column], codes)
        return cells

    def _sparse(self, tokens: list[str]) -> list[str | None]:
        *pairs, closing = [token for token in tokens if token != ","][1:] or [""]
        if closing != "}" or len(pairs) % 2:
            raise InputError("a sparse row is written {index value, index value}")
        cells = list(self._omitted)
        for index, token in zip(pairs[::2], pairs[1::2], strict=True):
            if not re.fullmatch(r"[0-9]{1,9}", index) or int(index) >= len(cells):
                raise InputError(f"{index[:40]!r} is not an index from 0 to {len(cells) - 1}")
            cells[int(index)] = None if token == "?" else _unquoted(token)
        return cells


def _tokens(line: str) -> list[str]:
    tokens = []
    for match in _TOKEN.finditer(line):
        if match[0][0] != "%":
            tokens.append(match[0])
        if match[0] in ("'", '"'):
            break  # never closed, which _unquoted reports
    return tokens


def _dense(tokens: list[str]) -> list[str | None]:
    """Commas or spaces part the values. MOA ends each row with a comma."""
    cells: list[str | None] = []
    for before, token in zip([",", *tokens], tokens, strict=False):
        if token != ",":
            cells.append(None if token == "?" else _unquoted(token))
        elif before == ",":
            cells.append(None)
    return cells


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if len(token) == 1:
        raise InputError("a quote is opened and not closed")
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _strptime_codes(java: str) -> str:
    return re.sub(
        r"'([^']*)'|([A-Za-z])\2*", lambda part: part[1] or _JAVA_DATE_CODES.get(part[0], part[0]), java
    )


def _as_iso(text: str | None, codes: str) -> str | None:
    """A date that does not fit its format is left as it is, to be read or counted like any other."""
    if not text:
        return text
    numeric = _ZONE.sub(lambda zone: f"{_ZONES[zone[1]]:+03}00" if zone[1] else "", text)
    try:
        return datetime.strptime(numeric if "%z" in codes else text, codes).isoformat()
    except (ValueError, re.error):
        return text
